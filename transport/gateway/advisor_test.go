package gateway

import (
	"testing"

	"github.com/labelseal/labelseal/guard"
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
	host.Ask("tools/list", `{}`).Has(`"name":"`+guard.PlanTool, "Before you call it, plan", "It can be planned.")
	// A host shows the model our tools under a prefix of its own.
	host.CallWith(guard.PlanTool,
		`{"calls":[{"tool":"mcp__labelseal__disk__write","arguments":{"path":"a"},"open":["text"]}]}`).
		Succeeds().Has("call 1 is planned")
	host.CallWith(guard.PlanTool, `{"calls":[{"tool":"`+mcptest.Secret+
		`"}]}`).Has("no tool of this name").Lacks(mcptest.Secret)
	host.CallWith("web__echo", `{}`).Succeeds()
	host.CallWith("disk__write", `{"path":"b","text":"news"}`).Has("denied (tainted)",
		"exactly the arguments that you planned")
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
