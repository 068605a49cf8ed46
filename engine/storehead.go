package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/loss"
	"github.com/labelseal/labelseal/internal/storepath"
)

// What was written to a store is kept in a head record, and in a tree with an
// entry record for each path. None expires, since the data does not.
//
// The database changes one record at a time, so the head is a journal. A write
// is listed there before it is sent, copied to the tree when it has finished,
// and only then taken off the list. A reader takes the head first and then the
// tree, and so finds each write in at least one of them.

// A storeHead is a store's journal.
type storeHead struct {
	// Serial counts writes begun, writes finished and clears. It never falls.
	Serial int64 `json:"serial"`
	// Clears counts the clears that have begun.
	Clears     int64        `json:"clears"`
	Unfinished []storeWrite `json:"unfinished"`
	// Loss is the database's last loss of writes that has made this store TOP.
	Loss int64 `json:"loss,omitzero"`

	// Sources is all that the first release's record had. We never write it, so
	// that release, which knows nothing of entries, refuses a head of ours.
	Sources flow.Sources `json:"sources,omitzero"`
}

// A storeWrite is a call that may be writing to a store.
type storeWrite struct {
	ID      string       `json:"id"`
	Tool    string       `json:"tool,omitempty"`
	Paths   []string     `json:"paths"`
	Sources flow.Sources `json:"sources"`
	// Reads holds the places that the call may copy from. Their labels are
	// looked up at each use, as they can rise while the call runs.
	Reads []rule.Place `json:"reads,omitempty"`
	Began time.Time    `json:"began,omitzero"`
	// Expires is when a call that has not finished is taken to have stopped.
	Expires time.Time `json:"expires,omitzero"`
	// Moved says that Sources went to the tree early, to keep the head small. A
	// clear could not tell them from the rest, so it waits for the call.
	Moved bool `json:"moved,omitzero"`
}

// An entryRecord is one path of a store. The root stands for the whole store.
type entryRecord struct {
	Path string `json:"path"`
	// At holds what was written to this path, which may be a folder. Below holds
	// all that was written below it, so that reading a folder visits no children.
	At    flow.Sources `json:"at"`
	Below flow.Sources `json:"below"`
	// Clears is the head's count when a write last came by. A clear leaves an
	// entry alone if a write has come by since that clear began.
	Clears int64 `json:"clears"`
}

func headKey(name string) store.Key { return store.Key{Kind: storeKind, ID: name} }

func entryKind(name string) string { return storeKind + "/" + record.Hash(name)[:32] }

func entryKey(name, path string) store.Key {
	return store.Key{Kind: entryKind(name), ID: record.Hash(storepath.Fold(path))}
}

// A decodedHead spares decoding the same bytes again, as each call looks at a head several times.
type decodedHead struct {
	data string
	head storeHead
}

// headOf returns a head whose list of writes the caller may change.
func (e *Engine) headOf(stored store.Record) (*storeHead, error) {
	if stored.Version == 0 {
		return &storeHead{}, nil // nothing has been written there
	}
	last := e.lastHead.Load()
	if last == nil || last.data != string(stored.Data) {
		head, err := decodeHead(stored.Data)
		if err != nil {
			return nil, err
		}
		last = &decodedHead{data: string(stored.Data), head: *head}
		e.lastHead.Store(last)
	}
	head := last.head
	head.Unfinished = slices.Clone(head.Unfinished)
	return &head, nil
}

func decodeHead(data []byte) (*storeHead, error) {
	head, err := record.Decode[storeHead](data)
	if err != nil {
		return nil, err
	}
	if head.Sources != nil {
		// That record only ever grew, so its length serves as its serial.
		count := len(head.Sources)
		whole := storeWrite{ID: fmt.Sprint("v1-", count), Paths: rule.WholeStore(), Sources: head.Sources}
		head.Unfinished = append(head.Unfinished, whole)
		head.Serial, head.Sources = int64(count), nil
	}
	incomplete := func(w storeWrite) bool { return w.Sources == nil || len(w.Paths) == 0 }
	if head.Unfinished == nil || slices.ContainsFunc(head.Unfinished, incomplete) {
		return nil, errors.New("a store's record has no sources")
	}
	return head, nil
}

func decodeEntry(stored store.Record) (*entryRecord, error) {
	if stored.Version == 0 {
		return &entryRecord{}, nil
	}
	entry, err := record.Decode[entryRecord](stored.Data)
	if err == nil && (entry.Path == "" || entry.At == nil || entry.Below == nil) {
		return nil, errors.New("an entry of a store has no sources")
	}
	return entry, err
}

// taintWhole lists a write that has no call, and so counts as stopped.
func (h *storeHead) taintWhole(added ...flow.Source) {
	h.Serial++
	h.Unfinished = append(h.Unfinished, storeWrite{ID: record.NewID("w"), Paths: rule.WholeStore(), Sources: added})
}

func (e *Engine) loadHead(ctx context.Context, name string) (*storeHead, error) {
	return e.updateHead(ctx, name, func(*storeHead) bool { return false })
}

// updateHead is the only way to a store's head. change reports whether it
// changed the head, and may run more than once.
func (e *Engine) updateHead(
	ctx context.Context, name string, change func(*storeHead) bool,
) (head *storeHead, err error) {
	seen := e.seen.serial(name)
	err = e.db.Update(ctx, headKey(name), func(stored store.Record) (_ store.Record, err error) {
		if head, err = e.headOf(stored); err != nil {
			return stored, err
		}
		// Even a store with no head may have been written before the loss.
		lost, err := e.db.Get(ctx, store.Key{Kind: loss.Kind, ID: loss.ID})
		if err != nil {
			return stored, err
		}
		rolledBack := head.Serial < seen || head.Loss != lost.Version
		if rolledBack {
			head.Serial, head.Loss = max(head.Serial, seen), lost.Version
			head.taintWhole(flow.TopSource(RolledBack))
		}
		if !change(head) && !rolledBack {
			return stored, nil
		}
		return record.New(head, time.Time{})
	})
	if err != nil {
		return nil, err
	}
	e.seen.noteSerial(name, head.Serial)
	return head, nil
}

func (e *Engine) loadEntry(ctx context.Context, key store.Key) (*entryRecord, int64, error) {
	stored, err := e.db.Get(ctx, key)
	if err != nil {
		return nil, 0, databaseFailure(err)
	}
	entry, err := decodeEntry(stored)
	return entry, stored.Version, databaseFailure(err)
}

// overlap reports whether one of two paths is the other, or lies below it.
func overlap(a, b string) bool { return storepath.Within(a, b) || storepath.Within(b, a) }

// overlapping returns the first of paths that overlaps one of others.
func overlapping(paths, others []string) (path string, found bool) {
	for _, path := range paths {
		if slices.ContainsFunc(others, func(other string) bool { return overlap(path, other) }) {
			return path, true
		}
	}
	return "", false
}
