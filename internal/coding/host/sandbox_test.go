package host

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine/store"
)

func TestClaudesSandboxNeedsEvidence(t *testing.T) {
	for project, want := range map[string]string{
		`{}`: "",
		`{"sandbox": {"credentials": {"envVars": [{"name": "A", "mode": "deny"}], "preset": "standard"}}}`: "",
		`{"sandbox": {"excludedCommands": [], "filesystem": {"allowWrite": ["./build"]}}}`:                 "",
		`{"permissions": {"allow": ["Edit"]}}`:                                                             "",

		`{"sandbox": {"enabled": false}}`:                              "is off",
		`{"sandbox": {"failIfUnavailable": false}}`:                    "failIfUnavailable",
		`{"sandbox": {"excludedCommands": ["git"]}}`:                   "sandbox.excludedCommands",
		`{"sandbox": {"network": {"allowedDomains": ["a.test"]}}}`:     "sandbox.network.allowedDomains",
		`{"sandbox": {"filesystem": {"allowRead": ["~"]}}}`:            "read your home folder",
		`{"sandbox": {"filesystem": {"allowRead": ["/"]}}}`:            "read every file",
		`{"sandbox": {"credentials": {"allowPlaintextInject": true}}}`: "allowPlaintextInject",
		`{"sandbox": {"aSettingOfNextYear": true}}`:                    "aSettingOfNextYear",
		`{"sandbox": {"filesystem": {"allowWrite": ["/opt/x"]}}}`:      "write /opt/x",
		`{"sandbox": {"filesystem": {"allowWrite": ["~"]}}}`:           "home folder",
		`{"permissions": {"additionalDirectories": ["/srv"]}}`:         "write /srv",
		`{"permissions": {"allow": ["Edit(//srv/**)"]}}`:               "write /srv",
		`{"permissions": {"allow": ["WebFetch(domain:docs.test)"]}}`:   "",
		`{"sandbox": `: "settings.local.json",
	} {
		r := newRig(t)
		r.install(claude)
		r.put(r.work+"/.claude/settings.local.json", project)
		r.expect(r.gaps(claude, r.work), want)
	}

	r := newRig(t)
	r.put(claude.HooksFile(r.site), `{"sandbox": {"enabled": true, "failIfUnavailable": true, "network": `+
		`{"strictAllowlist": true}}}`)
	r.expect(r.gaps(claude, r.work), "read your home folder; run")
	r.install(claude)
	r.expect(r.gaps(claude, r.site.Home), "holds your home folder")
	r.edit(claude.HooksFile(r.site), `"*"`, `"other.test"`)
	r.put(r.work+"/.claude/settings.local.json", `{"permissions": {"allow": ["WebFetch(domain:docs.test)"]}}`)
	r.expect(r.gaps(claude, r.work), "docs.test")
}

func TestACommandReadsTheWorkspaceAndItsTools(t *testing.T) {
	for _, h := range []*Host{claude, codex} {
		r := newRig(t)
		r.work += "/[id]"
		r.put(r.site.Home+"/tools/odd/bin/cc", "")
		r.put(r.site.Home+"/tools/odd/lib/cc.so", "")
		r.put(r.site.Home+"/other/.git/HEAD", "")
		r.put(r.site.Home+"/other/bin/tool", "")
		r.put(r.site.Home+"/dotfiles/gitconfig",
			"[include] path = ~/.work.inc\n[Core]\nexcludesFile = \"~/all.ignore\"")
		r.put(r.site.Home+"/.work.inc", "")
		r.put(r.site.Home+"/.rustup/a", "")
		r.put(r.site.Home+"/all.ignore", "")
		r.put(r.site.Home+"/.docker/config.json", "")
		r.link("dotfiles/gitconfig", r.site.Home+"/.gitconfig")
		r.env["PATH"] = strings.Join(joinEach(r.site.Home, []string{"tools/odd/bin", "other/bin", "."}), ":")
		rules := testRules
		rules.Secrets.Add, rules.Secrets.Except = []string{"/**/vault.txt"}, []string{"/**/.dev.vars"}
		if err := rules.Allow(r.site, r.work, []string{"~/.docker"}, nil); err != nil {
			t.Fatal(err)
		}
		rules.Additions = rules.Discover(r.site, r.work)
		must(h.Install(r.site, Setup{Sandbox: new(true), Rules: rules}))
		r.shows(h, map[string]bool{
			"a.txt": true, ".env.example": true, ".dev.vars": true, "~/.rustup/a": true, "~/tools/odd/lib/cc.so": true,
			"~/.gitconfig": true, "~/.work.inc": true, "~/all.ignore": true, "~/.docker/cli-plugins": true,

			"deep/.env": false, "deep/vault.txt": false, "~/other/bin/tool": false, "~/dotfiles/more": false,
			"~/.cargo/credentials.toml": false, "~/.docker/config.json": false, "~/.labelseal/coding.yaml": false,
			"~/.claude/projects/a": false, "~/.codex/sessions/a": false, "../beside": false,
		})
		r.expect(h.Sandbox(r.site, r.work, rules).Unreachable(r.site), "other/bin")
	}
}

func TestWhatGitRunsIsProtectedWhereverItLies(t *testing.T) {
	for _, h := range []*Host{claude, codex} {
		for config, path := range map[string]string{
			"[core]\r\n\thooksPath = \"tools/hooks\" # ours\r\n": "/tools/hooks", "[CORE] hookspath=run": "/run",
			"[includeIf \"onbranch:x\"]\npath = ../git.inc": "/git.inc",
		} {
			r := newRig(t)
			r.install(h)
			r.put(r.work+"/.git/HEAD", "")
			r.put(r.work+"/.git/config", config)
			r.expect(r.gaps(h, r.work), "write "+r.work+path+"; run")
			rules := testRules
			rules.Additions = rules.Discover(r.site, r.work)
			must(h.Install(r.site, Setup{Rules: rules}))
			r.expect(r.gaps(h, r.work), "")
		}
	}
}

func TestCodexsOwnModeIsSetAsideUntilWeUninstall(t *testing.T) {
	for _, own := range []string{
		`sandbox_mode = "workspace-write"` + "\n[sandbox_workspace_write]\nnetwork_access = true\n",
		"model = 'm'\r\n  sandbox_mode = 'danger-full-access'\r\n[shell_environment_policy.set]\r\nCI = '1'\r\n",
		"default_permissions = ':workspace'\n[shell_environment_policy]\ninherit = 'all'\n",
	} {
		r := newRig(t)
		file := codexConfigFile(codex, r.site)
		r.site.Environment = []string{"NPM_TOKEN=x"}
		r.put(file, own)
		r.install(codex)
		r.expect(append(r.gaps(codex, r.work), codex.ShownVariables(r.site, r.work, testRules)...), "")
		r.expect([]string{r.text(codexScript(codex, r.site))}, "labelseal_setup")
		r.put(file, r.text(file)+"[tui]\n")
		if must(codex.Uninstall(r.site)); r.text(file) != own+"[tui]\n" || exists(codexScript(codex, r.site)) {
			t.Errorf("left %q", r.text(file))
		}
	}
	r := newRig(t)
	r.put(codexConfigFile(codex, r.site), `sandbox_mode = "read-only"`)
	if r.install(codex); strings.Contains(r.text(codexConfigFile(codex, r.site)), `"write"`) {
		t.Error("commands may now write")
	}
}

func TestAClaudeCommandCanLeaveTheSandbox(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.env["CLAUDE_PROJECT_DIR"], r.env["CLAUDE_PID"] = r.work, "7"
	gaps := func(input, more object) []string {
		event := must(r.call(claude, "Bash", input, more))
		return claude.CommandSandbox(t.Context(), r.site, event, testRules, nil).Gaps
	}
	r.expect(gaps(object{"command": "ls", "dangerouslyDisableSandbox": false, "timeout": 5}, nil), "")
	r.expect(gaps(object{"command": "ls", "dangerouslyDisableSandbox": true}, nil), "leave or widen")
	r.expect(gaps(object{"command": "ls", "allowed_domains": []string{"a.test"}}, nil), "leave or widen")
	r.expect(gaps(object{"command": "ls"}, object{"cwd": r.site.Home}), "outside the workspace")

	r.put(r.site.Root+"/proc/self/cmdline", "")
	r.put(r.site.Root+"/proc/7/cmdline", "claude\x00--settings={}\x00")
	if err := os.Symlink(r.work, r.site.Root+"/proc/7/cwd"); err != nil {
		t.Fatal(err)
	}
	r.expect(gaps(object{"command": "ls"}, nil), "--settings")
}

// turnLine returns a transcript's record of the profile that we install.
func (r *rig) turnLine() string {
	var entries []object
	box := codexConfigured(codex, r.site, r.work)
	for access, paths := range map[string][]string{"write": box.writable, "read": box.readable, "deny": box.hidden} {
		for _, path := range paths {
			entries = append(entries, object{"access": access, "path": object{"type": "path", "path": path}})
		}
	}
	return `{"type":"turn_context","payload":{"turn_id":"t","approval_policy":"on-request",` +
		`"permission_profile":{"type":"managed",` +
		`"network":"restricted","file_system":{"type":"restricted","entries":` + string(must(json.Marshal(entries))) +
		"}}}}\n"
}

func callLine(id, arguments string) string {
	return fmt.Sprintf(`{"type":"response_item","payload":{"type":"function_call","call_id":%q,"arguments":%q}}`+"\n",
		id, arguments)
}

func (r *rig) codexGaps(transcript string, bookmarks store.Store) []string {
	file := r.site.Home + "/rollout.jsonl"
	r.put(file, transcript)
	event := must(r.call(codex, "Bash", object{"command": "ls"},
		object{"transcript_path": file, "turn_id": "t", "tool_use_id": "c"}))
	return codex.CommandSandbox(r.Context(), r.site, event, testRules, bookmarks).Gaps
}

func TestCodexsSandboxNeedsEvidence(t *testing.T) {
	r := newRig(t)
	r.expect(r.gaps(codex, r.work), "is off")
	r.install(codex)
	r.expect(r.gaps(codex, r.work), "")
	turn, plain := r.turnLine(), callLine("c", `{"cmd":"ls","sandbox_permissions":"use_default"}`)
	with := func(old, changed string) string { return strings.Replace(turn, old, changed, 1) + plain }
	reopened := fmt.Sprintf(`"entries":[{"access":"read","path":{"path":%q}},`, r.site.Home)
	for _, c := range [][2]string{
		{turn + plain, ""},
		{turn + callLine("c", `{"cmd":"ls","sandbox_permissions":"require_escalated"}`), "leave or widen"},
		{turn + callLine("c", `{"cmd":"ls","additional_permissions":{"network":true}}`), "leave or widen"},
		{turn + callLine("other", `{"cmd":"c"}`), "does not show"},
		{turn + plain + plain, "does not show"},
		{plain, "does not show"},
		{with(`"t"`, `"earlier"`), "does not show"},
		{with(`"managed"`, `"disabled"`), "is off"},
		{turn + with(`"network":"restricted"`, `"network":"enabled"`), "network"},
		{with(`"on-request"`, `"on-failure"`), "approval_policy"},
		{with(`"entries":[`, `"entries":[{"access":"write","path":{"value":{"kind":"root"}}},`), "home folder"},
		{with(`"entries":[`, reopened), "home folder"},
		{with("/AGENTS.md", "/other"), "AGENTS.md"},
	} {
		r.expect(r.codexGaps(c[0], store.NewMemory()), c[1])
	}
}

func TestAScriptsCommandIsConfinedOnlyIfItCannotAsk(t *testing.T) {
	r := newRig(t)
	r.install(codex)
	under := func(policy string) string { return strings.Replace(r.turnLine(), `"on-request"`, policy, 1) }
	never, file := under(`"never"`), r.site.Home+"/rollout.jsonl"
	ours := under(`{"granular":{"sandbox_approval":false,"rules":true,"skill_approval":false,` +
		`"request_permissions":false,"mcp_elicitations":true}}`)
	asking := func(kind string) string { return strings.Replace(ours, kind+`":false`, kind+`":true`, 1) }
	event := must(r.call(codex, "Bash", object{"command": "ls"},
		object{"transcript_path": file, "turn_id": "t", "tool_use_id": "exec-1"}))
	for transcript, want := range map[string]string{
		never: "", r.turnLine(): "from a script", "": "does not show",
		strings.Replace(never, "managed", "disabled", 1): "is off",

		ours: "", asking("sandbox_approval"): "widen", asking("skill_approval"): "widen",
		asking("request_permissions"): "widen", strings.Replace(ours, `"rules"`, `"newer"`, 1): "widen",
		under(`{"granular":{}}`): "widen", under("null"): "widen", under("[]"): "widen",
	} {
		r.put(file, transcript)
		r.expect(codex.CommandSandbox(t.Context(), r.site, event, testRules, store.NewMemory()).Gaps, want)
	}
}

func TestOnlyTheEndOfALongTranscriptIsRead(t *testing.T) {
	r := newRig(t)
	r.install(codex)
	bookmarks, turn := store.NewMemory(), r.turnLine()
	rest := strings.Repeat(callLine("old", "{}"), 10_000) + callLine("c", `{"cmd":"ls"}`)
	r.expect(r.codexGaps(turn+rest, bookmarks), "")
	r.expect(r.codexGaps(strings.Repeat(" ", len(turn))+rest, bookmarks), "")
	r.expect(r.codexGaps(turn+rest+strings.Replace(turn, "managed", "disabled", 1), bookmarks), "is off")
}

func TestAWebSearchIsFoundInTheTranscript(t *testing.T) {
	r := newRig(t)
	const search = `{"type":"response_item","payload":{"type":"web_search_call"}}` + "\n"
	bookmarks, file := store.NewMemory(), r.site.Home+"/rollout.jsonl"
	event := must(r.call(codex, "update_plan", object{}, object{"transcript_path": file, "tool_use_id": "c"}))
	long := search + strings.Repeat(callLine("old", "{}"), 10_000)
	for i, transcript := range []string{callLine("old", search), long, long} {
		r.put(file, transcript)
		if searched := must(Searched(t.Context(), event, codex.SearchLog(event), bookmarks)); searched != (i > 0) {
			t.Errorf("transcript %d: searched is %v", i, searched)
		}
	}
}

func FuzzTranscriptLine(f *testing.F) {
	f.Add([]byte(callLine("c", `{"cmd":"ls"}`)))
	f.Fuzz(func(t *testing.T, line []byte) {
		var found transcribed
		if found.add(line, "c"); found.calls == 0 && staysInSandbox(found.arguments) {
			t.Errorf("a command that is not in %q stays in the sandbox", line)
		}
	})
}
