package host

import (
	"strings"
	"testing"
)

func TestInstallOverridesNoChoiceOfApprovals(t *testing.T) {
	const table = "[approval_policy.granular]\nrules = false\nmcp_elicitations = false\nsandbox_approval = "
	for _, c := range []struct{ own, machine, gap string }{
		{own: `approval_policy = "never"`},
		{own: table + "false"},
		{own: table + "true", gap: codexApprovals},
		{own: `approval_policy = "on-request" # labelseal` + "\n", gap: codexApprovals},
		{own: "[projects.'/other']\ntrust_level = 'untrusted'", gap: "from a script"},
		{machine: `approval_policy = "on-request"`, gap: "from a script"},
	} {
		r := newRig(t)
		file := codexConfigFile(codex, r.site)
		r.put(file, c.own)
		r.put(r.site.Root+"/etc/codex/config.toml", c.machine)
		r.install(codex)
		if got := r.text(file); strings.Contains(got, codexApprovals) || !strings.HasSuffix(got, c.own) {
			t.Errorf("%+v became\n%s", c, got)
		}
		r.expect(r.gaps(codex, r.work), c.gap)
		if must(codex.Uninstall(r.site)); r.text(file) != c.own {
			t.Errorf("%+v is left as %q", c, r.text(file))
		}
	}
}

func TestALaterChoiceOfApprovalsStands(t *testing.T) {
	r := newRig(t)
	file := codexConfigFile(codex, r.site)
	r.put(file, "[tui]\nx = 1\n")
	r.install(codex)
	r.expect(r.gaps(codex, r.work), "")
	installed := r.text(file)

	for own, gap := range map[string]string{
		`approval_policy = "on-request"`:                   "from a script",
		`approval_policy.granular.sandbox_approval = true`: "widen",
	} {
		r.put(r.work+"/.codex/config.toml", own)
		r.expect(r.gaps(codex, r.work), gap)
	}

	r.expect(codex.Overrides(r.site), "")
	r.put(file, installed+"[projects.'/other']\ntrust_level = 'untrusted'\n")
	r.expect(codex.Overrides(r.site), "untrusted project")
	if r.install(codex); strings.Contains(r.text(file), "approval_policy") {
		t.Errorf("with an untrusted project, a second install left\n%s", r.text(file))
	}
	r.expect(codex.Overrides(r.site), "")

	edited := strings.Replace(codexApprovals, "rules = true", "rules = false", 1)
	r.put(file, strings.Replace(installed, codexApprovals, edited, 1))
	if must(codex.Uninstall(r.site)); r.text(file) != edited+ownLine+"\n[tui]\nx = 1\n" {
		t.Errorf("left %q", r.text(file))
	}
}
