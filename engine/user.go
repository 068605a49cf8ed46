package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
)

// ErrOtherUser reports a session that is not the caller's. To that caller it is as good as no
// session, so the error wraps [UnknownSession].
var ErrOtherUser = fmt.Errorf("the session is not the caller's: %w", UnknownSession)

// A User is the person whom a session serves.
type User struct {
	// Name is the user's name as a reader.
	Name string `json:"name"`
	// Groups holds groups that the user is in, each without "group:".
	Groups []string `json:"groups,omitempty"`
}

// Check refuses a name that a policy would take for something else.
func (u User) Check() error {
	switch {
	case u.Name == "":
		return errors.New("the user has no name")
	case strings.HasPrefix(u.Name, names.GroupPrefix) || strings.HasPrefix(u.Name, "$"):
		return fmt.Errorf("user %s must not begin with %q or %q", names.Quote(u.Name), names.GroupPrefix, "$")
	case strings.TrimSpace(u.Name) != u.Name:
		return fmt.Errorf("user %s must not begin or end with a space", names.Quote(u.Name))
	case u.Name == names.PrivateReader:
		return fmt.Errorf("no user can be named %q, which is the reader of all that servers mark so", u.Name)
	}
	return names.CheckAll(append([]string{u.Name}, u.Groups...), names.CheckReader)
}

// A SessionOption is a setting of [Engine.NewSession].
type SessionOption struct{ user *User }

// ForUser gives a session its user, for good. Forks have the same one.
func ForUser(user User) SessionOption { return SessionOption{user: &user} }

type callerKey struct{}

// WithCaller says who has made a request, once a transport has proved that. Under the returned
// context, a new session is the caller's, and any use of another fails with [ErrOtherUser].
// One that is lost has no user to hold results to, so its use fails too, with [UnknownSession].
func WithCaller(ctx context.Context, caller User) context.Context {
	return context.WithValue(ctx, callerKey{}, &caller)
}

// WithoutUser says that a request is for no user. Under the returned context, any use of a
// session that has one fails with [ErrOtherUser].
func WithoutUser(ctx context.Context) context.Context {
	return context.WithValue(ctx, callerKey{}, (*User)(nil))
}

// CallerOf returns what [WithCaller] was given.
func CallerOf(ctx context.Context) (User, bool) {
	if caller, _ := ctx.Value(callerKey{}).(*User); caller != nil {
		return *caller, true
	}
	return User{}, false
}

// serves reports whether the request may use a session of this user. One with no caller
// comes from the runtime, which may use any.
func serves(ctx context.Context, user *User) bool {
	caller, said := ctx.Value(callerKey{}).(*User)
	return !said || (caller == nil) == (user == nil) && nameOf(caller) == nameOf(user)
}

// userFor returns the user of a new session, or nil.
func userFor(ctx context.Context, named *User) (*User, error) {
	if named != nil && !serves(ctx, named) {
		return nil, ErrOtherUser
	}
	if caller, known := CallerOf(ctx); known {
		named = &caller // so a caller cannot give themselves groups
	}
	if named == nil {
		return nil, nil
	}
	return named, named.Check()
}

// usersKey names an empty record, which says for good that some session has had a user. A policy need not
// speak of users, since signed labels can keep them apart.
var usersKey = store.Key{Kind: usersKind, ID: "any"}

func (e *Engine) noteUser(ctx context.Context) error {
	e.hadUsers.Store(true)
	return e.db.Update(ctx, usersKey, func(old store.Record) (store.Record, error) {
		if old.Version != 0 {
			return old, nil
		}
		return store.NewRecord([]byte("{}"), time.Time{}), nil
	})
}

// lookForUsers is for when a session is missing.
func (e *Engine) lookForUsers(ctx context.Context) error {
	if e.hadUsers.Load() {
		return nil
	}
	stored, err := e.db.Get(ctx, usersKey)
	if stored.Version != 0 {
		e.hadUsers.Store(true)
	}
	return databaseFailure(err)
}

// couldBeAnyones reports whether the handle has found no session, where sessions have users.
func (s *Session) couldBeAnyones(ctx context.Context) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, said := ctx.Value(callerKey{}).(*User)
	return !s.found && !said && (s.engine.hadUsers.Load() || s.engine.policy.Load().HasUsers())
}

// ForAUser reports whether a request in this session is for a user, or may be. It does not ask the database.
func (s *Session) ForAUser(ctx context.Context) bool {
	_, known := CallerOf(ctx)
	return known || s != nil && s.engine != nil && s.reader(ctx) != nil
}

// User returns the name of the session's user, or "" if it has none. It asks the database only until
// the handle's first use, and is not a use itself. If the session is missing and could have been
// anyone's, the error is [UnknownSession].
func (s *Session) User(ctx context.Context) (string, error) {
	s.mutex.Lock()
	user, found, lost := s.user, s.found, s.lost
	s.mutex.Unlock()
	if found {
		if !serves(ctx, user) {
			return "", ErrOtherUser
		}
		return nameOf(user), nil
	}
	if !lost {
		if info, err := s.engine.Describe(ctx, s.name); !errors.Is(err, UnknownSession) {
			return info.User, err
		}
	}
	if err := s.engine.lookForUsers(ctx); err != nil || !s.ForAUser(ctx) {
		return "", err
	}
	return "", UnknownSession
}

func nameOf(user *User) string {
	if user == nil {
		return ""
	}
	return user.Name
}
