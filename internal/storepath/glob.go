package storepath

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const anyDepth = "**"

// A Glob is a pattern for paths, split into folded segments.
type Glob []string

// ParseGlob reads an absolute pattern, or one that begins with "**".
func ParseGlob(pattern string) (Glob, error) {
	if !strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, anyDepth+"/") && !hasDrive(pattern) {
		return nil, fmt.Errorf("the pattern %q must begin with / or **/", pattern)
	}
	if strings.ContainsAny(pattern, `~\`) || strings.Contains(pattern+"/", "/../") {
		return nil, fmt.Errorf(`the pattern %q has ~, \ or ..; write the path out, with / between folders`, pattern)
	}
	glob := Glob(segments(path.Clean("/" + pattern)))
	for _, segment := range glob {
		if !doublestar.ValidatePattern(segment) {
			return nil, fmt.Errorf("the pattern %q has a [ or { that does not close before the next /", pattern)
		}
	}
	return glob, nil
}

func segments(cleaned string) []string {
	if cleaned == Root {
		return nil
	}
	return strings.Split(Fold(cleaned)[1:], "/")
}

// Reaches reports whether the pattern matches a cleaned path, a folder above
// it, or something that could lie below it. Any path could be a folder that a
// "**" descends into; that counts only if descends is set.
func (g Glob) Reaches(cleaned string, descends bool) bool {
	names := segments(cleaned)
	// at[i] says that the names so far can be matched by g[:i].
	at := make([]bool, len(g)+1)
	at[0] = true
	below := true
	for _, name := range names {
		if g.skipAnyDepth(at); at[len(g)] {
			return true
		}
		next := make([]bool, len(g)+1)
		below = false
		for i, segment := range g {
			switch {
			case !at[i]:
			case segment == anyDepth:
				next[i], below = true, below || descends
			case doublestar.MatchUnvalidated(segment, name):
				next[i+1], below = true, true
			}
		}
		at = next
	}
	return below
}

// skipAnyDepth lets each "**" match nothing.
func (g Glob) skipAnyDepth(at []bool) {
	for i, segment := range g {
		at[i+1] = at[i+1] || at[i] && segment == anyDepth
	}
}
