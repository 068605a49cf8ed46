package engine

import (
	"context"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/storepath"
)

// A finding is the sources at one place in a store.
type finding struct {
	at      flow.StoredAt
	sources flow.Sources
	// copied says that an unfinished call may have brought them from elsewhere.
	copied bool
}

// read returns the sources as they leave the store.
func (f finding) read() flow.Sources {
	return f.sources.Through("store " + f.at.Store).Changed(func(s *flow.Source) {
		at := f.at
		at.Pattern = s.Origin.Stored.Pattern
		s.Origin.Stored, s.Written = at, 0
	})
}

// A storeReader finds what one call inherits. It must start after the result
// has arrived, to see every write that the tool could have seen.
type storeReader struct {
	engine *Engine
	moment moment
	// own is the id of the call's own write, if it has one.
	own string

	heads   map[string]*storeHead
	entries map[store.Key]*entryRecord
	// places holds each that has been looked up, with its lowest count of clears.
	places []rule.Place
}

func (e *Engine) newStoreReader(m moment, own string) *storeReader {
	return &storeReader{
		engine: e, moment: m, own: own,
		heads: map[string]*storeHead{}, entries: map[store.Key]*entryRecord{},
	}
}

// findAll returns what a call may have read in these places since it went out.
func (r *storeReader) findAll(ctx context.Context, places []rule.Place) ([]finding, error) {
	found, err := r.find(ctx, places)
	if err != nil {
		return nil, err
	}
	cleared, err := r.findCleared(ctx)
	return append(found, cleared...), err
}

// findNow is findAll for a call that has yet to go out.
func (r *storeReader) findNow(ctx context.Context, place rule.Place) (_ []finding, err error) {
	if r.heads[place.Store], err = r.engine.loadHead(ctx, place.Store); err != nil {
		return nil, err
	}
	place.Clears = r.heads[place.Store].Clears
	return r.findAll(ctx, []rule.Place{place})
}

func (r *storeReader) find(ctx context.Context, places []rule.Place) (found []finding, err error) {
	for _, place := range places {
		same := func(known rule.Place) bool {
			return known.Store == place.Store && slices.Equal(known.Paths, place.Paths)
		}
		if i := slices.IndexFunc(r.places, same); i >= 0 {
			r.places[i].Clears = min(r.places[i].Clears, place.Clears)
			continue
		}
		r.places = append(r.places, place)
		if r.heads[place.Store] == nil {
			if r.heads[place.Store], err = r.engine.loadHead(ctx, place.Store); err != nil {
				return nil, err
			}
		}
		finished, err := r.findFinished(ctx, place)
		if err != nil {
			return nil, err
		}
		unfinished, err := r.findUnfinished(ctx, place)
		if err != nil {
			return nil, err
		}
		found = slices.Concat(found, finished, unfinished)
	}
	return found, nil
}

func (r *storeReader) findFinished(ctx context.Context, place rule.Place) (found []finding, err error) {
	visited := map[string]bool{}
	for _, path := range place.Paths {
		for _, above := range storepath.Above(path) {
			if visited[above] {
				continue
			}
			visited[above] = true
			entry, err := r.entry(ctx, place.Store, above)
			if err != nil {
				return nil, err
			}
			found = append(found, finding{at: flow.StoredAt{Store: place.Store, Entry: above}, sources: entry.At})
		}
		entry, err := r.entry(ctx, place.Store, path)
		if err != nil {
			return nil, err
		}
		at := flow.StoredAt{Store: place.Store, Entry: path}
		found = append(found, finding{at: at, sources: slices.Concat(entry.At, entry.Below)})
	}
	return found, nil
}

func (r *storeReader) entry(ctx context.Context, name, path string) (_ *entryRecord, err error) {
	key := entryKey(name, path)
	if r.entries[key] == nil {
		r.entries[key], _, err = r.engine.loadEntry(ctx, key)
	}
	return r.entries[key], err
}

func (r *storeReader) findUnfinished(ctx context.Context, place rule.Place) (found []finding, err error) {
	for _, write := range r.heads[place.Store].Unfinished {
		path, overlaps := overlapping(write.Paths, place.Paths)
		if !overlaps {
			continue
		}
		at := flow.StoredAt{
			Store:      place.Store,
			Entry:      path,
			Unfinished: write.ID != r.own && r.moment.Now.Before(write.Expires),
		}
		found = append(found, finding{at: at, sources: writtenAt(write.Sources, write.Began)})
		copied, err := r.find(ctx, write.Reads)
		if err != nil {
			return nil, err
		}
		for _, f := range copied {
			found = append(found, finding{at: at, sources: f.sources, copied: true})
		}
	}
	return found, nil
}

// findCleared returns what was cleared while a call ran. The tool may have read
// it before the person removed it. A clear records that before it lowers an
// entry, so this must come after the entries have been read.
func (r *storeReader) findCleared(ctx context.Context) (found []finding, err error) {
	latest, clears := map[string]*storeHead{}, map[store.Key]*clearRecord{}
	for _, place := range r.places {
		if latest[place.Store] == nil {
			if latest[place.Store], err = r.engine.loadHead(ctx, place.Store); err != nil {
				return nil, err
			}
		}
		for number := place.Clears + 1; number <= latest[place.Store].Clears; number++ {
			key := clearKey(place.Store, number)
			if clears[key] == nil {
				if clears[key], err = record.Get[clearRecord](ctx, r.engine.db, key); err != nil {
					return nil, err
				}
			}
			found = append(found,
				finding{at: flow.StoredAt{Store: place.Store}, sources: clears[key].removedFrom(place.Paths)})
		}
	}
	return found, nil
}

// inherit merges findings. It leaves out writes that began after
// unchangedSince, unless that is zero.
func (m moment) inherit(found []finding, unchangedSince time.Time) (all flow.Sources) {
	for _, f := range found {
		f.sources = f.sources.Spared(unchangedSince)
		if len(f.sources) != 0 {
			all = m.Merge(all, f.read())
		}
	}
	return all
}

// writtenAt notes when the write began. The zero time is before any other.
func writtenAt(ss flow.Sources, began time.Time) flow.Sources {
	return ss.Changed(func(s *flow.Source) {
		if s.Written = 0; !began.IsZero() {
			s.Written = began.UnixNano()
		}
	})
}

// noteClears records in each place how many clears its store has had.
func (e *Engine) noteClears(ctx context.Context, places []rule.Place) error {
	for i := range places {
		head, err := e.loadHead(ctx, places[i].Store)
		if err != nil {
			return err
		}
		places[i].Clears = head.Clears
	}
	return nil
}

// storedSources returns what a result inherits from the stores of its tool.
func (in *intake) storedSources(ctx context.Context, unchangedSince time.Time) (flow.Sources, error) {
	e, stores := in.session.engine, &in.Rule.Stores
	if len(stores.Reads) == 0 {
		return nil, nil
	}
	m := e.moment()
	found, err := e.newStoreReader(m, in.Write.ID).findAll(ctx, stores.Reads)
	if err != nil {
		return nil, err
	}
	if stores.NamesOnly {
		return m.inherit(found, unchangedSince), nil
	}
	return stores.PathLabels.With(m.inherit(found, unchangedSince)...), nil
}

// actedOn returns what lies in the store that a call runs or sends. Each place
// is listed apart, so that a denial can name all that must be cleared.
func (e *Engine) actedOn(ctx context.Context, r *rule.Rule, m moment) (flow.Sources, error) {
	if r.Sink.ActsOnStore == "" {
		return nil, nil
	}
	elsewhere := func(s flow.Source) bool { return s.Origin.Stored.Store != r.Sink.ActsOnStore }
	all := slices.DeleteFunc(slices.Clone(r.Result.Stores.PathLabels), elsewhere)
	for _, place := range r.ActedOn() {
		found, err := e.newStoreReader(m, "").findNow(ctx, place)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			all = append(all, m.Merge(nil, f.read())...)
		}
	}
	return all, nil
}
