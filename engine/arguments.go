package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// An ArgumentRule applies to one argument of a sink.
type ArgumentRule struct {
	// Tolerates widens the sink's ceiling, only for what is passed here by
	// reference. Whatever the model writes itself carries its context.
	Tolerates lattice.Ceiling
	// These limit the argument's value, if it is given, as in a [Condition].
	OneOf    Choices
	Path     Paths
	Host     Hosts
	Min, Max Number
	// Required refuses a call in which it is absent, null or an empty list.
	Required bool
}

// condition returns the rule's limits on the value.
func (r ArgumentRule) condition() Condition {
	return Condition{OneOf: r.OneOf, Path: r.Path, Host: r.Host, Min: r.Min, Max: r.Max}
}

// A sinkRule is a sink's entry or one of its cases, ready to apply.
type sinkRule struct {
	Sink
	// checked holds the arguments that have a condition or are required, by name.
	checked []clause
	// listed holds the places that a closed sink accepts.
	listed []pointer.Pointer
}

func newSinkRule(sink Sink) *sinkRule {
	r := &sinkRule{Sink: sink}
	for _, name := range slices.Sorted(maps.Keys(sink.Arguments)) {
		if c := sink.Arguments[name].condition(); !c.isEmpty() || sink.Arguments[name].Required {
			r.checked = append(r.checked, clause{pointer.Argument(name), c})
		}
	}
	if sink.Closed {
		for _, name := range sink.listedArguments() {
			r.listed = append(r.listed, pointer.Argument(name).Places()...)
		}
	}
	return r
}

// inspect applies the rule to resolved arguments. The problems name only what
// the policy names, so they are safe to show to a model.
func (r *sinkRule) inspect(arguments *inspection) (seenBy viewers, problems []problem) {
	seenBy = audienceOf(r.Audience)
	unknownViewer := false
	for _, name := range r.Recipients {
		recipients, found := recipientsIn(arguments.of(pointer.Argument(name)))
		if found.id != "" {
			problems, unknownViewer = append(problems, found), true
		}
		seenBy.names, seenBy.recipients = append(seenBy.names, recipients...), append(seenBy.recipients, recipients...)
		if slices.ContainsFunc(arguments.heldFields, pointer.Argument(name).Touches) {
			seenBy.held = append(seenBy.held, recipients...)
		}
	}
	seenBy.named, seenBy.unknown = (seenBy.named || len(seenBy.names) != 0) && !unknownViewer, unknownViewer

	for i := range r.checked {
		c := &r.checked[i]
		required := r.Arguments[string(c.argument)].Required
		problems = withProblem(problems, c.problemWith(arguments.of(c.argument), required))
	}
	if r.Closed && !r.listsAll(arguments) {
		problems = append(problems, unlisted(r.listedArguments()))
	}
	return seenBy, problems
}

// recipientsIn reads an argument that is absent, a string or a list of strings.
func recipientsIn(argument *selected) (recipients []string, found problem) {
	if found = argument.unreadable(); found.id != "" {
		return nil, found
	}
	for i := range argument.items {
		switch it := &argument.items[i]; {
		case it.kind != '"':
			return nil, notStrings(string(argument.name))
		case it.text != "": // a blank names nobody
			recipients = append(recipients, it.text)
		}
	}
	return recipients, problem{}
}

// unreadable says why a tool might find more in the argument than we do.
func (s *selected) unreadable() problem {
	switch name := string(s.name); {
	case s.attached:
		return attachedArgument(name)
	case s.fault == pointer.OtherCase:
		return otherCase(name)
	case s.fault == pointer.OtherType:
		return otherShape(name)
	}
	return problem{}
}

func (c *clause) problemWith(argument *selected, required bool) problem {
	name := string(c.argument)
	if c.isEmpty() && argument.attached {
		return problem{}
	}
	if found := argument.unreadable(); found.id != "" {
		return found
	}
	if required && (argument.absent || argument.emptyList) {
		return missing(name)
	}
	for i := range argument.items {
		if it := &argument.items[i]; c.OneOf.limited && it.kind != '"' && !c.OneOf.hasKind(it.kind) {
			return notStrings(name)
		}
	}
	for i := range argument.items {
		switch it := &argument.items[i]; {
		case c.OneOf.include(it) != yes:
			return notOneOf(name, c.OneOf.patterns)
		case c.Path.include(it) != yes:
			return outside(name, "path", "a plain path that matches", fmt.Sprintf("%q", c.Path.Globs()))
		case c.Host.include(it) != yes:
			return outside(name, "host", "a plain http or https URL on", fmt.Sprintf("%q", c.Host.patterns))
		case c.Min.bounds(it, +1) != yes:
			return outside(name, "min", "a number of at least", c.Min.text)
		case c.Max.bounds(it, -1) != yes:
			return outside(name, "max", "a number of at most", c.Max.text)
		}
	}
	return problem{}
}

func (r *sinkRule) listsAll(arguments *inspection) bool {
	for name, value := range arguments.byName {
		if !isListed(name, value, r.listed, false) {
			return false
		}
	}
	return !slices.ContainsFunc(arguments.attachedAs, func(as string) bool {
		return !slices.ContainsFunc(r.listedArguments(), func(name string) bool {
			return pointer.Argument(name).Contains(attachedPlace(as))
		})
	})
}

// isListed reports whether all of a member or an element lies in one of the places.
func isListed(segment string, value jsontext.Value, places []pointer.Pointer, inList bool) bool {
	var below []pointer.Pointer
	for _, p := range places {
		if p[0] == segment || p[0] == pointer.Each && inList {
			if len(p) == 1 {
				return true
			}
			below = append(below, p[1:])
		}
	}
	kind := value.Kind()
	if len(below) == 0 || kind != '{' && kind != '[' {
		return kind == 'n' // strict model APIs send null for each argument left out
	}
	for name, child := range pointer.Children(value) {
		if !isListed(name, child, below, kind == '[') {
			return false
		}
	}
	return true
}

// ceilingAt returns what the rule tolerates of a value passed by reference.
func (r *sinkRule) ceilingAt(place pointer.Pointer) lattice.Ceiling {
	ceiling := r.Tolerates
	for name := range r.Arguments {
		if pointer.Argument(name).Contains(place) {
			ceiling = ceiling.Widen(r.Arguments[name].Tolerates)
		}
	}
	return ceiling
}

func checkArgumentNames(list []string) error {
	for _, name := range list {
		// The first release accepted any other name, so that must still work.
		if strings.HasPrefix(name, "/") {
			if err := pointer.Argument(name).Check(); err != nil {
				return err
			}
		}
	}
	return nil
}
