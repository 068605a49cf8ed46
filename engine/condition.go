package engine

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

// A truth is whether a condition holds: no, undecided or yes. The minimum of two is their logical and.
type truth int

const (
	no truth = iota - 1
	undecided
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

func (c *Condition) isEmpty() bool {
	return !c.OneOf.limited && !c.Path.limited && !c.Host.limited && c.Min.text == "" && c.Max.text == ""
}

func (c *Condition) validate() error {
	numeric := c.Min.text != "" || c.Max.text != ""
	switch {
	case c.Path.limited && c.Host.limited || numeric && (c.Path.limited || c.Host.limited):
		return errors.New("no value is more than one of a path, a URL and a number")
	case c.Min.text != "" && c.Max.text != "" && c.Min.compare(c.Max) > 0:
		return errors.New("min is above max")
	}
	return nil
}

func (c *Condition) holdsFor(it *item) truth {
	return min(c.OneOf.include(it), c.Path.include(it), c.Host.include(it), c.Min.bounds(it, +1), c.Max.bounds(it, -1))
}

// holds is undecided unless the items all agree.
func (c *Condition) holds(argument *selected) truth {
	if argument.fault != 0 || argument.attached || argument.absent || argument.emptyList {
		return undecided
	}
	first := c.holdsFor(&argument.items[0])
	for i := 1; i < len(argument.items) && first != undecided; i++ {
		if c.holdsFor(&argument.items[i]) != first {
			return undecided
		}
	}
	return first
}

// A clause is one argument's condition in a [When].
type clause struct {
	argument pointer.Argument
	Condition
}

// clauses is a [When] in order, which is quicker to go through than a map.
type clauses []clause

func (w When) clauses() (all clauses) {
	for _, name := range slices.Sorted(maps.Keys(w)) {
		all = append(all, clause{pointer.Argument(name), w[name]})
	}
	return all
}

func (w When) validate() error {
	for _, c := range w.clauses() {
		err := errors.Join(c.argument.Check(), c.validate())
		if c.isEmpty() {
			err = errors.New("it has no condition; give it one_of, path, host, min or max")
		}
		if err != nil {
			return fmt.Errorf("argument %s: %w", names.Quote(string(c.argument)), err)
		}
	}
	return nil
}

func (all clauses) hold(arguments *inspection) truth {
	holds := yes
	for i := 0; i < len(all) && holds != no; i++ {
		holds = min(holds, all[i].holds(arguments.of(all[i].argument)))
	}
	return holds
}
