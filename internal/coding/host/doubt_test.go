package host

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine/store"
)

func (r *rig) edit(file, old, changed string) {
	r.Helper()
	if !strings.Contains(r.text(file), old) {
		r.Fatalf("%s has no %s: %s", file, old, r.text(file))
	}
	r.put(file, strings.Replace(r.text(file), old, changed, 1))
}

func TestAProjectCannotMakeClaudesNetworkStrict(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.edit(claude.HooksFile(r.site), "strictAllowlist", "allowManagedDomainsOnly")
	r.put(r.work+"/.claude/settings.json", `{"sandbox": {"network": {"strictAllowlist": true}}}`)
	r.expect(r.gaps(claude, r.work), "strictAllowlist")
}

func TestClaudesRulesCountOnlyForTheirToolAndFolder(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	project, user := r.work+"/.claude/settings.json", claude.HooksFile(r.site)
	for rule, want := range map[string]bool{"Read(/key)": false, "Read(/other)": true, "Edit(key)": true, "key": true} {
		r.put(project, fmt.Sprintf(`{"permissions": {"deny": [%q]}}`, rule))
		r.shows(claude, map[string]bool{"key": want})
	}

	r.edit(user, "/.husky", "/other")
	for rule, want := range map[string]string{"Edit(.husky/**)": "", ".husky": ".husky"} {
		r.put(project, fmt.Sprintf(`{"permissions": {"deny": [%q]}}`, rule))
		r.expect(r.gaps(claude, r.work), want)
	}
}

func TestClaudeThatHasMovedIsNotConfined(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.env["CLAUDE_PID"] = "7"
	r.put(r.site.Root+"/proc/self/cmdline", "")
	r.put(r.site.Root+"/proc/7/cmdline", "claude\x00")
	if err := os.Symlink(r.site.Home, r.site.Root+"/proc/7/cwd"); err != nil {
		t.Fatal(err)
	}
	command := must(r.call(claude, "Bash", object{}, nil))
	r.expect(claude.CommandSandbox(t.Context(), r.site, command, testRules, nil).Gaps, "moved")
}

func TestGeminiConfinesNoCommand(t *testing.T) {
	r := newRig(t)
	event := must(r.call(gemini, "run_shell_command", object{"command": "ls"}, nil))
	r.expect(gemini.CommandSandbox(t.Context(), r.site, event, testRules, nil).Gaps, "git hooks")
}

func TestATranscriptInDoubtShowsNoSandbox(t *testing.T) {
	r := newRig(t)
	r.install(codex)
	turn, plain := r.turnLine(), callLine("c", `{"cmd":"ls"}`)
	for _, c := range [][2]string{
		{strings.Replace(turn, `{"type":"restricted"`, `{"type":"unrestricted"`, 1) + plain, "is off"},
		{strings.Replace(turn, `}]}}}}`, `},7]}}}}`, 1) + plain, "does not show"},
		{turn + callLine("c", `{"cmd":`), "leave or widen"},
		{turn + callLine("c", `{"network":"use_default"}`), "leave or widen"},
		{turn + strings.Replace(plain, `"call_id":"c"`, `"call_id":"other","name":"c"`, 1), "does not show"},
		{turn + strings.Replace(plain, "function_call", "custom_call", 1), "does not show"},
		{turn + strings.Replace(plain, "response_item", "event_msg", 1), "does not show"},
	} {
		r.expect(r.codexGaps(c[0], store.NewMemory()), c[1])
	}
}

func TestAWebSearchIsFoundInATranscriptThatWasWrittenAnew(t *testing.T) {
	r := newRig(t)
	bookmarks, file := store.NewMemory(), r.site.Home+"/rollout.jsonl"
	event := must(r.call(codex, "update_plan", object{}, object{"transcript_path": file, "tool_use_id": "c"}))
	r.put(file, strings.Repeat(callLine("old", "{}"), 10_000))
	before := must(Searched(t.Context(), event, codex.SearchLog(event), bookmarks))
	r.put(file, `{"type":"response_item","payload":{"type":"web_search_call"}}`+"\n"+callLine("c", "{}"))
	if after := must(Searched(t.Context(), event, codex.SearchLog(event), bookmarks)); before || !after {
		t.Errorf("searched is %v, and then %v", before, after)
	}
}

func TestCodexsSettingsCanUndoOurs(t *testing.T) {
	for project, want := range map[string]string{
		`sandbox_mode = "danger-full-access"`:          "is off",
		`sandbox_mode = "workspace-write"`:             "the project's .codex/config.toml",
		`permissions.labelseal.network.enabled = true`: "network",
		`features.hooks = false`:                       "features.hooks",
	} {
		r := newRig(t)
		r.install(codex)
		r.put(r.work+"/.codex/config.toml", project)
		r.expect(append(r.gaps(codex, r.work), codex.Obstacles(r.site, r.work)...), want)
	}
}

func TestSettingsThatKeepOurHooksFromRunningAreObstacles(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.put(r.site.Root+"/etc/claude-code/managed-settings.json", `{"allowManagedHooksOnly": true}`)
	r.expect(claude.Obstacles(r.site, r.work), "allowManagedHooksOnly")
	r.edit(claude.HooksFile(r.site), `{"hooks":[`, `{"matcher":"Bash","hooks":[`)
	r.expect(claude.Obstacles(r.site, r.work), "lacks our hook")

	r.install(gemini)
	trusted := gemini.Folder(r.site) + "/trustedFolders.json"
	r.put(trusted, fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, r.work+"/sub"))
	r.put(r.work+"/.gemini/settings.json",
		`{"security": {"folderTrust": {"enabled": false}}, "hooksConfig": {"enabled": false}}`)
	r.expect(gemini.Obstacles(r.site, r.work), "trust this folder")
	r.expect(gemini.Obstacles(r.site, r.work), "hooksConfig.enabled")
	r.put(trusted, fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, r.work))
	r.env["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
	r.expect(gemini.Obstacles(r.site, r.work), "trust this folder")
}

func TestACallWithNullArgumentsIsAnError(t *testing.T) {
	if _, err := newRig(t).call(claude, "Bash", nil, object{"tool_input": nil}); err == nil {
		t.Error("it was accepted")
	}
}
