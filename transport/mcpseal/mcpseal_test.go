package mcpseal_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/gateway"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/mcpseal"
)

type order struct {
	Taints []string `json:"taints"`
	Region string   `json:"region"`
}

func newServer(seal mcp.Middleware, revisions ...string) *mcp.Server {
	mail := testfleet.Tainted("mail")
	server := mcp.NewServer(&mcp.Implementation{Name: "mail"}, &mcp.ServerOptions{
		SupportedProtocolVersions: revisions,
		CompletionHandler: func(ctx context.Context, _ *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			mcpseal.AddLabel(ctx, mail)
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{"completed"}}}, nil
		},
	})
	server.AddReceivingMiddleware(seal)
	schema := map[string]any{"type": "object", "properties": map[string]any{
		"region": map[string]any{"type": "string", "x-mcp-header": "Region"},
	}}
	mcp.AddTool(server, &mcp.Tool{Name: "label", InputSchema: schema},
		func(ctx context.Context, _ *mcp.CallToolRequest, o order) (*mcp.CallToolResult, order, error) {
			for _, taint := range o.Taints {
				label, _ := lattice.New(taint) // TOP, for one that is not valid
				mcpseal.AddLabel(ctx, label)
			}
			return nil, order{Taints: []string{}, Region: o.Region}, nil
		})
	server.AddResource(&mcp.Resource{Name: "inbox", URI: "mail://inbox"},
		func(ctx context.Context, _ *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			mcpseal.AddLabel(ctx, mail)
			return nil, &jsonrpc.Error{Code: 42, Message: "locked", Data: []byte(`{"by":"bob"}`)}
		})
	server.AddPrompt(&mcp.Prompt{Name: "reply"},
		func(ctx context.Context, _ *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			mcpseal.AddLabel(ctx, mail)
			return nil, errors.New("no such thread")
		})
	return server
}

// behindGateway returns a function that makes a request in a new session, and
// gives the reply and the session's label.
func behindGateway(
	t *testing.T, fleet *testfleet.Fleet, handler http.Handler,
) func(method, params string) (mcptest.Reply, string) {
	endpoint := httptest.NewServer(handler)
	t.Cleanup(endpoint.Close)
	path := filepath.Join(t.TempDir(), "mcp.json")
	fleet.Must(os.WriteFile(path, fmt.Appendf(nil, `{"mcpServers":{"mail":{"url":%q}}}`, endpoint.URL), 0o600))
	var config gateway.Config
	var err error
	config.Servers, err = gateway.LoadServers(path)
	fleet.Must(err)
	config.Lock, err = gateway.Pin(t.Context(), config)
	fleet.Must(err)
	config.Engine, err = engine.New(engine.Config{
		Store: store.NewMemory(), Trust: fleet, Policy: engine.Policy{Sinks: map[string]engine.Sink{"*": {}}},
	})
	fleet.Must(err)
	g, err := gateway.New(config)
	fleet.Must(err)
	t.Cleanup(g.Close)
	sessions := 0
	return func(method, params string) (mcptest.Reply, string) {
		sessions++
		session, err := config.Engine.NewSession(t.Context(), fmt.Sprint(sessions))
		fleet.Must(err)
		reply := mcptest.Connect(t, func(in io.Reader, out io.Writer) error {
			return g.ServeStdio(t.Context(), session, in, out)
		}).Ask(method, params)
		info, err := config.Engine.Describe(t.Context(), session.Name())
		fleet.Must(err)
		if len(info.Context) != 1 || info.Context[0].Signer != "mail" {
			t.Errorf("%s %s was not verified: %+v: %s", method, params, info.Context, reply)
		}
		return reply, info.Label.String()
	}
}

func handlerFor(server *mcp.Server, options mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options)
}

func TestEachResultIsSignedWithItsOwnLabel(t *testing.T) {
	for name, c := range map[string]struct {
		revisions []string
		options   mcp.StreamableHTTPOptions
	}{
		"with sessions":   {},
		"JSON responses":  {options: mcp.StreamableHTTPOptions{JSONResponse: true, Stateless: true}},
		"only 2026-07-28": {[]string{"2026-07-28"}, mcp.StreamableHTTPOptions{Stateless: true}},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := testfleet.New(t)
			seal, err := mcpseal.PerResult(fleet.Adapter("mail", lattice.Bottom(), "mail/*"), "mail")
			fleet.Must(err)
			ask := behindGateway(t, fleet, handlerFor(newServer(seal, c.revisions...), c.options))
			for _, c := range [][4]string{
				{
					"tools/call", `{"name":"mail__label","arguments":{"taints":["a","b"],"region":"Tromsø <&>"}}`,
					"{a, b}", `"structuredContent":{"region":"Tromsø`,
				},
				{"tools/call", `{"name":"mail__label"}`, "TOP", "structuredContent"},
				{"tools/call", `{"name":"mail__label","arguments":{"taints":["?","a"]}}`, "TOP", "structuredContent"},
				{"tools/call", `{"name":"mail__label","arguments":{"region":1}}`, "TOP", `"isError":true`},
				{
					"resources/read", `{"uri":"mail://inbox"}`, "{mail}",
					`{"code":42,"data":{"by":"bob"},"message":"locked"}`,
				},
				{"prompts/get", `{"name":"mail__reply","arguments":{}}`, "{mail}", "no such thread"},
				{"completion/complete", `{"ref":{"type":"ref/prompt","name":"mail__reply","title":"x"},"argument":{"name":"a","value":""},"context":{"arguments":{}}}`, "{mail}", "completed"},
			} {
				if reply, label := ask(c[0], c[1]); label != c[2] {
					t.Errorf("%s is labelled %s, want %s", c[1], label, c[2])
				} else {
					reply.Has(c[3])
				}
			}
		})
	}
}

func TestFixedLabelIsAFloorAndOutlastsARestart(t *testing.T) {
	fleet := testfleet.New(t)
	seal, err := mcpseal.Fixed(fleet.Adapter("mail", lattice.Bottom(), "mail/*"), "mail", testfleet.Tainted("base"))
	fleet.Must(err)
	var current atomic.Value
	restart := func() { current.Store(handlerFor(newServer(seal), mcp.StreamableHTTPOptions{})) }
	restart()
	ask := behindGateway(t, fleet, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current.Load().(http.Handler).ServeHTTP(w, r)
	}))
	for _, c := range [][2]string{{`{"taints":["a"]}`, "{a, base}"}, {`{}`, "{base}"}, {`{"region":1}`, "{base}"}} {
		if _, label := ask("tools/call", `{"name":"mail__label","arguments":`+c[0]+`}`); label != c[1] {
			t.Errorf("%s is labelled %s, want %s", c[0], label, c[1])
		}
		restart()
	}
}

func TestBadSetup(t *testing.T) {
	sealer := testfleet.New(t).Adapter("mail", lattice.Bottom(), "*")
	if _, err := mcpseal.PerResult(sealer, "mail/read"); err == nil {
		t.Error("a tool's name was taken for a server's")
	}
	if _, err := mcpseal.PerResult(nil, "mail"); err == nil {
		t.Error("no Sealer was accepted")
	}
}

func TestNestedMiddlewareLosesNoLabel(t *testing.T) {
	fleet := testfleet.New(t)
	sealer := fleet.Adapter("mail", lattice.Bottom(), "mail/*")
	inner, err := mcpseal.PerResult(sealer, "mail")
	fleet.Must(err)
	outer, err := mcpseal.Fixed(sealer, "mail", testfleet.Tainted("outer"))
	fleet.Must(err)
	server := newServer(inner)
	server.AddReceivingMiddleware(outer)
	ask := behindGateway(t, fleet, handlerFor(server, mcp.StreamableHTTPOptions{}))
	if reply, label := ask("resources/read", `{"uri":"mail://inbox"}`); label != "{mail, outer}" {
		t.Errorf("labelled %s: %s", label, reply)
	} else {
		reply.Has("locked")
	}
	if reply, label := ask("tools/call", `{"name":"mail__label","arguments":{}}`); label != "TOP" {
		t.Errorf("a result that its handler did not label is %s: %s", label, reply)
	}
}
