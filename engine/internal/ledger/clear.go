package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/storepath"
)

// ErrChanged reports a write since the version that a person looked at.
var ErrChanged = errors.New("the store has been written since that version")

// maxRemoved bounds the entries in the record of a clear.
const maxRemoved = 256

// A clearing is a clear that has taken effect, and may not have reached the tree yet.
type clearing struct {
	clearRecord
	// Ended holds the ids of the journal's records that it removes.
	Ended []string `json:"ended,omitempty"`
}

// A clearRecord is kept for good. It is the audit record of a clear, and says
// what a call that was running at the time may have read.
type clearRecord struct {
	Clear   flow.PastClear `json:"clear"`
	Removed []node         `json:"removed"`
}

func clearKey(name string, number int64) store.Key {
	return store.Key{Kind: kindOf(name) + "/clear", ID: strconv.FormatInt(number, 10)}
}

// loadClear returns an empty record for a clear that an earlier release began, and never carried out.
func (l *Ledger) loadClear(ctx context.Context, key store.Key) (*clearRecord, error) {
	done, err := record.Get[clearRecord](ctx, l.db, key)
	return cmp.Or(done, &clearRecord{}), err
}

// Clears returns the clears with these numbers.
func (l *Ledger) Clears(ctx context.Context, name string, first, last int64) (clears []flow.PastClear, err error) {
	for number := max(1, first); number <= last && err == nil; number++ {
		var done *clearRecord
		if done, err = l.loadClear(ctx, clearKey(name, number)); done.Clear.Reason != "" {
			clears = append(clears, done.Clear)
		}
	}
	return clears, err
}

// Clear removes labels, wholly or not at all. Its entries must be cleaned paths. The number is
// not 0 if the clear has taken effect, whatever the error.
func (l *Ledger) Clear(ctx context.Context, m flow.Moment, name string, c flow.Clearance) (number int64, err error) {
	ended, err := l.settleStopped(ctx, m, name, c)
	if err != nil {
		return 0, err
	}
	var refused bool
	h, err := l.changeHead(ctx, m, name, func(h *head) bool {
		if refused = c.Seen != "" && !h.unchanged(c); refused {
			return false
		}
		h.Clears++
		h.Clearing = &clearing{Ended: ended}
		h.Clearing.Clear = flow.PastClear{Clearance: c, Time: m.Now.UTC()}
		h.unwatch(c.Entries)
		for i, entry := range h.Pool {
			if within(entry.Path, c.Entries) {
				h.Clearing.Removed, h.Pool[i].At = append(h.Clearing.Removed, node{Entry: entry}), c.Keeps(entry.At, m)
			}
		}
		h.Pool = slices.DeleteFunc(h.Pool, func(entry Entry) bool { return len(entry.At) == 0 })
		return true
	})
	if err != nil {
		return 0, err
	} else if refused {
		return 0, fmt.Errorf("%w; look at it again", ErrChanged)
	}
	_, err = l.loadHead(ctx, m, name) // which carries it out
	return h.Clears, err
}

func within(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return storepath.Within(path, folder) })
}

// unchanged reports whether the person saw each path of a clear as it is now.
func (h *head) unchanged(c flow.Clearance) bool {
	var seen []string
	for _, w := range h.Watches {
		if strconv.FormatInt(w.Version, 10) == c.Seen {
			seen = append(seen, w.Path)
		}
	}
	return !slices.ContainsFunc(c.Entries, func(path string) bool { return !within(path, seen) })
}

// settleStopped copies to the tree the writes that a person says have stopped, so that it can
// clear them there. They stay in the journal, in case the clear is refused. It returns their ids.
func (l *Ledger) settleStopped(ctx context.Context, m flow.Moment, name string, c flow.Clearance) ([]string, error) {
	if !c.Unfinished {
		return nil, nil
	}
	h, err := l.loadHead(ctx, m, name)
	if err != nil {
		return nil, err
	}
	place := rule.Place{Store: name, Paths: c.Entries}
	near, err := l.newReader(m, "").writesNear(ctx, place)
	var ended []string
	for i, cleared := 0, storepath.SetOf(c.Entries); i < len(near) && err == nil; i++ {
		if w := near[i]; slices.ContainsFunc(w.Paths, cleared.Overlaps) {
			_, err = l.settle(ctx, m, name, w, h)
			ended = append(ended, w.key(name).ID)
		}
	}
	return ended, err
}

// carryOut applies the head's last clear to the tree. Any number of processes may do so at once.
func (l *Ledger) carryOut(ctx context.Context, m flow.Moment, name string, h *head) error {
	// A reader may have missed what we are about to remove, so record that first.
	err := l.db.Update(ctx, clearKey(name, h.Clears), func(stored store.Record) (store.Record, error) {
		if stored.Version != 0 {
			return stored, nil
		}
		removed, err := l.reachedBy(ctx, m, name, h.Clearing)
		if err != nil {
			return stored, err
		}
		return record.New(&clearRecord{Clear: h.Clearing.Clear, Removed: removed}, time.Time{})
	})
	if err == nil {
		_, err = l.lower(ctx, m, name, nodeKey(name, storepath.Root), h)
	}
	for i := 0; i < len(h.Clearing.Ended) && err == nil; i++ {
		err = l.db.Remove(ctx, store.Key{Kind: journalKind(name), ID: h.Clearing.Ended[i]})
	}
	return err
}

// reachedBy returns the entries that a clear reaches, as they were before it.
func (l *Ledger) reachedBy(ctx context.Context, m flow.Moment, name string, c *clearing) ([]node, error) {
	var entries []Entry
	for _, path := range c.Clear.Entries {
		err := l.walk(ctx, name, nodeKey(name, path), func(n *node) bool {
			if len(n.At) != 0 {
				entries = append(entries, n.Entry)
			}
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	removed := slices.Clip(c.Removed)
	for _, entry := range coarsen(m, entries, max(maxRemoved, len(c.Clear.Entries))) {
		removed = append(removed, node{Entry: entry})
	}
	return removed, nil
}

// lower applies a clear to a node and all below it, and returns what they then hold. Children come
// first, so that a process which takes over finds its way to those that are left.
func (l *Ledger) lower(ctx context.Context, m flow.Moment, name string, key store.Key, h *head) (flow.Sources, error) {
	var n *node
	c := h.Clearing.Clear.Clearance
	err := l.db.Update(ctx, key, func(stored store.Record) (_ store.Record, err error) {
		n, err = decodeNode(stored)
		if err != nil || n.Path == "" || n.Clears >= h.Clears || !storepath.SetOf(c.Entries).Overlaps(n.Path) {
			return stored, err
		}
		children, err := l.children(ctx, name, n)
		n.Below, n.Clears = nil, h.Clears
		for i := 0; i < len(children) && err == nil; i++ {
			var held flow.Sources
			held, err = l.lower(ctx, m, name, children[i], h)
			n.Below = m.Merge(n.Below, held)
		}
		if within(n.Path, c.Entries) {
			n.At = c.Keeps(n.At, m)
		}
		if err != nil || len(n.At)+len(n.Below) == 0 {
			return store.Record{}, err
		}
		return record.New(n, time.Time{})
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(n.At, n.Below), nil
}
