package engine

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/ledger"
)

// RolledBack is why a context or a store is TOP once the database has given an
// older record than one that it gave before, as after a restore or a failover.
const RolledBack = ledger.RolledBack

// rememberedSessions bounds each of the two generations of sightings. A session
// that has been forgotten is still guarded by the sighting in each of its handles.
const rememberedSessions = 16_384

// A sighting is enough to recognize a context that has been seen. A context is only
// ever added to, so each later one begins with the same sources.
type sighting struct {
	epoch   string
	created time.Time
	count   int
	digest  uint64
}

var sightingSeed = maphash.MakeSeed()

func digestOfSources(ss flow.Sources) uint64 {
	var hash maphash.Hash
	hash.SetSeed(sightingSeed)
	for i := range ss {
		maphash.WriteComparable(&hash, [...]string{ss[i].Origin.Result, ss[i].Origin.Tool, ss[i].Origin.Revision})
		maphash.WriteComparable(&hash, ss[i].Label)
	}
	return hash.Sum64()
}

func sightingOf(r *sessionRecord) sighting {
	return sighting{epoch: r.Epoch, created: r.Created, count: len(r.Context), digest: digestOfSources(r.Context)}
}

// later returns whichever sighting is of the later context.
func (m sighting) later(other sighting) sighting {
	if m.epoch == other.epoch && other.count < m.count || other.created.Before(m.created) {
		return m
	}
	return other
}

// isBehind reports whether the snapshot lacks a source that had been seen before the snapshot was loaded,
// and is not already marked as rolled back.
func (v *snapshot) isBehind(seen sighting) bool {
	behind := v.Created.Before(seen.created)
	if v.Epoch == seen.epoch && v.sighting.digest != seen.digest {
		behind = len(v.Context) < seen.count || digestOfSources(v.Context[:seen.count]) != seen.digest
	}
	return behind && !v.rolledBack()
}

func (v *snapshot) rolledBack() bool {
	return slices.ContainsFunc(v.Context, func(s flow.Source) bool { return s.Reason == RolledBack })
}

// seenState is the latest state that an engine has seen of its database. Read it before reading the
// database. Otherwise a record that a concurrent call has just replaced would look like a rollback.
type seenState struct {
	mutex         sync.Mutex
	recent, older map[string]sighting
}

func (s *seenState) sighting(session string) sighting {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.older[session].later(s.recent[session])
}

func (s *seenState) noteSighting(session string, seen sighting) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.recent == nil || len(s.recent) == rememberedSessions {
		s.recent, s.older = map[string]sighting{}, s.recent
	}
	s.recent[session] = s.recent[session].later(seen)
}

// restart forgets the sighting of a name that has just been given to a new session.
func (s *seenState) restart(session string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.recent, session)
	delete(s.older, session)
}
