package lattice

import (
	"iter"
	"slices"
	"strings"
)

// A set is sorted, distinct names with a separator between them. Being one
// string makes a Label immutable and comparable, and most joins free.
type set string

// separator is a control character, which no tag or reader may contain.
const separator = "\x00"

// setOf sorts members in place.
func setOf(members []string) set {
	slices.Sort(members)
	return set(strings.Join(slices.Compact(members), separator))
}

func (s set) all() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := string(s); rest != ""; {
			var member string
			member, rest, _ = strings.Cut(rest, separator)
			if !yield(member) {
				return
			}
		}
	}
}

func (s set) list() []string {
	if s == "" {
		return []string{}
	}
	return strings.Split(string(s), separator)
}

func (s set) count() int {
	if s == "" {
		return 0
	}
	return strings.Count(string(s), separator) + 1
}

func (s set) bytes() int { return len(s) - strings.Count(string(s), separator) }

func (s set) has(name string) bool {
	for member := range s.all() {
		if member == name {
			return true
		}
	}
	return false
}

func (s set) subsetOf(other set) bool {
	rest := string(other)
	for member := range s.all() {
		for candidate := ""; candidate != member; {
			if rest == "" {
				return false
			}
			candidate, rest, _ = strings.Cut(rest, separator)
		}
	}
	return true
}

func (s set) union(other set) set {
	switch {
	case other.subsetOf(s):
		return s
	case s.subsetOf(other):
		return other
	}
	return setOf(append(s.list(), other.list()...))
}

func (s set) intersection(other set) set {
	if s == other {
		return s
	}
	others := other.list()
	return setOf(slices.DeleteFunc(s.list(), func(member string) bool {
		_, shared := slices.BinarySearch(others, member)
		return !shared
	}))
}
