package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

type sessionRecord struct {
	// Epoch tells this session from an earlier or later one of the same name.
	Epoch      string       `json:"epoch"`
	Parent     string       `json:"parent,omitempty"`
	User       *User        `json:"user,omitempty"`
	Created    time.Time    `json:"created"`
	TTLSeconds int64        `json:"ttl_seconds"`
	Context    flow.Sources `json:"context"`
	// Held lists the tools whose results the session has asked to have held.
	Held []string `json:"held,omitempty"`
}

func (r *sessionRecord) ttl() time.Duration { return time.Duration(r.TTLSeconds) * time.Second }

func (r sessionRecord) with(read ...flow.Source) *sessionRecord {
	r.Context = r.Context.With(read...)
	return &r
}

func decodeSession(data []byte) (*sessionRecord, error) {
	stored, err := record.Decode[sessionRecord](data)
	if err == nil && (stored.Epoch == "" || stored.Context == nil) {
		return nil, errors.New("a session's record has no context")
	}
	return stored, err
}

// A snapshot is one version of a session's record, decoded.
type snapshot struct {
	*sessionRecord
	// version is 0 if the session is lost: its context is then TOP.
	version  int64
	expires  time.Time
	sighting sighting
	summary  atomic.Pointer[summary]
}

func newSnapshot(session *sessionRecord, stored store.Record) *snapshot {
	return &snapshot{
		sessionRecord: session, version: stored.Version, expires: stored.Expires, sighting: sightingOf(session),
	}
}

func (v *snapshot) lost() bool { return v.version == 0 }

// checkCaller refuses a lost session to a caller, who could otherwise be shown what only others may read.
func (v *snapshot) checkCaller(ctx context.Context) error {
	if v.lost() && !serves(ctx, nil) {
		return UnknownSession
	}
	return nil
}

// A summary is the label of a whole context at a moment, before any release. It
// leaves out the time, so that it holds until the policy or the trust file changes.
type summary struct {
	moment flow.Moment
	label  lattice.Label
}

func (v *snapshot) label(m flow.Moment) lattice.Label {
	m.Now = time.Time{}
	if known := v.summary.Load(); known != nil && known.moment == m {
		return known.label
	}
	label := m.Join(v.Context)
	v.summary.Store(&summary{moment: m, label: label})
	return label
}

func sessionKey(name string) store.Key { return store.Key{Kind: sessionKind, ID: name} }

// load returns the context, and then catches up with the trust files that verified it.
func (s *Session) load(ctx context.Context) (*snapshot, error) {
	current, err := s.loadContext(ctx)
	if err != nil {
		return current, err
	}
	if err := current.checkCaller(ctx); err != nil {
		return nil, err
	}
	return current, s.engine.syncTrust(ctx)
}

func (e *Engine) syncTrust(ctx context.Context) error { return databaseFailure(e.trust.Sync(ctx)) }

// loadContext asks the database every time, since another replica may have read.
func (s *Session) loadContext(ctx context.Context) (*snapshot, error) {
	if s == nil || s.engine == nil {
		return nil, databaseFailure(errors.New("a Session must come from an Engine"))
	}
	if names.CheckSession(s.name) != nil {
		current, _ := s.adopt(store.Record{}) // it has nothing to decode
		return current, s.engine.lookForUsers(ctx)
	}
	var current *snapshot
	now, seen := s.engine.config.Now(), s.sightings()
	err := s.engine.db.Update(ctx, sessionKey(s.name), func(stored store.Record) (_ store.Record, err error) {
		if !stored.Live(now) {
			// Reads will now go unrecorded, so no replica with a slower clock
			// may find the record again.
			stored = store.Record{}
		}
		if current, err = s.adopt(stored); err != nil || current.lost() || !serves(ctx, current.User) {
			return stored, err
		}
		switch ttl := current.ttl(); {
		case slices.ContainsFunc(seen, current.isBehind):
			// We cannot know what else was lost. Writing this tells the other replicas.
			stored, err = record.New(current.with(flow.TopSource(RolledBack)), stored.Expires)
		case stored.Expires.Sub(now) < ttl-ttl/16:
			stored = store.NewRecord(stored.Data, now.Add(ttl))
		}
		if err == nil {
			current, err = s.adopt(stored)
		}
		return stored, err
	})
	switch {
	case err != nil:
		return current, err
	case current.lost():
		return current, s.engine.lookForUsers(ctx)
	case current.User != nil:
		s.engine.hadUsers.Store(true)
	}
	if !serves(ctx, current.User) {
		return nil, ErrOtherUser
	}
	s.note(current.sighting)
	return current, nil
}

// sightings returns the latest context that this handle has seen, and the latest
// that its engine has seen under the same name.
func (s *Session) sightings() []sighting {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return []sighting{s.seen, s.engine.seen.sighting(s.name)}
}

func (s *Session) note(seen sighting) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.seen = s.seen.later(seen)
	s.engine.seen.noteSighting(s.name, seen)
}

// adopt decodes record, unless it is the version that we saw last. A handle
// stays with the epoch that it first saw, or with none: a conversation that was
// lost must not carry on under a new, clean session of the same name.
func (s *Session) adopt(stored store.Record) (*snapshot, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := s.last.Value(); !s.lost && last != nil && last.version == stored.Version {
		return last, nil
	}
	if !s.lost && stored.Version != 0 {
		decoded, err := decodeSession(stored.Data)
		if err != nil {
			return nil, err
		}
		if s.epoch == "" || s.epoch == decoded.Epoch {
			current := newSnapshot(decoded, stored)
			s.epoch, s.found, s.user, s.last = decoded.Epoch, true, decoded.User, weak.Make(current)
			return current, nil
		}
	}
	if s.lost = true; s.epoch == "" {
		s.epoch = record.NewID("")
	}
	unknown := flow.Sources{flow.TopSource(UnknownSession)}
	return &snapshot{sessionRecord: &sessionRecord{Epoch: s.epoch, Context: unknown, User: s.user}}, nil
}

// raise adds what the model is about to read to the context, durably.
func (s *Session) raise(ctx context.Context, read flow.Sources) error {
	_, err := s.raiseFrom(ctx, read)
	return err
}

// raiseFrom is raise. It returns the context as it was, or nil if that had it all.
func (s *Session) raiseFrom(ctx context.Context, read flow.Sources) (before *snapshot, err error) {
	read = read.Reworked()
	err = s.change(ctx, func(current *snapshot) (*sessionRecord, error) {
		next := current.with(read...)
		if before = current; len(next.Context) == len(current.Context) {
			before, next = nil, nil
		}
		return next, nil
	})
	return before, err
}

// change replaces the session's record with what next makes of it, or leaves it
// if that is nil. A lost session is TOP already, so it is left alone.
func (s *Session) change(ctx context.Context, next func(current *snapshot) (*sessionRecord, error)) error {
	for {
		current, err := s.loadContext(ctx)
		if err != nil {
			return err
		} else if current.lost() {
			return current.checkCaller(ctx)
		}
		changed, err := next(current)
		if err != nil || changed == nil {
			return err
		}
		stored, err := record.New(changed, current.expires)
		if err != nil {
			return databaseFailure(err)
		}
		swapped, err := s.engine.db.Swap(ctx, sessionKey(s.name), current.version, stored)
		if err != nil {
			return databaseFailure(err)
		}
		if swapped {
			s.note(sightingOf(changed))
			return nil
		}
	}
}
