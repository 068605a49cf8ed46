package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

const plannableDisk = `
sinks:
  web/*: {tolerates: top}
  disk/write: {plannable: true, arguments: {text: {tolerates: [web]}}}
  disk/*: {}
sources:
  web/*: {label: [web]}
  disk/*: {label: []}
`

func TestModelPlansThroughTheGateway(t *testing.T) {
	host := newRig(t).pin(mock("disk"), mock("web")).start(plannableDisk)
	host.Ask("tools/list", `{}`).Has(`"name":"`+guard.PlanTool, "[untrusted]", "[plannable; open: text]")
	// A host shows the model our tools under a prefix of its own.
	host.CallWith(guard.PlanTool,
		`{"calls":[{"tool":"mcp__labelseal__disk__write","arguments":{"path":"a"},"open":["text"]}]}`).
		Succeeds().Has("call 1 is planned")
	host.CallWith(guard.PlanTool, `{"calls":[{"tool":"`+mcptest.Secret+
		`"}]}`).Has("no tool of this name").Lacks(mcptest.Secret)
	host.CallWith("web__echo", `{}`).Succeeds()
	host.CallWith("disk__write", `{"path":"b","text":"news"}`).Has("denied (tainted)",
		`exactly {\"path\": \"a\", \"text\": ...}`)
	host.CallWith("disk__write", `{"path":"a","text":"news"}`).Succeeds()
	host.CallWith("disk__write", `{"path":"a","text":"news"}`).Has("denied (tainted)", "Repeating it will not help")
}

func TestModelHasAResultHeldThroughTheGateway(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	host := r.start(plannableDisk)
	host.CallWith(guard.HoldTool, `{"tools":["disk__echo"]}`).Has("nothing was changed")
	host.CallWith(guard.HoldTool, `{"tools":["web__say"]}`).Succeeds()
	said := host.Call("web__say", `"result":{"content":[{"type":"text","text":"`+
		mcptest.Secret+`"}]}`).Lacks(mcptest.Secret)
	host.CallWith("disk__write", `{"text":`+find(t, `("\$labelseal:\w+")`, said)+`}`).Succeeds().Lacks(mcptest.Secret)
	r.wantContext("chat", "BOTTOM")
}

func TestNoticeFitsEachFormOfReply(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	r.start(plannableDisk)
	const notice = "labelseal: you have now read"
	for i, form := range [][2]string{
		{`"result":{"content":[{"type":"text","text":"a"}]}`, `"a"},{"text":"` + notice},
		{`"result":{"content":[],"structuredContent":{"n":1}}`, `{\"n\":1}","type":"text"},{"text":"` + notice},
		{`"result":{"content":[],"structuredContent":{"n":1}}`, `"labelseal/notice":"` + notice},
		{`"error":{"code":1,"message":"gone"}`, `gone\n\n` + notice},
	} {
		host := r.host(fmt.Sprint("form", i))
		host.Call("web__say", form[0]).Has(form[1])
		host.Call("web__say", form[0]).Lacks(notice)
	}
	typed := withNotice(jsonrpc.Success(jsonrpc.Object{"structuredContent": []byte(`{"n":1}`)}), notice, true)
	if !strings.Contains(string(typed.Result), `"structuredContent":{"n":1}`) {
		t.Errorf("a result that has a schema became %s", typed.Result)
	}
}

// The policy is as large as one for a server of mail, calendars and files.
func TestWeAddUnder3KBToAToolList(t *testing.T) {
	rules := `
version: 1
sinks:
  act/*:
    plannable: true
    arguments: {description: {tolerates: [web]}, start_time: {tolerates: [web]}, subject: {tolerates: [web]}}
sources:
  plain/*: {label: [web]}
  typed/*: {label: [web], fields: [{at: /id, is: integer, label: []}]}
`
	parsed, err := policy.Parse([]byte(rules))
	eng, engineErr := engine.New(engine.Config{Store: store.NewMemory(), Policy: parsed})
	if err != nil || engineErr != nil {
		t.Fatal(err, engineErr)
	}
	g := &Gateway{engine: eng}
	added := fmt.Sprintf("%s", g.ownTools())
	for tool, count := range map[string]int{"act/t": 10, "plain/t": 6, "typed/t": 12} {
		added += strings.Repeat(" "+g.advisor().Note(tool), count)
	}
	_, instructions, _ := g.describe(t.Context())
	if len(added) > 3000 || !strings.Contains(added, "[partly held]") || !strings.Contains(instructions, "BEFORE") {
		t.Errorf("we add %d bytes: %s\nThe instructions are %q", len(added), added, instructions)
	}
}
