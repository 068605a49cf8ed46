// Package sensitive lists the files that hold secrets, and the protected paths,
// which are run or obeyed later. The list is part of the program, so a new
// release protects an old install. It never looks at a file system.
package sensitive

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/labelseal/labelseal/internal/storepath"
)

// A Kind says why a path is listed. A path can be of both kinds.
type Kind uint8

// The kinds.
const (
	// Secret is for a file that only the user may read.
	Secret Kind = 1 << iota
	// Protected is for a file that tainted text must not reach.
	Protected
	// Settings is for a file that is a secret only if its text has a login. See [HoldsLogin].
	Settings
)

// A Place says where a sandbox should shield an entry, by hiding a secret or
// keeping a protected path read-only. Labels ignore it: they apply in any folder.
type Place uint8

// The places. An entry with neither is unsafe to shield by its name alone, as
// projects commit such files or toolchains need them.
const (
	// Home is the top of the home folder.
	Home Place = 1 << iota
	// Workspace is a project's folder, at any depth.
	Workspace
)

// An Entry is one name on the built-in list. It covers all that lies below it.
type Entry struct {
	// Name is relative to any folder, unless it begins with "/". Its only wildcard is "*".
	Name     string
	Kind     Kind
	IsFolder bool
	Shield   Place
	// Except holds globs for what is not meant, relative to the same folder as Name.
	Except []string

	segments []string
}

// Glob returns the entry as a policy would write it, without its exceptions.
func (e *Entry) Glob() string {
	glob := e.Name
	if !e.isRooted() {
		glob = "/**/" + glob
	}
	if e.IsFolder {
		glob += "/**"
	}
	return glob
}

func (e *Entry) isRooted() bool { return e.Name[0] == '/' }

// matches reports whether the path is the entry or lies below it. With above, a
// path that ends in the first folders of the entry's name counts too.
func (e *Entry) matches(path []string, above bool) bool {
	for start := range path {
		if start > 0 && e.isRooted() {
			break
		}
		rest := path[start:]
		shared := min(len(rest), len(e.segments))
		// Many a project has a folder named library, and no keychain in it.
		telling := shared > 1 || e.isRooted() || e.Name[0] == '.'
		if (shared == len(e.segments) || above && telling) &&
			slices.EqualFunc(e.segments[:shared], rest[:shared], matchesSegment) && !e.excepts(rest) {
			return true
		}
	}
	return false
}

func matchesSegment(pattern, name string) bool {
	return pattern == name || strings.Contains(pattern, "*") && doublestar.MatchUnvalidated(pattern, name)
}

func (e *Entry) excepts(rest []string) bool {
	return slices.ContainsFunc(e.Except, func(glob string) bool {
		return doublestar.MatchUnvalidated(storepath.Fold(glob), strings.Join(rest, "/"))
	})
}

// A List is the built-in entries of one kind, with a policy's changes.
type List struct {
	Kind Kind
	// Add holds more globs, which [storepath.ParseGlob] accepts.
	Add []string
	// Except holds globs for paths that the built-in entries do not cover, with
	// all below them. Letter case counts here, so that it opens no more than it says.
	Except []string
}

// Entries returns the built-in entries of the list's kind, whatever Except says.
func (l List) Entries() []Entry {
	return slices.DeleteFunc(slices.Clone(builtIn()), func(e Entry) bool { return e.Kind&l.Kind == 0 })
}

// Covers returns the glob that puts a cleaned path on the list, or "".
func (l List) Covers(path string) (glob string) {
	for _, added := range l.Add {
		if covers(storepath.Fold(added), storepath.Fold(path)) {
			return added
		}
	}
	glob = l.builtInGlob(path, func(e *Entry, segments []string) bool { return e.matches(segments, false) })
	return cmp.Or(glob, l.coversOriginal(path))
}

// coversOriginal is for a backup, which holds the same secret. Nothing runs or obeys one.
func (l List) coversOriginal(path string) (glob string) {
	if original := Original(path); original != path && l.Kind != Protected && !l.Excepts(path) {
		return l.Covers(original)
	}
	return ""
}

// backupEndings are what editors, patch and people put after a copy's name. The hooks spell "~" as "%7E".
var backupEndings = []string{"~", "%7e", ".bak", ".backup", ".old", ".orig", ".save"}

// Original returns the path of the file that a backup was made of. Any other path comes back as it is.
func Original(path string) string {
	at := strings.LastIndexByte(path, '/') + 1
	folder, name := path[:at], path[at:]
	if len(name) > 2 && name[0] == '#' && name[len(name)-1] == '#' { // Emacs's
		return folder + name[1:len(name)-1]
	}
	for _, ending := range backupEndings {
		if end := len(name) - len(ending); end > 0 && strings.EqualFold(name[end:], ending) {
			return Original(folder + name[:end])
		}
	}
	return path
}

// Reaches is like [List.Covers], but also counts a folder that a listed path
// could lie below, as [storepath.Glob.Reaches] does.
func (l List) Reaches(path string, descends bool) (glob string) {
	for _, added := range l.Add {
		if parsed, _ := storepath.ParseGlob(added); parsed.Reaches(path, descends) {
			return added
		}
	}
	glob = l.builtInGlob(path, func(e *Entry, segments []string) bool { return e.matches(segments, true) })
	if glob == "" && (descends || path == storepath.Root) {
		glob = l.builtInGlob(path, func(e *Entry, _ []string) bool { return !e.isRooted() })
	}
	return cmp.Or(glob, l.coversOriginal(path))
}

// Excepts reports whether the policy has taken a cleaned path off the built-in list.
func (l List) Excepts(path string) bool {
	return slices.ContainsFunc(l.Except, func(glob string) bool { return covers(glob, path) })
}

func (l List) builtInGlob(path string, matches func(e *Entry, segments []string) bool) string {
	if l.Excepts(path) {
		return ""
	}
	entries, segments := builtIn(), segmentsOf(path)
	for i := range entries {
		if e := &entries[i]; e.Kind&l.Kind != 0 && matches(e, segments) {
			return e.Glob()
		}
	}
	return ""
}

// covers reports whether a glob matches a cleaned path, or a folder above it.
func covers(glob, path string) bool {
	glob = "/" + strings.Trim(glob, "/")
	return doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
}

func segmentsOf(path string) []string {
	return strings.FieldsFunc(storepath.Fold(path), func(r rune) bool { return r == '/' })
}
