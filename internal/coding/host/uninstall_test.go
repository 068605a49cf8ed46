package host

import (
	"strings"
	"testing"
)

func TestAUsersLineWithOurCommentIsKept(t *testing.T) {
	const own = "[mcp_servers.gate] # labelseal\ncommand = \"envelope-tool\" # labelseal\n"
	r := newRig(t)
	r.put(codexConfigFile(codex, r.site), own)
	r.install(codex)
	must(codex.Uninstall(r.site))
	if got := r.text(codexConfigFile(codex, r.site)); got != own {
		t.Errorf("left %q", got)
	}
}

func TestUninstallTakesOurHookOutOfASharedGroup(t *testing.T) {
	r := newRig(t)
	file := claude.HooksFile(r.site)
	r.install(claude)
	r.put(file, strings.Replace(r.text(file), `{"hooks":[`, `{"hooks":[{"type":"command","command":"mine"},`, 1))
	must(claude.Uninstall(r.site))
	if got := r.text(file); strings.Contains(got, " hook run ") || !strings.Contains(got, "mine") {
		t.Errorf("left %s", got)
	}
}
