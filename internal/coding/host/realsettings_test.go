package host

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
)

// rewrite saves a file as a program would that knows only its values.
func (r *rig) rewrite(file string) {
	var settings object
	if strings.HasSuffix(file, ".toml") {
		r.put(file, string(must(toml.Marshal(decodeTOML([]byte(r.text(file)))))))
	} else if err := json.Unmarshal([]byte(r.text(file)), &settings); err != nil {
		r.Fatal(err)
	} else {
		r.put(file, string(must(json.Marshal(settings, json.Deterministic(true), jsontext.Multiline(true)))))
	}
}

func (r *rig) expectJSON(file, want string) {
	r.Helper()
	if got := r.text(file); !same(&must(parseDocument([]byte(got))).root, []byte(want)) {
		r.Errorf("%s holds %s, want %s", file, got, want)
	}
}

func TestEachProfileHasItsOwnInstallation(t *testing.T) {
	for _, h := range All() {
		r := newRig(t)
		files := map[string]string{}
		for _, profile := range []string{"work", "own", "work"} {
			r.env[h.FolderVariable] = r.site.Home + "/" + profile
			files[profile] = h.HooksFile(r.site)
			r.install(h)
		}
		own := r.text(files["own"])
		must(h.Uninstall(r.site))
		if r.text(files["work"]) != "" || !strings.Contains(own, " hook run ") || r.text(files["own"]) != own {
			t.Errorf("%s: the profiles hold %q and %q", h.Name, r.text(files["work"]), r.text(files["own"]))
		}
		r.env[h.FolderVariable] = r.site.Home + "/own"
		r.expect(h.Remains(r.site), h.FolderVariable+"="+r.site.Home+"/own envelope-tool hook uninstall")
		must(h.Uninstall(r.site))
		r.expect(h.Remains(r.site), "")
	}
}

func TestAHookThatOnlyResemblesOursStays(t *testing.T) {
	for _, command := range []string{
		"/opt/client ai hook run --host claude-code",
		"other hook run --host claude --state /s",
		launcher + "/bin/envelope-tool hook run --host claude --state /s | tee log",
	} {
		r := newRig(t)
		theirs := `{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":` + quoted(command) + `}]}]}}`
		file := claude.HooksFile(r.site)
		r.put(file, theirs)
		r.install(claude)
		r.rewrite(file)
		must(claude.Uninstall(r.site))
		r.expectJSON(file, theirs)
	}
}

func TestOurEntriesAreKnownOnAnotherMachineAndInAnyLayout(t *testing.T) {
	const ownTOML = "model = 'm'\n[permissions.mine]\nextends = ':workspace'\n"
	for _, toml := range []string{ownTOML, "model = 'm'\n"} {
		r := newRig(t)
		settings, config := claude.HooksFile(r.site), codexConfigFile(codex, r.site)
		r.put(settings, usersOwn)
		r.put(config, toml)
		r.install(claude)
		r.install(codex)
		for _, file := range []string{settings, config, codex.HooksFile(r.site)} {
			r.rewrite(file)
		}
		r.expect(append(r.install(claude), r.install(codex)...), "")
		if err := os.RemoveAll(r.site.State); err != nil {
			t.Fatal(err)
		}
		must(claude.Uninstall(r.site))
		must(codex.Uninstall(r.site))
		r.expectJSON(settings, usersOwn)
		r.expectJSON(codex.HooksFile(r.site), "{}")
		if got := fmt.Sprint(decodeTOML([]byte(r.text(config)))); got != fmt.Sprint(decodeTOML([]byte(toml))) {
			t.Errorf("left %s", r.text(config))
		}
		r.expect(append(claude.Remains(r.site), codex.Remains(r.site)...), "")
	}
}

func TestWhatTheUserWroteLikeUsOutlastsARewrite(t *testing.T) {
	r := newRig(t)
	config := codexConfigFile(codex, r.site)
	r.put(config, codexApprovals+"\n")
	r.install(codex)
	r.rewrite(config)
	must(codex.Uninstall(r.site))
	if left := []byte(r.text(config)); !holds(left, codexApprovals) || len(decodeTOML(left)) != 1 {
		t.Errorf("left %s", left)
	}
}

// The release's settings have no list of our edits, so without its receipt only the hooks can be told.
func TestTheLastReleasesEntriesAreKnown(t *testing.T) {
	for _, h := range All() {
		for _, hasReceipt := range []bool{true, false} {
			r := newRig(t)
			stored := r.text("../../../cmd/envelope-tool/testdata/released/e2b07f6/hook/" + h.Name + ".json")
			r.put(h.receiptFile(r.site),
				strings.ReplaceAll(stored, `"path": "/tmp/labelseal-golden/home`, `"path": "`+r.site.Home))
			var installation receipt
			if err := readJSON(h.receiptFile(r.site), &installation); err != nil || len(installation.Files) == 0 {
				t.Fatal(err)
			}
			for _, f := range installation.Files {
				r.put(f.Path, string(f.Installed))
				r.rewrite(f.Path)
			}
			if !hasReceipt {
				r.put(h.receiptFile(r.site), "")
			}
			r.install(h)
			if got := strings.Count(r.text(h.HooksFile(r.site)), " hook run "); got != len(h.events) {
				t.Errorf("%s has %d hooks after an upgrade", h.Name, got)
			}
			must(h.Uninstall(r.site))
			if h == claude && !hasReceipt {
				r.expect(h.Remains(r.site), "still names us on line")
				continue
			}
			for _, f := range installation.Files {
				if left := strings.Join(strings.Fields(r.text(f.Path)), ""); left != "" && left != "{}" {
					t.Errorf("%s is left with %s", f.Path, left)
				}
			}
		}
	}
}

func TestTheHooksAreTheSameOnEachMachine(t *testing.T) {
	one, two := newRig(t), newRig(t)
	two.site.Program = "/opt/homebrew/bin/envelope-tool"
	for _, h := range All() {
		must(h.Install(one.site, Setup{Sandbox: new(false)}))
		must(h.Install(two.site, Setup{Sandbox: new(false)}))
		two.expectJSON(h.HooksFile(two.site), one.text(h.HooksFile(one.site)))
	}
}

func TestAnotherInstallKeepsEachHookInItsPlace(t *testing.T) {
	r := newRig(t)
	file := codex.HooksFile(r.site)
	r.install(codex)
	r.edit(file, `60}]}`, `60}]}, {"hooks":[{"type":"command","command":"mine"}]}`)
	r.site.State += "2"
	r.install(codex)
	if text := r.text(file); strings.Index(text, ".labelseal2") > strings.Index(text, "mine") {
		t.Errorf("Codex no longer trusts the user's hook in %s", text)
	}
}

func TestAHookThatWasWeakenedIsPutRight(t *testing.T) {
	for _, weakened := range []string{`"timeout":1`, `"timeout":60,"async":true`, `"timeout":60,"if":"Bash(git *)"`} {
		r := newRig(t)
		r.install(claude)
		r.edit(claude.HooksFile(r.site), `"timeout":60`, weakened)
		r.expect(claude.Obstacles(r.site, r.work), "lacks our hook")
		r.install(claude)
		r.expect(claude.Obstacles(r.site, r.work), "")
	}
}

func TestAFileThatTheHostWouldDropIsRefused(t *testing.T) {
	for _, c := range []struct {
		host       *Host
		text, want string
	}{
		{claude, "{\n// cheap\n\"model\": \"m\"}", "line 2 has a comment"},
		{claude, "{\"permissions\": {\"allow\": [\n\"Bash\",]}}", "line 2 has a trailing comma"},
		{claude, `{"hooks": {}, "hooks": {}}`, "sets /hooks a second time"},
		{claude, `{"cleanupPeriodDays": "3"}`, "/cleanupPeriodDays must be a number"},
		{claude, `{"hooks": {"PreToolUse": [{"command": "x"}]}}`, `needs a list named "hooks"`},
		{codex, `{"$schema": "x"}`, "only hooks and description"},
		{codex, `{"hooks": {"Stop": [{"matcher": 1}]}}`, "/hooks/Stop/0/matcher"},
		{gemini, `{"ui": {}, /* last */ }`, "trailing comma"},
	} {
		r := newRig(t)
		r.put(c.host.HooksFile(r.site), c.text)
		_, err := c.host.Install(r.site, Setup{})
		if r.expect([]string{fmt.Sprint(err)}, c.want); r.text(c.host.HooksFile(r.site)) != c.text {
			t.Errorf("%s was changed", c.text)
		}
	}
}

func TestAFileThatClaudeCodeDropsDoesNotNarrowItsSandbox(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.put(r.work+"/.claude/settings.local.json", `{"sandbox": {"enabled": true},}`)
	r.expect(r.gaps(claude, r.work), "")
	r.put(r.work+"/.claude/settings.json", `{"sandbox": {"enabled": false}}`)
	r.expect(r.gaps(claude, r.work), "the sandbox is off")
}

func TestAByteOrderMarkStopsOnlyCodexAndGeminiAndInstallDropsIt(t *testing.T) {
	for _, h := range All() {
		r := newRig(t)
		r.install(h)
		r.put(h.HooksFile(r.site), "\ufeff"+r.text(h.HooksFile(r.site)))
		if _, err := h.installed(r.site); errors.Is(err, errRejected) == (h == claude) {
			t.Errorf("%s: %v", h.Name, err)
		}
		r.install(h)
		must(h.installed(r.site))
	}
}

func TestSettingsThatAreReadOnlyCanBeChangedByHand(t *testing.T) {
	for h, name := range map[*Host]string{claude: "settings.json", codex: "config.toml"} {
		r := newRig(t)
		file, own := h.Folder(r.site)+"/"+name, map[*Host]string{claude: "{}", codex: "key = 'hunter2'\n"}[h]
		put := func(path, text string) {
			_ = os.Remove(path)
			if r.put(path, text); os.Chmod(path, 0o444) != nil {
				t.Fatal(path)
			}
		}
		put(file, own)
		setup := Setup{Sandbox: new(true), Rules: testRules}
		_, err := h.Install(r.site, setup)
		if r.expect([]string{fmt.Sprint(err)}, "--print"); len(must(os.ReadDir(h.Folder(r.site)))) != 1 {
			t.Error("it went half way")
		}
		for _, addition := range must(h.Additions(r.site, setup)) {
			if strings.Contains(addition.Text, "hunter2") {
				t.Errorf("it shows the user's own: %s", addition.Text)
			}
			put(addition.File, addition.Text+strings.TrimPrefix(r.text(addition.File), "{}"))
		}
		r.expect(r.install(h), "")
		r.expect(h.lacking(must(h.installed(r.site))), "")
		_, err = h.Uninstall(r.site)
		r.expect([]string{fmt.Sprint(err)}, "our entries stay in "+file)
	}
}

func TestOnlyAnotherProgramsPayloadIsPassedOver(t *testing.T) {
	for _, c := range []struct {
		host             *Host
		payload, process string
		want             bool
	}{
		{claude, `{"hook_event_name": "preToolUse", "cursor_version": "2026.10.01"}`, "", true},
		{claude, `{"hookEventName": "PreToolUse", "timestamp": "2026-10-01T00:00:00Z"}`, "", true},
		{claude, `{"hook_event_name": "PreToolUse", "timestamp": "2026-10-01T00:00:00Z"}`, "7", false},
		{claude, `{"tool_input": {"cursor_version": "1", "timestamp": 1}}`, "", false},
		{claude, `{"cursor_version": "1"`, "", false},
		{gemini, `{"hook_event_name": "BeforeTool", "timestamp": "2026-10-01T00:00:00Z"}`, "", false},
	} {
		r := newRig(t)
		if r.env["CLAUDE_PID"] = c.process; c.host.Borrowed(r.site, []byte(c.payload)) != c.want {
			t.Errorf("%s: want %v", c.payload, c.want)
		}
	}
}
