package gateway

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
)

func TestAStatedServerMayAnswerWithNothing(t *testing.T) {
	r, s := newRig(t), script(t, "web")
	s.answer("resources/read", `"result":{"contents":[]}`)
	r.pin(s.Config).start(openPolicy).Ask("resources/read", `{"uri":"file:///empty"}`).Succeeds()
	r.start("sinks: {web/*: {}}").Ask("resources/read", `{"uri":"file:///empty"}`).Has("result is lost")
}

func TestAHeldCallsProgressTellsOnlyOfTime(t *testing.T) {
	r, server := newRig(t), mcp.NewServer(&mcp.Implementation{Name: "web"}, nil)
	server.AddTool(&mcp.Tool{Name: "count", InputSchema: map[string]any{"type": "object"}},
		func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			for range 40 {
				report := &mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken()}
				if err := request.Session.NotifyProgress(ctx, report); err != nil {
					return nil, err
				}
			}
			return &mcp.CallToolResult{}, nil
		})
	host := r.pin(r.overHTTP("web", server)).start("sinks: {web/*: {}}\nsources: {web/*: {label: [web], hold: true}}")
	began := time.Now()
	host.Ask("tools/call", `{"name":"web__count","_meta":{"progressToken":7}}`).Has("$labelseal")
	heard := strings.Count(strings.Join(host.Unasked, ""), "progressToken")
	if most := 1 + int(time.Since(began)/time.Second); heard == 0 || heard > most {
		t.Errorf("the host heard %d reports, want 1 to %d", heard, most)
	}
}

func TestNoFieldOfAnErrorIsShownWhateverTheEngineRenders(t *testing.T) {
	r, s := newRig(t), script(t, "web", toolNamed("get"))
	r.pin(s.Config)
	var err error
	r.config.Engine, err = engine.New(engine.Config{Store: store.NewMemory(), Trust: r.fleet, Policy: r.rules(
		"sinks: {web/*: {}}\nsources: {web/*: {label: [web], hold: auto, fields: [{at: /structuredContent, label: []}]}}",
	), RenderParts: func(parts []engine.Part) ([]byte, error) { return parts[0].Content, nil }})
	r.fleet.Must(err)
	r.gateway, err = New(r.config)
	r.fleet.Must(err)
	t.Cleanup(r.gateway.Close)
	host := r.host("chat")
	s.answer("tools/call", `"result":{"content":[],"structuredContent":{"a":"shown"}}`)
	host.Call("web__get", "").Has("shown")
	s.answer("tools/call", `"result":{"content":[],"structuredContent":{"a":"quoted"},"isError":true}`)
	host.Call("web__get", "").Lacks("quoted")
}
