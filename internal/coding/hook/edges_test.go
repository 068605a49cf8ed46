package hook

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/internal/coding/host"
)

func TestCodexIsNotAskedThoughItIsAttended(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Options: Options{Attended: true}})
	c := r.codexChat()
	c.call("mcp__forge__issue", object{})
	r.expect(c.post(), `"deny"`)
}

func TestAResultWithNoIDFinishesOnlyItsOwnWrite(t *testing.T) {
	r := newRig(t)
	r.host = must(host.Named("gemini"))
	c := r.chat()
	c.send("PreToolUse", c.fields("write_file", object{"file_path": "slow.txt"}))
	c.call("write_file", object{"file_path": "quick.txt"})
	running := must(r.guard().engine.DescribeStore(t.Context(), filesStore, "")).Unfinished
	if len(running) != 1 || !slices.Contains(running[0].Paths, r.work+"/slow.txt") {
		t.Errorf("these are running: %+v", running)
	}
}

func TestAMentionedSecretOutsideTheWorkspaceIsRead(t *testing.T) {
	r := newRig(t)
	r.put(r.site.Home + "/.ssh/id_ed25519")
	c := r.chat()
	c.send("UserPromptSubmit", object{"prompt": "see @~/.ssh/id_ed25519"})
	r.expect(c.fetch(), "a secret")
}

func TestAFolderIsAsNewAsAnythingThatItShows(t *testing.T) {
	r := newRig(t)
	r.put("first/a", "first/b", "second/a", "second/b", "linked/a")
	r.check(os.Symlink("../old.txt", r.work+"/linked/link"))
	settle()
	r.expect(r.tainted().shell(), "")
	r.put("first/a", "second/b", "old.txt")
	for _, folder := range []string{"first", "second", "linked"} {
		r.expect(r.afterReading(folder), "by way of the files")
	}
}

func TestATimeInWholeSecondsMayHaveBeenRoundedDown(t *testing.T) {
	const coarsestTick = 2 * time.Second // FAT's
	if changed := time.Unix(1e9, 0); roundedUp(changed).Sub(changed) < coarsestTick {
		t.Errorf("a file of %v is taken to be unchanged since %v", changed, roundedUp(changed))
	}
}

func TestAFolderThatCannotBeReadIsNeitherOldNorIndexed(t *testing.T) {
	replaced := newRig(t).work + "/old.txt" // as if it had been a folder when it was listed
	w := walk{began: time.Now().Add(time.Hour), next: index{}}
	if w.visit(replaced); len(w.next) != 0 || collect(replaced, os.ModeDir, new([]string)) {
		t.Errorf("it counts as old, or the index is %v", w.next)
	}
}

// A path that is too long fails just as a file does that vanishes after it was listed.
func TestAFileWhoseTimeCannotBeReadIsNotOld(t *testing.T) {
	r := newRig(t)
	c := &conversation{event: &host.Event{Workspace: r.work}}
	name, folder := strings.Repeat("n", 200), r.work
	for os.Mkdir(folder+"/"+name, 0o700) == nil {
		folder += "/" + name
	}
	if c.lastChange([]string{folder}).Clock == "" {
		t.Fatal("the empty folder has no time, so this test shows nothing")
	}
	inside := must(os.OpenRoot(folder))
	defer inside.Close()
	r.check(inside.WriteFile(name, nil, 0o600))
	if since := c.lastChange([]string{folder}); since.Clock != "" {
		t.Errorf("it is taken to be unchanged since %v", since)
	}
}

func TestAFileIsKnownHoweverItIsNamed(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Sandbox: new(false)})
	r.put("api/.ENV", r.site.Home+"/.gemini/other", r.site.Home+"/moved/skills/a.md")
	r.check(os.Symlink("api/.ENV", r.work+"/@link "))
	r.check(os.Symlink(r.work+"/mine.json", r.site.Home+"/.gemini/settings.json"))
	r.expect(r.afterReading("@link "), "a secret")
	c := r.chat()
	r.expect(c.call("Grep", object{"path": "api"})+c.fetch(), "a secret")
	r.expect(r.tainted().write("mine.json"), "a protected path")

	r.site.Getenv = func(name string) string { return map[string]string{"CODEX_HOME": r.site.Home + "/moved"}[name] }
	r.expect(r.tainted().write("~/moved/skills/a.md"), "a protected path")
	r.expect(r.codexChat().post(), "by way of the files")
}

func TestAPublicKeyThatIsFoundFirstDoesNotHideAPrivateOne(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Sandbox: new(false)})
	r.put("keys/root.pub.jwk", "keys/private/root.jwk")
	r.expect(r.chat().call("Grep", object{"path": "keys"}), "holds a private key")
}
