package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
)

// Choices limits the strings that an argument may hold. The zero Choices sets
// no limit.
type Choices struct {
	limited  bool
	patterns []string
}

// OneOf returns the choice of these patterns; with none, nothing is allowed.
//
// A pattern is exact, or has one "*". That stands for one or more ASCII
// letters, digits or ". _ + -", and at the end of a pattern also "/", but never
// for "..". So "*@corp.example" does not match a list of addresses that merely
// ends in one, and "/srv/*" does not match a path that climbs out.
func OneOf(patterns ...string) (Choices, error) {
	for _, pattern := range patterns {
		if strings.Count(pattern, names.Wildcard) > 1 {
			return Choices{limited: true}, fmt.Errorf("pattern %s may have only one *", names.Quote(pattern))
		}
	}
	return Choices{limited: true, patterns: slices.Clone(patterns)}, nil
}

// Allows reports whether value is among the choices.
func (c Choices) Allows(value string) bool {
	return !c.limited || slices.ContainsFunc(c.patterns, func(pattern string) bool { return matchChoice(pattern, value) })
}

func matchChoice(pattern, value string) bool {
	prefix, suffix, open := strings.Cut(pattern, names.Wildcard)
	if !open {
		return pattern == value
	}
	if len(value) <= len(prefix)+len(suffix) || !strings.HasPrefix(value, prefix) || !strings.HasSuffix(value, suffix) {
		return false
	}
	middle := value[len(prefix) : len(value)-len(suffix)]
	// A dot on either side could make ".." with one in the middle.
	if strings.Contains(prefix[max(0, len(prefix)-1):]+middle+suffix[:min(1, len(suffix))], "..") {
		return false
	}
	return !strings.ContainsFunc(middle, func(r rune) bool {
		plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._+-", r)
		return !plain && (r != '/' || suffix != "")
	})
}
