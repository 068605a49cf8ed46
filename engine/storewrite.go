package engine

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
)

// These bound a store's head.
const (
	// Only the latest writes are listed with their sources. See [storeWrite.Moved].
	maxListedWhole = 64
	// Past maxListed, the oldest are listed as one write, to all of their paths.
	maxListed = 128
)

// beginWrites lists a call in each store that it writes. It must return before
// the call is sent, or a reader could see the data first.
func (in *intake) beginWrites(ctx context.Context, read flow.Sources, m moment, expires time.Time) error {
	e, stores := in.session.engine, &in.Rule.Stores
	if len(stores.Writes) == 0 {
		return nil
	}
	sent := slices.Concat(read, stores.PathLabels).Through("tool " + in.Tool)
	in.Write = storeWrite{
		ID: record.NewID("w"), Tool: in.Tool, Sources: m.Merge(nil, slices.Concat(sent, in.Passed, in.brought(m))),
		Reads: stores.Reads, Began: m.Now.UTC(), Expires: expires.UTC(),
	}
	for _, name := range stores.Writes {
		head, err := e.updateHead(ctx, name, func(head *storeHead) bool {
			head.Serial++
			head.Unfinished = append(head.Unfinished, in.writeTo(name))
			head.joinOldest()
			return true
		})
		if err != nil {
			return err
		}
		for i, write := range head.Unfinished {
			if !write.Moved && i < len(head.Unfinished)-maxListedWhole || !m.Now.Before(write.Expires) {
				if err := e.retire(ctx, name, write, false); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (h *storeHead) joinOldest() {
	for len(h.Unfinished) > maxListed && h.Unfinished[0].Moved && h.Unfinished[1].Moved {
		h.Unfinished[1] = h.Unfinished[0].joined(h.Unfinished[1])
		h.Unfinished = h.Unfinished[1:]
	}
}

// joined returns one write that stands for two whose sources have moved.
func (w storeWrite) joined(later storeWrite) storeWrite {
	w.ID, w.Tool, w.Paths, w.Reads = record.NewID("w"), names.Wildcard, joinPaths(w.Paths, later.Paths), slices.Clone(w.Reads)
	if later.Expires.After(w.Expires) {
		w.Expires = later.Expires
	}
	for _, place := range later.Reads {
		i := slices.IndexFunc(w.Reads, func(known rule.Place) bool { return known.Store == place.Store })
		if i < 0 {
			w.Reads = append(w.Reads, place)
			continue
		}
		w.Reads[i].Paths = joinPaths(w.Reads[i].Paths, place.Paths)
		w.Reads[i].Clears = min(w.Reads[i].Clears, place.Clears)
	}
	return w
}

func joinPaths(a, b []string) []string {
	if paths := names.Distinct(slices.Concat(a, b)...); len(paths) <= maxEntries {
		return paths
	}
	return rule.WholeStore()
}

// brought returns what the tool writes of its own, such as a download. Unless
// the policy states that, the best guess is the label that its result will have.
func (in *intake) brought(m moment) flow.Sources {
	switch {
	case in.Rule.Stores.Brings != nil:
		return flow.Sources{*in.Rule.Stores.Brings}
	case in.Rule.Stated != nil:
		return in.statedSources()
	default:
		return m.FloorsOf(in.Tool)
	}
}

func (in *intake) writeTo(name string) storeWrite {
	write := in.Write
	for _, place := range write.Reads {
		if place.Store == name {
			write.Paths = place.Paths
		}
	}
	return write
}

// finishWrites is for a call whose tool has answered. One that has not may
// still be writing, and stays listed until it expires. takenIn is the result,
// unless it was quarantined.
func (in *intake) finishWrites(ctx context.Context, takenIn *held) error {
	// The data is written whether or not the caller still waits.
	ctx = context.WithoutCancel(ctx)
	for _, name := range in.Rule.Stores.Writes {
		write := in.writeTo(name)
		if takenIn != nil && in.Rule.Stores.Brings == nil {
			write.Sources = slices.Concat(notFromStores(takenIn.sources().Reworked()), write.Sources)
		}
		if err := in.session.engine.retire(ctx, name, write, true); err != nil {
			return err
		}
	}
	return nil
}

// notFromStores leaves out what a write already has from its inputs and reads.
func notFromStores(ss flow.Sources) flow.Sources {
	return slices.DeleteFunc(slices.Clone(ss), func(s flow.Source) bool { return s.Origin.Stored.Store != "" })
}

// retire copies a write to the tree. It leaves the head's list, unless it may
// still be running: what it reads can then still rise. If a clear begins
// meanwhile, it may have missed the copy, which is then made again.
func (e *Engine) retire(ctx context.Context, name string, write storeWrite, finished bool) error {
	for done := false; !done; {
		before, err := e.loadHead(ctx, name)
		if err != nil {
			return err
		}
		listed := func(w storeWrite) bool { return w.ID == write.ID }
		if !finished && !slices.ContainsFunc(before.Unfinished, listed) {
			return nil // another process has retired it
		}
		m := e.moment()
		if err := e.copyToTree(ctx, name, write, before.Clears, m); err != nil {
			return err
		}
		_, err = e.updateHead(ctx, name, func(head *storeHead) bool {
			if done = head.Clears == before.Clears; !done {
				return false
			}
			if finished {
				head.Serial++
			}
			if i := slices.IndexFunc(head.Unfinished, listed); i >= 0 && !finished && m.Now.Before(write.Expires) {
				head.Unfinished[i].Sources, head.Unfinished[i].Moved = flow.Sources{}, true
			} else {
				head.Unfinished = slices.DeleteFunc(head.Unfinished, listed)
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) copyToTree(ctx context.Context, name string, write storeWrite, clears int64, m moment) error {
	found, err := e.newStoreReader(m, write.ID).findAll(ctx, write.Reads)
	if err != nil {
		return err
	}
	if !slices.Contains(write.Paths, storepath.Root) {
		// What the whole store has reaches these paths without a copy.
		found = slices.DeleteFunc(found, func(f finding) bool {
			return f.at.Store == name && f.at.Entry == storepath.Root && !f.copied
		})
	}
	written := writtenAt(m.Merge(nil, slices.Concat(write.Sources, m.inherit(found, time.Time{}))), write.Began)
	var folders []string
	for _, path := range write.Paths {
		folders = append(folders, storepath.Above(path)...)
	}
	for _, folder := range names.Distinct(folders...) {
		if err := e.raiseEntry(ctx, name, entryRecord{Path: folder, Below: written, Clears: clears}, m); err != nil {
			return err
		}
	}
	for _, path := range write.Paths {
		if err := e.raiseEntry(ctx, name, entryRecord{Path: path, At: written, Clears: clears}, m); err != nil {
			return err
		}
	}
	return nil
}

// raiseEntry adds to an entry, and writes nothing if that changes nothing.
func (e *Engine) raiseEntry(ctx context.Context, name string, added entryRecord, m moment) error {
	return e.db.Update(ctx, entryKey(name, added.Path), func(old store.Record) (store.Record, error) {
		entry, err := decodeEntry(old)
		if err != nil {
			return old, err
		}
		entry.Path, entry.Clears = cmp.Or(entry.Path, added.Path), max(entry.Clears, added.Clears)
		entry.At, entry.Below = m.Merge(entry.At, added.At), m.Merge(entry.Below, added.Below)
		next, err := record.New(entry, time.Time{})
		if bytes.Equal(next.Data, old.Data) {
			return old, err
		}
		return next, err
	})
}
