package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/storepath"
)

func TestProtectedPathsNeedTheUserOnlyAfterATaint(t *testing.T) {
	r := newRig(t)
	r.check(os.Symlink(".github/workflows", r.work+"/dangling"))
	r.check(os.Symlink("notes/agent.txt", r.work+"/AGENTS.md"))
	r.check(os.Symlink("dotfiles/rc", r.site.Home+"/.zshrc"))
	r.site.Getenv = func(name string) string { return map[string]string{"CODEX_HOME": r.work + "/moved"}[name] }
	r.put(".git/HEAD")
	r.putText(".git/config", "[core]\nhooksPath=tools/hooks\n[include]\npath=../git.inc")
	protected := []string{
		"dangling/ci.yml", "notes/agent.txt", "~/dotfiles/rc", "moved/config.toml", "src/../claude.MD",
		"src/deep/AGENTS.md", "%2Egithub/x", " .git/hooks/x", "file://" + r.work + "/.mcp.json", ".git",
	}
	protected = append(protected, "Jenkinsfile", ".cursor/hooks.json", "tools/hooks/pre-push", "git.inc")
	for _, name := range []string{".profile", ".config/fish/config.fish", ".gitconfig", ".claude.json"} {
		protected = append(protected, "~/"+name)
	}
	clean, tainted := r.chat(), r.tainted()
	for _, path := range protected {
		r.expect(clean.write(path), "")
	}
	for _, path := range protected {
		if answer := tainted.write(path); !strings.Contains(answer, "a protected path") {
			t.Errorf("%s: %s", path, answer)
		}
	}
	for _, path := range []string{"src/new.go", "app/[id]/page.tsx", "notes/other.txt", "a~", ".gitignore",
		"routes/a.$b.tsx"} {
		r.expect(tainted.write(path), "")
	}
}

func TestFileToolsNeverReachWhatIsOurs(t *testing.T) {
	r := newRig(t)
	r.check(os.Symlink(r.site.State, r.work+"/link"))
	c := r.chat()
	for _, path := range []string{"~/.labelseal/coding.yaml", "link/sessions.db", "~/.LabelSeal/x",
		"fleet/private/root.jwk"} {
		r.expect(c.read(path), `"deny"`)
		r.expect(c.write(path), `"deny"`)
	}
	r.expect(c.call("Grep", object{"path": r.site.Home}), "narrower")
	r.expect(c.write(r.site.Program), `"deny"`)
}

func TestSecrets(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Sandbox: new(false)})
	search := func(tool, folder string) string {
		c := r.chat()
		r.expect(c.call(tool, object{"path": folder}), "")
		return c.fetch()
	}
	r.expect(search("Grep", "."), "")
	r.put("api/deep/.env.local", "config/dev")
	r.expect(search("Grep", "."), "a secret (a file that matches /**/.env.local)")
	r.expect(search("Grep", "src")+search("Glob", "."), "")

	r.check(os.Symlink("api/deep/.env.local", r.work+"/plain.txt"))
	r.check(os.Symlink("config/dev", r.work+"/.env"))
	for _, path := range []string{"plain.txt", "config/dev", "~/.ssh/id_ed25519", "~/.kube/config"} {
		r.expect(r.afterReading(path), "a secret")
	}
	r.expect(search("Grep", "config"), "a secret")
	for prompt, want := range map[string]string{"read @api": "a secret", "the alias @/ and @..": ""} {
		c := r.chat()
		c.send("UserPromptSubmit", object{"prompt": prompt})
		r.expect(c.fetch(), want)
	}

	// A secret may be written to a file, which then holds it.
	c := r.chat()
	r.expect(c.read(".env")+c.write("copy.txt")+c.write("CLAUDE.md"), "")
	r.put("copy.txt")
	r.expect(r.afterReading("copy.txt"), "a secret")
}

func TestASearchThatPassesOverSecretsHasNotReadThem(t *testing.T) {
	r := newRig(t)
	r.put("api/.env", "keys/root.jwk", "../other/.env")
	afterSearching := func(folder string) string {
		c := r.chat()
		return c.call("Grep", object{"path": folder}) + c.fetch()
	}
	r.expect(afterSearching("."), "")
	r.expect(afterSearching("../other"), "a secret")
	r.put("certs/server.pem") // no rule hides it
	r.expect(afterSearching("."), "a secret")
	r.check(os.Remove(r.work + "/certs/server.pem"))
	c := r.chat()
	c.send("UserPromptSubmit", object{"prompt": "read @api"})
	r.expect(c.fetch(), "a secret")

	const local = "/.claude/settings.local.json"
	r.put(local[1:])
	for _, undoing := range []string{
		`{`, `{"permissions": {"deny": ["Read(!**/.env)"]}}`, `{"allowManagedPermissionRulesOnly": true}`,
	} {
		r.check(os.WriteFile(r.work+local, []byte(undoing), 0o600))
		r.expect(afterSearching("api"), "a secret")
		r.expect(afterSearching("keys"), "holds a private key")
		r.expect(r.tainted().shell(), "no sandbox holds")
	}
}

func TestACommandTaintsOnlyWhatHasChangedSince(t *testing.T) {
	r := newRig(t)
	r.put("before/old.txt", "backdated.txt")
	old := must(os.Stat(r.work + "/backdated.txt")).ModTime()
	settle()
	r.expect(r.tainted().shell(), "")
	r.put("new.txt", "backdated.txt")
	r.check(os.Chtimes(r.work+"/backdated.txt", old, old))
	r.check(os.Rename(r.work+"/before", r.work+"/moved"))
	r.check(os.Symlink("old.txt", r.work+"/link.txt"))

	for _, path := range []string{"old.txt", "src/old.txt", "src"} {
		r.expect(r.afterReading(path), "")
	}
	for _, path := range []string{"new.txt", "backdated.txt", "moved/old.txt", "link.txt", "missing.txt", "."} {
		r.expect(r.afterReading(path), "by way of the files")
	}
	temporary := filepath.Join(t.TempDir(), "output")
	r.put(temporary)
	r.site.Getenv = func(name string) string { return map[string]string{"TMPDIR": os.TempDir()}[name] }
	r.expect(r.afterReading(temporary), "by way of the files")
}

func TestALargeFolderCountsAsChanged(t *testing.T) {
	r := newRig(t)
	for i := range maxInspected {
		r.put(fmt.Sprint("large/", i))
	}
	r.check(os.Mkdir(r.work+"/src/empty", 0o700))
	settle()
	r.expect(r.tainted().shell(), "")
	r.expect(r.afterReading("src"), "")
	r.expect(r.afterReading("large"), "by way of the files")
}

func TestWhatEntersWithNoToolIsLabelled(t *testing.T) {
	saying := func(prompt string) func(chat) {
		return func(c chat) { c.send("UserPromptSubmit", object{"prompt": prompt}) }
	}
	for file, enter := range map[string]func(chat){
		"CLAUDE.md":                 func(chat) {},
		"../CLAUDE.md":              func(chat) {},
		".claude/skills/a/SKILL.md": func(chat) {},
		"src/CLAUDE.md":             func(c chat) { c.read("src/old.txt") },
		"my notes.txt":              saying(`see @"my notes.txt"`),
		"a.txt":                     saying("mail@x.test (@a.txt)."),
		"imported.md":               func(c chat) { c.send("InstructionsLoaded", object{"file_path": "imported.md"}) },
	} {
		r := newRig(t)
		r.tainted().write(file)
		r.put(file)
		c := r.chat()
		enter(c)
		if answer := c.post(); !strings.Contains(answer, "by way of the files") {
			t.Errorf("%s: %s", file, answer)
		}
	}
}

func TestStatusAndClear(t *testing.T) {
	r := newRig(t)
	g, c := r.guard(), r.tainted()
	long := func() (text string, s Status) {
		var w strings.Builder
		s = must(g.Status(t.Context(), r.work+"/src", ""))
		r.check(g.LookElsewhere(t.Context(), &s))
		s.Print(&w)
		return w.String(), s
	}
	c.write("app/[id]\x1b.tsx")
	c.write("../elsewhere.txt")
	c.send("PreToolUse", c.fields("Bash", object{"command": "sleep 9"}))
	text, status := long()
	r.expect(status.Line(), "labelseal: web | tainted paths: 2")
	for _, want := range []string{`app/[id]\x1b.tsx (web): host/fetch of https://outsider.test/`, "elsewhere.txt",
		"--unfinished"} {
		r.expect(text, want)
	}

	r.check(g.Clear(t.Context(), status.Workspace,
		flow.Clearance{Reason: "read", Seen: status.Version, Unfinished: true}))
	text, status = long()
	r.expect(text, "No file in")
	r.expect(c.post(), `"ask"`)
	r.expect(r.afterReading("app/[id]\x1b.tsx"), "")

	// A command can read the file that was not cleared, once the user lets it.
	r.install(Installation{Options: Options{Sandbox: host.Additions{Read: []string{status.Elsewhere[0].Path}}}})
	r.put(status.Elsewhere[0].Path)
	next := r.chat()
	r.expect(next.shell(), "")
	r.expect(next.post(), `"ask"`)
	r.check(g.Clear(t.Context(), "", flow.Clearance{Reason: "read"}))
	next = r.chat()
	r.expect(next.shell()+next.post(), "")
	r.expect(must(g.Status(t.Context(), r.work, "unknown")).Line(), "TOP")
	r.expect(must(g.Status(t.Context(), r.work, c.id)).Line(), "labelseal: tool, web")
}

func TestEveryRealPathIsAnEntryOfItsOwn(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("a.~*?[]{}\\%2E:$'\" \n\u00a0\u200b")), 1, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		path := filepath.Join("/w", name.Draw(t, "folder"), name.Draw(t, "file"))
		entry := entryNames([]string{path})[0]
		if cleaned, ok := storepath.Clean(entry, ""); !ok || cleaned != entry || pathOf(entry) != path {
			t.Fatalf("%q is the entry %q", path, entry)
		}
	})
}

// In a project's settings, a rule's leading slash stands for the project, and not for the root.
func TestARuleForAnotherPlaceHidesNoSecretFromASearch(t *testing.T) {
	r := newRig(t)
	private := r.work + "/**/*.pem"
	r.editPolicy("/**/.env,", "/**/.env, "+private+",")
	r.put("src/deep/er/key.pem", ".claude/settings.json")
	r.check(os.WriteFile(r.work+"/.claude/settings.json",
		fmt.Appendf(nil, `{"permissions": {"deny": ["Read(%s)"]}}`, private), 0o600))
	c := r.chat()
	r.expect(c.call("Grep", object{"path": "src"})+c.fetch(), "a secret")
}
