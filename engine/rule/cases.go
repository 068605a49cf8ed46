package rule

import (
	"errors"
	"fmt"
	"slices"

	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/names"
)

// A SinkCase takes the place of a sink's entry, for some calls. The first case
// that holds applies. If one before it is undecided, the call must fit every
// case that might hold, and the entry too.
type SinkCase struct {
	When match.When
	// Sink is the whole rule, so begin with a copy of the entry. It must have
	// the entry's stores, and no cases.
	Sink Sink
}

// A StatementCase takes the place of a statement, for some calls. If it is
// undecided, the result also has the labels of the entry and of each other case
// that might hold.
type StatementCase struct {
	// Name, if set, says that this is the same case after When has been edited.
	// What was read under a case that is gone gets the entry's label too.
	Name string
	When match.When
	// Statement is the whole rule, so begin with a copy of the entry. It must have
	// the entry's store, and no cases.
	Statement Statement `json:"Source"` // its name in [Policy.Digest]
}

// A List cannot be changed, which lets a [Statement] be compared and copied. The
// zero List is empty.
type List[T StatementCase | Field | string] struct{ items *[]T }

// ListOf returns the list of these items.
func ListOf[T StatementCase | Field | string](items ...T) List[T] {
	if len(items) == 0 {
		return List[T]{}
	}
	return List[T]{new(slices.Clone(items))}
}

// All returns the items.
func (l List[T]) All() []T {
	if l.items == nil {
		return nil
	}
	return slices.Clone(*l.items)
}

// branches holds an entry and its cases, ready to choose among.
type branches[T any] struct {
	// rules holds each case's rule, and then the entry's.
	rules []*T
	when  []match.Clauses
}

func (b *branches[T]) entry() *T { return b.rules[len(b.when)] }

// choose returns the rule that applies to a call. If that is undecided, it returns every rule that might apply.
func (b *branches[T]) choose(arguments *match.Arguments) []*T {
	var possible []*T
	for i, when := range b.when {
		holds := when.Hold(arguments)
		if holds == match.Yes && possible == nil {
			return b.rules[i : i+1 : i+1]
		}
		if holds != match.No {
			possible = append(possible, b.rules[i])
		}
		if holds == match.Yes {
			break
		}
	}
	if possible == nil {
		return b.rules[len(b.when):]
	}
	return append(possible, b.entry())
}

func validateCase(when match.When, nested, sameStores bool) error {
	switch {
	case len(when) == 0:
		return errors.New("it needs a when")
	case nested:
		return errors.New("a case cannot have cases")
	case !sameStores:
		return errors.New("it must have the stores of its entry")
	}
	return when.Validate()
}

func (s *Sink) validateCases() error {
	for i, c := range s.Cases {
		err := errors.Join(validateCase(c.When, c.Sink.Cases != nil, s.sameStores(&c.Sink)), c.Sink.validate())
		if err != nil {
			return fmt.Errorf("case %d: %w", i+1, err)
		}
	}
	return nil
}

func (s *Statement) validateCases() error {
	named := map[string]bool{}
	for i, c := range s.Cases.All() {
		err := validateCase(c.When, c.Statement.Cases.items != nil, s.Store == c.Statement.Store)
		if c.Name != "" {
			err = errors.Join(err, names.CheckTag(c.Name))
			if named[c.Name] {
				err = errors.Join(err, fmt.Errorf("the name %s is repeated", names.Quote(c.Name)))
			}
			named[c.Name] = true
		}
		if err != nil {
			return fmt.Errorf("case %d: %w", i+1, err)
		}
	}
	return nil
}
