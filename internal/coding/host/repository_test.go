package host

import "testing"

func TestOuterSettingsOnlyWiden(t *testing.T) {
	for local, want := range map[string]string{
		`{"sandbox": {"enabled": true}, "permissions": {"allow": ["Bash"]}}`: "",

		`{"sandbox": {"failIfUnavailable": false}}`:               "turns the sandbox off",
		`{"sandbox": {"excludedCommands": ["git"]}}`:              "sandbox.excludedCommands",
		`{"sandbox": {"filesystem": {"allowWrite": ["/opt"]}}}`:   "write /opt",
		`{"permissions": {"allow": ["WebFetch(domain:a.test)"]}}`: "a.test",
		`{"sandbox": `: "settings.local.json",
	} {
		r := newRig(t)
		r.install(claude)
		r.put(r.work+"/.git/HEAD", "")
		r.put(r.work+"/made/.git/HEAD", "")
		r.put(r.site.Root+"/tree/.git", "gitdir: ../work/.git/worktrees/tree\r\n")
		r.put(r.work+"/.claude/settings.local.json", local)
		for _, place := range []string{"/work/a/b", "/work/made", "/tree", "/tree/a"} {
			r.expect(claude.Gaps(r.site, r.site.Root+place, testSecrets), want)
		}
	}

	r := newRig(t)
	r.install(claude)
	r.put(r.work+"/.git/HEAD", "")
	r.put(r.work+"/.env.local", "")
	r.put(r.work+"/.claude/settings.local.json", `{"sandbox": {"filesystem": {"denyRead": [".env.local"]}}}`)
	r.expect(claude.Gaps(r.site, r.work+"/a", testSecrets), "read "+r.work+"/.env.local")
	r.put(r.work+"/a/.claude/settings.json", `{"sandbox": {"filesystem": {"denyRead": ["../.env.local"]}}}`)
	r.expect(claude.Gaps(r.site, r.work+"/a", testSecrets), "")
}

func TestARepositoryOfDotfilesHoldsNoOther(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.put(r.site.Home+"/.git/HEAD", "")
	r.put(r.site.Home+"/.claude/settings.local.json", `{"sandbox": {"enabled": false}}`)
	r.put(r.site.Home+"/app/.git/HEAD", "")
	r.expect(claude.Gaps(r.site, r.site.Home+"/app/src", testSecrets), "")
	r.expect(claude.Gaps(r.site, r.site.Home+"/notes", testSecrets), "turns the sandbox off")
}

func TestCommandsMustNotWriteTheTopOfTheRepository(t *testing.T) {
	r := newRig(t)
	r.env["TMPDIR"] = r.site.Root // Codex lets commands write there
	r.install(codex)
	r.put(r.work+"/.git/hooks/stand-in", "")
	r.expect(codex.Gaps(r.site, r.work+"/a", testSecrets), "")
	r.put(r.work+"/.git/HEAD", "")
	r.expect(codex.Gaps(r.site, r.work+"/a", testSecrets), "write "+r.work+"/.git/hooks")
}

func TestACodexProfileInheritsItsGaps(t *testing.T) {
	r := newRig(t)
	r.put(codexConfigFile(codex, r.site), `default_permissions = "a"
		permissions.a.extends = "b"
		permissions.b = {extends = "a", network.enabled = true}`)
	r.expect(codex.Gaps(r.site, r.work, testSecrets), "network")
}
