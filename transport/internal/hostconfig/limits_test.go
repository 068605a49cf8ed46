package hostconfig

import (
	"slices"
	"strings"
	"testing"
)

func TestLimitsFollowAHostsMovedSettings(t *testing.T) {
	const servers = `{"mcpServers": {"s": {"command": "x"}}}`
	for _, c := range []struct{ variable, config, text, settings, rule string }{
		{
			"CLAUDE_CONFIG_DIR", "app/.mcp.json", servers, "moved/settings.json",
			`{"permissions": {"deny": ["mcp__s__a"]}}`,
		},
		{"GEMINI_CLI_HOME", "app/.gemini/settings.json", servers,
			"moved/.gemini/settings.json", `{"tools": {"exclude": ["s__a"]}}`},
		{"GEMINI_CLI_HOME", "moved/.gemini/settings.json", servers,
			"app/.gemini/settings.json", `{"tools": {"exclude": ["s__a"]}}`},
		{"XDG_CONFIG_HOME", "app/opencode.json", `{"mcp": {"s": {"command": ["x"]}}}`,
			"moved/opencode/opencode.json", `{"tools": {"s_a": false}}`},
		{"XDG_CONFIG_HOME", "app/.zed/settings.json", `{"context_servers": {"s": {"command": "x"}}}`,
			"moved/zed/settings.json", `{"agent": {"tool_permissions": {"tools": {"mcp:s:a": {"default": "deny"}}}}}`},
	} {
		m := newMachine(t)
		m.env[c.variable] = m.path("moved")
		m.write(c.settings, c.rule)
		file := m.load(c.config, c.text)
		if !file.Servers[0].Hides("a") || file.Servers[0].Hides("b") || !slices.Contains(file.Variables(), c.variable) {
			t.Errorf("%s: got %s, which is passed %v", c.settings, m.summary(file), file.Variables())
		}
	}
}

func TestOpenCodesOtherFileInTheFolderCounts(t *testing.T) {
	m := newMachine(t)
	m.write("app/opencode.jsonc", `{"tools": {"s_a": false}}`)
	if file := m.load("app/opencode.json", `{"mcp": {"s": {"command": ["x"]}}}`); !file.Servers[0].Hides("a") {
		t.Errorf("got %s", m.summary(file))
	}
}

func TestAToolThatItsOwnTableTurnsOffIsHidden(t *testing.T) {
	m := newMachine(t)
	file := m.load("mcp.json", `{"mcpServers": {"s": {"command": "x",
		"tools": {"a": {"enabled": false}, "b": {"enabled": true}, "c": {"disabled": true}}}}}`)
	if got := m.summary(file); got != "s: x -a -c" {
		t.Errorf("got %s", got)
	}
}

func TestTheCopyKeepsAProjectFromItsParentsServers(t *testing.T) {
	m := newMachine(t)
	file := m.load("home/.claude.json", `{"mcpServers": {"all": {"command": "x"}}, "projects": {
		"ROOT": {"mcpServers": {"above": {"command": "x"}}}, "ROOT/app": {"mcpServers": {}}}}`)
	if got, want := m.summary(m.load("home/.claude.labelseal", string(file.Copy))), m.summary(file); got != want {
		t.Errorf("the copy has\n%s\nand the original\n%s", got, want)
	}
}

func TestATOMLFaultQuotesNoValue(t *testing.T) {
	for _, secret := range []string{
		"31415926535897932384626433", "0x31415926535897932384626433", "3141592e999999",
		"3141592abc", "hunter2", `"3141592\q"`,
	} {
		_, err := newMachine(t).try("config.toml", "[mcp_servers.s]\ncommand = 'x'\nenv.KEY = "+secret+"\n")
		if err == nil || !strings.Contains(err.Error(), "line 3") {
			t.Fatalf("%s: got %v", secret, err)
		}
		if strings.Contains(err.Error(), "3141592") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
