package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/coding/gitview"
	"github.com/labelseal/labelseal/internal/terminal"
)

// Past these, a change is shown only if the user asks.
const (
	maxShownBytes   = 64 << 10
	maxShownCommits = 100
)

var errFolded = errors.New("it is long, or not text")

// Show writes the change for a terminal. Unless whole is set, it writes nothing of one that is long or is not
// text, and then returns false.
func (c *Change) Show(w io.Writer, whole bool) (shown bool, err error) {
	if whole {
		return true, c.write(w, true)
	} else if c.bulky {
		return false, nil
	}
	var text strings.Builder
	if err := c.write(&text, false); errors.Is(err, errFolded) || err == nil && text.Len() > maxShownBytes {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, err = io.WriteString(w, text.String())
	return true, err
}

func (r *Review) name(path string) string {
	return terminal.Escape(strings.TrimPrefix(path, r.Workspace+"/"))
}

func describeEdit(old, now gitview.Version) string {
	kinds := map[string]string{
		gitview.Plain: "file", gitview.Executable: "executable file", gitview.Link: "link",
		gitview.Submodule: "submodule",
	}
	kind := cmp.Or(kinds[now.Mode], "file")
	switch {
	case now.ID == "":
		return "deleted"
	case old.ID == "":
		return "new " + kind
	case old.Mode != now.Mode:
		return "changed from " + cmp.Or(kinds[old.Mode], "file") + " to " + kind
	}
	return "changed " + kind
}

// writeDiff takes the errors of reading the two texts.
func writeDiff(w io.Writer, before, after string, whole bool, beforeErr, afterErr error) error {
	if errors.Is(afterErr, gitview.ErrTooLarge) {
		fmt.Fprintf(w, "  NOT SHOWN, since it has more than %d bytes\n", gitview.MaxBytes)
		return nil
	} else if errors.Is(beforeErr, gitview.ErrTooLarge) {
		fmt.Fprintln(w, "  The old version is too large to compare with.")
	} else if err := cmp.Or(beforeErr, afterErr); err != nil {
		return err
	}
	if !whole && (isBinary(before) || isBinary(after)) {
		return errFolded
	}
	_, hunks, _ := strings.Cut(udiff.Unified("old", "new", before, after), "+++ new\n")
	writeIndented(w, hunks)
	return nil
}

// isBinary looks at the whole of a text, so that one stray byte cannot hide a script.
func isBinary(text string) bool {
	odd := 0
	for _, r := range text {
		if r == 0 || r == utf8.RuneError {
			odd++
		}
	}
	return odd > len(text)/10
}

// writeIndented spells out what a terminal would act on or hide. The margin sets an outsider's lines apart from ours.
func writeIndented(w io.Writer, text string) {
	for line := range strings.Lines(text) {
		line, returns := strings.CutSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if !utf8.ValidString(line) {
			line = terminal.Escape(line)
		}
		if line = terminal.SpellOut(line, false); returns {
			line += `\r`
		}
		fmt.Fprintln(w, "  | "+line)
	}
}

// history returns the change that stands for git's own folder, or nil if nothing is new there. Others holds the
// files in it that are not git's usual ones.
func (r *Review) history(entry *engine.StoreEntry, others []suspect) (*Change, error) {
	refs, err := r.git.Refs()
	if err != nil {
		return nil, err
	}
	old := map[gitview.Ref]bool{}
	for _, ref := range r.baseline.Refs {
		old[ref] = true
	}
	refs = slices.DeleteFunc(refs, func(ref gitview.Ref) bool { return old[ref] })
	commits, commitsErr := r.git.Commits(refs, r.baseline.Refs)
	staged, stagedErr := r.git.Staged(r.files)
	others = slices.DeleteFunc(others, func(one suspect) bool {
		edits, isIndex := r.stagedInWorktree(one)
		staged = append(staged, edits...)
		return isIndex
	})
	if err := errors.Join(commitsErr, stagedErr); err != nil || len(refs)+len(staged)+len(others) == 0 {
		return nil, err
	}
	state := []string{fmt.Sprint(refs, commits, staged)}
	for _, one := range others {
		state = append(state, one.path, one.stamp)
	}
	return &Change{
		Path: r.repository.Own, Cause: causeOf(*entry), state: digest(state...), bulky: len(commits) > maxShownCommits,
		Summary: fmt.Sprintf("%s: git's branches, stashes and index; new commits: %d",
			r.name(r.repository.Own), len(commits)),
		write: func(w io.Writer, whole bool) error {
			for _, ref := range refs {
				fmt.Fprintf(w, "%s is at %.12s\n", terminal.Escape(ref.Name), ref.ID)
				if text, err := r.git.Read(ref.ID); err == nil && !bytes.HasPrefix(text, []byte("tree ")) {
					writeIndented(w, string(text)) // it is no commit, but a tag with its message
				}
			}
			seen := map[gitview.Edit]bool{}
			for _, commit := range commits {
				if err := r.writeCommit(w, commit, seen, whole); err != nil {
					return err
				}
			}
			if err := r.writeEdits(w, "staged", staged, seen, whole); err != nil {
				return err
			}
			return r.writeFiles(w, others, whole)
		},
	}, nil
}

// stagedInWorktree reads a linked worktree's index. As a file that is not text, it would fold all that is new in git.
func (r *Review) stagedInWorktree(one suspect) (edits []gitview.Edit, isIndex bool) {
	name := strings.TrimPrefix(one.path, r.repository.Own+"/")
	if named, _ := filepath.Match("worktrees/*/index", name); !named || !one.info.Mode().IsRegular() {
		return nil, false
	}
	view := gitview.View{Git: func(args ...string) *exec.Cmd {
		cmd := r.git.Git(args...)
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+one.path)
		return cmd
	}}
	edits, err := view.Staged(r.files)
	return edits, err == nil
}

func (r *Review) writeCommit(w io.Writer, commit string, seen map[gitview.Edit]bool, whole bool) error {
	text, readErr := r.git.Read(commit)
	edits, editsErr := r.git.Edits(commit)
	if err := errors.Join(readErr, editsErr); err != nil {
		return err
	}
	fmt.Fprintf(w, "commit %.12s\n", commit)
	writeIndented(w, string(text))
	return r.writeEdits(w, fmt.Sprintf("in %.12s", commit), edits, seen, whole)
}

// writeEdits shows each version of a file once, and leaves out the one that the workspace has.
func (r *Review) writeEdits(
	w io.Writer, where string, edits []gitview.Edit, seen map[gitview.Edit]bool, whole bool,
) error {
	for _, edit := range edits {
		result, path := gitview.Edit{Path: edit.Path, New: edit.New}, filepath.Join(r.repository.Top, edit.Path)
		if seen[result] {
			continue
		}
		seen[result] = true
		fmt.Fprintf(w, "%s, %s: %s", where, terminal.Escape(edit.Path), describeEdit(edit.Old, edit.New))
		if now, err := r.versionOf(path); err == nil && now == edit.New {
			fmt.Fprintln(w, ", as it is in the workspace")
			continue
		}
		fmt.Fprintln(w)
		before, beforeErr := r.stored(edit.Old)
		after, afterErr := r.stored(edit.New)
		if err := writeDiff(w, before, after, whole, beforeErr, afterErr); err != nil {
			return err
		}
	}
	return nil
}
