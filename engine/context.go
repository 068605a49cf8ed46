package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

type sessionRecord struct {
	// Epoch tells this session from an earlier or later one of the same name.
	Epoch      string    `json:"epoch"`
	Parent     string    `json:"parent,omitempty"`
	Created    time.Time `json:"created"`
	TTLSeconds int64     `json:"ttl_seconds"`
	Context    sources   `json:"context"`
	// Held lists the tools whose results the session has asked to have held.
	Held []string `json:"held,omitempty"`
}

func (r *sessionRecord) ttl() time.Duration { return time.Duration(r.TTLSeconds) * time.Second }

func (r sessionRecord) with(read ...source) *sessionRecord {
	r.Context = r.Context.with(read...)
	return &r
}

func decodeSession(data []byte) (*sessionRecord, error) {
	record, err := decode[sessionRecord](data)
	if err == nil && (record.Epoch == "" || record.Context == nil) {
		return nil, errors.New("a session's record has no context")
	}
	return record, err
}

// A view is one version of a session's record, decoded.
type view struct {
	*sessionRecord
	// version is 0 if the session is lost: its context is then TOP.
	version int64
	expires time.Time
	mark    mark
	summary atomic.Pointer[summary]
}

func newView(session *sessionRecord, record store.Record) *view {
	return &view{sessionRecord: session, version: record.Version, expires: record.Expires, mark: markOf(session)}
}

func (v *view) lost() bool { return v.version == 0 }

// A summary is the label of a whole context, before any release. It depends
// on nothing but the view and its other fields.
type summary struct {
	policy *loadedPolicy
	bundle *trust.Bundle
	fresh  bool
	label  lattice.Label
}

func (v *view) label(m moment) lattice.Label {
	if known := v.summary.Load(); known != nil && known.policy == m.policy &&
		known.bundle == m.bundle && known.fresh == m.fresh {
		return known.label
	}
	joined := lattice.Bottom()
	for i := range v.Context {
		label, _ := m.labelOf(&v.Context[i])
		joined = joined.Join(label)
	}
	v.summary.Store(&summary{policy: m.policy, bundle: m.bundle, fresh: m.fresh, label: joined})
	return joined
}

func sessionKey(name string) store.Key { return store.Key{Kind: sessionKind, ID: name} }

// load asks the database every time, since another replica may have read.
func (s *Session) load(ctx context.Context) (*view, error) {
	if s == nil || s.engine == nil {
		return nil, databaseFailure(errors.New("a Session must come from an Engine"))
	}
	if names.CheckSession(s.name) != nil {
		return s.adopt(store.Record{})
	}
	var current *view
	now, seen := s.engine.config.Now(), s.marks()
	err := s.engine.update(ctx, sessionKey(s.name), func(record store.Record) (_ store.Record, err error) {
		if !record.Live(now) {
			// Reads will now go unrecorded, so no replica with a slower clock
			// may find the record again.
			record = store.Record{}
		}
		if current, err = s.adopt(record); err != nil || current.lost() {
			return record, err
		}
		switch ttl := current.ttl(); {
		case slices.ContainsFunc(seen, current.isBehind):
			// We cannot know what else was lost. Writing this tells the other replicas.
			record, err = newRecord(current.with(topSource(RolledBack)), record.Expires)
		case record.Expires.Sub(now) < ttl-ttl/16:
			record = store.NewRecord(record.Data, now.Add(ttl))
		}
		if err == nil {
			current, err = s.adopt(record)
		}
		return record, err
	})
	if err == nil && !current.lost() {
		s.note(current.mark)
	}
	return current, err
}

// marks returns the latest context that this handle has seen, and the latest
// that its engine has seen under the same name.
func (s *Session) marks() []mark {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return []mark{s.seen, s.engine.seen.mark(s.name)}
}

func (s *Session) note(seen mark) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.seen = s.seen.later(seen)
	s.engine.seen.noteMark(s.name, seen)
}

// adopt decodes record, unless it is the version that we saw last. A handle
// stays with the epoch that it first saw, or with none: a conversation that was
// lost must not carry on under a new, clean session of the same name.
func (s *Session) adopt(record store.Record) (*view, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := s.last.Value(); !s.lost && last != nil && last.version == record.Version {
		return last, nil
	}
	if !s.lost && record.Version != 0 {
		decoded, err := decodeSession(record.Data)
		if err != nil {
			return nil, err
		}
		if s.epoch == "" || s.epoch == decoded.Epoch {
			current := newView(decoded, record)
			s.epoch, s.last = decoded.Epoch, weak.Make(current)
			return current, nil
		}
	}
	if s.lost = true; s.epoch == "" {
		s.epoch = newID("")
	}
	return &view{sessionRecord: &sessionRecord{Epoch: s.epoch, Context: sources{topSource(UnknownSession)}}}, nil
}

// raise adds what the model is about to read to the context, durably.
func (s *Session) raise(ctx context.Context, read sources) error {
	read = read.reworked()
	return s.change(ctx, func(current *view) (*sessionRecord, error) {
		if next := current.with(read...); len(next.Context) != len(current.Context) {
			return next, nil
		}
		return nil, nil
	})
}

// change replaces the session's record with what next makes of it, or leaves it
// if that is nil. A lost session is TOP already, so it is left alone.
func (s *Session) change(ctx context.Context, next func(current *view) (*sessionRecord, error)) error {
	for {
		current, err := s.load(ctx)
		if err != nil || current.lost() {
			return err
		}
		changed, err := next(current)
		if err != nil || changed == nil {
			return err
		}
		record, err := newRecord(changed, current.expires)
		if err != nil {
			return databaseFailure(err)
		}
		swapped, err := s.engine.database.Swap(ctx, sessionKey(s.name), current.version, record)
		if err != nil {
			return databaseFailure(err)
		}
		if swapped {
			s.note(markOf(changed))
			return nil
		}
	}
}
