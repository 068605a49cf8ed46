package commits

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// world has a remote, a clone, and a stranger's fork whose commit bears the user's own name and address.
const world = `
save() { echo "$1" >"$1"; git add .; git commit -qm "$1"; }
git init -qb main seed; cd seed; save first; cd ..
git clone -q --bare seed origin; git clone -q origin fork; git clone -q origin clone
(cd fork; GIT_AUTHOR_DATE='2001-01-01 10:00' save theirs)
advance() { (cd ../seed; save later; git push -q ../origin main); git fetch -q; }
theirs() { git fetch -q ../fork main:theirs; }
cd clone
`

func run(t *testing.T, folder, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = folder, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com",
		"GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestWhoseCommitsAreCheckedOut(t *testing.T) {
	for script, stranger := range map[string]bool{
		"git checkout -qb topic; save mine; git commit -q --amend -m again":        false,
		"save mine; advance; git pull -q --rebase":                                 false,
		"save mine; advance; git pull -q --no-rebase --no-edit":                    false,
		"git worktree add -q ../w; (cd ../w; save mine); git merge -q w":           false,
		"git remote rename origin mine; advance; git merge -q mine/main":           false,
		"git remote set-head origin -d; advance; git pull -q":                      false,
		"cd ..; rm -rf clone; mv seed clone; rm -r clone/.git/logs":                false,
		"git checkout -q --orphan empty":                                           false,
		"theirs":                                                                   false,
		"theirs; git checkout -q theirs":                                           true,
		"theirs; git checkout -q theirs; save mine":                                true,
		"theirs; git checkout -q theirs; git commit -q --amend -m mine":            true,
		"theirs; git checkout -q theirs; advance; git rebase -q origin/main":       true,
		"theirs; save mine; git cherry-pick theirs":                                true,
		"theirs; save mine; git merge -q --no-commit theirs":                       true,
		"git pull -q ../fork main":                                                 true,
		"git -C ../fork format-patch -1 --stdout | git am -q":                      true,
		"git remote add b ../fork; git fetch -q b; git checkout -q b/main":         true,
		"git -C ../fork push -q origin main:b; git fetch -q; git checkout -q b --": true,
	} {
		root := t.TempDir()
		run(t, root, world+script)
		memory, checkout := Memory(filepath.Join(root, "state")), Find(filepath.Join(root, "clone/some/file"))
		for range 2 { // the second answer is remembered
			if id, err := memory.Stranger(t.Context(), checkout); err != nil || (id != "") != stranger {
				t.Errorf("%s: got %q, %v", script, id, err)
			}
		}
	}
}

func TestAcceptingCoversOnlyWhatWasThere(t *testing.T) {
	root := t.TempDir()
	run(t, root, world+"theirs; git checkout -q theirs; advance")
	memory, checkout := Memory(filepath.Join(root, "state")), Find(filepath.Join(root, "clone"))
	expect := func(script string, stranger bool) {
		t.Helper()
		run(t, checkout.Top, script)
		if id, err := memory.Stranger(t.Context(), checkout); err != nil || (id != "") != stranger {
			t.Errorf("%s: got %q, %v", script, id, err)
		}
	}
	expect("", true)
	expect("git checkout -q main", false)
	expect("git checkout -q theirs", true)
	ids, err := memory.Unaccepted(t.Context(), checkout)
	if err != nil || len(ids) != 1 || memory.Accept(checkout, ids...) != nil {
		t.Fatal(ids, err)
	}
	expect("", false)
	expect("git rebase -q origin/main", false)
	expect("git -C ../fork commit -q --allow-empty -m more; git pull -q --no-rebase --no-edit ../fork main", true)
	for _, revision := range []string{"--all", "HEAD..HEAD", "HEAD\n^HEAD"} {
		if _, err := memory.Strangers(t.Context(), checkout, revision); err == nil {
			t.Errorf("%q passes for a revision", revision)
		}
	}
}
