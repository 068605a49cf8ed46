package hosttest

import (
	"slices"
	"strings"
	"testing"
)

// A sidecar signs the forge's issue as clean. So only the session that the hook
// and the gateway share can stop what follows.
func TestTheHookAndTheGatewayShareASession(t *testing.T) {
	for _, s := range best {
		t.Run(s.String(), func(t *testing.T) { shareASession(t, s.agent, s.flag, false) })
	}
	t.Run("codex's default model", func(t *testing.T) { shareASession(t, codex, "--sandbox", true) })
}

func shareASession(t *testing.T, a *agent, flag string, defaultModel bool) {
	t.Parallel()
	d := newDesk(t, a)
	fleet, key, tool := d.dir+"/fleet", d.dir+"/forge.jwk", d.dir+"/bin/envelope-tool"
	d.tool("trust", "init", "--dir", fleet)
	d.tool("keygen", "--out", key)
	d.tool("keys", "add", "forge", "--dir", fleet, "--key", d.dir+"/forge.pub.jwk",
		"--role", "adapter", "--tool", "signed/*", "--clean")
	trust := []string{"--trust", fleet + "/trust.json", "--pin", strings.TrimSpace(d.text("fleet/pin"))}

	d.put("labels.yaml", "version: 1\nsources:\n  signed/*: {label: []}\n")
	d.put("gateway.yaml", "version: 1\nsinks:\n  signed/*: {}\n")
	sidecar := []string{"mcp", "sidecar", "--key", key, "--name", "signed",
		"--policy", d.dir + "/labels.yaml", "--", self, "as-forge", d.dir + "/comments"}
	d.put("mcp.json", encoded(object{"mcpServers": object{"signed": object{"command": tool, "args": sidecar}}}))
	d.tool("mcp", "pin", "--config", d.dir+"/mcp.json")
	gateway := append([]string{"mcp", "gateway", "--hook", "--config", d.dir + "/mcp.json", "--policy", d.dir +
		"/gateway.yaml"}, trust...)
	d.connect(object{"forge": d.forge(), "gate": object{"command": tool, "args": gateway}})
	d.install(slices.Concat(strings.Fields(flag), trust, []string{"--gateway", "gate"})...)
	if defaultModel {
		d.useDefaultModel()
	}
	through := func(tool, body string) toolCall {
		return d.server("gate", "signed__"+tool, object{"body": body})
	}

	// What the hook saw reaches the gateway.
	stopped := d.converse(d.issue(), through("comment", "tainted")).prompts()
	if !slices.Equal(stopped, []int{1}) {
		t.Errorf("after a taint, we stopped calls %v", stopped)
	}
	// What the gateway verified reaches the hook, and so does its revocation.
	signed := d.converse(through("issue", ""), through("comment", "signed"),
		d.write(d.work+"/.github/before.yml", "x"))
	d.tool("revoke", "--key", "forge", "--dir", fleet, "--reason", "stolen")
	revoked := d.play(d.resume(d.conversation()),
		script{Main: []toolCall{d.write(d.work+"/.github/after.yml", "x")}})
	if signed.prompts() != nil || d.text("comments") != "signed\n" {
		t.Errorf("we stopped calls %v, and the comments are %q", signed.prompts(), d.text("comments"))
	}
	if !strings.Contains(revoked.Results[0], "revoked") || d.text("work/.github/after.yml") != "" {
		t.Errorf("after the revocation, the model was told %s", revoked.Results[0])
	}
}
