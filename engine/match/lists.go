package match

import (
	"slices"

	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/storepath"
)

// In place of a glob, these stand for the lists that are built into the program.
const (
	// Secrets is the files that only their user may read.
	Secrets = "$secrets"
	// Protected is the paths that are run or obeyed later.
	Protected = "$protected"
)

// ListChanges is what a policy changes of a built-in list.
type ListChanges struct {
	// Add holds more globs. Except holds globs for paths that the built-in list does not cover after all.
	Add, Except []string
}

// Validate refuses a glob that would not match what it seems to.
func (c ListChanges) Validate() error {
	for _, glob := range slices.Concat(c.Add, c.Except) {
		if err := checkGlob(glob); err != nil {
			return err
		}
	}
	return nil
}

// Clone returns a copy that shares nothing.
func (c ListChanges) Clone() ListChanges {
	return ListChanges{slices.Clone(c.Add), slices.Clone(c.Except)}
}

// Lists is the built-in lists, as one policy has them. The zero Lists has no changes.
type Lists struct{ Secrets, Protected *ListChanges }

// IsList reports whether a pattern is [Secrets] or [Protected].
func IsList(pattern string) bool { return pattern == Secrets || pattern == Protected }

func (l Lists) named(name string) sensitive.List {
	list, changes := sensitive.List{Kind: sensitive.Secret}, l.Secrets
	if name == Protected {
		list.Kind, changes = sensitive.Protected, l.Protected
	}
	if changes != nil {
		list.Add, list.Except = changes.Add, changes.Except
	}
	return list
}

// Reaching returns the glob by which a valid pattern reaches one of some cleaned paths, or "". The
// pattern may be a list. Unless descends is set, a path is not taken for a folder that a "**" reaches into.
func (l Lists) Reaching(pattern string, paths []string, descends bool) (glob string) {
	if !IsList(pattern) {
		parsed, _ := storepath.ParseGlob(pattern)
		if slices.ContainsFunc(paths, func(path string) bool { return parsed.Reaches(path, descends) }) {
			return pattern
		}
		return ""
	}
	for _, path := range paths {
		if glob = l.named(pattern).Reaches(path, descends); glob != "" {
			break
		}
	}
	return glob
}
