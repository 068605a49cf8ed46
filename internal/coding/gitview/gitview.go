// Package gitview reads a repository that a tainted command may have written.
//
// Such a command can change refs, the index, attributes and even stored objects. So we run only those of
// git's commands that start no program and read no attribute, and we check each object against its id.
package gitview

import (
	"bufio"
	"bytes"
	"crypto/sha1" //nolint:gosec // it is how git names objects
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
)

// MaxBytes is the size of the largest object that is read.
const MaxBytes = 8 << 20

// ErrTooLarge reports an object of more than [MaxBytes].
var ErrTooLarge = errors.New("it is too large to show")

// The modes of a [Version], as git writes them.
const (
	Plain      = "100644"
	Executable = "100755"
	Link       = "120000"
	Submodule  = "160000"
	folder     = "40000"
)

// A Version is one state of a file. The zero Version is a file that does not exist.
type Version struct{ Mode, ID string }

// An Edit is what a commit did to one path, which is relative to the top of the repository.
type Edit struct {
	Path     string
	Old, New Version
}

// A Ref names an object. Its JSON is a stored format.
type Ref struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// A View is one repository. Close it after use.
type View struct {
	// Git returns a command that runs git there, with no program of the repository's choice.
	Git func(args ...string) *exec.Cmd

	reader  *exec.Cmd
	ids     io.WriteCloser
	objects *bufio.Reader
}

func (v *View) run(input string, args ...string) (string, error) {
	cmd := v.Git(args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && len(failure.Stderr) != 0 {
		return "", fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(failure.Stderr))
	} else if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(output), nil
}

// Commit returns the id of the commit that a revision names.
func (v *View) Commit(revision string) (string, error) {
	id, err := v.run("", "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	return strings.TrimSpace(id), err
}

// Refs lists HEAD, the branches, the tags and each stash.
func (v *View) Refs() (refs []Ref, err error) {
	listed, err := v.run("", "show-ref", "--head")
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && failure.ExitCode() == 1 {
		return nil, nil // there is no commit yet
	}
	for line := range strings.Lines(listed) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name != "refs/stash" {
			refs = append(refs, Ref{name, id})
			continue
		}
		stashes, err := v.run("", "rev-list", "--walk-reflogs", name, "--")
		if err != nil {
			return nil, err
		}
		for _, id := range slices.Compact(append([]string{id}, strings.Fields(stashes)...)) {
			refs = append(refs, Ref{name, id})
		}
	}
	return refs, err
}

// Commits lists those that some refs lead to and others do not, the oldest first.
func (v *View) Commits(from, without []Ref) ([]string, error) {
	var input strings.Builder
	for _, ref := range from {
		fmt.Fprintln(&input, ref.ID)
	}
	for _, ref := range without {
		fmt.Fprintln(&input, "^"+ref.ID)
	}
	listed, err := v.run(input.String(), "rev-list", "--reverse", "--topo-order", "--ignore-missing", "--stdin")
	return strings.Fields(listed), err
}

// Edits compares a commit with each of its parents.
func (v *View) Edits(commit string) (edits []Edit, err error) {
	listed, err := v.run("", "diff-tree", "-r", "-m", "-z", "--raw", "--root", "--no-commit-id", "--no-renames",
		"--no-abbrev", "--ignore-submodules=none", commit, "--")
	version := func(mode, id string) Version {
		if mode == "000000" {
			return Version{}
		}
		return Version{mode, id}
	}
	for pair := range slices.Chunk(strings.Split(listed, "\x00"), 2) {
		if f := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(f) == 5 && len(pair) == 2 {
			edits = append(edits, Edit{pair[1], version(f[0], f[2]), version(f[1], f[3])})
		}
	}
	return edits, err
}

// Staged compares the index with the files of a commit.
func (v *View) Staged(files map[string]Version) (edits []Edit, err error) {
	listed, err := v.run("", "ls-files", "--stage", "-z")
	for entry := range strings.SplitSeq(listed, "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		if f := strings.Fields(about); len(f) == 3 && files[name] != (Version{f[0], f[1]}) {
			edits = append(edits, Edit{name, files[name], Version{f[0], f[1]}})
		}
	}
	return edits, err
}

// Files returns all the files of a commit.
func (v *View) Files(commit string) (map[string]Version, error) {
	text, err := v.Read(commit)
	if err != nil {
		return nil, err
	}
	tree, _, _ := strings.Cut(strings.TrimPrefix(string(text), "tree "), "\n")
	files := map[string]Version{}
	return files, v.addTree(files, "", tree)
}

func (v *View) addTree(files map[string]Version, prefix, id string) error {
	entries, err := v.Read(id)
	for size := len(id) / 2; err == nil && len(entries) != 0; {
		about, rest, _ := bytes.Cut(entries, []byte{0})
		if len(rest) < size {
			return fmt.Errorf("git's object %s is not a tree", id)
		}
		mode, name, _ := strings.Cut(string(about), " ")
		if entry := (Version{mode, fmt.Sprintf("%x", rest[:size])}); mode == folder {
			err = v.addTree(files, path.Join(prefix, name), entry.ID)
		} else {
			files[path.Join(prefix, name)] = entry
		}
		entries = rest[size:]
	}
	return err
}

// Read returns an object, if it is the one that its id stands for. Git itself does not check that.
func (v *View) Read(id string) ([]byte, error) {
	if err := v.startReader(); err != nil {
		return nil, err
	}
	fmt.Fprintln(v.ids, id) // if this fails, so does the read
	header, _ := v.objects.ReadString('\n')
	fields := strings.Fields(header)
	if len(fields) != 3 {
		return nil, fmt.Errorf("git cannot read its object %s", id)
	}
	size, err := strconv.ParseInt(fields[2], 10, 64)
	if err != nil || size > MaxBytes {
		v.Close() // it would go on to print the object
		return nil, ErrTooLarge
	}
	text := make([]byte, size+1)
	if _, err := io.ReadFull(v.objects, text); err != nil {
		return nil, fmt.Errorf("git cannot read its object %s: %w", id, err)
	}
	if found, _ := ID(fields[1], size, bytes.NewReader(text[:size]), id); found != id {
		return nil, fmt.Errorf(`git's object %s is damaged or forged; "git fsck" says more`, id)
	}
	return text[:size], nil
}

func (v *View) startReader() error {
	if v.reader != nil {
		return nil
	}
	cmd := v.Git("cat-file", "--batch")
	ids, inErr := cmd.StdinPipe()
	objects, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	v.reader, v.ids, v.objects = cmd, ids, bufio.NewReader(objects)
	return nil
}

// Close ends the process that reads objects.
func (v *View) Close() {
	if v.reader != nil {
		_ = v.reader.Process.Kill() // it only reads
		_ = v.reader.Wait()
		v.reader = nil
	}
}

// ID returns the id that an object of some kind would have, in a repository whose ids look like another.
func ID(kind string, size int64, content io.Reader, another string) (string, error) {
	sum := sha256.New()
	if len(another) == 2*sha1.Size {
		sum = sha1.New() //nolint:gosec // as above
	}
	fmt.Fprintf(sum, "%s %d\x00", kind, size)
	_, err := io.Copy(sum, content)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
