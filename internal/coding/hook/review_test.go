package hook

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
)

// script runs in the workspace, as the user or a command would.
func (r *rig) script(text string) string {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), "sh", "-ec", text)
	cmd.Dir, cmd.Env = r.work, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "EMAIL=dev@example.com",
		"GIT_AUTHOR_NAME=Dev", "GIT_COMMITTER_NAME=Dev",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", text, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (c chat) runScript(text string) {
	c.Helper()
	fields := c.fields("Bash", object{"command": text})
	c.expect(c.send("PreToolUse", fields), "")
	c.script(text)
	c.send("PostToolUse", fields)
}

// newReviewRig has a repository, with an untracked file of the user's.
func newReviewRig(t *testing.T) *rig {
	r := newRig(t)
	r.script(`echo one > a.txt; echo two > b.txt; echo gone > gone.txt; echo 'built/' > .gitignore
		git init -q; git add -A; git commit -qm first; echo mine > notes.txt`)
	settle()
	return r
}

func (r *rig) review(base string) *Review {
	r.Helper()
	review, err := r.guard().Review(r.Context(), r.work, base)
	r.check(err)
	r.Cleanup(review.Close)
	return review
}

// screen returns all that a review shows, unless it is asked for more.
func (r *rig) screen(review *Review, whole bool) string {
	var text strings.Builder
	for _, change := range review.Changes {
		fmt.Fprintln(&text, change.Summary)
		if !must(change.Show(&text, whole)) {
			fmt.Fprintln(&text, "folded")
		}
	}
	return text.String()
}

func (r *rig) shows(screen string, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if absent, not := strings.CutPrefix(want, "!"); strings.Contains(screen, absent) == not {
			r.Errorf("want %q in:\n%s", want, screen)
		}
	}
}

// accept accepts all but some paths.
func (r *rig) accept(review *Review, except ...string) error {
	for _, change := range review.Changes {
		change.Accepted = !slices.Contains(except, strings.TrimPrefix(change.Path, r.work+"/"))
	}
	return review.Clear(r.Context(), flow.Clearance{Reason: "reviewed"})
}

// taints reports whether a read of a path would inherit a taint.
func (r *rig) taints(path string) bool {
	start := chat{r, "x"}.payload("SessionStart", object{})
	c := conversation{Guard: r.guard(), event: must(r.host.Parse(r.site, start))}
	c.host, c.session = r.host, must(c.engine.NewSession(r.Context(), fmt.Sprint("reader", r.calls.Add(1))))
	r.check(c.takeIn(r.Context(), c.reading(r.Context(), listTool, []string{filepath.Join(r.work, path)})))
	return !must(c.engine.Describe(r.Context(), c.session.Name())).Label.IsBottom()
}

func TestAReviewShowsEachKindOfChange(t *testing.T) {
	r := newReviewRig(t)
	r.tainted().runScript(`echo committed >> a.txt; git commit -qam 'a message'
		echo passing > b.txt; git commit -qam more; echo two > b.txt; git commit -qam back
		echo stashed > b.txt; git stash -q; echo stashed-too > b.txt; git stash -q
		echo staged > s.txt; git add s.txt; rm s.txt gone.txt; git branch strange-name; git tag -am tagged v1
		mkdir built many empty; echo ignored > built/out; for i in $(seq 30); do echo "in-$i" > many/$i; done
		ln -s /nowhere link; mkfifo pipe; chmod +x old.txt; truncate -s 9M huge
		head -c 900 /dev/zero > binary; echo tail >> binary; printf 'a script with one stray byte \0\n' > stray
		printf '\033[2J\342\200\256turned\rover\n' > "$(printf 'name\033[1m')"`)
	review := r.review("")
	r.shows(r.screen(review, false), "a.txt: changed file", "| +committed", "| a message", "| +passing", "| +stashed\n",
		"| +stashed-too", "| +staged", "gone.txt: deleted", "| -gone", "refs/heads/strange-name", "| tagged",
		"| +ignored",
		"many/: 30 new files, 171 bytes\nfolded", "empty: an empty folder", "link: new link", "| +/nowhere",
		"pipe: a pipe", "old.txt: changed from file to executable file", "huge: new, and NOT SHOWN",
		"binary: new file\nfolded", `one stray byte \u0000`, `\u001b[2J\u202eturned\u000dover`, `name\x1b[1m: new`,
		"!\x1b", "!\r", "!notes.txt", "!\nb.txt", "!first", "!.sample", "!labelseal-scratch")
	r.shows(r.screen(review, true), "| +in-30", `\u0000tail`, "!folded")
	if r.check(r.accept(review)); r.review("").Tainted() || r.taints("a.txt") {
		t.Error("the workspace is still tainted")
	}
	r.tainted().runScript("echo later >> a.txt; git commit -qm later a.txt")
	r.shows(r.screen(r.review(""), false), "| +later", "!+committed", "!a message")
}

func TestAReviewIsNotFooledByTheRepository(t *testing.T) {
	r := newReviewRig(t)
	r.script(`printf '#!/bin/sh\ntouch %s/../ran\n' "$PWD" > ../program; chmod +x ../program
		git config core.commitGraph true`)
	r.tainted().runScript(`first=$(git rev-parse HEAD); echo assumed > a.txt; echo skipped > b.txt
		git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt
		touch -r old.txt a.txt; echo excluded > c.txt; echo c.txt >> .git/info/exclude
		echo replaced > gone.txt; git add gone.txt; git commit -qm 'under a graft'; git replace $first HEAD
		git commit -q --allow-empty -m top; git rev-parse HEAD > .git/info/grafts
		git update-ref refs/remotes/origin/HEAD HEAD; echo '* -diff filter=x diff=x' > .git/info/attributes`)
	r.script(`for key in diff.x.command diff.x.textconv diff.external filter.x.clean filter.x.smudge core.fsmonitor \
		core.pager; do git config $key "$PWD/../program"; done`)
	r.shows(r.screen(r.review(""), false), "| +assumed", "| +skipped", "| +excluded", "| +replaced", "| under a graft",
		".git/info/attributes: new file")
	if _, err := os.Stat(r.work + "/../ran"); err == nil {
		t.Error("git ran the repository's program")
	}
}

func TestAReviewRefusesAForgedObject(t *testing.T) {
	r := newReviewRig(t)
	id := r.script("git rev-parse HEAD:a.txt")
	r.tainted().runScript("echo planted > a.txt; echo more >> a.txt")
	var forged bytes.Buffer
	packer := zlib.NewWriter(&forged)
	fmt.Fprint(packer, "blob 8\x00planted\n")
	file := r.work + "/.git/objects/" + id[:2] + "/" + id[2:]
	r.check(errors.Join(packer.Close(), os.Remove(file), os.WriteFile(file, forged.Bytes(), 0o600)))
	if _, err := r.review("").Changes[0].Show(new(bytes.Buffer), false); err == nil {
		t.Error("the diff left out the planted line")
	}
}

func TestAReviewClearsOnlyWhatIsAccepted(t *testing.T) {
	r := newReviewRig(t)
	c := r.tainted()
	c.write("named.txt")
	c.runScript("echo good > a.txt; echo bad > b.txt; echo text > named.txt; echo X=1 > .env; git commit -qam both")
	r.check(r.accept(r.review(""), "b.txt", ".env"))
	for path, want := range map[string]bool{"a.txt": false, "named.txt": false, "b.txt": true, ".git/HEAD": true} {
		if r.taints(path) != want {
			t.Errorf("%s is tainted: %v", path, !want)
		}
	}
	status := must(r.guard().Status(t.Context(), r.work, ""))
	for _, entry := range status.Files {
		if _, public := entry.Label.Readers(); !public && entry.Path == r.work+"/b.txt" || status.Unfinished != 0 {
			t.Errorf("the status is %+v", status)
		}
	}
	again := r.review("")
	r.shows(r.screen(again, false), "| +bad", "| both", "!\na.txt", "!.sample")
	if r.check(r.accept(again)); r.review("").Tainted() {
		t.Error("the workspace is still tainted")
	}
}

func TestAPartialClearTaintsNothingNew(t *testing.T) {
	r := newReviewRig(t)
	r.tainted().runScript("echo bad | tee a.txt b.txt")
	if r.check(r.accept(r.review(""), "b.txt")); r.taints(".git/HEAD") || r.taints("old.txt") {
		t.Error("a file that no command wrote is tainted")
	}
}

func TestAReviewClearsNothingThatHasChangedSince(t *testing.T) {
	for name, meanwhile := range map[string]string{
		"a shown file": "echo worse > a.txt", "a new file": "echo new > c.txt",
		"a file that was clean": "echo x > old.txt",
		"a folded folder":       "echo worse > many/7", "a commit": "git commit -q --allow-empty -m unseen",
		"a deletion": "rm src/old.txt",
	} {
		for _, except := range []string{"", "b.txt"} {
			if name == "a commit" && except != "" {
				continue // git's folder then keeps its label anyway
			}
			t.Run(name+except, func(t *testing.T) {
				t.Parallel()
				r := newReviewRig(t)
				r.tainted().runScript("echo bad | tee a.txt b.txt; mkdir many; cd many; touch $(seq 30)")
				review := r.review("")
				settle()
				r.script(meanwhile)
				if err := r.accept(review, except); !errors.Is(err, ErrChanged) || !r.taints("a.txt") {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}

func TestAReviewLeavesTheLabelOfARunningCommand(t *testing.T) {
	r := newReviewRig(t)
	c := r.tainted()
	c.send("PreToolUse", c.fields("Bash", object{"command": "make"}))
	r.check(r.accept(r.review("")))
	if r.script("echo late > a.txt"); !r.taints("a.txt") {
		t.Error("what the command wrote later is clean")
	}
}

func TestAPartialClearNeedsAPolicyThatCanKeepLabels(t *testing.T) {
	r := newReviewRig(t)
	r.tainted().runScript("echo bad | tee a.txt b.txt")
	r.script(`sed -i.old 's|^  host/confined: {tolerates.*|  host/confined: {tolerates: top}|' ` +
		PolicyFile(r.site.State))
	if err := r.accept(r.review(""), "b.txt"); err == nil || !r.taints("b.txt") {
		t.Errorf("got %v", err)
	}
}

func TestAReviewWithNoCleanCommitShowsFilesWhole(t *testing.T) {
	r := newRig(t)
	settle()
	r.tainted().runScript("echo added >> src/old.txt")
	r.shows(r.screen(r.review(""), false), "src/old.txt: new file", "| +textadded", "!\nold.txt")
	if _, err := r.guard().Review(t.Context(), r.work, "HEAD"); err == nil {
		t.Error("a revision was accepted with no repository")
	}
	r.script("git init -q --object-format=sha256; git add -A; git commit -qm first; echo more >> src/old.txt")
	r.chat() // the workspace is tainted, so this commit is no baseline
	r.shows(r.screen(r.review(""), true), "| +textadded", "| +more")
	r.shows(r.screen(r.review("HEAD"), true), "|  textadded", "| +more")
}

func TestAReviewOfALinkedWorktree(t *testing.T) {
	r := newReviewRig(t)
	r.script("git worktree add -q ../other")
	r.work = filepath.Dir(r.work) + "/other"
	settle()
	r.tainted().runScript("echo bad > a.txt; git commit -qam 'a message'")
	review := r.review("")
	r.shows(r.screen(review, false), "| +bad", "| a message")
	if r.check(r.accept(review)); r.review("").Tainted() {
		t.Error("the workspace is still tainted")
	}
}

func TestAReviewShowsWhatALinkedWorktreeLeftInGit(t *testing.T) {
	r := newReviewRig(t)
	r.script("git worktree add -q ../other")
	main := r.work
	r.work = filepath.Dir(main) + "/other"
	settle()
	r.tainted().runScript("echo bad > a.txt; git commit -qam 'a message'; echo waiting > b.txt; git add b.txt")
	r.work = main
	r.shows(r.screen(r.review("HEAD"), false), "| +bad", "| a message", "| +waiting")
}

func TestAStoredBaselineOpens(t *testing.T) {
	r := newReviewRig(t)
	first := r.script("git rev-parse HEAD")
	r.tainted().runScript("git commit -q --allow-empty -m second")
	stored := jsontext.Value(`{"refs":[{"name":"HEAD","id":"` + first + `"}]}`)
	key := store.Key{Kind: "hook/baseline", ID: digest(r.work)}
	r.check(change(t.Context(), r.guard().database, key, time.Hour, func(old *jsontext.Value) *jsontext.Value {
		if old == nil {
			t.Error("the start stored no baseline under that key")
		}
		return &stored
	}))
	if base := r.review("").Base; base != first {
		t.Errorf("the base is %q", base)
	}
}
