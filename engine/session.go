package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// Why data is TOP, besides the reasons of the verify package.
const (
	// UnknownSession is the context of a session that was never made, has
	// ended, or has expired.
	UnknownSession verify.Reason = "unknown-session"
	// UnknownValue is a reference to nothing that the session may use.
	UnknownValue verify.Reason = "unknown-value"
)

// ErrSessionExists reports a name that a live session already has.
var ErrSessionExists = errors.New("the session exists")

// A Session is one conversation with a model. Its context is all that the
// model has read. It is safe for concurrent use.
type Session struct {
	engine *Engine
	name   string

	mutex sync.Mutex
	// epoch is that of the session that the handle first found, until it is lost.
	epoch string
	lost  bool
	// found says that there was such a session, and user is its user.
	found bool
	user  *User
	seen  sighting
	// last saves decoding. It is weak, so that an idle handle holds no context.
	last weak.Pointer[snapshot]
}

// NewSession starts a conversation with an empty context. Call it only when
// the model's own history is empty too; to carry on, use [Engine.Session].
// A name is 1 to 128 of A-Z a-z 0-9 . _ : / @ - and does not begin with "-".
func (e *Engine) NewSession(ctx context.Context, name string, options ...SessionOption) (*Session, error) {
	var user *User
	for _, option := range options {
		user = cmp.Or(option.user, user)
	}
	return e.create(ctx, name, "", user, flow.Sources{})
}

// Session returns a handle on a session, without asking the store. If there is
// no such session at its first use, or once that session ends or expires, the
// handle's context is TOP for good, even if the name is used again.
func (e *Engine) Session(name string) *Session { return &Session{engine: e, name: name} }

// Fork starts a session with this one's context as it now stands. Whatever the
// fork reads leaves this session untouched. Held values and approvals are not
// inherited: pass values either way with [Session.Give]. The fork of a lost session
// is TOP, but if its user could have been anyone, the error is [UnknownSession].
func (s *Session) Fork(ctx context.Context, name string) (*Session, error) {
	parent, err := s.loadContext(ctx)
	if err != nil {
		return nil, err
	}
	if s.couldBeAnyones(ctx) {
		return nil, UnknownSession // a fork with no user would be shown everything
	} else if parent.lost() {
		return s.engine.create(ctx, name, "", parent.User, parent.Context)
	}
	return s.engine.create(ctx, name, s.name, parent.User, parent.Context.Through("session "+s.name))
}

func (e *Engine) create(
	ctx context.Context, name, parent string, user *User, inherited flow.Sources,
) (*Session, error) {
	if err := names.CheckSession(name); err != nil {
		return nil, fmt.Errorf("session: %w", err)
	}
	user, err := userFor(ctx, user)
	if err == nil && user != nil {
		err = e.noteUser(ctx)
	}
	if err != nil {
		return nil, err
	}
	now := e.config.Now()
	created := &sessionRecord{
		Epoch:      record.NewID(""),
		Parent:     parent,
		User:       user,
		Created:    now.UTC(),
		TTLSeconds: int64(max(1, e.config.SessionTTL/time.Second)),
		Context:    inherited,
	}
	stored, err := record.New(created, now.Add(created.ttl()))
	if err != nil {
		return nil, err
	}
	var exists bool
	err = e.db.Update(ctx, sessionKey(name), func(old store.Record) (store.Record, error) {
		if exists = old.Live(now); exists {
			return old, nil
		}
		return stored, nil
	})
	if err != nil {
		return nil, err
	}
	if exists {
		return nil, fmt.Errorf("%w: %s", ErrSessionExists, name)
	}
	session := &Session{engine: e, name: name, epoch: created.Epoch, found: true, user: user}
	e.seen.restart(name)
	session.note(sightingOf(created))
	return session, nil
}

// emit records an event of this session, which names its user.
func (s *Session) emit(ctx context.Context, event Event) {
	event.Session, event.User = s.name, nameOf(s.reader(ctx))
	s.engine.emit(ctx, event)
}

// Name returns the session's name.
func (s *Session) Name() string { return s.name }

// Life returns an id that no other session of the same name has had, and when the session will
// expire if it is left idle. The error is [UnknownSession] if there is none.
func (s *Session) Life(ctx context.Context) (id string, expires time.Time, err error) {
	current, err := s.load(ctx)
	if err != nil {
		return "", expires, err
	} else if current.lost() {
		return "", expires, UnknownSession
	}
	return current.Epoch, current.expires, nil
}

// End forgets the session and its held values. Its context is then TOP. The
// error is [UnknownSession] if there was no session to end.
func (s *Session) End(ctx context.Context) error {
	var ended *snapshot
	for ended == nil {
		current, err := s.load(ctx)
		if err != nil {
			return err
		}
		if current.lost() {
			return UnknownSession
		}
		swapped, err := s.engine.db.Swap(ctx, sessionKey(s.name), current.version, store.Record{})
		if err != nil {
			return databaseFailure(err)
		}
		if swapped {
			ended = current
		}
	}
	return s.engine.discardValues(ctx, ended.Epoch)
}

// SessionInfo describes a session. The zero SessionInfo has a TOP context.
type SessionInfo struct {
	Name    string    `json:"name"`
	Parent  string    `json:"parent,omitempty"`
	User    string    `json:"user,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Label is that of the context now, before any release.
	Label   lattice.Label    `json:"label"`
	Context []flow.Influence `json:"context"`
}

// Describe returns a session as it now stands, and does not count as using it.
// The error is [UnknownSession] if there is none.
func (e *Engine) Describe(ctx context.Context, name string) (SessionInfo, error) {
	info := SessionInfo{Name: name}
	if names.CheckSession(name) != nil {
		return info, UnknownSession
	}
	seen := e.seen.sighting(name)
	stored, err := e.db.Get(ctx, sessionKey(name))
	if err == nil {
		err = e.trust.Sync(ctx)
	}
	if err != nil {
		return info, databaseFailure(err)
	}
	m := e.moment()
	if !stored.Live(m.Now) {
		return info, UnknownSession
	}
	session, err := decodeSession(stored.Data)
	if err != nil {
		return info, databaseFailure(err)
	}
	if !serves(ctx, session.User) {
		return info, ErrOtherUser
	}
	if newSnapshot(session, stored).isBehind(seen) {
		session = session.with(flow.TopSource(RolledBack))
	}
	info.Parent, info.Created, info.Expires = session.Parent, session.Created, stored.Expires.UTC()
	info.User = nameOf(session.User)
	info.Label, info.Context = m.Describe(session.Context)
	return info, nil
}

// Sessions describes the live sessions, by name.
func (e *Engine) Sessions(ctx context.Context) ([]SessionInfo, error) {
	all, err := e.db.List(ctx, sessionKind)
	if err != nil {
		return nil, databaseFailure(err)
	}
	slices.Sort(all)
	var live []SessionInfo
	for _, name := range all {
		info, err := e.Describe(ctx, name)
		if err == nil {
			live = append(live, info)
		} else if !errors.Is(err, UnknownSession) {
			return nil, err
		}
	}
	return live, nil
}
