package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/storepath"
)

// A Finding is the sources at one place in a store.
type Finding struct {
	At flow.StoredAt
	// Awaited says that a call is writing there whose label has yet to come.
	Awaited bool
	sources flow.Sources
	// wholeStore says that they were written to the store as a whole.
	wholeStore bool
}

// Sources returns the sources as they leave the store.
func (f Finding) Sources() flow.Sources {
	return f.sources.Through("store " + f.At.Store).Changed(func(s *flow.Source) {
		at := f.At
		at.Pattern = s.Origin.Stored.Pattern
		s.Origin.Stored, s.Stamp = at, flow.Stamp{}
	})
}

// Finding returns what the write's own call may read back of it.
func (w Write) Finding(name string) Finding {
	return Finding{At: flow.StoredAt{Store: name, Entry: w.Paths[0]}, sources: w.Sources}
}

// Inherit merges findings. changed is as in [flow.Sources.Spared].
func Inherit(m flow.Moment, found []Finding, changed flow.Stamp) (all flow.Sources) {
	for _, f := range found {
		if f.sources = f.sources.Spared(changed); len(f.sources) != 0 {
			all = m.Merge(all, f.Sources())
		}
	}
	return all
}

// Open notes in each place how many clears its store has had. Call it before the tool runs.
func (l *Ledger) Open(ctx context.Context, m flow.Moment, places []rule.Place) error {
	for i := range places {
		h, err := l.loadHead(ctx, m, places[i].Store)
		if err != nil {
			return err
		}
		places[i].Clears = h.Clears
	}
	return nil
}

// Read returns all that a call may have read in some places since they were opened. Call it after
// the tool has answered, to see every write that the tool could have seen. It leaves out the
// write whose id is own.
func (l *Ledger) Read(ctx context.Context, m flow.Moment, places []rule.Place, own string) ([]Finding, error) {
	return l.newReader(m, own).read(ctx, places)
}

// A reader is the work of one read.
type reader struct {
	*Ledger
	moment flow.Moment
	own    string

	// ids holds each store's journal, as it was listed.
	ids   map[string][]string
	spots []*spot
	nodes map[store.Key]*node
}

// A spot is a place that the call reads, or that an unfinished write to such a place reads.
type spot struct {
	rule.Place
	paths  storepath.Set
	writes []*Write
	// settled is what the place holds apart from writes.
	settled []Finding
}

func (l *Ledger) newReader(m flow.Moment, own string) *reader {
	return &reader{Ledger: l, moment: m, own: own, ids: map[string][]string{}, nodes: map[store.Key]*node{}}
}

// read takes its steps in the order in which a label moves: from the journal to the tree or
// the pool, and from there to the record of a clear. So no label can slip past it.
func (r *reader) read(ctx context.Context, places []rule.Place) ([]Finding, error) {
	if err := r.readJournal(ctx, places); err != nil {
		return nil, err
	}
	for _, s := range r.spots {
		if err := r.readTree(ctx, s); err != nil {
			return nil, err
		}
	}
	if err := r.readHeads(ctx); err != nil {
		return nil, err
	}
	return r.find(places, flow.Stamp{}, map[visit]bool{}), nil
}

func (r *reader) spotOf(place rule.Place) *spot {
	for _, s := range r.spots {
		if s.Store == place.Store && s.Clears == place.Clears && slices.Equal(s.Paths, place.Paths) {
			return s
		}
	}
	return nil
}

func (r *reader) readJournal(ctx context.Context, places []rule.Place) error {
	for _, place := range places {
		if r.spotOf(place) != nil {
			continue
		}
		s := &spot{Place: place, paths: storepath.SetOf(place.Paths)}
		r.spots = append(r.spots, s)
		near, err := r.writesNear(ctx, place)
		if err != nil {
			return err
		}
		for _, w := range near {
			if slices.ContainsFunc(w.Paths, s.paths.Overlaps) {
				s.writes = append(s.writes, w)
				if err := r.readJournal(ctx, w.Reads); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// writesNear returns the unfinished writes whose trails could overlap a place.
func (r *reader) writesNear(ctx context.Context, place rule.Place) (near []*Write, err error) {
	name := place.Store
	if _, listed := r.ids[name]; !listed {
		if _, err := r.loadHead(ctx, r.moment, name); err != nil { // it may have an upgrade or a clear to finish
			return nil, err
		}
		if r.ids[name], err = r.db.List(ctx, journalKind(name)); err != nil {
			return nil, err
		}
		slices.Sort(r.ids[name])
	}
	ours, known, loaded := trail(place.Paths), r.recall(name).writes, map[string]*Write{}
	for _, id := range r.ids[name] {
		writeID, theirs, _ := strings.Cut(id, ".")
		if writeID == r.own || !strings.HasPrefix(ours, theirs) && !strings.HasPrefix(theirs, ours) {
			continue
		}
		w := known[id]
		if w == nil {
			if w, err = r.loadWrite(ctx, r.moment, name, id); err != nil {
				return nil, err
			} else if w == nil {
				continue
			} else if !w.AwaitsLabel { // only those are ever changed
				loaded[id] = w
			}
		}
		near = append(near, w)
	}
	if len(loaded) != 0 {
		maps.Copy(loaded, known)
		maps.DeleteFunc(loaded, func(id string, _ *Write) bool {
			_, listed := slices.BinarySearch(r.ids[name], id)
			return !listed
		})
		r.remember(name, func(latest *memory) { latest.writes = loaded })
	}
	return near, nil
}

func (r *reader) readTree(ctx context.Context, s *spot) error {
	visited := map[string]bool{}
	for _, path := range s.Paths {
		for _, at := range append(storepath.Above(path), path) {
			n, err := r.node(ctx, s.Store, at)
			if err != nil {
				return err
			}
			if !visited[at] {
				visited[at] = true
				s.add(at, n.At, at == storepath.Root)
			}
			if at == path {
				s.add(at, n.Below, false)
			}
			if len(n.Below) == 0 {
				break
			}
		}
	}
	return nil
}

func (r *reader) node(ctx context.Context, name, path string) (_ *node, err error) {
	key := nodeKey(name, path)
	if r.nodes[key] == nil {
		r.nodes[key], err = r.loadNode(ctx, key)
	}
	return r.nodes[key], err
}

func (s *spot) add(entry string, sources flow.Sources, wholeStore bool) {
	if len(sources) != 0 {
		at := flow.StoredAt{Store: s.Store, Entry: entry}
		s.settled = append(s.settled, Finding{At: at, sources: sources, wholeStore: wholeStore})
	}
}

// readHeads adds the pool, and what was cleared since a place was opened: the tool may have read
// that before the person removed it.
func (r *reader) readHeads(ctx context.Context) (err error) {
	heads, clears := map[string]*head{}, map[store.Key]*clearRecord{}
	for _, s := range r.spots {
		if heads[s.Store] == nil {
			if heads[s.Store], err = r.loadHead(ctx, r.moment, s.Store); err != nil {
				return err
			}
		}
		for _, entry := range heads[s.Store].Pool {
			if s.paths.Overlaps(entry.Path) {
				s.add(entry.Path, entry.At, entry.Path == storepath.Root)
			}
		}
		for number := s.Clears + 1; number <= heads[s.Store].Clears; number++ {
			key := clearKey(s.Store, number)
			if clears[key] == nil {
				if clears[key], err = r.loadClear(ctx, key); err != nil {
					return err
				}
			}
			for _, removed := range clears[key].Removed {
				if s.paths.Overlaps(removed.Path) {
					s.add("", removed.At, false)
				}
			}
		}
	}
	return nil
}

// A visit is a spot, and the stamp that its sources get. One stamp may be spared where another is not.
type visit struct {
	spot  *spot
	stamp flow.Stamp
}

// find puts together what has been read of some places, for a write with this stamp.
func (r *reader) find(places []rule.Place, stamp flow.Stamp, visited map[visit]bool) (found []Finding) {
	for _, place := range places {
		s := r.spotOf(place)
		if visited[visit{s, stamp}] {
			continue
		}
		visited[visit{s, stamp}], found = true, append(found, s.settled...)
		for _, w := range s.writes {
			entry := w.Paths[slices.IndexFunc(w.Paths, s.paths.Overlaps)]
			at := flow.StoredAt{Store: s.Store, Entry: entry, Unfinished: true}
			carried := r.carriedBy(w, cmp.Or(stamp, w.Stamp), visited)
			found = append(found, Finding{At: at, Awaited: w.AwaitsLabel, sources: carried})
		}
	}
	return found
}

// carriedBy returns all that an unfinished write may have written so far, but what visited has.
func (r *reader) carriedBy(w *Write, stamp flow.Stamp, visited map[visit]bool) flow.Sources {
	all := slices.Clip(w.Sources)
	for _, f := range r.find(w.Reads, stamp, visited) {
		all = append(all, f.sources...)
	}
	return all.Stamped(stamp)
}
