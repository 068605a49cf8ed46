package hostconfig

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A machine has a home folder, and a project that is the working folder.
type machine struct {
	t    *testing.T
	root string
	env  map[string]string
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, root: t.TempDir()}
	m.env = map[string]string{"HOME": m.path("home"), "PATH": "/bin", "KEY": "hunter2", "LABELSEAL_PIN": "our-own"}
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) lookup(name string) (string, bool) {
	value, set := m.env[name]
	return value, set
}

// write puts the machine's root in place of ROOT.
func (m *machine) write(name, text string) {
	m.t.Helper()
	if err := os.MkdirAll(filepath.Dir(m.path(name)), 0o700); err != nil {
		m.t.Fatal(err)
	}
	rooted := strings.ReplaceAll(text, "ROOT", filepath.ToSlash(m.root))
	if err := os.WriteFile(m.path(name), []byte(rooted), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) try(name, text string) (*File, error) {
	m.write(name, text)
	return Load(m.path(name), Environment{Lookup: m.lookup, Dir: m.path("app")})
}

func (m *machine) load(name, text string) *File {
	m.t.Helper()
	file, err := m.try(name, text)
	if err != nil {
		m.t.Fatal(err)
	}
	return file
}

// summary has a line for each server, with those of the tools a, b and c that it hides.
func (m *machine) summary(file *File) string {
	var lines []string
	for _, s := range file.Servers {
		words := slices.Concat([]string{s.Name + ":", strings.Join(s.Command.Args, "|"), s.URL}, s.Command.Env)
		for _, name := range slices.Sorted(maps.Keys(s.Header)) {
			words = append(words, name+"="+s.Header.Get(name))
		}
		words = append(words, "in="+s.Command.Dir, fmt.Sprint("timeout=", s.Timeout),
			fmt.Sprint("start=", s.StartTimeout))
		for _, tool := range []string{"a", "b", "c"} {
			if s.Hides(tool) {
				words = append(words, "-"+tool)
			}
		}
		usual := []string{
			"", "HOME=" + m.env["HOME"], "PATH=/bin", "in=", "timeout=0s", "start=0s",
			"CLAUDE_PROJECT_DIR=" + m.path("app"),
		}
		lines = append(lines,
			strings.Join(slices.DeleteFunc(words, func(w string) bool { return slices.Contains(usual, w) }), " "))
	}
	return filepath.ToSlash(strings.ReplaceAll(strings.Join(lines, "\n"), m.root, "ROOT"))
}

var hostFiles = []struct {
	path, text, want string
	beside           map[string]string
	// entry is part of the gateway's entry, without its spaces.
	entry string
}{{
	path: "home/Library/Claude/claude_desktop_config.json",
	text: `{"globalShortcut": "", "mcpServers": {"db": {"command": "x", "args": ["--port", 80, "$KEY"],
		"env": {"PORT": 80, "TLS": true, "K": "${KEY}", "PATH": "/opt"}}}}`,
	want:  "db: x|--port|80|$KEY K=hunter2 PATH=/opt PORT=80 TLS=true",
	entry: `{"mcpServers":{"labelseal":{"command":"tool","args":["run"],"env":{"KEY":"<thevalueofKEY>"}}}}`,
}, {
	path: "app/.mcp.json",
	text: `{"mcpServers": {"web": {"type": "http", "url": "${BASE:-http://web.test}/mcp", "headers": {"X-Key": "${KEY}"}, "timeout": 600000},
		"my.fs": {"command": "${CLAUDE_PROJECT_DIR}/x"}, "off": {"command": "x"}, "denied": {"command": "x"},
		"menu": {"command": "x"}, "banned": {"command": "x"}}}`,
	beside: map[string]string{
		"app/.claude/settings.local.json": `{"disabledMcpjsonServers": ["off"], "permissions": {"deny": ["mcp__denied", "Bash(rm *)"]}}`,
		"app/.claude/settings.json":       `{"permissions": {"deny": ["mcp__my_fs__a"]}, "deniedMcpServers": [{"serverName": "banned"}]}`,
		"home/.claude/settings.json":      `{"permissions": {"deny": ["mcp__web__*"]}}`,
		"home/.claude.json":               `{"projects": {"ROOT/app": {"disabledMcpServers": ["menu"]}}}`,
	},
	want:  "my.fs: ROOT/app/x in=ROOT/app -a\nweb: http://web.test/mcp X-Key=hunter2 timeout=10m0s -a -b -c",
	entry: `{"type":"stdio","command":"tool","args":["run"],"env":{"KEY":"${KEY}"},"timeout":600000}`,
}, {
	path: "home/.claude.json",
	text: `{"primaryApiKey": "not-ours", "mcpServers": {"all": {"command": "user"}, "both": {"command": "user"}, "off": {"command": "x"}},
		"projects": {"ROOT": {"mcpServers": {"above": {"command": "x"}}}, "ROOT/ap": {"mcpServers": {"other": {"command": "x"}}},
		"ROOT/app": {"history": ["not-ours"], "mcpServers": {"both": {"command": "local"}}, "disabledMcpServers": ["off"]}}}`,
	want:  "all: user\nboth: local",
	entry: `{"mcpServers":{"labelseal":{"type":"stdio"`,
}, {
	path: "app/.cursor/mcp.json",
	text: `{"mcpServers": {"line": {"command": "npx -y pkg"}, "py": {"command": "/my tools/py", "envFile": ".env", "env": {"B": "${env:KEY}"},
		"args": ["${workspaceFolder}${/}s.py", "${userHome}", "${workspaceFolderBasename}"]}}}`,
	beside: map[string]string{"app/.env": "\uFEFF# mine\r\nexport A=\"pa$SWORD\"\r\nB=loses\r\n"},
	want:   "line: npx|-y|pkg in=ROOT/app\npy: /my tools/py|ROOT/app/s.py|ROOT/home|app A=pa$SWORD B=hunter2 in=ROOT/app",
	entry:  `"env":{"KEY":"${env:KEY}"}`,
}, {
	path:  "home/.cursor/mcp.json",
	text:  `{"mcpServers": {"fs": {"command": "x", "args": ["${workspaceFolder}"]}}}`,
	want:  "fs: x|ROOT/app",
	entry: `"env":{"LABELSEAL_WORKSPACE":"${workspaceFolder}"}`,
}, {
	path: "lib/.vscode/mcp.json",
	text: `{"inputs": [{"id": "api-host", "default": "web.test"}], "servers": {
		"vendor/web": {"type": "http", "url": "http://${input:api-host}", "gallery": true, "version": "1"},
		"fs": {"command": "x", "args": ["~/d", "${workspaceFolder}"], "cwd": "sub", "env": {"PATH": null}, "sandboxEnabled": false}}}`,
	want:  "fs: x|ROOT/home/d|ROOT/lib in=ROOT/lib/sub\nvendor-web: http://web.test",
	entry: `{"servers":{"labelseal":{"type":"stdio","command":"tool","args":["run"],"env":{"LABELSEAL_INPUT_API_HOST":"${input:api-host}"}}}}`,
}, {
	path:  "home/Code/User/settings.json",
	text:  `{"editor.fontSize": "not-ours", "mcp": {"servers": {"fs": {"command": "x"}}}}`,
	want:  "fs: x",
	entry: `{"mcp":{"servers":{"labelseal":`,
}, {
	path:  "app/.devcontainer/devcontainer.json",
	text:  `{"customizations": {"vscode": {"mcp": {"servers": {"fs": {"command": "x"}}}}}}`,
	want:  "fs: x in=ROOT/app",
	entry: `{"customizations":{"vscode":{"mcp":{"servers":{"labelseal":`,
}, {
	path: "app/.gemini/settings.json",
	text: `{"mcp": {"allowed": ["FS", "web", "excluded", "toggled", "mine"], "excluded": ["excluded"]}, "tools": {"exclude": ["mcp_web_a"]},
		"mcpServers": {"fs": {"command": "sh", "args": ["$KEY $1"], "env": {"K": "$KEY"}, "includeTools": ["a", "b(x)"], "excludeTools": ["a"]},
		"web": {"httpUrl": "http://web.test", "timeout": "5000", "trust": true},
		"unlisted": {"command": "x"}, "excluded": {"command": "x"}, "toggled": {"command": "x"}, "mine": {"command": "x"}}}`,
	beside: map[string]string{
		"home/.gemini/mcp-server-enablement.json": `{"toggled": {"enabled": false}, "fs": {"enabled": true}}`,
		"home/.gemini/settings.json":              `{"mcp": {"excluded": ["mine"]}}`,
	},
	want:  "fs: sh|hunter2 $1 K=hunter2 in=ROOT/app -a -c\nweb: http://web.test timeout=5s -a",
	entry: `"env":{"KEY":"${KEY}"}}`,
}, {
	path: "home/.codex/config.toml",
	text: `model = "not-ours"
		[mcp_servers.fs]
		command = "sh"
		args = ["${KEY}"]
		env = {N = 1}
		env_vars = ["KEY", {name = "UNSET", source = "local"}]
		cwd = "/srv"
		enabled_tools = ["a", "b"]
		disabled_tools = ["b"]
		startup_timeout_sec = 0.5
		tool_timeout_sec = 300
		tools.a.approval_mode = "prompt"
		[mcp_servers."the web"]
		url = "http://web.test"
		bearer_token_env_var = "KEY"
		http_headers = {A = "1"}
		env_http_headers = {B = "KEY", C = "UNSET"}
		[mcp_servers.off]
		enabled = false
		[mcp_servers.not_here]
		command = "x"`,
	beside: map[string]string{
		"app/.codex/config.toml": "[mcp_servers]\nnot_here.enabled = false\n'the web'.disabled_tools = ['c']",
	},
	want: "fs: sh|${KEY} KEY=hunter2 N=1 in=/srv timeout=5m0s start=500ms -b -c\n" +
		"the-web: http://web.test A=1 Authorization=Bearer hunter2 B=hunter2 -c",
	entry: `[mcp_servers.labelseal]command='tool'args=['run']env_vars=['KEY','UNSET']tool_timeout_sec=300default_tools_approval_mode='prompt'`,
}, {
	path: "app/opencode.jsonc",
	text: `{"tools": {"fs*": false, "fs_a": true}, "permission": {"web_?": "ask", "web_b": "deny", "bash": {"git *": "allow"}},
		"agent": {"plan": {"prompt": "not-ours", "tools": {"*": false, "web_c": false}}}, "mcp": {
		"fs": {"type": "local", "command": ["sh", "${KEY}"], "environment": {"K": "{env:KEY}"}, "timeout": 9000},
		"web": {"type": "remote", "url": "http://web.test", "oauth": false, "headers": {"A": "{file:./token}"}}, "off": {"enabled": false}}}`,
	beside: map[string]string{
		"app/token": "t0ken\n", "home/.config/opencode/opencode.json": `{"tools": {"*": false, "web_a": false}}`,
	},
	want:  "fs: sh|${KEY} K=hunter2 in=ROOT/app start=9s -b -c\nweb: http://web.test A=t0ken -a -b -c",
	entry: `{"mcp":{"labelseal":{"type":"local","command":["tool","run"],"environment":{"KEY":"{env:KEY}"}}},"permission":{"labelseal_*":"ask"}}`,
}, {
	path:   "home/.codeium/windsurf/mcp_config.json",
	text:   `{"mcpServers": {"web": {"serverUrl": "http://web.test/${env:KEY}", "headers": {"A": "${file:~/token}"}, "disabledTools": ["a"]}}}`,
	beside: map[string]string{"home/token": "t0ken\r\n"},
	want:   "web: http://web.test/hunter2 A=t0ken -a",
	entry:  `"env":{"KEY":"${env:KEY}"}`,
}, {
	path: "home/.config/zed/settings.json",
	text: `{"theme": "not-ours", "context_servers": {"new": {"source": "custom", "command": "x", "args": [], "timeout": 90},
		"old": {"command": {"path": "x", "args": ["y"], "env": {"K": "v"}}, "settings": {}}, "web": {"url": "http://web.test"}},
		"agent": {"default_profile": "p", "profiles": {"p": {"context_servers": {"new": {"tools": {"a": false, "b": true}}}}},
		"tool_permissions": {"tools": {"mcp:web:c": {"default": "deny"}}}}}`,
	want:  "new: x timeout=1m30s -a\nold: x|y K=v\nweb: http://web.test -c",
	entry: `{"context_servers":{"labelseal":{"command":"tool","args":["run"],"timeout":120}}}`,
}}

func TestEachHostsOwnFile(t *testing.T) {
	for _, c := range hostFiles {
		t.Run(c.path, func(t *testing.T) {
			m := newMachine(t)
			for name, text := range c.beside {
				m.write(name, text)
			}
			file := m.load(c.path, c.text)
			got := m.summary(file)
			if got != c.want || len(file.Stopped) != 0 || strings.Contains(fmt.Sprint(file.Notes), "does not use") {
				t.Errorf("got\n%s\nwant\n%s\n%v %v", got, c.want, file.Stopped, file.Notes)
			}
			entry, err := file.Entry("", []string{"tool", "run"})
			if !strings.Contains(strings.Join(strings.Fields(entry), ""), c.entry) ||
				strings.Contains(entry, "hunter2") {
				t.Errorf("the entry is %s (%v), want %s", entry, err, c.entry)
			}
			if strings.Contains(string(file.Copy), "not-ours") {
				t.Errorf("the copy has more than the gateway needs:\n%s", file.Copy)
			}
			// The user puts the gateway in place of the servers.
			m.write(c.path, entry)
			name, _ := filepath.Rel(m.root, file.CopyPath)
			if copied := m.load(name, string(file.Copy)); m.summary(copied) != c.want || copied.CopyPath != "" {
				t.Errorf("the copy gives\n%s\nfrom\n%s", m.summary(copied), file.Copy)
			}
		})
	}
}

func TestHostIsKnownByShapeElsewhere(t *testing.T) {
	for text, want := range map[string]*host{
		`{"mcpServers": {"a": {"command": "x"}}}`:                          anyHost,
		`{"mcpServers": {"a": {"command": "x"}}, "mcp": {"excluded": []}}`: gemini,
		`{"servers": {"a": {"command": "x"}}}`:                             vsCode,
		`{"settings": {"mcp": {"servers": {"a": {"command": "x"}}}}}`:      vsCode,
		`{"mcp": {"a": {"command": ["x"]}}}`:                               openCode,
		`{"mcp_servers": {"a": {"command": "x"}}}`:                         codex,
		`{"context_servers": {"a": {"command": "x"}}}`:                     zed,
		`{"projects": {"ROOT": {"mcpServers": {"a": {"command": "x"}}}}}`:  claudeCode,
	} {
		if file := newMachine(t).load("mine.json", text); file.host != want || file.CopyPath != "" {
			t.Errorf("%s is taken for %q, with the copy %q", text, file.host.Name, file.CopyPath)
		}
	}
}

const cleanConfig = `{"mcpServers": {
  "fs": {"command": "serve", "args": ["//srv", "${env:PATH}"], "env": {"K": "${KEY}", "MODE": "${UNSET:-ro}"}},
  "web": {"type": "http", "url": "https://web.example/mcp", "headers": {"authorization": "Bearer ${KEY}"}}
}}`

func TestConfigAsPeopleSaveIt(t *testing.T) {
	const want = "fs: serve|//srv|/bin K=hunter2 MODE=ro\nweb: https://web.example/mcp Authorization=Bearer hunter2"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanConfig)
	change := func(old, replacement string) string { return strings.ReplaceAll(cleanConfig, old, replacement) }
	m := newMachine(t)
	for name, text := range map[string]string{
		"clean":           cleanConfig,
		"byte-order mark": "\uFEFF" + cleanConfig,
		"UTF-16":          utf16,
		"CRLF":            change("\n", "\r\n"),
		"comments":        "/* mine */" + change("\n", " // note\r\n") + "// the end",
		"trailing commas": change(`"]`, `",]`),
		"letter case":     change(`"mcpServers"`, `"MCPServers"`),
		"spaces":          change(`"serve"`, `" serve "`),
		"nulls":           change(`"type": "http"`, `"command": null, "env": null, "disabled": null`),
		"VS Code":         change(`"mcpServers"`, `"inputs": [], "servers"`),
		"a host's keys":   change(`"web":`, `"old": {"disabled": true}, "web":`),
	} {
		if got := m.summary(m.load("mcp.json", text)); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestBadEntryStopsOnlyItsServer(t *testing.T) {
	m := newMachine(t)
	m.env["LEFT"], m.env["BROKEN"] = "${env:LEFT}", "hunter2\nX: y"
	m.write("app/bad.env", "hunter2 !")
	for entry, want := range map[string]string{
		`5`:                                                          "must be an object",
		`{}`:                                                         `either "command" or "url"`,
		`{"command": "x"}, "bad": {}`:                                "two entries",
		`{"command": "x", "Command": "y"}`:                           "has both",
		`{"command": "x", "args": "hunter2"}`:                        `"args" has the wrong type`,
		`{"command": "x", "args": [null]}`:                           `"args" has the wrong type`,
		`{"command": "x", "disabled": "yes"}`:                        `"disabled" has the wrong type`,
		`{"command": "x", "includeTools": "a"}`:                      `"includeTools" has the wrong type`,
		`{"command": "x", "env": {"A": 1, "A": 2}}`:                  "duplicate",
		`{"command": "${NOT_SET}"}`:                                  `"${NOT_SET}" is not set`,
		`{"command": "${env:LEFT}"}`:                                 "is not set",
		`{"command": "${command:pick}"}`:                             "only the host knows",
		`{"url": "${input:address}"}`:                                "LABELSEAL_INPUT_ADDRESS",
		`{"url": "hunter2.example"}`:                                 "not an http",
		`{"url": "unix:///run/mcp.sock"}`:                            "not an http",
		`{"type": "SSE", "url": "http://a.test"}`:                    "HTTP+SSE",
		`{"type": "ws", "url": "http://a.test"}`:                     "only stdio and streamable HTTP",
		`{"command": "x", "sandboxEnabled": true}`:                   "no sandbox",
		`{"command": "x", "remote": true}`:                           "own machine",
		`{"command": "x", "envFile": "missing.env"}`:                 "missing.env",
		`{"command": "x", "envFile": "bad.env"}`:                     "NAME=VALUE",
		`{"command": "x", "tool_timeout_sec": -1}`:                   "below zero",
		`{"command": "x", "env_vars": [{"source": "remote"}]}`:       "local variables",
		`{"url": "http://a.test", "oauth": {"clientId": "hunter2"}}`: "OAuth",
		`{"url": "http://a.test", "headersHelper": "x"}`:             "runs no program",
		`{"url": "http://a.test", "bearer_token_env_var": "NO"}`:     `"NO" is not set`,
		`{"url": "http://a.test", "headers": {"A": "${BROKEN}"}}`:    "line break",
		`{"command": "x", "args": ["mcp", "gateway", "--config", "ROOT/app/.vscode/mcp.json"]}`: "the gateway itself",
	} {
		file := m.load("app/.vscode/mcp.json", `{"servers": {"bad": `+entry+`, "good": {"command": "x"}}}`)
		faults := fmt.Sprint(file.Faults())
		if m.summary(file) != "good: x in=ROOT/app" || !strings.Contains(faults, `server "bad" is stopped`) ||
			!strings.Contains(faults, want) || strings.Contains(faults, "hunter2") {
			t.Errorf("%s: got %s and %s, want %s", entry, m.summary(file), faults, want)
		}
	}
}

func TestBadFileNamesTheCause(t *testing.T) {
	const server = `"mcpServers": {"a": {"command": "x"}}`
	m := newMachine(t)
	m.write("app/.claude/settings.json", "{")
	for _, c := range [][3]string{
		{"mcp.json", `{"mcpServers": {}}`, "lists no server"},
		{"mcp.json", `[]`, "must be an object"},
		{"mcp.json", `{"a": 1 "b": 2}`, "not JSON: line 1"},
		{"mcp.json", `{"a": "hunter2\q"}`, "not JSON"},
		{"mcp.json", `{"a": hunter2}`, "not in quotes"},
		{"mcp.json", "\r\n", "it is empty"},
		{"mcp.json", strings.Repeat("[", maxBrackets), "not JSON"},
		{"mcp.json", strings.Repeat("[", maxBrackets+1), "more than"},
		{"mcp.json", `{` + server + `, "servers": {}}`, "keep one"},
		{"mcp.json", `{"mcpServers": {"labelseal ": {"command": "x"}}}`, "the gateway keeps"},
		{"mcp.json", `{` + server + `, "mcp": {"allowed": "b"}}`, `"mcp.allowed" has the wrong type`},
		{"mcp.json", `{` + server + `, "admin": {"mcp": {"enabled": false}}}`, "turned on"},
		{"mcp.json", `{"context_servers": {"a": {"settings": {}}}}`, "only Zed"},
		{"config.toml", "[mcp_servers.a]\ncommand = hunter2", "not TOML: line 2"},
		{"app/.mcp.json", `{` + server + `}`, "settings.json, which may turn servers off"},
	} {
		_, err := m.try(c[0], c[1])
		if !strings.Contains(fmt.Sprint(err), c[2]) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%.60s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestUnusedSettingsAreNamed(t *testing.T) {
	file := newMachine(t).load("mcp.json",
		`{"mcpServers": {"a": {"command": "x", "readOnly": true, "timeout": 60, "env": {"K": "$KEY"}}}}`)
	for _, want := range []string{`"readOnly"`, `"timeout"`, `"K" as it is written`} {
		if !strings.Contains(fmt.Sprint(file.Notes), want) {
			t.Errorf("no %s in %q", want, file.Notes)
		}
	}
}

func TestServerNames(t *testing.T) {
	m := newMachine(t)
	file := m.load("mcp.json", strings.ReplaceAll(`{"mcpServers": {"a.b_c": X, "my files": X, "my-files": {"command": "own"},
		"p/q": X, "p q": X, "_x__y_": X, "文件": X, "邮件": X}}`, "X", `{"command": "x"}`))
	if got, want := m.summary(file), "39932f24: x\n"; !strings.Contains(got, want) || len(file.Servers) != 5 ||
		!strings.Contains(got, "a.b_c: x") || !strings.Contains(got, "my-files: own\nx-y: x") {
		t.Errorf("got\n%s", got)
	}
	if got := slices.Sorted(maps.Keys(file.Stopped)); !slices.Equal(got, []string{"my files", "p-q"}) {
		t.Errorf("stopped %q", got)
	}
}

func TestRoots(t *testing.T) {
	m := newMachine(t)
	for roots, want := range map[string]string{
		`null`: "false true []", `true`: "true true []", `false`: "false false []", `[]`: "false false []",
		`["data", "~/d"]`: fmt.Sprint(false, false, []string{m.path("app/data"), m.path("home/d")}),
	} {
		got := m.load("mcp.json", `{"mcpServers": {"a": {"command": "x", "roots": `+roots+`}}}`).Servers[0].Roots
		if fmt.Sprint(got.FromHost, got.Folders == nil, got.Folders) != want {
			t.Errorf("%s: got %#v", roots, got)
		}
	}
}

// Each server that is accepted can be named and reached in just one way, gets none
// of our own variables unless the file names them, and is the same in the copy.
func FuzzConfig(f *testing.F) {
	for i, c := range hostFiles {
		f.Add(uint(i), c.text)
	}
	f.Add(uint(0), "\uFEFF{/**/\"servers\":{\"a_b\":{\"Command\":\"${PATH:-}\",},},}//")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, which uint, text string) {
		if plain := strings.ToLower(text); strings.Contains(plain, "file") || strings.ContainsAny(plain, "\\\x00") {
			// so that it reads nothing on this machine
			text = strings.NewReplacer("f", "", "F", "", `\`, "", "\x00", "").Replace(text)
		}
		m := &machine{t: t, root: root, env: map[string]string{"KEY": "hunter2", "LABELSEAL_PIN": "our-own"}}
		env := Environment{Lookup: m.lookup, Dir: root}
		file, err := parse(m.path(hostFiles[which%uint(len(hostFiles))].path), []byte(text), env)
		if err != nil {
			return
		}
		for _, s := range file.Servers {
			if mcpwire.CheckServerName(s.Name) != nil ||
				(s.URL == "") == (s.Command.Args == nil) || file.Stopped[s.Name] != nil {
				t.Fatalf("accepted %+v", s)
			}
		}
		if strings.Contains(m.summary(file), "our-own") && !strings.Contains(text, "LABELSEAL_PIN") &&
			!strings.Contains(text, "our-own") {
			t.Fatal("a server gets a variable that the file does not name")
		}
		copied, err := parse(file.CopyPath, file.Copy, env)
		if err != nil || m.summary(copied) != m.summary(file) ||
			!reflect.DeepEqual(copied.Variables(), file.Variables()) {
			t.Fatalf("the copy differs: %v\n%s", err, file.Copy)
		}
	})
}
