package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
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
	Sources sources `json:"sources,omitzero"`
}

// A storeWrite is a call that may be writing to a store.
type storeWrite struct {
	ID      string   `json:"id"`
	Tool    string   `json:"tool,omitempty"`
	Paths   []string `json:"paths"`
	Sources sources  `json:"sources"`
	// Reads holds the places that the call may copy from. Their labels are
	// looked up at each use, as they can rise while the call runs.
	Reads []storePlace `json:"reads,omitempty"`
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
	At    sources `json:"at"`
	Below sources `json:"below"`
	// Clears is the head's count when a write last came by. A clear leaves an
	// entry alone if a write has come by since that clear began.
	Clears int64 `json:"clears"`
}

func headKey(name string) store.Key { return store.Key{Kind: storeKind, ID: name} }

func entryKind(name string) string { return storeKind + "/" + hashed(name)[:32] }

func entryKey(name, path string) store.Key {
	return store.Key{Kind: entryKind(name), ID: hashed(storepath.Fold(path))}
}

func hashed(text string) string { return envelope.DigestOf([]byte(text)).String() }

// A decodedHead spares decoding the same bytes again, as each call looks at a head several times.
type decodedHead struct {
	data string
	head storeHead
}

// headOf returns a head whose list of writes the caller may change.
func (e *Engine) headOf(record store.Record) (*storeHead, error) {
	if record.Version == 0 {
		return &storeHead{}, nil // nothing has been written there
	}
	last := e.lastHead.Load()
	if last == nil || last.data != string(record.Data) {
		head, err := decodeHead(record.Data)
		if err != nil {
			return nil, err
		}
		last = &decodedHead{data: string(record.Data), head: *head}
		e.lastHead.Store(last)
	}
	head := last.head
	head.Unfinished = slices.Clone(head.Unfinished)
	return &head, nil
}

func decodeHead(data []byte) (*storeHead, error) {
	head, err := decode[storeHead](data)
	if err != nil {
		return nil, err
	}
	if head.Sources != nil {
		// That record only ever grew, so its length serves as its serial.
		count := len(head.Sources)
		whole := storeWrite{ID: fmt.Sprint("v1-", count), Paths: wholeStore(), Sources: head.Sources}
		head.Unfinished = append(head.Unfinished, whole)
		head.Serial, head.Sources = int64(count), nil
	}
	incomplete := func(w storeWrite) bool { return w.Sources == nil || len(w.Paths) == 0 }
	if head.Unfinished == nil || slices.ContainsFunc(head.Unfinished, incomplete) {
		return nil, errors.New("a store's record has no sources")
	}
	return head, nil
}

func decodeEntry(record store.Record) (*entryRecord, error) {
	if record.Version == 0 {
		return &entryRecord{}, nil
	}
	entry, err := decode[entryRecord](record.Data)
	if err == nil && (entry.Path == "" || entry.At == nil || entry.Below == nil) {
		return nil, errors.New("an entry of a store has no sources")
	}
	return entry, err
}

// taintWhole lists a write that has no call, and so counts as stopped.
func (h *storeHead) taintWhole(added ...source) {
	h.Serial++
	h.Unfinished = append(h.Unfinished, storeWrite{ID: newID("w"), Paths: wholeStore(), Sources: added})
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
	err = e.update(ctx, headKey(name), func(record store.Record) (_ store.Record, err error) {
		if head, err = e.headOf(record); err != nil {
			return record, err
		}
		// Even a store with no head may have been written before the loss.
		lost, err := e.database.Get(ctx, store.Key{Kind: loss.Kind, ID: loss.ID})
		if err != nil {
			return record, err
		}
		rolledBack := head.Serial < seen || head.Loss != lost.Version
		if rolledBack {
			head.Serial, head.Loss = max(head.Serial, seen), lost.Version
			head.taintWhole(topSource(RolledBack))
		}
		if !change(head) && !rolledBack {
			return record, nil
		}
		return newRecord(head, time.Time{})
	})
	if err != nil {
		return nil, err
	}
	e.seen.noteSerial(name, head.Serial)
	return head, nil
}

func (e *Engine) loadEntry(ctx context.Context, key store.Key) (*entryRecord, int64, error) {
	record, err := e.database.Get(ctx, key)
	if err != nil {
		return nil, 0, databaseFailure(err)
	}
	entry, err := decodeEntry(record)
	return entry, record.Version, databaseFailure(err)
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
