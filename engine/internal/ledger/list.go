package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/storepath"
)

// A Listing is all that a read of one path would inherit, and where it lies.
type Listing struct {
	Inherited flow.Sources
	// Entries holds each path above, at or below it that has a label now, in order.
	Entries []Entry
	// Unfinished holds the calls that may be writing there. Their sources include what they may have copied.
	Unfinished []Write
	// Clears is how many clears the store has had.
	Clears int64
}

// List describes one path. It visits no folder in which all is clean.
func (l *Ledger) List(ctx context.Context, m flow.Moment, name, path string) (Listing, error) {
	h, err := l.loadHead(ctx, m, name)
	if err != nil {
		return Listing{}, err
	}
	r, place := l.newReader(m, ""), rule.Place{Store: name, Paths: []string{path}, Clears: h.Clears}
	found, err := r.read(ctx, []rule.Place{place})
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Inherited: Inherit(m, found, flow.Stamp{}), Clears: h.Clears}
	entries, s := h.Pool, r.spotOf(place)
	for _, folder := range storepath.Above(path) {
		if n := r.nodes[nodeKey(name, folder)]; n != nil {
			entries = append(entries, n.Entry)
		}
	}
	err = l.walk(ctx, name, nodeKey(name, path), func(n *node) bool {
		entries = append(entries, n.Entry)
		return !m.Join(n.Below).IsBottom()
	})
	for _, w := range s.writes {
		shown := *w
		shown.Sources = m.Merge(nil, r.carriedBy(w, w.Stamp, map[visit]bool{}))
		listing.Unfinished = append(listing.Unfinished, shown)
		for _, at := range w.Paths {
			entries = append(entries, Entry{Path: at, At: shown.Sources})
		}
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return m.Join(e.At).IsBottom() || !s.paths.Overlaps(e.Path)
	})
	listing.Entries = coarsen(m, entries, len(entries)) // which joins those of one path
	slices.SortFunc(listing.Entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return listing, err
}
