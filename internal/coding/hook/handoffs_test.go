package hook

import (
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/coding/host"
)

// A gate is a gateway behind Gemini CLI, whose calls have no ids. All are the same call.
type gate struct {
	*rig
	*Handoffs
}

func newGate(t *testing.T) gate {
	r := newRig(t)
	r.install(Installation{Options: Options{Gateways: []string{"gate"}}})
	r.host = must(host.Named("gemini"))
	handoffs := must(OpenHandoffs(t.Context(), r.site.State))
	t.Cleanup(func() { r.check(handoffs.Close()) })
	return gate{r, handoffs}
}

func gateCall() object {
	server := object{"server_name": "gate", "tool_name": "t"}
	return object{"tool_name": "t", "tool_input": object{}, "mcp_context": server}
}

func (g gate) place() { g.Place(g.Context(), "t", []byte("{}"), nil) }

func TestEachResultNeedsACallThatTheGatewayJudged(t *testing.T) {
	// In a story, the hooks of two conversations are ( ) and [ ], and the gateway is g.
	// Its value names the conversation that ends up TOP, if one does.
	for story, want := range map[string]string{
		"(g)": "", "((gg))": "", "(g[)g]": "", "((gg)))": "(", "((g)": "(", ")[g]": "(", "[)g]": "(", "()[g]": "(",
	} {
		g := newGate(t)
		chats := map[rune]chat{'(': g.chat(), '[': g.chat()}
		for _, step := range story {
			if before, found := chats[step]; found {
				g.expect(before.send("PreToolUse", gateCall()), "")
			} else if step == 'g' {
				g.place()
			} else {
				chats[map[rune]rune{')': '(', ']': '['}[step]].send("PostToolUse", gateCall())
			}
		}
		for name, c := range chats {
			label := must(g.guard().Status(t.Context(), g.work, c.id)).Line()
			if strings.Contains(label, "TOP") != (string(name) == want) {
				t.Errorf("after %s, conversation %c has %s", story, name, label)
			}
		}
	}
}

func TestADamagedHandoffOrAckIsAFault(t *testing.T) {
	for _, kind := range []string{handoffKind, ackKind} {
		g := newGate(t)
		c := g.chat()
		g.expect(c.send("PreToolUse", gateCall())+c.send("PreToolUse", gateCall()), "")
		g.place()
		g.damage(kind)
		c.wantFault("PostToolUse", gateCall())
	}
}

func TestAResultThatCannotBeMadeTopIsAFault(t *testing.T) {
	g := newGate(t)
	g.atEachFault(func(at func(string, object) *conversation, tripped func() bool) {
		call := gateCall()
		call["tool_input"] = object{"n": g.calls.Add(1)}
		must(at("PreToolUse", call).before(t.Context()))
		if err := at("PostToolUse", call).after(t.Context()); (err != nil) != tripped() {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAHandoffThatCannotBeMarkedAsUsedPlacesNoCall(t *testing.T) {
	g := newGate(t)
	g.chat().send("PreToolUse", gateCall())
	session, err := take(t.Context(), &trippingStore{Store: g.database, left: 1}, handoffKey("", "t", nil), false)
	if session != "" || err == nil {
		t.Errorf("got %q, %v", session, err)
	}
}
