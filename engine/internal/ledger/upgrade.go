package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
)

// An oldHead is the head of an earlier release, which held the journal too.
type oldHead struct {
	Serial     int64      `json:"serial"`
	Clears     int64      `json:"clears"`
	Loss       int64      `json:"loss"`
	Unfinished []oldWrite `json:"unfinished"`
	// Sources is all that the first release kept.
	Sources flow.Sources `json:"sources"`
}

type oldWrite struct {
	Write
	// Moved says that its sources were in the tree already.
	Moved bool `json:"moved"`
}

func decodeOldHead(data []byte) (*oldHead, bool) {
	old, err := record.Decode[oldHead](data)
	damaged := func(w oldWrite) bool { return w.Sources == nil || len(w.Paths) == 0 }
	return old, err == nil && (old.Unfinished != nil || old.Sources != nil) &&
		!slices.ContainsFunc(old.Unfinished, damaged)
}

// upgrade copies a store into today's records, and returns the head to put in place of the old.
// It only adds, so it may be interrupted, or run by several processes at once. The old tree
// is left where it is, and never read again.
func (l *Ledger) upgrade(ctx context.Context, m flow.Moment, name string, old *oldHead) (*head, error) {
	h := newHead(max(old.Serial, int64(len(old.Sources))))
	h.Clears, h.Loss = old.Clears, old.Loss
	keep := func(paths []string, sources flow.Sources) error {
		sources = sources.Stamped(flow.Stamp{}) // those times were by our own clock
		if poolable(m, sources) {
			h.pool(m, paths, forPool(sources))
			return nil
		}
		return l.raise(ctx, m, name, paths, sources, h.Clears)
	}
	err := keep(rule.WholeStore(), old.Sources)
	if err != nil {
		return nil, err
	}
	ids, err := l.db.List(ctx, kindOf(name))
	for i := 0; i < len(ids) && err == nil; i++ {
		var n *node
		if n, err = l.loadNode(ctx, store.Key{Kind: kindOf(name), ID: ids[i]}); err == nil {
			err = keep([]string{n.Path}, n.At)
		}
	}
	for i := 0; i < len(old.Unfinished) && err == nil; i++ {
		if w := old.Unfinished[i].Write; w.Due.IsZero() { // it stands for a loss, and not for a call
			err = keep(w.Paths, w.Sources)
		} else {
			err = record.Put(ctx, l.db, w.key(name), &w, time.Time{})
		}
	}
	return h, err
}
