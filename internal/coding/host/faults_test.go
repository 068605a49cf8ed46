package host

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine/store"
)

func TestSettingsThatCannotBeReadAreNotReplaced(t *testing.T) {
	for _, text := range []string{"{", "\xff\xfe{", strings.Repeat(" ", maxSettingsBytes+1)} {
		for i := range 3 {
			r := newRig(t)
			r.install(codex)
			file := []string{codex.HooksFile(r.site), codexConfigFile(codex, r.site), codex.receiptFile(r.site)}[i]
			r.put(file, text)
			_, installErr := codex.Install(r.site, Setup{})
			_, uninstallErr := codex.Uninstall(r.site)
			canUninstall := i == 1 && len(text) <= maxSettingsBytes // that need not parse TOML
			if installErr == nil || (uninstallErr == nil) != canUninstall || r.text(file) != text {
				t.Errorf("%s was %.5q, and is %.5q: %v, %v", file, text, r.text(file), installErr, uninstallErr)
			}
		}
	}
}

func TestAProjectsSettingsThatCannotBeReadMayUndoOurs(t *testing.T) {
	for h, file := range map[*Host]string{claude: "settings.json", codex: "config.toml", gemini: "settings.json"} {
		for _, text := range []string{"{", strings.Repeat(" ", maxSettingsBytes+1)} {
			r := newRig(t)
			r.install(h)
			r.put(r.work+"/"+h.FolderName+"/"+file, text)
			if h == claude && text == "{" { // it drops that file, and still runs the user's hooks
				r.expect(h.Obstacles(r.site, r.work), "")
			} else {
				r.expect(h.Obstacles(r.site, r.work), file)
			}
			if h.CanConfine() {
				r.expect(r.gaps(h, r.work), file)
			}
		}
	}
}

func TestNothingIsInstalledWithoutAReceipt(t *testing.T) {
	r := newRig(t)
	r.put(r.site.State+"/hook", "a file, where a folder is needed")
	if _, err := claude.Install(r.site, Setup{}); err == nil || r.text(claude.HooksFile(r.site)) != "" {
		t.Errorf("got %v, and the settings %s", err, r.text(claude.HooksFile(r.site)))
	}
}

func TestSettingsThatCannotBeWrittenAreReported(t *testing.T) {
	r := newRig(t)
	r.put(claude.HooksFile(r.site), "{}")
	r.install(claude)
	// No temporary file can be named after so long a name.
	longest := r.work + "/" + strings.Repeat("x", 255)
	r.put(longest, r.text(claude.HooksFile(r.site)))
	if err := os.Remove(claude.HooksFile(r.site)); err != nil {
		t.Fatal(err)
	}
	r.link(longest, claude.HooksFile(r.site))
	_, installErr := claude.Install(r.site, Setup{Sandbox: new(false)})
	if _, err := claude.Uninstall(r.site); err == nil || installErr == nil {
		t.Errorf("got %v and %v", installErr, err)
	}
}

func TestClaudesSettingsCanShowASecretOrBreakARule(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.edit(claude.HooksFile(r.site), "Read(**/.env)", "Read(other)")
	r.put(r.work+"/.claude/settings.json", `{"sandbox": {"filesystem": {"allowRead": ["id_rsa", "~/.ssh"]}}}`)
	r.put(r.work+"/id_rsa", "")
	r.put(r.site.Home+"/.ssh/id", "")
	r.shows(claude, map[string]bool{".env": true, "id_rsa": true, "a/id_rsa": false, "~/.ssh/id": true})
	r.put(r.work+"/.claude/settings.json", `{"permissions": {"deny": ["Edit(!.husky)"]}}`)
	r.expect(r.gaps(claude, r.work), "Edit(!.husky)")
	r.put(r.work+"/.claude/settings.json", `{"sandbox": {"filesystem": {"allowWrite": "/"}}}`)
	r.expect(r.gaps(claude, r.work), "allowWrite")
}

func TestNoGlobIsTrustedToDenyWritesOnLinux(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	var settings claudeSettings
	err := readJSON(claude.HooksFile(r.site), &settings)
	denied := settings.Sandbox.Filesystem.DenyWrite
	if err != nil || runtime.GOOS == "linux" && slices.ContainsFunc(denied, isGlob) {
		t.Errorf("got %q, %v", denied, err)
	}
}

func TestCodexMustNotOpenWhatWeStandOn(t *testing.T) {
	r := newRig(t)
	r.install(codex)
	turn := strings.Replace(r.turnLine(), `"entries":[`,
		`"entries":[{"access":"write","path":{"value":{"kind":"slash_tmp"}}},`, 1)
	r.site.Home, r.site.State = "/home/pat", "/home/pat/.labelseal"
	r.expect(r.codexGaps(turn+callLine("c", `{"cmd":"ls"}`), store.NewMemory()), "write "+r.site.TempFolders()[0])

	r = newRig(t)
	r.install(codex)
	r.site.Program = r.work + "/envelope-tool"
	r.expect(r.gaps(codex, r.work), "write "+r.site.Program)
}

func TestAGlobOfGeminisThatLeavesItsFolderCoversTheDisk(t *testing.T) {
	for tool, argument := range map[string]string{"glob": "pattern", "grep_search": "include_pattern"} {
		if paths := must(newRig(t).call(gemini, tool, object{argument: "../*"}, nil)).Call.Paths; paths[0] != "/" {
			t.Errorf("%s covers %q", tool, paths)
		}
	}
}

func TestTheUsersOwnHooksAreNotTakenForOurs(t *testing.T) {
	r := newRig(t)
	const theirs = `{"type":"prompt"},{"type":"command","command":"lint"}`
	file := claude.HooksFile(r.site)
	r.put(file, `{"hooks": {"PreToolUse": [{"hooks":[]}, {"hooks":[`+theirs+`]}]}, "sandbox": {"enabled": false}}`)
	r.expect(claude.Obstacles(r.site, r.work), "PreToolUse")
	r.install(claude)
	r.expect(r.gaps(claude, r.work), "")
	r.edit(file, `"block"}`, `"block"},`+theirs)
	r.edit(file, "failIfUnavailable", "renamed")
	must(claude.Uninstall(r.site))
	if got := r.text(file); strings.Count(got, theirs) != 2 || strings.Contains(got, " hook run ") {
		t.Errorf("what is left is %s", got)
	}
}

func TestUninstallKeepsAFileThatWasEmpty(t *testing.T) {
	r := newRig(t)
	r.put(claude.HooksFile(r.site), "")
	r.install(claude)
	must(claude.Uninstall(r.site))
	must(os.Stat(claude.HooksFile(r.site)))
}

func TestOthersChoicesForCodexStand(t *testing.T) {
	r := newRig(t)
	r.put(codexConfigFile(codex, r.site), `default_permissions = "mine"`)
	_, err := codex.Install(r.site, Setup{Sandbox: new(true)})
	if err == nil || !strings.Contains(err.Error(), "--sandbox") {
		t.Errorf("got %v, want the way on", err)
	}
	r.put(codexConfigFile(codex, r.site), "")
	r.put(r.site.Root+"/etc/codex/config.toml", "{")
	if _, err := codex.Install(r.site, Setup{Sandbox: new(true)}); err == nil {
		t.Error("the machine's settings, which cannot be read, were overridden")
	}
}

func TestVariablesMoveFoldersAsTheHostsTakeThem(t *testing.T) {
	r := newRig(t)
	for variable, want := range map[string]string{"": r.site.Home + "/.gemini", "/moved": "/moved/.gemini"} {
		if r.env["GEMINI_CLI_HOME"] = variable; gemini.Folder(r.site) != want {
			t.Errorf("got %s, want %s", gemini.Folder(r.site), want)
		}
	}
	r.install(claude)
	r.put(r.work+"/.claude/settings.json", `{"sandbox": {"filesystem": {"allowWrite": ["/srv"]}}}`)
	r.link("/srv", r.work+"/link")
	t.Chdir(r.work)
	r.env["TMPDIR"] = "link"
	r.expect(r.gaps(claude, r.work), "write /srv")
}

func TestARelativePathInTheUsersSettingsIsNotInTheWorkspace(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.edit(claude.HooksFile(r.site), anyWorkspace()+".husky", "./.husky")
	r.expect(r.gaps(claude, r.work), ".husky")
}

func TestASandboxThatOpensTheWholeDiskOpensWhatIsProtected(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.put(r.work+"/.claude/settings.json", `{"sandbox": {"filesystem": {"allowWrite": ["/"]}}}`)
	r.expect(r.gaps(claude, r.work), "write /,")
}

func TestGeminiFollowsTheLongestRuleOfTrust(t *testing.T) {
	r := newRig(t)
	r.install(gemini)
	r.put(gemini.Folder(r.site)+"/trustedFolders.json", `{"/": "TRUST_FOLDER", `+quoted(r.work)+`: "DO_NOT_TRUST"}`)
	for range 100 { // the rules are a map, which has no order
		r.expect(gemini.Obstacles(r.site, r.work), "trust this folder")
	}
}

func TestABookmarkHidesNothingThatCounts(t *testing.T) {
	r := newRig(t)
	r.install(codex)
	long, plain := strings.Repeat(callLine("old", "{}"), 10_000), callLine("c", `{"cmd":"ls"}`)
	bookmarks, leaving := store.NewMemory(), r.turnLine()+long+callLine("c", `{"network":true}`)+long
	r.expect(r.codexGaps(leaving, bookmarks), "leave or widen")
	r.expect(r.codexGaps(leaving+plain, bookmarks), "does not show")

	const search = `{"type":"response_item","payload":{"type":"web_search_call"}}` + "\n"
	bookmarks, file := store.NewMemory(), r.site.Home+"/rollout.jsonl"
	event := must(r.call(codex, "update_plan", object{}, object{"transcript_path": file, "tool_use_id": "c"}))
	r.put(file, long+search[:20]) // Codex is still writing the line
	must(Searched(t.Context(), event, codex.SearchLog(event), bookmarks))
	if r.put(file, long+search); !must(Searched(t.Context(), event, codex.SearchLog(event), bookmarks)) {
		t.Error("the search was missed once its line was whole")
	}
	key := store.Key{Kind: "hook/bookmark", ID: must(bookmarks.List(t.Context(), "hook/bookmark"))[0]}
	damaged := store.NewRecord([]byte(`{"offset": 100, "searched": 7}`), time.Time{})
	must(bookmarks.Swap(t.Context(), key, must(bookmarks.Get(t.Context(), key)).Version, damaged))
	if r.put(file, search+long); !must(Searched(t.Context(), event, codex.SearchLog(event), bookmarks)) {
		t.Error("the search was missed behind a damaged bookmark")
	}
}
