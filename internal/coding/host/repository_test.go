package host

import "testing"

func TestOuterSettingsOnlyWiden(t *testing.T) {
	for local, want := range map[string]string{
		`{"sandbox": {"enabled": true}, "permissions": {"allow": ["Bash"]}}`: "",

		`{"sandbox": {"failIfUnavailable": false}}`:               "turns the sandbox off",
		`{"sandbox": {"excludedCommands": ["git"]}}`:              "sandbox.excludedCommands",
		`{"sandbox": {"filesystem": {"allowWrite": ["/opt"]}}}`:   "write /opt",
		`{"permissions": {"allow": ["WebFetch(domain:a.test)"]}}`: "",
		`{"sandbox": `: "settings.local.json",
	} {
		r := newRig(t)
		r.install(claude)
		r.put(r.work+"/.git/HEAD", "")
		r.put(r.work+"/made/.git/HEAD", "")
		r.put(r.site.Root+"/tree/.git", "gitdir: ../work/.git/worktrees/tree\r\n")
		r.put(r.work+"/.claude/settings.local.json", local)
		for _, place := range []string{"/work/a/b", "/work/made", "/tree", "/tree/a"} {
			r.expect(r.gaps(claude, r.site.Root+place), want)
		}
	}
}

func TestARepositoryOfDotfilesHoldsNoOther(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.put(r.site.Home+"/.git/HEAD", "")
	r.put(r.site.Home+"/.claude/settings.local.json", `{"sandbox": {"enabled": false}}`)
	r.put(r.site.Home+"/app/.git/HEAD", "")
	r.expect(r.gaps(claude, r.site.Home+"/app/src"), "")
	r.expect(r.gaps(claude, r.site.Home+"/notes"), "turns the sandbox off")
}

func TestACodexProfileInheritsItsGaps(t *testing.T) {
	r := newRig(t)
	r.put(codexConfigFile(codex, r.site), `default_permissions = "a"
		permissions.a.extends = "b"
		permissions.b = {extends = "a", network.enabled = true}`)
	r.expect(r.gaps(codex, r.work), "network")
}
