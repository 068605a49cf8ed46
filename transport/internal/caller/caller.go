// Package caller settles whom a request is for: the user who signed in, or the one whom a runtime names.
package caller

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
)

// ErrNotTheirs reports a signed-in caller who names another user, or any groups.
var ErrNotTheirs = errors.New("with a JWT, the user is its subject, and only it can give groups")

// A Naming is the members of a request's body that name its user.
type Naming struct {
	User   name     `json:"user,omitzero"`
	Groups []string `json:"groups,omitzero"`
}

// A name refuses null and "", so that a user who went missing on the way is not taken for none.
type name string

func (n *name) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, (*string)(n)); err != nil || *n == "" {
		return errors.New("a user is a name; for none, leave the member out")
	}
	return nil
}

type namedKey struct{}

// Apply returns a context under which the engine serves only the sessions of the request's user.
// If it has none, those are the sessions that have none.
func (n Naming) Apply(ctx context.Context) (context.Context, error) {
	user := engine.User{Name: string(n.User), Groups: n.Groups}
	switch subject, signedIn := engine.CallerOf(ctx); {
	case signedIn && (user.Name != "" && user.Name != subject.Name || len(user.Groups) != 0):
		return nil, ErrNotTheirs
	case signedIn:
		return ctx, nil
	case user.Name == "" && len(user.Groups) == 0:
		return engine.WithoutUser(ctx), nil
	}
	if err := user.Check(); err != nil {
		return nil, fmt.Errorf("user and groups: %w", err)
	}
	return context.WithValue(engine.WithCaller(ctx, user), namedKey{}, true), nil
}

// SignedIn returns the name of the user who made a request, or "" if the runtime made it.
func SignedIn(ctx context.Context) string {
	if user, known := engine.CallerOf(ctx); known && ctx.Value(namedKey{}) == nil {
		return user.Name
	}
	return ""
}
