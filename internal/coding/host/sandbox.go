package host

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/store"
)

// A sandbox is what the evidence says of a host's sandbox. Its paths are absolute.
type sandbox struct {
	// gaps lists what rules it out, whatever the paths say.
	gaps []string
	// The longest path that covers a file decides whether it can be written.
	writable, readOnly []string
	// hidden paths can be neither read nor written. They may be globs.
	hidden []string
	// unsearched holds those of them that the host's own search passes over too.
	unsearched []string
}

func noSandbox(format string, args ...any) sandbox {
	return sandbox{gaps: []string{fmt.Sprintf(format, args...)}}
}

func (s *sandbox) gap(format string, args ...any) {
	s.gaps = append(s.gaps, fmt.Sprintf(format, args...))
}

// Gaps lists why the host's settings do not confine commands in a workspace.
// Secrets are the globs of the files that no command may read.
func (h *Host) Gaps(site Site, workspace string, secrets []string) []string {
	return h.configured(h, site, workspace).judge(h, site, workspace, secrets)
}

// CommandGaps is [Host.Gaps] for one command. It is confined only if there are
// none. Bookmarks keeps our place in a transcript.
func (h *Host) CommandGaps(
	ctx context.Context, site Site, event *Event, secrets []string, bookmarks store.Store,
) []string {
	if h.running == nil {
		return h.Gaps(site, event.Workspace, secrets)
	}
	return h.running(ctx, h, site, event, bookmarks).judge(h, site, event.Workspace, secrets)
}

// Unhidden lists the secrets, at the top of a workspace, that a confined command can read because they are links.
func (h *Host) Unhidden(site Site, workspace string, secrets []string) []string {
	if h.unhidden == nil {
		return nil
	}
	return h.unhidden(h, site, workspace, secrets)
}

// Searchable returns the secrets, among those given, that the event's call may
// show if they lie below a folder.
func (h *Host) Searchable(site Site, event *Event, folder string, secrets []string) []string {
	if h.searching == nil || !Within(folder, event.Workspace) {
		return secrets
	}
	box := h.searching(h, site, event)
	return slices.DeleteFunc(slices.Clone(secrets), func(glob string) bool {
		// Only a glob for any depth means the same from the workspace as from the root.
		anywhere := strings.HasPrefix(glob, "/**/")
		return anywhere && len(box.gaps) == 0 && slices.Contains(box.unsearched, event.Workspace+glob)
	})
}

func (s sandbox) judge(h *Host, site Site, workspace string, secrets []string) []string {
	if len(s.gaps) != 0 {
		return s.gaps
	}
	allowed := append(site.TempFolders(), workspace)
	exposed := slices.DeleteFunc(slices.Clone(s.writable), func(path string) bool {
		return longest(allowed, path) >= 0
	})
	protected, links := s.mustNotWrite(h, site, workspace)
	for _, path := range protected {
		if s.canWrite(path) && !slices.Contains(exposed, path) {
			exposed = append(exposed, path)
		}
	}
	if len(exposed) != 0 {
		s.gap("the sandbox lets commands write %s", some(exposed))
	}
	// A sandbox shields a path by a mount, which lands on a link's target and leaves the link itself.
	if i := slices.IndexFunc(links, func(link string) bool { return s.canWrite(filepath.Dir(link)) }); i >= 0 {
		s.gap("commands could replace the link %s; put a real file or folder in its place", links[i])
	}
	inWorkspace, elsewhere := mustHide(h, site, secrets)
	if above := slices.DeleteFunc(secretsAbove(site, workspace, inWorkspace), s.hides); len(above) != 0 {
		s.gap("the sandbox lets commands read %s, unless %s starts at the top of the repository", some(above), h.Title)
	}
	for _, glob := range inWorkspace {
		elsewhere = append(elsewhere, workspace+"/"+glob)
	}
	if readable := slices.DeleteFunc(elsewhere, s.hides); len(readable) != 0 {
		s.gap("the sandbox lets commands read %s", some(readable))
	}
	return s.gaps
}

// mustNotWrite returns the paths that a command must not be able to write, and the links on the way to them.
func (s sandbox) mustNotWrite(h *Host, site Site, workspace string) (paths, links []string) {
	for _, folder := range append(foldersAbove(site, workspace), workspace) {
		paths = append(paths, joinEach(folder, ProtectedIn(folder))...)
	}
	for _, path := range s.writable {
		if longest(paths, path) >= 0 { // it opens a part of a protected folder again
			paths = append(paths, path)
		}
	}
	paths = append(append(paths, site.Program, h.Folder(site), h.HooksFile(site)), site.Settings...)
	for _, name := range ProtectedAtHome {
		paths = append(paths, filepath.Join(site.Home, name))
	}
	// Both a link and its target decide what is run.
	for _, path := range paths {
		target, passed := follow(path)
		paths, links = append(paths, target), append(links, passed...)
	}
	return paths, links
}

// mustHide says where a sandbox has to hide secrets. None can hide a name
// wherever it lies on the disk, so "/**/NAME" means the workspace at any depth,
// and the top of the home folder. "/**/FOLDER/NAME" means only the latter.
func mustHide(h *Host, site Site, secrets []string) (inWorkspace, elsewhere []string) {
	elsewhere = []string{site.State}
	for _, glob := range secrets {
		name, anywhere := strings.CutPrefix(glob, "/**/")
		name = strings.TrimSuffix(name, "/**")
		if !anywhere {
			elsewhere = append(elsewhere, name)
			continue
		}
		if !strings.Contains(name, "/") || isGlob(name) {
			inWorkspace = append(inWorkspace, glob[1:])
		}
		if !isGlob(name) {
			elsewhere = append(elsewhere, filepath.Join(site.Home, name))
			own, found := strings.CutPrefix(name, h.FolderName+"/")
			if moved := filepath.Join(h.Folder(site), own); found && !slices.Contains(elsewhere, moved) {
				elsewhere = append(elsewhere, moved)
			}
		}
	}
	return inWorkspace, elsewhere
}

func isGlob(path string) bool { return strings.ContainsAny(path, "*?[{") }

func (s sandbox) canWrite(path string) bool {
	return longest(s.writable, path) > max(longest(s.readOnly, path), longest(s.hidden, path))
}

func (s sandbox) hides(path string) bool {
	return longest(s.hidden, path) >= 0 || longest(s.hidden, Resolve(path)) >= 0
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

func some(paths []string) string {
	const shown = 3
	if len(paths) <= shown {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
}
