package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
)

// Errors of clearing a store, for [errors.Is].
var (
	// ErrStoreChanged reports a write since the version that a person looked at.
	ErrStoreChanged = errors.New("the store has been written since that version")
	// ErrStoreBusy reports more unfinished calls than the store can list.
	ErrStoreBusy = errors.New("the store has too many unfinished calls to keep their labels")
)

const (
	maxEntries     = 256
	maxReasonBytes = 1024
)

// A PastClear is a clear that was made.
type PastClear struct {
	flow.Clearance
	Time time.Time `json:"time"`
}

// A clearRecord is kept for good. It is the audit record of a clear, and says
// what a call that was running at the time may have read.
type clearRecord struct {
	Clear   PastClear     `json:"clear"`
	Removed []entryRecord `json:"removed"`
}

func clearKey(name string, number int64) store.Key {
	return store.Key{Kind: entryKind(name) + "/clear", ID: strconv.FormatInt(number, 10)}
}

// removedFrom takes a nil record, of a clear that has not lowered anything.
func (c *clearRecord) removedFrom(paths []string) (removed flow.Sources) {
	if c == nil {
		return nil
	}
	for _, entry := range c.Removed {
		if _, overlaps := overlapping([]string{entry.Path}, paths); overlaps {
			removed = append(removed, entry.At...)
		}
	}
	return removed
}

func checkClearance(c flow.Clearance) (_ flow.Clearance, err error) {
	if strings.TrimSpace(c.Reason) == "" || len(c.Reason) > maxReasonBytes {
		return c, fmt.Errorf("a clear needs a reason, of at most %d bytes", maxReasonBytes)
	}
	c.Entries, c.Taints = slices.Clone(c.Entries), slices.Clone(c.Taints)
	for i := range c.Entries {
		if c.Entries[i], err = cleanEntry(c.Entries[i]); err != nil {
			return c, err
		}
	}
	if len(c.Entries) == 0 {
		c.Entries = rule.WholeStore()
	}
	for i := range c.Taints {
		c.Taints[i] = names.FoldTag(c.Taints[i])
	}
	return c, names.CheckAll(c.Taints, names.CheckTag)
}

func cleanEntry(path string) (string, error) {
	cleaned, ok := storepath.Clean(path, "")
	if !ok {
		return "", fmt.Errorf(`the entry %s must be an absolute path, without ~, .., \ or a glob`, names.Quote(path))
	}
	return cleaned, nil
}

// ClearStore removes labels from a store, on a person's word. It reaches no
// session that has already read, and keeps the labels that the policy gives to
// paths, and those of calls that are still running. [Engine.DescribeStore]
// shows what is left.
func (e *Engine) ClearStore(ctx context.Context, name string, clearance flow.Clearance) error {
	clearance, err := checkClearance(clearance)
	if err != nil {
		return err
	}
	if name, err = e.knownStore(ctx, name); err != nil {
		return err
	}
	m := e.moment()
	number, err := e.beginClear(ctx, name, clearance, m)
	if err != nil {
		return err
	}
	tree, err := e.loadTree(ctx, name)
	if err != nil {
		return err
	}
	done := clearRecord{Clear: PastClear{Clearance: clearance, Time: m.Now.UTC()}, Removed: tree.lower(clearance, m)}
	err = e.db.Update(ctx, clearKey(name, number), func(store.Record) (store.Record, error) {
		return record.New(&done, time.Time{})
	})
	if err != nil {
		return err
	}
	e.emit(ctx, Event{Kind: ClearEvent, ID: strconv.FormatInt(number, 10), Store: name, Note: clearance.Reason})
	return e.saveLowered(ctx, name, tree, number)
}

// beginClear moves the calls that have stopped to the tree, where they can be
// cleared, and returns the number of this clear.
func (e *Engine) beginClear(ctx context.Context, name string, c flow.Clearance, m moment) (int64, error) {
	head, err := e.loadHead(ctx, name)
	if err != nil {
		return 0, err
	}
	if c.Seen != "" && c.Seen != head.version(m.Now) {
		return 0, head.changed(m.Now)
	}
	if err := head.admits(c, m.Now); err != nil {
		return 0, err
	}
	seen := head.Serial
	for _, write := range head.Unfinished {
		_, overlaps := overlapping(write.Paths, c.Entries)
		if !m.Now.Before(write.Expires) || c.Unfinished && overlaps {
			write.Expires = time.Time{}
			if err := e.retire(ctx, name, write, false); err != nil {
				return 0, err
			}
		}
	}
	var refusal error
	head, err = e.updateHead(ctx, name, func(head *storeHead) bool {
		if refusal = head.admits(c, m.Now); c.Seen != "" && head.Serial != seen {
			refusal = head.changed(m.Now)
		}
		if refusal == nil {
			head.Serial, head.Clears = head.Serial+1, head.Clears+1
		}
		return refusal == nil
	})
	if err != nil {
		return 0, err
	}
	return head.Clears, refusal
}

// version also counts the calls that are running. One that expires may have
// written since a person looked, and no longer keeps its label through a clear.
func (h *storeHead) version(now time.Time) string {
	running := 0
	for _, write := range h.Unfinished {
		if now.Before(write.Expires) {
			running++
		}
	}
	if running == 0 {
		return fmt.Sprint(h.Serial)
	}
	return fmt.Sprint(h.Serial, "+", running)
}

func (h *storeHead) changed(now time.Time) error {
	return fmt.Errorf("%w: it is now at version %s; look at it again", ErrStoreChanged, h.version(now))
}

// admits refuses a clear that could not keep the label of a running call.
func (h *storeHead) admits(c flow.Clearance, now time.Time) error {
	var until time.Time
	for _, write := range h.Unfinished {
		if _, overlaps := overlapping(write.Paths, c.Entries); overlaps && write.Moved && write.Expires.After(until) {
			until = write.Expires
		}
	}
	if !c.Unfinished && now.Before(until) {
		return fmt.Errorf("%w: wait until %s, or say that they have stopped", ErrStoreBusy, until.Format(time.RFC3339))
	}
	return nil
}

// A storeTree is all the entries of a store, with children before their parents.
type storeTree []treeEntry

type treeEntry struct {
	*entryRecord
	version int64
	lowered bool
}

func (e *Engine) loadTree(ctx context.Context, name string) (storeTree, error) {
	ids, err := e.db.List(ctx, entryKind(name))
	if err != nil {
		return nil, databaseFailure(err)
	}
	tree := make(storeTree, 0, len(ids))
	for _, id := range ids {
		entry, version, err := e.loadEntry(ctx, store.Key{Kind: entryKind(name), ID: id})
		if err != nil {
			return nil, err
		}
		if version != 0 {
			tree = append(tree, treeEntry{entryRecord: entry, version: version})
		}
	}
	slices.SortFunc(tree,
		func(a, b treeEntry) int { return len(storepath.Above(b.Path)) - len(storepath.Above(a.Path)) })
	return tree, nil
}

// lower applies a clearance, works out again what lies below each folder that
// it reaches, and returns what the cleared entries held.
func (t storeTree) lower(c flow.Clearance, m moment) (removed []entryRecord) {
	below := map[string]flow.Sources{}
	for i := range t {
		entry := &t[i]
		holdsEntry := func(path string) bool { return storepath.Within(entry.Path, path) }
		if len(entry.At) != 0 && slices.ContainsFunc(c.Entries, holdsEntry) {
			removed = append(removed, entryRecord{Path: entry.Path, At: entry.At})
			entry.At = c.Keeps(entry.At, m.Moment)
		}
		if _, entry.lowered = overlapping([]string{entry.Path}, c.Entries); entry.lowered {
			entry.Below = below[storepath.Fold(entry.Path)]
		}
		for _, folder := range storepath.Above(storepath.Fold(entry.Path)) {
			below[folder] = m.Merge(below[folder], entry.At)
		}
	}
	if len(removed) <= maxEntries {
		return removed
	}
	whole := entryRecord{Path: storepath.Root}
	for _, entry := range removed {
		whole.At = m.Merge(whole.At, entry.At)
	}
	return []entryRecord{whole}
}

// saveLowered skips an entry that a write has come by since the clear began.
func (e *Engine) saveLowered(ctx context.Context, name string, tree storeTree, number int64) error {
	for _, entry := range tree {
		if !entry.lowered || entry.Clears >= number {
			continue
		}
		var next store.Record
		var err error
		if len(entry.At)+len(entry.Below) != 0 {
			next, err = record.New(entry.entryRecord, time.Time{})
		}
		if err == nil {
			_, err = e.db.Swap(ctx, entryKey(name, entry.Path), entry.version, next)
		}
		if err != nil {
			return databaseFailure(err)
		}
	}
	return nil
}
