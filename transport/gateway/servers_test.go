package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

const cleanConfig = `{"mcpServers": {
  "fs": {"command": "serve", "args": ["//srv", "${env:PATH}"], "env": {"KEY": "${API_KEY}", "MODE": "${UNSET:-ro}"}},
  "web": {"type": "http", "url": "https://web.example/mcp", "headers": {"authorization": "Bearer ${API_KEY}"}}
}}`

func testEnv(name string) (string, bool) {
	value, set := map[string]string{"PATH": "/bin", "API_KEY": "hunter2", "LABELSEAL_PIN": "our-own", "SSH_AUTH_SOCK": "our-own"}[name]
	return value, set
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	want, err := parseServers([]byte(cleanConfig), testEnv)
	if err != nil {
		t.Fatal(err)
	}
	fs, web := want.list[0].Command, want.list[1]
	if !slices.Equal(fs.Args, []string{"serve", "//srv", "/bin"}) || !slices.Equal(fs.Env, []string{"PATH=/bin", "KEY=hunter2", "MODE=ro"}) ||
		web.Header.Get("Authorization") != "Bearer hunter2" {
		t.Fatalf("got %+v", want.list)
	}
	if printed := fmt.Sprintf("%v %+v %#v", want, want, &want); strings.Contains(printed, "hunter2") {
		t.Errorf("a secret printed: %s", printed)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanConfig)
	change := func(old, replacement string) string { return strings.ReplaceAll(cleanConfig, old, replacement) }
	for name, text := range map[string]string{
		"byte-order mark": "\uFEFF" + cleanConfig,
		"UTF-16":          utf16,
		"CRLF":            change("\n", "\r\n"),
		"comments":        "/* mine */" + change("\n", " // note\r\n") + "// the end",
		"trailing commas": change(`"]`, `",]`),
		"letter case":     change(`"mcpServers"`, `"MCPServers"`),
		"spaces":          change(`"serve"`, `" serve "`),
		"VS Code":         change(`"mcpServers"`, `"inputs": [], "servers"`),
		"a host's keys":   change(`"web":`, `"old": {"disabled": true}, "web":`),
	} {
		if got, err := parseServers([]byte(text), testEnv); err != nil || !reflect.DeepEqual(got.list, want.list) {
			t.Errorf("%s: got %+v, %v", name, got.list, err)
		}
	}
}

func TestBadConfigNamesTheCause(t *testing.T) {
	for servers, want := range map[string]string{
		``:                                            "lists no server",
		`"a": {"command": "x"} "b": {}`:               "not JSON: line 1",
		`"a": {"command": "hunter2\q"}`:               "not JSON",
		`"a": {"command": "x"}, "a": {}`:              "duplicate",
		"\n" + `"a": {"env": {"PORT": 80}}`:           `line 2: "/mcpServers/a/env/PORT" must be a string`,
		`"a": {"args": "x"}`:                          "wrong type",
		`"a": {}`:                                     `either "command" or "url"`,
		`"a": {"url": "hunter2.example"}`:             "not an http",
		`"a": {"type": "SSE", "url": "x"}`:            "HTTP+SSE",
		`"a": {"command": "${NOT_SET}"}`:              `"${NOT_SET}" is not set`,
		`"a": {"url": "${input:address}"}`:            "is not set",
		`"a__b": {"command": "x"}`:                    "cannot name a server",
		`"my files": {"command": "x"}`:                "cannot name a server",
		`"labelseal": {"command": "x"}`:               "keeps this name",
		`"a": ` + strings.Repeat("[", maxConfigBytes): "not JSON",
	} {
		_, err := parseServers([]byte(`{"mcpServers": {`+servers+`}}`), testEnv)
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "hunter2") {
			t.Errorf("%.50s: got %v, want %s", servers, err, want)
		}
	}
}

func TestGatewayDoesNotStartItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, fmt.Appendf(nil, `{"mcpServers":{"g":{"command":"envelope-tool","args":["mcp","gateway","--config",%q]}}}`, path), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadServers(path); !strings.Contains(fmt.Sprint(err), "the gateway itself") {
		t.Errorf("got %v", err)
	}
}

// Each server that is accepted can be named and reached in just one way, and gets
// none of our own variables unless the file names them.
func FuzzServers(f *testing.F) {
	f.Add(cleanConfig)
	f.Add("\uFEFF{/**/\"servers\":{\"a_b\":{\"Command\":\"${PATH:-}\",},},}//")
	f.Fuzz(func(t *testing.T, text string) {
		var asked []string
		servers, err := parseServers([]byte(text), func(name string) (string, bool) {
			asked = append(asked, name)
			return testEnv(name)
		})
		if (err == nil) == (servers.list == nil) {
			t.Fatalf("got %v and %v", servers, err)
		}
		for _, server := range servers.list {
			name, _, _ := strings.Cut(server.Name+separator+"_tool", separator)
			if _, ok := mcpwire.ToolName(name, "tool"); !ok || name != server.Name || (server.URL == "") == (server.Command.Args == nil) {
				t.Fatalf("accepted %+v", server)
			}
		}
		for _, name := range asked {
			if name != "" && !slices.Contains(inherited, name) && !strings.Contains(text, name) && !strings.ContainsAny(text, "\\\x00") {
				t.Fatalf("%s was read, though the file does not name it", name)
			}
		}
	})
}
