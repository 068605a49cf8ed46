package match

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/pointer"
)

// Recipients reads an argument that is absent, a string or a list of strings.
func (in *Arguments) Recipients(name string) (recipients []string, found Problem) {
	argument := in.of(pointer.Argument(name))
	if found = argument.unreadable(); found.ID != "" {
		return nil, found
	}
	for i := range argument.items {
		switch it := &argument.items[i]; {
		case it.kind != '"':
			return nil, notStrings(name)
		case it.text != "": // a blank names nobody
			recipients = append(recipients, it.text)
		}
	}
	return recipients, Problem{}
}

// unreadable says why a tool might find more in the argument than we do.
func (s *selected) unreadable() Problem {
	switch name := string(s.name); {
	case s.attached:
		return attachedArgument(name)
	case s.fault == pointer.OtherCase:
		return otherCase(name)
	case s.fault == pointer.OtherType:
		return otherShape(name)
	}
	return Problem{}
}

// Check returns what is wrong with the argument, if it is given or is required.
func (c *Clause) Check(in *Arguments, required bool) Problem {
	name, argument := string(c.Argument), in.of(c.Argument)
	if c.IsEmpty() && argument.attached {
		return Problem{}
	}
	if found := argument.unreadable(); found.ID != "" {
		return found
	}
	if required && (argument.absent || argument.emptyList) {
		return Missing(name)
	}
	for i := range argument.items {
		if it := &argument.items[i]; c.OneOf.limited && it.kind != '"' && !c.OneOf.hasKind(it.kind) {
			return notStrings(name)
		}
	}
	for i := range argument.items {
		switch it := &argument.items[i]; {
		case c.Is.include(it) != Yes:
			return notA(name, c.Is)
		case c.OneOf.include(it) != Yes:
			return notOneOf(name, c.OneOf.patterns, in.User)
		case c.Path.include(it) != Yes:
			return outside(name, "path", "a plain path that matches", fmt.Sprintf("%q", c.Path.Globs()))
		case c.Host.include(it) != Yes:
			return outside(name, "host", "a plain http or https URL on", fmt.Sprintf("%q", c.Host.patterns))
		case c.Min.bounds(it, +1) != Yes:
			return outside(name, "min", "a number of at least", c.Min.text)
		case c.Max.bounds(it, -1) != Yes:
			return outside(name, "max", "a number of at most", c.Max.text)
		}
	}
	return Problem{}
}

// Only returns a problem if the call has anything outside these arguments.
func (in *Arguments) Only(listed []string) Problem {
	var places []pointer.Pointer
	for _, name := range listed {
		places = append(places, pointer.Argument(name).Places()...)
	}
	for name, value := range in.ByName {
		if !isListed(name, value, places, false) {
			return unlisted(listed)
		}
	}
	for _, as := range in.AttachedAs {
		holds := func(name string) bool { return pointer.Argument(name).Contains(pointer.Attached(as)) }
		if !slices.ContainsFunc(listed, holds) {
			return unlisted(listed)
		}
	}
	return Problem{}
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

// PathsIn returns the cleaned paths that an argument holds, with their other names.
// It returns nil if it has none, or any is in doubt.
func (in *Arguments) PathsIn(name string) (paths []string) {
	argument := in.of(pointer.Argument(name))
	if argument.absent || argument.emptyList || argument.attached || argument.fault != 0 {
		return nil
	}
	for _, it := range argument.items {
		if it.kind != '"' || it.asPath() == "" {
			return nil
		}
		paths = append(paths, it.names()...)
	}
	return paths
}
