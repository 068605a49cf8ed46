// Package links finds the other names of a file on this machine, and what only the disk can say of it.
package links

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/sensitive"
)

// ProcessFolders hold paths that lead to another place in each process, and show its environment.
var ProcessFolders = []string{"/proc", "/dev/fd"}

// Follow follows the links in an absolute path, as the system would to open or create it, and
// lists them. The path, and the target of a link, need not exist. A path that
// enters one of [ProcessFolders] ends there, as we cannot follow it for another.
func Follow(path string) (resolved string, links []string) {
	const maxLinks = 40 // the system gives up here too
	resolved, rest := ".", path
	if filepath.IsAbs(path) {
		resolved = "/"
	}
	for rest != "" && !slices.Contains(ProcessFolders, resolved) {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			resolved = next
			continue
		}
		if links, rest = append(links, next), target+"/"+rest; filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, links
}

// In returns the names of the links in a folder. It sorts only those, as each call waits for it.
func In(path string) (names []string) {
	folder, err := os.Open(path + "/") // without the slash, a pipe of that name would make us wait
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(-1) // what we cannot read, a tool cannot either
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names
}

// usualFolders are where people keep links to scripts and settings that lie elsewhere.
var usualFolders = []string{".", ".git/hooks", ".husky", ".githooks", ".config"}

// A Finder looks at each folder once, so use a new one for each call. The zero Finder is ready.
type Finder struct {
	// sensitive holds, for each folder, its links that are secret or protected, with their targets.
	sensitive map[string]map[string]string
}

// OtherNames returns where an absolute path leads, and each secret or protected name
// that is a link to there. It looks for those in the folders above.
func (f *Finder) OtherNames(path string) (names []string) {
	resolved, through := Follow(path)
	if slices.Contains(ProcessFolders, resolved) {
		return []string{"/"} // it could be any file
	}
	if len(through) != 0 {
		names = append(names, resolved)
	}
	for folder := resolved; folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		for link, target := range f.sensitiveIn(folder) {
			if rest, found := strings.CutPrefix(resolved, target); found && (rest == "" || rest[0] == '/') {
				names = append(names, link+rest)
			}
		}
	}
	slices.Sort(names)
	return names
}

func (f *Finder) sensitiveIn(folder string) map[string]string {
	if known, found := f.sensitive[folder]; found {
		return known
	}
	targets, listed := map[string]string{}, sensitive.List{Kind: sensitive.Secret | sensitive.Protected}
	for _, inner := range usualFolders {
		for _, name := range In(filepath.Join(folder, inner)) {
			if link := filepath.Join(folder, inner, name); listed.Reaches(filepath.ToSlash(link), false) != "" {
				targets[link], _ = Follow(link)
			}
		}
	}
	if f.sensitive == nil {
		f.sensitive = map[string]map[string]string{}
	}
	f.sensitive[folder] = targets
	return targets
}
