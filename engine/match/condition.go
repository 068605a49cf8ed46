package match

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
)

// A Condition holds if a value, or each item of a list, meets all of its limits.
type Condition struct {
	Is       Type
	OneOf    Choices
	Path     Paths
	Host     Hosts
	Min, Max Number
}

// When holds if each argument meets its condition. An argument is a top-level
// name, or a JSON Pointer in which "*" is each element of a list.
//
// It is false only if it plainly is. It is undecided for an argument that is
// absent or of another type, or that a tool could read as one that matches.
type When map[string]Condition

// A Truth is whether a condition holds. The minimum of two is their logical and.
type Truth int

// The truths. The zero Truth is undecided.
const (
	No Truth = iota - 1
	Undecided
	Yes
)

func truthOf(holds bool) Truth {
	if holds {
		return Yes
	}
	return No
}

// IsEmpty reports whether the condition sets no limit.
func (c *Condition) IsEmpty() bool {
	return c.Is == "" && !c.OneOf.limited && !c.Path.limited && !c.Host.limited &&
		c.Min.text == "" && c.Max.text == ""
}

// Validate refuses limits that no value could meet together.
func (c *Condition) Validate() error {
	numeric := c.Min.text != "" || c.Max.text != ""
	switch {
	case c.Path.limited && c.Host.limited || numeric && (c.Path.limited || c.Host.limited):
		return errors.New("no value is more than one of a path, a URL and a number")
	case c.Is != "" && (c.Path.limited || c.Host.limited || numeric && c.Is != Integer && c.Is != Numeric):
		return errors.New("is cannot go with path or host, nor with min or max unless it is integer or number")
	case c.Min.text != "" && c.Max.text != "" && c.Min.compare(c.Max) > 0:
		return errors.New("min is above max")
	}
	return c.Is.Validate()
}

func (c *Condition) holdsFor(it *item) Truth {
	return min(c.Is.include(it), c.OneOf.include(it), c.Path.include(it), c.Host.include(it),
		c.Min.bounds(it, +1), c.Max.bounds(it, -1))
}

// holds is undecided unless the items all agree.
func (c *Condition) holds(argument *selected) Truth {
	if argument.fault != 0 || argument.attached || argument.absent || argument.emptyList {
		return Undecided
	}
	first := c.holdsFor(&argument.items[0])
	for i := 1; i < len(argument.items) && first != Undecided; i++ {
		if c.holdsFor(&argument.items[i]) != first {
			return Undecided
		}
	}
	return first
}

// A Clause is one argument's condition in a [When].
type Clause struct {
	Argument pointer.Argument
	Condition
}

// Clauses is a [When] in order, which is quicker to go through than a map.
type Clauses []Clause

// Clauses returns the conditions, by the names of their arguments.
func (w When) Clauses() (all Clauses) {
	for _, name := range slices.Sorted(maps.Keys(w)) {
		all = append(all, Clause{pointer.Argument(name), w[name]})
	}
	return all
}

// Validate refuses a bad name, and a condition that is empty or contradicts itself.
func (w When) Validate() error {
	for _, c := range w.Clauses() {
		err := errors.Join(c.Argument.Check(), c.Validate())
		if c.IsEmpty() {
			err = errors.New("it has no condition; give it is, one_of, path, host, min or max")
		}
		if err != nil {
			return fmt.Errorf("argument %s: %w", names.Quote(string(c.Argument)), err)
		}
	}
	return nil
}

// Hold returns whether a call meets all the conditions.
func (all Clauses) Hold(arguments *Arguments) Truth {
	holds := Yes
	for i := 0; i < len(all) && holds != No; i++ {
		holds = min(holds, all[i].holds(arguments.of(all[i].Argument)))
	}
	return holds
}
