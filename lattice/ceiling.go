package lattice

import (
	"fmt"
	"slices"

	"github.com/labelseal/labelseal/internal/names"
)

// A Ceiling says which taints a sink can bear. The zero Ceiling bears none,
// and so admits only BOTTOM. It is not a [Label], whose zero value is TOP and
// as a ceiling would admit everything.
type Ceiling struct {
	top      bool
	patterns []string
}

// Tolerate returns the ceiling that bears these taints. A pattern is a tag, or
// a prefix that ends in "*". No pattern matches TOP, not even "*". On error
// the ceiling admits only BOTTOM.
func Tolerate(patterns ...string) (Ceiling, error) {
	var folded []string
	for _, pattern := range patterns {
		folded = append(folded, names.FoldTag(pattern))
	}
	if err := names.CheckAll(folded, names.CheckTagPattern); err != nil {
		return Ceiling{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	slices.Sort(folded)
	return Ceiling{patterns: slices.Compact(folded)}, nil
}

// TolerateTop returns the ceiling that admits anything, whoever may read it.
// It is for sinks that neither act nor disclose.
func TolerateTop() Ceiling { return Ceiling{top: true} }

// Admits reports whether data with this label may go to a sink that everyone
// can see.
func (c Ceiling) Admits(l Label) bool { return c.top || c.bears(l) && l.readers == everyone }

// AdmitsFor reports whether data with this label may go to a sink that only
// viewers can see. An empty list means that nobody sees it.
func (c Ceiling) AdmitsFor(l Label, viewers []string) bool {
	mayNotRead := func(viewer string) bool { return !l.ReadableBy(viewer) }
	return c.top || c.bears(l) && !slices.ContainsFunc(viewers, mayNotRead)
}

func (c Ceiling) bears(l Label) bool {
	for tag := range l.taints.all() {
		if !c.Tolerates(tag) {
			return false
		}
	}
	return !l.IsTop()
}

// Tolerates reports whether the sink can bear this one taint.
func (c Ceiling) Tolerates(tag string) bool { return c.top || names.MatchAny(c.patterns, tag) }

// ToleratesTop reports whether the sink admits data that nobody vouched for.
func (c Ceiling) ToleratesTop() bool { return c.top }

// Widen returns the ceiling that bears what either c or other bears.
func (c Ceiling) Widen(other Ceiling) Ceiling {
	if c.top || other.top {
		return TolerateTop()
	}
	patterns := slices.Concat(c.patterns, other.patterns)
	slices.Sort(patterns)
	return Ceiling{patterns: slices.Compact(patterns)}
}

// Narrow returns the ceiling that bears what both c and other bear.
func (c Ceiling) Narrow(other Ceiling) Ceiling {
	if c.top {
		return other
	}
	if other.top {
		return c
	}
	// Two patterns overlap only if one covers the other.
	var patterns []string
	for _, pair := range [][2][]string{{c.patterns, other.patterns}, {other.patterns, c.patterns}} {
		for _, pattern := range pair[0] {
			if names.MatchAny(pair[1], pattern) {
				patterns = append(patterns, pattern)
			}
		}
	}
	slices.Sort(patterns)
	return Ceiling{patterns: slices.Compact(patterns)}
}

// String returns the ceiling as a policy file writes it: top, or a list.
func (c Ceiling) String() string {
	if c.top {
		return "top"
	}
	return fmt.Sprintf("%q", c.patterns)
}
