package host

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const usersOwn = `{
	"theme": "dark", "sandbox": {"enabled": false},
	"permissions": {"deny": ["Read(**/.env)"]},
	"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "mine"}]}]}
}`

func TestUninstallLeavesTheSettingsAsTheyWere(t *testing.T) {
	for _, h := range All() {
		for _, original := range []string{
			"", "\n", "{}", usersOwn, "\ufeff" + strings.ReplaceAll(usersOwn, "\n", "\r\n"),
		} {
			r := newRig(t)
			file := h.HooksFile(r.site)
			switch h {
			case gemini:
				original = strings.Replace(original, `"theme"`, `/* a comment */ "theme"`, 1)
			case codex:
				original = regexp.MustCompile(`(?s)"theme".*("hooks": {"S)`).ReplaceAllString(original, "$1")
			}
			if original != "" {
				r.put(file, original)
			}
			r.install(h)
			if program, state := h.Command(r.site); program != r.site.Program || state != r.site.State {
				t.Errorf("%s runs %q in %q", h.Name, program, state)
			}
			if strings.Contains(original, "mine") && strings.Count(r.text(file), "mine") != 1 {
				t.Errorf("%s lost the user's settings:\n%s", h.Name, r.text(file))
			}
			r.expect(r.install(h), "")
			r.expect(must(h.Install(r.site, Setup{Rules: testRules})), "")
			must(h.Uninstall(r.site))
			left := must(os.ReadDir(h.Folder(r.site)))
			if r.text(file) != original || len(left) != min(1, len(original)) {
				t.Errorf("%s: %q became %q, beside %v", h.Name, original, r.text(file), left)
			}
			r.expect(must(h.Uninstall(r.site)), "")
		}
	}
}

func TestUninstallKeepsWhatWasChangedSince(t *testing.T) {
	r := newRig(t)
	file, config := claude.HooksFile(r.site), codexConfigFile(codex, r.site)
	r.put(file, usersOwn)
	r.put(config, "model = \"m\"\n")
	r.install(claude)
	r.install(codex)
	edit := strings.NewReplacer(`"dark"`, `"light"`, `"denyRead": [`, `"denyRead": ["/mine",`)
	r.put(file, edit.Replace(r.text(file)))
	r.put(config, r.text(config)+"[tui]\nx = 1\n")
	r.expect(r.install(codex), "")
	must(claude.Uninstall(r.site))
	must(codex.Uninstall(r.site))

	want := strings.NewReplacer(`"dark"`, `"light"`, `"enabled": false`,
		`"enabled": false, "filesystem": {"denyRead": ["/mine"]}`)
	if got := r.text(file); !same(&must(parseDocument([]byte(got))).root, []byte(want.Replace(usersOwn))) {
		t.Errorf("left %s", got)
	}
	if got := r.text(config); got != "model = \"m\"\n[tui]\nx = 1\n" {
		t.Errorf("left %s", got)
	}
}

func TestUninstallNeedsNoReceipt(t *testing.T) {
	r := newRig(t)
	r.put(gemini.HooksFile(r.site), usersOwn)
	r.install(gemini)
	if err := os.RemoveAll(r.site.State); err != nil {
		t.Fatal(err)
	}
	must(gemini.Uninstall(r.site))
	got := r.text(gemini.HooksFile(r.site))
	if strings.Contains(got, "envelope-tool") || !strings.Contains(got, "mine") {
		t.Errorf("left %s", got)
	}
}

// The receipt is a stored format. Never change this one.
func TestAStoredReceiptIsRead(t *testing.T) {
	r := newRig(t)
	file := claude.HooksFile(r.site)
	r.put(file, `{"a":true,"b":["x","y"],"c":1}`)
	r.put(claude.receiptFile(r.site), fmt.Sprintf(`{"sandbox":true,"files":[{"path":%q,
		"original":"e30=","installed":"e30=","existed":true,
		"edits":[{"at":"/a","value":true,"replaced":false},{"at":"/b","value":"y","appended":true}]}]}`, file))
	must(claude.Uninstall(r.site))
	if got := r.text(file); got != `{"a":false,"b":["x"],"c":1}` {
		t.Errorf("left %s", got)
	}
}

func TestInstallKeepsALinkAndAMode(t *testing.T) {
	r := newRig(t)
	r.env["CLAUDE_CONFIG_DIR"] = r.work
	target := r.site.Home + "/dotfiles/claude.json"
	r.put(target, "{}")
	if err := os.Symlink(target, r.work+"/settings.json"); err != nil {
		t.Fatal(err)
	}
	r.install(claude)
	if !strings.Contains(r.text(target), " hook run ") || must(os.Stat(target)).Mode().Perm() != 0o640 {
		t.Errorf("the target holds %s", r.text(target))
	}
}

func TestSettingsThatWeCannotEditAreLeftAlone(t *testing.T) {
	for _, c := range []struct {
		host       *Host
		name, text string
	}{
		{claude, "settings.json", `{"hooks": `}, {claude, "settings.json", `[]`},
		{claude, "settings.json", `{"hooks": 1}`},
		{claude, "settings.json", `{"hooks": {"PreToolUse": {}}}`}, {claude, "settings.json", `{"sandbox": true}`},
		{codex, "config.toml", `[permissions.labelseal]`},
		{codex, "config.toml", `model = `},
	} {
		r := newRig(t)
		file := c.host.Folder(r.site) + "/" + c.name
		r.put(file, c.text)
		_, err := c.host.Install(r.site, Setup{Sandbox: new(true)})
		if left := must(os.ReadDir(c.host.Folder(r.site))); err == nil || r.text(file) != c.text || len(left) != 1 {
			t.Errorf("%s: got %v, and left %q beside %v", c.text, err, r.text(file), left)
		}
	}
}

func TestObstacles(t *testing.T) {
	r := newRig(t)
	for _, h := range All() {
		r.expect(h.Obstacles(r.site, r.work), "lacks our hook")
		r.install(h)
	}
	r.expect(claude.Obstacles(r.site, r.work), "")
	r.put(r.work+"/.claude/settings.json", `{"disableAllHooks": true}`)
	r.expect(claude.Obstacles(r.site, r.work), "disableAllHooks")

	r.expect(gemini.Obstacles(r.site, r.work), "trust this folder")
	trusted := gemini.Folder(r.site) + "/trustedFolders.json"
	r.put(trusted, fmt.Sprintf(`{%q: "TRUST_FOLDER", %q: "DO_NOT_TRUST"}`, r.site.Root, r.work))
	r.expect(gemini.Obstacles(r.site, r.work), "trust this folder")
	r.put(trusted, fmt.Sprintf(`{%q: "TRUST_PARENT"}`, r.work+"/sub"))
	r.expect(gemini.Obstacles(r.site, r.work), "")
	r.put(r.work+"/.gemini/settings.json", `{"hooksConfig": {"disabled": ["labelseal"]}}`)
	r.expect(gemini.Obstacles(r.site, r.work), "hooksConfig.disabled")

	r.expect(codex.Obstacles(r.site, r.work), "/hooks")
	config := codexConfigFile(codex, r.site)
	for _, hook := range must(codex.installed(r.site)) {
		key, hash := hook.codexTrust(codex.HooksFile(r.site))
		r.put(config, r.text(config)+fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q\n", key, hash))
	}
	r.expect(codex.Obstacles(r.site, r.work), "")
	r.put(config, r.text(config)+"enabled = false\n")
	r.expect(codex.Obstacles(r.site, r.work), "hooks for PostToolUse until")
}
