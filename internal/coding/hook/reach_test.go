package hook

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
)

func (r *rig) editPolicy(old, changed string) {
	text := string(must(os.ReadFile(PolicyFile(r.site.State))))
	r.check(os.WriteFile(PolicyFile(r.site.State), []byte(strings.Replace(text, old, changed, 1)), 0o600))
}

func TestAPolicyThatIsALinkIsStillOurs(t *testing.T) {
	r := newRig(t)
	r.check(os.Rename(PolicyFile(r.site.State), r.work+"/mine.yaml"))
	r.check(os.Symlink(r.work+"/mine.yaml", PolicyFile(r.site.State)))
	r.expect(r.tainted().write("mine.yaml"), `"deny"`)
	r.expect(r.tainted().shell(), "mine.yaml")
}

// The hook and the host would each follow /proc/self to a place of their own.
func TestFileToolsDoNotGoThroughAProcess(t *testing.T) {
	r := newRig(t)
	r.check(os.Symlink("/proc/self/cwd/../../..", r.work+"/link"))
	c := r.chat()
	for _, path := range []string{"/proc/self/environ", "/proc/self/cwd/a.txt", "/dev/fd/999", "link/a.txt"} {
		r.expect(c.read(path), `"deny"`)
		r.expect(c.write(path), `"deny"`)
	}
}

func TestASearchDoesNotReachAPrivateKey(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Sandbox: new(false)})
	r.put("keys/a.pub.jwk")
	r.expect(r.chat().call("Grep", object{"path": "keys"}), "")
	r.put("keys/root.jwk")
	r.expect(r.chat().call("Grep", object{"path": "keys"}), `"deny"`)
	r.expect(r.chat().call("Glob", object{"path": "keys"}), "")
}

func TestWhatLinksLeadToIsSecretOrProtectedToo(t *testing.T) {
	r := newRig(t)
	r.put("dotfiles/ssh/key", "dotfiles/config/gh/hosts.yml", "settings/local")
	r.check(os.Symlink(r.work+"/dotfiles/ssh", r.site.Home+"/.ssh"))
	r.check(os.Symlink(r.work+"/dotfiles/config", r.site.Home+"/.config"))
	r.check(os.Symlink("settings/local", r.work+"/.env.local"))
	for _, path := range []string{"dotfiles/ssh/key", "dotfiles/config/gh/hosts.yml", "settings/local"} {
		r.expect(r.afterReading(path), "a secret")
	}
	for _, path := range []string{"dotfiles/ssh/config", "dotfiles/config/git/config"} {
		r.expect(r.tainted().write(path), "a protected path")
	}
}

func TestWhatAShellOrAHostLoadsIsProtected(t *testing.T) {
	r := newRig(t)
	for _, path := range []string{".env", "~/.bash_aliases", "~/.bash_logout", "~/.zlogout", "~/.local/bin/git",
		strings.Repeat("deep/", 70) + "AGENTS.md"} {
		r.expect(r.tainted().write(path), "a protected path")
	}
}

func TestAMentionedTemporaryFileMayBeACommands(t *testing.T) {
	r := newRig(t)
	r.site.Getenv = func(name string) string { return map[string]string{"TMPDIR": os.TempDir()}[name] }
	r.expect(r.tainted().shell(), "")
	temporary := t.TempDir() + "/output"
	r.put(temporary)
	c := r.chat()
	c.send("UserPromptSubmit", object{"prompt": "see @" + temporary})
	r.expect(c.post(), "by way of the files")
}

func TestASecretsPatternMayHoldPunctuation(t *testing.T) {
	r := newRig(t)
	r.editPolicy("secrets: {add: []", `secrets: {add: ["/**/Bob's $ files/**"]`)
	r.expect(r.afterReading("Bob's $ files/a.txt"), "a secret")
}

func TestAPatchThatMovesAFileMovesItsLabel(t *testing.T) {
	r := newRig(t)
	r.tainted().write("theirs.txt")
	r.put("theirs.txt", ".env")
	r.host = must(host.Named("codex"))
	for from, want := range map[string]string{"theirs.txt": "an outsider's text", ".env": "private data"} {
		patch := "*** Begin Patch\n*** Update File: " + from + "\n*** Move to: moved" + from + "\n*** End Patch"
		c := r.chat()
		r.expect(c.send("PreToolUse", c.fields("apply_patch", object{"command": patch})), "")
		r.put("moved" + from)
		next := r.chat()
		r.expect(next.call("view_image", object{"path": "moved" + from}), "")
		answer := next.post()
		if !strings.Contains(answer, "by way of the files") && !strings.Contains(answer, "secret") {
			t.Errorf("%s lost %s: %s", from, want, answer)
		}
	}
}

func TestACallThatOutlivesItsHandoffIsTOP(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Options: Options{Gateways: []string{"gate"}}})
	g, c := r.guard(), r.chat()
	call := c.fields("mcp__gate__mail__read", object{})
	r.expect(c.send("PreToolUse", call), "")
	expire := func(store.Record) (store.Record, error) { return store.Record{}, nil }
	r.check(store.Update(t.Context(), g.database, handoffKey(call["tool_use_id"].(string), "", nil), expire))
	c.send("PostToolUse", call)
	r.expect(must(g.Status(t.Context(), r.work, c.id)).Line(), "TOP")
}

func TestTolerateShellEditsOnlyThatTaint(t *testing.T) {
	for list, want := range map[string]string{
		"[shell, web]": "[web]", "[web,shell ]": "[web]", `["shell"]`: "[]", "[powershell]": "[powershell]",
	} {
		r := newRig(t)
		r.editPolicy("&tolerated []", "&tolerated "+list)
		if text := string(must(policyText(r.site.State, new(false)))); !strings.Contains(text, "&tolerated "+want) {
			t.Errorf("%s did not become %s", list, want)
		}
	}
}

func TestAnInstallThatFailsLeavesTheHooksWorking(t *testing.T) {
	r := newRig(t)
	if _, err := Install(t.Context(), r.host, r.site, Installation{Options: Options{Audit: r.work}}); err == nil {
		t.Fatal("a folder was taken for the audit trail")
	}
	r.expect(r.chat().post(), "")
}

func TestABackgroundCommandsOutputHasWhatWasWrittenSince(t *testing.T) {
	r := newRig(t)
	r.tainted().write("theirs.txt")
	r.host = must(host.Named("gemini"))
	c := r.chat()
	r.expect(c.call("read_background_output", object{"pid": 7}), "")
	r.expect(must(r.guard().Status(t.Context(), r.work, c.id)).Line(), "labelseal: web")
}

func TestWhatAGitHookLinksToIsProtected(t *testing.T) {
	for _, folder := range []string{".git/hooks", ".husky", ".githooks"} {
		r := newRig(t)
		r.put("scripts/pre-commit", ".git/HEAD", folder+"/other")
		r.check(os.Symlink(r.work+"/scripts/pre-commit", filepath.Join(r.work, folder, "pre-commit")))
		r.expect(r.tainted().write("scripts/pre-commit"), "a protected path")
		r.expect(r.tainted().shell(), "lets commands write "+r.work+"/scripts/pre-commit")
	}
}

func TestAGitHookMayLinkToAProtectedScript(t *testing.T) {
	r := newRig(t)
	r.put(".githooks/pre-commit", ".git/hooks/other")
	r.check(os.Symlink("../../.githooks/pre-commit", r.work+"/.git/hooks/pre-commit"))
	r.expect(r.tainted().shell(), "")
}
