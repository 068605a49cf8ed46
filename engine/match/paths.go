package match

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
)

// Paths limits a value to the paths that match a glob. The zero Paths sets no limit.
type Paths struct {
	limited       bool
	globs, folded []glob
	lists         []string
}

// PathIn returns the paths that match one of these globs. A glob begins with "/"
// or "**/". In it, "*" stays within one name, and "**" crosses folders.
// [Secrets] and [Protected] can stand for globs. On error no path matches.
func PathIn(globs ...string) (Paths, error) {
	paths := Paths{limited: true}
	for _, pattern := range globs {
		if IsList(pattern) {
			paths.lists = append(paths.lists, pattern)
			continue
		}
		if err := checkGlob(pattern); err != nil {
			return Paths{limited: true}, err
		}
		if pattern[0] != '/' && pattern[0] != '*' {
			pattern = "/" + pattern // a drive, as storepath.Clean writes it
		}
		paths.globs = append(paths.globs, newGlob(pattern))
		paths.folded = append(paths.folded, newGlob(storepath.Fold(pattern)))
	}
	return paths, nil
}

// checkGlob refuses a glob that would not match the cleaned paths that it seems to.
func checkGlob(pattern string) error {
	_, err := storepath.ParseGlob(pattern)
	switch {
	case err != nil:
		return err
	case path.Clean(pattern) != pattern:
		return fmt.Errorf("the pattern %s has // or /./, or ends in /; for all that is in a folder, end it in /**",
			names.Quote(pattern))
	case strings.Contains(pattern, "[^") || strings.Contains(pattern, "[!"):
		return fmt.Errorf("the pattern %s excludes characters, but a path may be written in another letter case",
			names.Quote(pattern))
	}
	return nil
}

// Globs returns the lists and the globs.
func (p Paths) Globs() (globs []string) {
	globs = slices.Clone(p.lists)
	for _, g := range p.globs {
		globs = append(globs, g.pattern)
	}
	return globs
}

func (p *Paths) include(it *item) Truth {
	switch {
	case !p.limited:
		return Yes
	case it.kind != '"' || it.asPath() == "":
		return Undecided
	case matchesAny(p.globs, it.asPath()):
		return Yes
	case p.lists != nil:
		return p.includeByAnyName(it)
	case matchesAny(p.folded, it.foldedPath.of(it.asPath(), storepath.Fold)):
		return Undecided
	}
	return No
}

// includeByAnyName is for a condition with a built-in list, which is about a file and not about one of its names.
func (p *Paths) includeByAnyName(it *item) Truth {
	holds := No
	for i, name := range it.names() {
		listed := func(list string) bool { return it.paths.Lists.named(list).Covers(name) != "" }
		if slices.ContainsFunc(p.lists, listed) || matchesAny(p.globs, name) {
			return Yes
		}
		if i > 0 && name == storepath.Root || matchesAny(p.folded, storepath.Fold(name)) {
			holds = Undecided
		}
	}
	return holds
}

func matchesAny(globs []glob, cleaned string) bool {
	return slices.ContainsFunc(globs, func(g glob) bool {
		return strings.HasPrefix(cleaned, g.start) && doublestar.MatchUnvalidated(g.pattern, cleaned)
	})
}

// A glob keeps its literal start, which rules out most paths quickly.
type glob struct{ pattern, start string }

func newGlob(pattern string) glob {
	start := pattern
	if special := strings.IndexAny(pattern, "*?[{"); special >= 0 {
		start = pattern[:special]
	}
	return glob{pattern: pattern, start: strings.TrimSuffix(start, "/")} // /a/** matches /a
}
