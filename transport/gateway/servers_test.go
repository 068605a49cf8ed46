package gateway

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

func TestAnEntryThatCannotStartNamesItsFault(t *testing.T) {
	for entry, want := range map[string]string{
		`{"command": "/no/such/node server.js --key made-up"}`: `"args"`,
		`{"command": "no-such-npx -y", "args": ["server"]}`:    `"args"`,
		`{"command": "sh", "cwd": "/no/such/folder"}`:          `"cwd" is not a folder: "/no/such/folder"`,
	} {
		_, err := Pin(t.Context(), Config{Servers: loadText(t, `{"mcpServers": {"s": `+entry+`}}`)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "made-up") {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
}

func TestServersMayStandAtTheTopOfTheFile(t *testing.T) {
	servers := loadText(t, `{"a": {"command": "x"}, "b": {"url": "http://localhost:1"}, "theme": {}, "version": 1}`)
	if got := fmt.Sprint(servers); got != "[a b]" || servers.stopped() != nil {
		t.Error(got, servers.stopped())
	}
}

func TestAToolWithAnInvalidHeaderIsLeftOut(t *testing.T) {
	tool := func(name, properties string) string {
		return toolNamed(name, `"inputSchema":{"type":"object","properties":{`+properties+`}}`)
	}
	const plain = `{"type":"string","x-mcp-header":"A"}`
	s := script(t, "s",
		tool("good", `"a":{"properties":{"b":`+plain+`}},"x-mcp-header":{"default":{"x-mcp-header":1}}`),
		tool("bad-name", `"a":{"type":"string","x-mcp-header":"Two Words"}`),
		tool("bad-empty", `"a":{"type":"string","x-mcp-header":""}`),
		tool("bad-type", `"a":{"type":"number","x-mcp-header":"A"}`),
		tool("bad-twice", `"a":`+plain+`,"b":{"type":"string","x-mcp-header":"a"}`),
		tool("bad-item", `"a":{"items":{"properties":{"b":`+plain+`}}}`),
		tool("bad-choice", `"a":{"anyOf":[`+plain+`]}`))
	r := newRig(t).pin(s.Config)
	r.start(openPolicy).Ask("tools/list", `{}`).Has("s__good").Lacks("s__bad")
	r.wantLogged(`left out.*x-mcp-header.*name=bad-name`)
}

func TestAStatelessServersChangesAreHeard(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	offer := func(description string) {
		server.AddTool(&mcp.Tool{Name: "t", Description: description, InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{}, nil
			})
	}
	offer("First.")
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true})
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "" {
			http.Error(w, "only the stateless revision", http.StatusBadRequest)
			return
		}
		sdk.ServeHTTP(w, r)
	}))
	defer endpoint.Close()
	client := mcpclient.New(mcpclient.Config{Name: "s", URL: endpoint.URL})
	defer client.Close()
	edition := func() int64 {
		description, err := client.Describe(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return description.Edition
	}
	mcptest.Eventually(t, "the server has acknowledged", func() bool { return edition() > 1 })
	before := edition()
	offer("Second.")
	mcptest.Eventually(t, "the change is heard", func() bool { return edition() > before })
}

func TestARemoteServerGetsNoRootsUnasked(t *testing.T) {
	for entry, want := range map[string]bool{
		`{"url": "https://crm.example/mcp"}`:                                    false,
		`{"command": "npx", "args": ["mcp-remote", "https://crm.example/mcp"]}`: false,
		`{"url": "https://crm.example/mcp", "roots": true}`:                     true,
		`{"url": "http://localhost:1/mcp"}`:                                     true,
		`{"command": "npx", "args": ["server"]}`:                                true,
	} {
		client := mcpclient.New(loadText(t, `{"mcpServers": {"s": `+entry+`}}`).list[0]) // it connects only for a call
		if client.TakesHostRoots() != want {
			t.Errorf("%s: want %v", entry, want)
		}
	}
}
