package hook

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/coding/gitview"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/storepath"
)

// maxLoose is how many files of a folder that git did not have are asked about one by one.
const maxLoose = 20

// A Change is one thing for the user to accept: a file, a folder of new files, or what is new in git.
type Change struct {
	Path string `json:"path"`
	// Summary and Cause are escaped for a terminal.
	Summary  string `json:"summary"`
	Cause    string `json:"cause"`
	Accepted bool   `json:"-"`

	// state differs if anything does that the user could have been shown.
	state string
	// bulky says that it is known to be too much to show unasked.
	bulky bool
	write func(w io.Writer, whole bool) error
}

// A suspect is a path that has a taint.
type suspect struct {
	path string
	// info is nil if the path does not exist.
	info  fs.FileInfo
	stamp string
	entry *engine.StoreEntry
}

// A scanner finds the suspects. It asks git nothing, so no ignore rule, attribute or flag in the index hides one.
type scanner struct {
	*Review
	entries map[string]*engine.StoreEntry
	reached storepath.Set
	clocks  map[uint64]string
	found   []suspect
	// inGit holds those of git's own folder.
	inGit    []suspect
	gitEntry *engine.StoreEntry
	// changed holds the latest change of each path that exists, or of a folder on the way to it.
	changed map[string]flow.Stamp
}

func (r *Review) scan(ctx context.Context) (changes []*Change, err error) {
	s := &scanner{
		Review: r, entries: map[string]*engine.StoreEntry{}, clocks: map[uint64]string{},
		changed: map[string]flow.Stamp{},
	}
	var paths []string
	for _, entry := range r.entries() {
		if key := storepath.Fold(entry.Path); s.entries[key] != nil { // the former store has it too
			s.entries[key].Since = flow.Stamp{}
		} else {
			s.entries[key], paths = &entry, append(paths, entry.Path)
		}
	}
	s.reached, s.gitEntry = storepath.SetOf(paths), s.entries[storepath.Fold(r.repository.Own)]
	if err := s.walk(ctx, r.Workspace, nil); err != nil {
		return nil, err
	}
	s.addDeleted()
	changes = s.changes()
	if r.gitTainted = s.gitEntry != nil; !r.gitTainted {
		return changes, nil
	}
	history, err := r.history(s.gitEntry, s.inGit)
	if history != nil {
		changes = append(changes, history)
	}
	return changes, err
}

// taintOf returns the nearest entry that reaches a path, by the rule that a read of it follows.
func (s *scanner) taintOf(path string, changed flow.Stamp) *engine.StoreEntry {
	for key := storepath.Fold(path); key != filepath.Dir(key); key = filepath.Dir(key) {
		if entry := s.entries[key]; entry != nil && !entry.Since.Spares(changed) {
			return entry
		}
	}
	return nil
}

// stampOf returns a path's last change or, if that is later, its folder's.
func (s *scanner) stampOf(status fileStatus, folder *flow.Stamp) flow.Stamp {
	if status.changed.IsZero() {
		return flow.Stamp{}
	}
	if s.clocks[status.device] == "" {
		s.clocks[status.device] = clockOf(status.device)
	}
	stamp := flow.Stamp{Clock: s.clocks[status.device], Time: roundedUp(status.changed).UnixNano()}
	if folder == nil {
		return stamp
	} else if folder.Clock != stamp.Clock {
		return flow.Stamp{}
	}
	return flow.Stamp{Clock: stamp.Clock, Time: max(stamp.Time, folder.Time)}
}

// isGitsOwn reports whether a file in git's folder is one that [Review.history] covers, or that git never uses.
func isGitsOwn(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return top == "hooks" && filepath.Ext(name) == ".sample" || slices.Contains([]string{
		"objects", "refs", "reftable", "packed-refs", "logs", "index", "ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE",
		"COMMIT_EDITMSG",
	}, top)
}

func (s *scanner) walk(ctx context.Context, path string, above *flow.Stamp) error {
	info, err := os.Lstat(path)
	if err != nil {
		return fmt.Errorf("the workspace cannot be reviewed: %w", err)
	}
	status, _ := statusOf(path)
	changed := s.stampOf(status, above)
	s.changed[path] = changed
	var below []os.DirEntry
	if info.IsDir() {
		below, _ = os.ReadDir(path) // if it cannot be read, it is a suspect itself
	}
	if entry := s.taintOf(path, changed); entry != nil {
		one := suspect{path, info, status.stamp, entry}
		inGit := s.repository.Own != "" && host.Within(path, s.repository.Own)
		if inGit && s.gitEntry == nil {
			s.gitEntry = entry
		}
		if inGit && !info.IsDir() && !isGitsOwn(strings.TrimPrefix(path, s.repository.Own+"/")) {
			s.inGit = append(s.inGit, one)
		} else if !inGit && len(below) == 0 && path != s.Workspace {
			s.found = append(s.found, one)
		}
	}
	// These two folders change all the time, and what is moved into them gets a new time of its own.
	if above = &changed; path == s.Workspace || path == s.repository.Own {
		above = nil
	}
	for _, entry := range below {
		next := filepath.Join(path, entry.Name())
		if next != filepath.Join(s.Workspace, host.Scratch) && s.reached.Overlaps(next) { // a clear deletes it
			if err := s.walk(ctx, next, above); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// addDeleted adds the files of the base that are gone from a folder which has changed.
func (s *scanner) addDeleted() {
	for name, version := range s.files {
		path := filepath.Join(s.repository.Top, name)
		if version.Mode == gitview.Submodule || !host.Within(path, s.Workspace) || !s.reached.Overlaps(path) {
			continue
		}
		nearest := path
		for _, exists := s.changed[nearest]; !exists; _, exists = s.changed[nearest] {
			nearest = filepath.Dir(nearest)
		}
		if entry := s.taintOf(path, s.changed[nearest]); entry != nil && nearest != path {
			s.found = append(s.found, suspect{path: path, entry: entry})
		}
	}
}

// changes makes one change of each suspect, or of all those in a large folder that git did not have.
func (s *scanner) changes() (changes []*Change) {
	known := map[string]bool{s.Workspace: true}
	for name := range s.files {
		for path := filepath.Join(s.repository.Top, name); host.Within(path, s.Workspace) && !known[path]; {
			known[path], path = true, filepath.Dir(path)
		}
	}
	groups := map[string][]suspect{}
	for _, one := range s.found {
		top := one.path
		for !known[filepath.Dir(top)] {
			top = filepath.Dir(top)
		}
		groups[top] = append(groups[top], one)
	}
	for _, top := range slices.Sorted(maps.Keys(groups)) {
		if len(groups[top]) > maxLoose {
			changes = append(changes, s.folderChange(top, groups[top]))
			continue
		}
		for _, one := range groups[top] {
			if change := s.fileChange(one); change != nil {
				changes = append(changes, change)
			}
		}
	}
	return changes
}

func (r *Review) folderChange(folder string, files []suspect) *Change {
	var size int64
	var stamps []string
	for _, one := range files {
		size, stamps = size+one.info.Size(), append(stamps, one.path, one.stamp)
	}
	return &Change{
		Path: folder, Summary: fmt.Sprintf("%s/: %d new files, %d bytes", r.name(folder), len(files), size),
		Cause: causeOf(*files[0].entry), state: digest(stamps...), bulky: true,
		write: func(w io.Writer, whole bool) error { return r.writeFiles(w, files, whole) },
	}
}

func (r *Review) writeFiles(w io.Writer, files []suspect, whole bool) error {
	for _, one := range files {
		if change := r.fileChange(one); change != nil {
			fmt.Fprintln(w, change.Summary)
			if err := change.write(w, whole); err != nil {
				return err
			}
		}
	}
	return nil
}

// fileChange returns nil for a file that is as the base has it.
func (r *Review) fileChange(one suspect) *Change {
	name, _ := filepath.Rel(r.repository.Top, one.path) // with no repository there are no files either
	old := r.files[filepath.ToSlash(name)]
	change := &Change{
		Path: one.path, Cause: causeOf(*one.entry), state: one.stamp, write: func(io.Writer, bool) error { return nil },
	}
	summary := func(what string) *Change {
		change.Summary = r.name(one.path) + ": " + what
		return change
	}
	switch {
	case one.info == nil:
	case one.info.IsDir() && old.Mode == gitview.Submodule:
		return nil
	case one.info.IsDir():
		if _, err := os.ReadDir(one.path); err != nil {
			return summary("a folder, NOT SHOWN, since it cannot be read")
		} else if r.guard.rules.Protected.Covers(one.path) != "" {
			return nil // the host's sandbox makes these
		}
		return summary("an empty folder")
	case !one.info.Mode().IsRegular() && one.info.Mode()&fs.ModeSymlink == 0:
		return summary("a pipe, socket or device")
	case one.info.Size() > gitview.MaxBytes && old.ID == "":
		return summary(fmt.Sprintf("new, and NOT SHOWN, since it has %d bytes", one.info.Size()))
	}
	now, err := r.versionOf(one.path)
	if err != nil {
		return summary("NOT SHOWN, since it cannot be read")
	} else if now == old {
		return nil
	}
	change.state += now.ID
	change.write = func(w io.Writer, whole bool) error {
		before, beforeErr := r.stored(old)
		after, afterErr := r.content(one.path, now)
		return writeDiff(w, before, after, whole, beforeErr, afterErr)
	}
	return summary(describeEdit(old, now))
}

// versionOf returns the version that git would store of a path, if it applied no filter.
func (r *Review) versionOf(path string) (version gitview.Version, err error) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() && info.Mode()&fs.ModeSymlink == 0 {
		return version, nil // git has no version of it
	}
	if version.Mode = gitview.Plain; info.Mode()&fs.ModeSymlink != 0 {
		version.Mode = gitview.Link
	} else if info.Mode()&0o100 != 0 {
		version.Mode = gitview.Executable
	}
	content, err := openVersion(path, version)
	if err != nil {
		return version, err
	}
	defer content.Close()
	version.ID, err = gitview.ID("blob", info.Size(), content, r.Base)
	return version, err
}

// openVersion gives a link's target as its content.
func openVersion(path string, version gitview.Version) (io.ReadCloser, error) {
	if version.Mode != gitview.Link {
		return os.Open(path)
	}
	target, err := os.Readlink(path)
	return io.NopCloser(strings.NewReader(target)), err
}

// content returns what a path holds, if that is still the given version.
func (r *Review) content(path string, version gitview.Version) (string, error) {
	if version.ID == "" {
		return "", nil
	}
	file, err := openVersion(path, version)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	size, err := io.Copy(&text, io.LimitReader(file, gitview.MaxBytes+1))
	if err != nil {
		return "", err
	} else if size > gitview.MaxBytes {
		return "", gitview.ErrTooLarge
	}
	if id, _ := gitview.ID("blob", size, strings.NewReader(text.String()), r.Base); id != version.ID {
		return "", ErrChanged
	}
	return text.String(), nil
}

func (r *Review) stored(version gitview.Version) (string, error) {
	if version.ID == "" || version.Mode == gitview.Submodule {
		return version.ID, nil
	}
	text, err := r.git.Read(version.ID)
	return string(text), err
}
