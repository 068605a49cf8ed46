package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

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

func nameOf(user *User) string {
	if user == nil {
		return ""
	}
	return user.Name
}
