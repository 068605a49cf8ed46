package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// QuarantineGroup names those who may review what is TOP. Nobody knows who may read such data, so
// being an approver is not enough.
const QuarantineGroup = "quarantine"

// ErrOwnCall reports an approval by the user whose call it is.
var ErrOwnCall = errors.New("nobody may approve their own call")

type operatorKey struct{}

// WithOperator names whoever runs the engine, for the record of their answers. Unlike a caller, they see every review.
func WithOperator(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, operatorKey{}, User{Name: name})
}

// answerer returns the caller, or else the operator, or else nobody.
func answerer(ctx context.Context) User {
	person, known := CallerOf(ctx)
	if !known {
		person, _ = ctx.Value(operatorKey{}).(User)
	}
	return person
}

// An access says who may see a review.
type access struct {
	// User is the session's. If Asks is set, the review is theirs alone.
	User string `json:"user,omitempty"`
	Asks bool   `json:"asks,omitzero"`
	// Private holds the labels that not everyone may read. A join would lose a person
	// whom two labels name through different groups.
	Private []lattice.Label `json:"private,omitempty"`
}

func (a *access) add(m moment, sources flow.Sources) {
	for i := range sources {
		label, _ := m.LabelOf(&sources[i])
		if _, public := label.Readers(); !public && !slices.Contains(a.Private, label) {
			a.Private = append(a.Private, label)
		}
	}
}

// labels returns those that a person must be a reader of.
func (a *access) labels() (all []lattice.Label) {
	for _, label := range a.Private {
		if label.IsTop() && !a.Asks { // a session's user is given TOP only where the policy admits it
			label = lattice.Must(lattice.Bottom().OnlyFor(names.GroupPrefix + QuarantineGroup))
		}
		if !label.IsTop() {
			all = append(all, label)
		}
	}
	return all
}

// readers is as in [Review].
func (a *access) readers() (all [][]string) {
	for _, label := range a.labels() {
		readers, _ := label.Readers()
		if !slices.ContainsFunc(all, func(listed []string) bool { return slices.Equal(listed, readers) }) {
			all = append(all, readers)
		}
	}
	return all
}

// shownToCaller reports whether the request may see a review. One with no caller
// comes from whoever runs the engine, who can read the database anyway.
func (e *Engine) shownToCaller(ctx context.Context, a *access) (bool, error) {
	person, known := CallerOf(ctx)
	isName := User{Name: person.Name}.Check() == nil
	if !known || !isName || a.Asks && person.Name != a.User {
		return !known, nil
	}
	var sources flow.Sources
	for _, label := range a.labels() {
		sources = append(sources, flow.Source{Label: label})
	}
	m := e.moment()
	hidden, err := m.HiddenFromUser(e.groups(ctx, m.policy, &person), sources, false)
	return err == nil && !hidden, err
}
