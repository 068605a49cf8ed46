package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/loss"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/verify"
)

// RolledBack is why data is TOP once the database has lost writes, as after a restore or a failover.
const RolledBack verify.Reason = "rolled-back"

// These keep a head small.
const (
	maxPooled       = 16
	maxWatches      = 256
	maxWatchedPaths = 16
)

type head struct {
	// Serial counts the changes to the head. First is what it was when this format took over.
	Serial int64 `json:"serial"`
	First  int64 `json:"first,omitzero"`
	// Clears counts the clears that have taken effect. Clearing is the last, until it is carried out.
	Clears   int64     `json:"clears"`
	Clearing *clearing `json:"clearing,omitempty"`
	// Watches holds the paths that someone has looked at, and nobody has written since.
	Watches []watch `json:"watches"`
	// Pool holds the entries that have no record in the tree: clean writes, and the TOP of a
	// loss. A clean write matters only if the policy later raises the rule that called it clean.
	Pool []Entry `json:"pool"`
	// Loss is the version of the database's last notice of lost writes that Pool accounts for.
	Loss int64 `json:"loss,omitzero"`
}

type watch struct {
	Path    string `json:"path"`
	Version int64  `json:"version"`
}

// newHead is that of a store whose format was taken over at this serial, or 0 for a new one.
func newHead(first int64) *head {
	return &head{Serial: first, First: first, Watches: []watch{{Path: storepath.Root, Version: first}}}
}

func headKey(name string) store.Key { return store.Key{Kind: headKind, ID: name} }

func (l *Ledger) loadHead(ctx context.Context, m flow.Moment, name string) (*head, error) {
	return l.changeHead(ctx, m, name, func(*head) bool { return false })
}

// changeHead is the only way to a store's head. It first carries out a clear that has
// taken effect. change reports whether it changed the head, and may run more than once.
func (l *Ledger) changeHead(ctx context.Context, m flow.Moment, name string, change func(*head) bool) (*head, error) {
	var h *head
	// Recall before reading, or a record that another call has just replaced would look like a rollback.
	seen := l.recall(name).serial
	err := l.db.Update(ctx, headKey(name), func(stored store.Record) (_ store.Record, err error) {
		var changed bool
		if h, changed, err = l.decodeHead(ctx, m, name, stored); err != nil {
			return stored, err
		}
		if h.Clearing != nil {
			if err := l.carryOut(ctx, m, name, h); err != nil {
				return stored, err
			}
			h.Clearing, changed = nil, true
		}
		// Check for lost writes even if there is no head, since that may have been lost too.
		notice, err := l.db.Get(ctx, store.Key{Kind: loss.Kind, ID: loss.ID})
		if err != nil {
			return stored, err
		}
		if h.Serial < seen || h.Loss != notice.Version {
			h.Serial, h.Loss, h.Watches, changed = max(h.Serial, seen), notice.Version, nil, true
			h.pool(m, rule.WholeStore(), flow.Sources{flow.TopSource(RolledBack)})
		}
		if !change(h) && !changed {
			return stored, nil
		}
		h.Serial++
		return record.New(h, time.Time{})
	})
	if err != nil {
		return nil, err
	}
	l.remember(name, func(known *memory) { known.serial = max(known.serial, h.Serial) })
	return h, nil
}

// decodeHead returns a head that the caller may change, and whether it came in an older format.
func (l *Ledger) decodeHead(
	ctx context.Context, m flow.Moment, name string, stored store.Record,
) (_ *head, upgraded bool, err error) {
	if stored.Version == 0 {
		return newHead(0), false, nil
	}
	known := l.recall(name)
	if known.version != stored.Version {
		if old, ok := decodeOldHead(stored.Data); ok {
			h, err := l.upgrade(ctx, m, name, old)
			return h, true, err
		}
		if known.head, err = record.Decode[head](stored.Data); err != nil {
			return nil, false, err
		}
		if known.head.Pool == nil || !whole(known.head.Pool) {
			return nil, false, errors.New("a store's record has no sources")
		}
		l.remember(name, func(latest *memory) { latest.head, latest.version = known.head, stored.Version })
	}
	h := *known.head
	h.Watches, h.Pool = slices.Clone(h.Watches), slices.Clone(h.Pool)
	return &h, false, nil
}

// whole reports whether entries were decoded with all their members.
func whole(entries []Entry) bool {
	return !slices.ContainsFunc(entries, func(e Entry) bool { return e.Path == "" || e.At == nil })
}

// pool adds sources to some paths, and reports whether any was new there. After the first few
// writes the paths have been folded, and so later ones change nothing.
func (h *head) pool(m flow.Moment, paths []string, added flow.Sources) (changed bool) {
	for _, path := range paths {
		var held flow.Sources
		for _, entry := range h.Pool {
			if storepath.Within(path, entry.Path) {
				held = append(held, entry.At...)
			}
		}
		if slices.ContainsFunc(added, func(s flow.Source) bool { return !held.Covers(&s) }) {
			h.Pool, changed = coarsen(m, append(h.Pool, Entry{Path: path, At: added}), maxPooled), true
		}
	}
	return changed
}

// A Version stands for what some paths of a store hold. Any write to them changes it, even a clean one.
type Version struct {
	Number int64
	// Original says that they have not been written since this format took over.
	Original bool
}

// Watch returns the version of a place. Ask for it before reading what it stands for.
//
// Counting every write would make all writers wait for one record. So the head lists the
// paths that someone has looked at, and only the first write to those changes it.
func (l *Ledger) Watch(ctx context.Context, m flow.Moment, place rule.Place) (Version, error) {
	var number int64
	paths := names.Distinct(storepath.Coarsen(place.Paths, maxWatchedPaths)...)
	h, err := l.changeHead(ctx, m, place.Store, func(h *head) (changed bool) {
		number = 0
		for _, path := range paths {
			w, exact := h.watchOf(path)
			if number = max(number, w.Version); !exact {
				h.Watches, changed = append(h.Watches, w), true
			}
		}
		h.Watches = h.Watches[max(0, len(h.Watches)-maxWatches):] // a dropped one counts as written
		return changed
	})
	if err != nil {
		return Version{}, err
	}
	return Version{Number: number, Original: number == h.First}, nil
}

// watchOf returns the watch of a path, and whether the head has it already. A new one takes the
// version of a folder above, if nothing has been written there, and else one never used before.
func (h *head) watchOf(path string) (w watch, exact bool) {
	w = watch{Path: path, Version: h.Serial + 1}
	for _, known := range h.Watches {
		if storepath.Fold(known.Path) == storepath.Fold(path) {
			return known, true
		} else if storepath.Within(path, known.Path) {
			w.Version = min(w.Version, known.Version)
		}
	}
	return w, false
}

// unwatch ends the watches that a write to some paths reaches, and reports whether there were any.
func (h *head) unwatch(paths []string) bool {
	before, written := len(h.Watches), storepath.SetOf(paths)
	h.Watches = slices.DeleteFunc(h.Watches, func(w watch) bool { return written.Overlaps(w.Path) })
	return len(h.Watches) != before
}

// announce tells the head of a write to some paths. For one that has a label, it also sees to it
// that the serial has moved on, so that a rollback of that write would show. Any writer's change
// will do for that, so one who loses the race does not try again.
func (l *Ledger) announce(
	ctx context.Context, m flow.Moment, name string, paths []string, labelled bool,
) (*head, error) {
	first := int64(-1)
	return l.changeHead(ctx, m, name, func(h *head) bool {
		if first < 0 {
			first = h.Serial
		}
		return h.unwatch(paths) || labelled && h.Serial == first
	})
}
