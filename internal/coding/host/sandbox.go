package host

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/labelseal/labelseal/engine/store"
)

// A Sandbox is what the evidence says of a host's sandbox. Its paths are absolute.
type Sandbox struct {
	// Gaps lists why it does not confine a command.
	Gaps []string
	// Off says that the user has not turned it on, and Outdated that it needs a new install.
	Off, Outdated bool

	// The longest path that covers a file decides whether it can be read, and whether it can be written.
	readable, writable, readOnly []string
	// hidden paths can be neither read nor written. They may be globs.
	hidden []string
	// unsearched holds those of them that the host's own search passes over too.
	unsearched []string
	// fetchRule names a rule for the host's fetch tool that holds for commands too, unless every domain is denied.
	fetchRule string
	// hidesTargets says that hiding a link hides what it leads to.
	hidesTargets bool
	// pinsFolders says that a command cannot rename a folder above a hidden path.
	pinsFolders bool
	// shared is a folder that the commands of every workspace can write, if there is one.
	shared string
}

func noSandbox(format string, args ...any) Sandbox {
	return Sandbox{Gaps: []string{fmt.Sprintf(format, args...)}}
}

func (s *Sandbox) gap(format string, args ...any) {
	s.Gaps = append(s.Gaps, fmt.Sprintf(format, args...))
}

// Sandbox returns the one that the host's settings describe for a workspace.
func (h *Host) Sandbox(site Site, workspace string, rules Rules) Sandbox {
	return h.configured(h, site, workspace).judgeReads(h, site, workspace).judgeWrites(h, site, workspace, rules)
}

// CommandSandbox returns the one that holds a command. Bookmarks keeps our place in a transcript. It corrects the
// event's workspace, if the evidence names another.
func (h *Host) CommandSandbox(
	ctx context.Context, site Site, event *Event, rules Rules, bookmarks store.Store,
) Sandbox {
	if h.running == nil {
		return h.Sandbox(site, event.Workspace, rules)
	}
	box := h.running(ctx, h, site, event, bookmarks)
	if box = box.judgeReads(h, site, event.Workspace); event.Kind == AfterTool {
		return box // what it could write no longer matters
	}
	return box.judgeWrites(h, site, event.Workspace, rules)
}

// Unsearched returns a test for the files that the event's call passes over when it searches a folder.
func (h *Host) Unsearched(site Site, event *Event, folder string) func(path string) bool {
	var box Sandbox
	if h.searching != nil && Within(folder, event.Workspace) {
		box = h.searching(h, site, event)
	}
	return func(path string) bool {
		return len(box.Gaps) == 0 && slices.ContainsFunc(box.unsearched, func(glob string) bool {
			// Only a glob for any depth means the same wherever the search begins.
			return strings.HasPrefix(glob, event.Workspace+"/**/") && globCovers(glob, path)
		})
	}
}

func (s Sandbox) judgeReads(h *Host, site Site, workspace string) Sandbox {
	if len(s.Gaps) != 0 {
		return s
	}
	s.readable = existing(s.readable) // most toolchains are not installed
	for i, path := range s.readable {
		s.readable[i] = Resolve(path)
	}
	switch home := Resolve(site.Home); {
	case Within(home, workspace):
		s.gap("the workspace holds your home folder; start %s in a project", h.Title)
	case slices.Contains(s.readable, "/") && !slices.Contains(s.hidden, "/"):
		s.Outdated = true
		s.gap("the sandbox lets commands read your home folder; run %s again, and restart %s",
			h.installing(site), h.Title)
	case s.CanRead(home) || s.CanRead(Resolve(site.State)):
		s.gap("a setting lets commands read your home folder or %s; take it out", site.State)
	}
	return s
}

func (s Sandbox) judgeWrites(h *Host, site Site, workspace string, rules Rules) Sandbox {
	if len(s.Gaps) != 0 {
		return s
	}
	repository := RepositoryOf(site, workspace)
	if outside := slices.DeleteFunc(slices.Clone(s.writable), func(path string) bool {
		return Within(path, workspace) || repository.linked && Within(path, repository.Common)
	}); len(outside) != 0 {
		s.gap("a setting lets commands write %s, outside the workspace; take it out", Some(outside))
	}
	protected, links := s.mustNotWrite(h, site, workspace, repository, rules)
	if open := slices.DeleteFunc(protected, func(path string) bool { return !s.canWrite(path) }); len(open) != 0 {
		s.Outdated = true
		s.gap("the sandbox lets commands write %s; run %s in this workspace, and restart %s",
			Some(open), h.installing(site), h.Title)
	}
	// A sandbox shields a path by a mount, which lands on a link's target and leaves the link itself.
	if i := slices.IndexFunc(links, func(link string) bool { return s.canWrite(filepath.Dir(link)) }); i >= 0 {
		s.gap("commands could replace the link %s; put a real file or folder in its place", links[i])
	}
	return s
}

func (h *Host) sandboxOff(site Site) Sandbox {
	box := noSandbox(`the sandbox is off; run "%s --sandbox", and restart %s`, h.InstallCommand(site), h.Title)
	box.Off = true
	return box
}

func (h *Host) installing(site Site) string { return `"` + h.InstallCommand(site) + `"` }

// mustNotWrite returns the paths that a command must not be able to write, and the links on the way to them.
func (s Sandbox) mustNotWrite(
	h *Host, site Site, workspace string, repository Repository, rules Rules,
) (paths, links []string) {
	named := slices.Concat(joinEach(workspace, rules.protectedNames()), repository.Runs(), site.Settings,
		rules.protectedPaths(), []string{site.Program, site.State, h.Folder(site), h.HooksFile(site)})
	for _, path := range s.writable {
		if path != workspace && longest(named, path) > len(workspace) { // it opens a part of a protected folder again
			named = append(named, path)
		}
	}
	linked := LinksIn(workspace)
	// Both a link and its target decide what is run. A name in the home folder matters only as a link.
	for _, path := range slices.Concat(named, rules.linksAtHome(site)) {
		if filepath.Dir(path) == workspace && !slices.Contains(linked, filepath.Base(path)) {
			paths = append(paths, path) // this is quicker than following it
			continue
		}
		target, passed := follow(path)
		paths, links = append(paths, path, target), append(links, passed...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), links
}

func isGlob(path string) bool { return strings.ContainsAny(path, "*?[{") }

// globCovers reports whether a glob matches a path or a folder above it. The folders before its first "*" are
// taken as they stand, since they may have brackets in their names.
func globCovers(glob, path string) bool {
	folder := globFolder(glob)
	rest, inside := strings.CutPrefix(path, folder)
	pattern := glob[len(folder):]
	return inside && (doublestar.MatchUnvalidated(pattern, rest) || doublestar.MatchUnvalidated(pattern+"/**", rest))
}

func globFolder(glob string) string {
	fixed, _, _ := strings.Cut(glob, "*")
	return fixed[:strings.LastIndex(fixed, "/")+1]
}

func (s Sandbox) canWrite(path string) bool {
	return longest(s.writable, path) > max(longest(s.readOnly, path), longest(s.hidden, path))
}

// CanRead reports whether a command can read a path that has no link in it.
func (s Sandbox) CanRead(path string) bool {
	opened := max(longest(s.readable, path), longest(s.writable, path))
	if closed := longest(s.hidden, path); opened < closed || opened < 0 || closed == len("/") && opened == closed {
		return false
	}
	return !slices.ContainsFunc(s.hidden, func(glob string) bool {
		return strings.Contains(glob, "*") && opened < len(globFolder(glob)) && globCovers(glob, path)
	})
}

// Shows is [Sandbox.CanRead] for a path that may be a link, or that a command could move out of hiding.
func (s Sandbox) Shows(path string) bool {
	path = filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
	return s.CanRead(Resolve(path)) && (s.CanRead(path) || !s.hidesTargets || longest(s.writable, path) < 0) ||
		s.renamingShows(Resolve(path))
}

// renamingShows reports whether a path is hidden only by the name of a folder that commands can rename.
func (s Sandbox) renamingShows(path string) bool {
	for path != "/" && !s.CanRead(filepath.Dir(path)) { // a hidden folder is a mount, and keeps its name
		path = filepath.Dir(path)
	}
	above := filepath.Dir(filepath.Dir(path))
	return !s.pinsFolders && s.canWrite(above) && s.CanRead(filepath.Join(above, "\x00", filepath.Base(path)))
}

// Reads lists the files and folders that a confined command can read, and that exist.
func (s Sandbox) Reads() []string {
	paths := append(existing(append([]string{s.shared}, s.writable...)), s.readable...)
	return outermost(slices.DeleteFunc(paths, func(path string) bool { return path == "/" }))
}

// outermost drops the paths that lie in another.
func outermost(paths []string) (kept []string) {
	slices.Sort(paths)
	for _, path := range paths {
		if longest(kept, path) < 0 {
			kept = append(kept, path)
		}
	}
	return kept
}

// longest returns the length of the longest folder that holds path, or -1.
func longest(folders []string, path string) int {
	length := -1
	for _, folder := range folders {
		if Within(path, folder) {
			length = max(length, len(folder))
		}
	}
	return length
}

// Some names the first few of a list, for a message.
func Some(paths []string) string {
	const shown = 3
	if len(paths) <= shown {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
}
