// Package commits tells a stranger's commits from those that the user stands behind.
//
// The rule: a commit is a stranger's unless it is on the remote's default branch, was made in this clone, or has been
// accepted. A copy, as by a rebase or a cherry-pick, counts as its original does. An author's address proves nothing.
package commits

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/lazy"
)

// A Checkout is a working tree of git. The zero Checkout is a folder that lies in none.
type Checkout struct {
	// Top is its folder.
	Top string
	// own is git's folder for it, and common the one that all worktrees share.
	own, common string
}

// Find returns the nearest checkout at or above an absolute path.
func Find(path string) Checkout {
	for last := ""; path != last; last, path = path, filepath.Dir(path) {
		own := pointedAt(path, ".git", filepath.Join(path, ".git"))
		if _, err := os.Lstat(filepath.Join(own, "HEAD")); err == nil {
			return Checkout{Top: path, own: own, common: pointedAt(own, "commondir", own)}
		}
	}
	return Checkout{}
}

// pointedAt returns the folder that one of git's pointer files names, if there is such a file.
func pointedAt(folder, name, otherwise string) string {
	target := strings.TrimPrefix(textOf(filepath.Join(folder, name)), "gitdir: ")
	if target == "" {
		return otherwise
	} else if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(folder, target)
}

// textOf returns nothing for a pipe or a huge file, which would make us wait.
func textOf(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return ""
	}
	text, _ := os.ReadFile(path) // git cannot read it either
	return strings.TrimSpace(string(text))
}

// A Memory is a state folder, in which we keep what the user has accepted. The empty Memory keeps nothing.
type Memory string

func (m Memory) file(kind, of string) string {
	if m == "" {
		return ""
	}
	return filepath.Join(string(m), "commits", fmt.Sprintf("%.12x.%s", sha256.Sum256([]byte(of)), kind))
}

// Stranger returns the id of the newest stranger's commit that is checked out, or "". It runs git only if the
// checkout has moved since it last did. Treat an error as a stranger's commit.
func (m Memory) Stranger(ctx context.Context, c Checkout) (id string, err error) {
	if c.Top == "" {
		return "", nil
	}
	cache, stamp := m.file("seen", c.own), c.stamp(m.file("accepted", c.common))
	if id, found := strings.CutPrefix(textOf(cache), stamp+":"); found && strings.HasSuffix(id, ".") {
		return strings.TrimSuffix(id, "."), nil
	}
	ids, err := m.Strangers(ctx, c, c.tips()...)
	if len(ids) != 0 {
		id = ids[0]
	}
	if err == nil && cache != "" && os.MkdirAll(filepath.Dir(cache), 0o700) == nil {
		_ = os.WriteFile(cache, []byte(stamp+":"+id+"."), 0o600) // losing it costs only time
	}
	return id, err
}

// underWay names the commits of a merge or the like that has stopped, with their text in the files.
var underWay = []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"}

func (c Checkout) tips() []string {
	tips := []string{"HEAD"}
	for _, name := range underWay {
		tips = append(tips, strings.Fields(textOf(filepath.Join(c.own, name)))...)
	}
	return tips
}

// stamp changes whenever the answer for the checkout could.
func (c Checkout) stamp(accepted string) string {
	head := textOf(filepath.Join(c.own, "HEAD"))
	sum := sha256.New()
	fmt.Fprintln(sum, head, textOf(filepath.Join(c.common, strings.TrimPrefix(head, "ref: "))), c.tips())
	paths := []string{accepted, filepath.Join(c.own, "reftable")}
	for _, name := range strings.Fields("reftable packed-refs refs/remotes/origin refs/remotes/upstream FETCH_HEAD") {
		paths = append(paths, filepath.Join(c.common, name))
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Strangers lists the strangers' commits that some revisions lead to, newest first. It passes over a revision that
// names no commit.
func (m Memory) Strangers(ctx context.Context, c Checkout, revisions ...string) (ids []string, err error) {
	if _, err := os.Stat(filepath.Join(c.common, "objects")); c.Top == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if slices.ContainsFunc(revisions, unfitRevision().MatchString) {
		return nil, errors.New("that is not one revision")
	}
	if !c.hasFetched() {
		return nil, nil // its oldest commits have left the reflog, and still are its own
	}
	defaults, err := c.defaultBranches(ctx)
	if err != nil {
		return nil, err
	}
	accepted := strings.Fields(textOf(m.file("accepted", c.common)))
	doubted, err := c.log(ctx, slices.Concat(revisions, negated(defaults), negated(accepted)))
	if err != nil || len(doubted) == 0 {
		return nil, err
	}
	// A copy keeps its original's author and date. Only a commit that was made here is tested by those.
	made, originals := map[string]bool{}, map[string]bool{}
	reflog, err := c.log(ctx, nil, "--walk-reflogs", "--all")
	for _, entry := range reflog {
		made[entry.id] = made[entry.id] || copies().MatchString(entry.action)
		if creates().MatchString(entry.action) {
			made[entry.id], originals[entry.author] = true, true
		}
	}
	if err == nil && len(accepted) != 0 {
		reflog, err = c.log(ctx, slices.Concat(accepted, negated(defaults)))
		for _, entry := range reflog {
			originals[entry.author] = true
		}
	}
	for _, commit := range doubted {
		if !made[commit.id] || !originals[commit.author] {
			ids = append(ids, commit.id)
		}
	}
	return ids, err
}

var (
	// unfitRevision matches an option, and what would leave commits out.
	unfitRevision = lazy.Regexp(`^[-^]|^$|\.\.|\^[!-]|[\x00-\x1f]`)
	// These match what the reflog says of a new commit, and of a copy.
	creates = lazy.Regexp(`^(commit( \((initial|merge)\))?: |revert: |(merge|pull)[^:]*: Merge made by )`)
	copies  = lazy.Regexp(`^(commit \((amend|cherry-pick)\)|cherry-pick|` +
		`(rebase|pull)[^:]* \((pick|reword|edit|squash|fixup|continue|merge)\)): `)
	remoteSection = lazy.Regexp(`(?im)^\s*\[remote[\s.]`)
)

// hasFetched reports whether commits could have come from elsewhere.
func (c Checkout) hasFetched() bool {
	fetched, _ := filepath.Glob(filepath.Join(c.common, "worktrees/*/FETCH_HEAD"))
	_, err := os.Lstat(filepath.Join(c.common, "FETCH_HEAD"))
	reflog, _, _ := strings.Cut(firstBytes(filepath.Join(c.common, "logs/HEAD")), "\n")
	return err == nil || fetched != nil || strings.Contains(reflog, "\tclone: ") ||
		remoteSection().MatchString(textOf(filepath.Join(c.common, "config")))
}

func firstBytes(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start := make([]byte, 4096)
	size, _ := file.Read(start)
	return string(start[:size])
}

// defaultBranches returns the tips of those of origin and upstream, or of the only remote. Any other remote may be a
// stranger's fork.
func (c Checkout) defaultBranches(ctx context.Context) (tips []string, err error) {
	lines, err := c.git(ctx, nil, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)",
		"refs/remotes/*/HEAD", "refs/remotes/*/main", "refs/remotes/*/master")
	ids, remotes := map[string]string{}, []string{"origin", "upstream"}
	for _, line := range lines {
		name, id, _ := strings.Cut(line, " ")
		ids[name] = id
	}
	if len(remoteSection().FindAllString(textOf(filepath.Join(c.common, "config")), 2)) == 1 && len(lines) != 0 {
		only, _, _ := strings.Cut(lines[0], "/")
		remotes = append(remotes, only)
	}
	for _, remote := range remotes {
		for _, branch := range []string{"HEAD", "main", "master"} { // only a clone is sure to have the first
			if id := ids[remote+"/"+branch]; id != "" {
				tips = append(tips, id)
				break
			}
		}
	}
	return tips, err
}

func negated(revisions []string) (not []string) {
	for _, revision := range revisions {
		not = append(not, "^"+revision)
	}
	return not
}

// Accept records the user's word that they have reviewed a commit, and all that it leads to.
func (m Memory) Accept(c Checkout, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	path := m.file("accepted", c.common)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, "\n"+strings.Join(ids, "\n"))
	return errors.Join(err, file.Close())
}

// Unaccepted returns the fewest commits that Accept needs, for the checkout to hold no stranger's.
func (m Memory) Unaccepted(ctx context.Context, c Checkout) (ids []string, err error) {
	if ids, err = m.Strangers(ctx, c, c.tips()...); err != nil || len(ids) == 0 {
		return nil, err
	}
	parents, err := c.git(ctx, ids, "log", "--no-show-signature", "--no-walk", "--format=%P", "--stdin")
	reached := map[string]bool{}
	for id := range strings.FieldsSeq(strings.Join(parents, " ")) {
		reached[id] = true
	}
	return slices.DeleteFunc(ids, func(id string) bool { return reached[id] }), err
}

// Main returns the top of the checkout that a linked worktree was made from, or else its own. It takes that
// repository's word for it, since any folder can claim to be a worktree.
func (c Checkout) Main() string {
	if filepath.Dir(c.own) == filepath.Join(c.common, "worktrees") && filepath.Base(c.common) == ".git" &&
		pointedAt(c.own, "gitdir", "") == filepath.Join(c.Top, ".git") {
		return filepath.Dir(c.common)
	}
	return c.Top
}
