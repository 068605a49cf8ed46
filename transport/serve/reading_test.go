package serve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/lattice"
)

func TestAUserIsShownOnlyTheirOwnRows(t *testing.T) {
	r := newRig(t)
	const rules = "{version: 1, sinks: {orders: {audience: []}}, sources: {orders: {label: [], readers_at: /*/owner}}}"
	if err := r.engine.SetPolicy(t.Context(), must(policy.Parse([]byte(rules)))); err != nil {
		t.Fatal(err)
	}
	alice := engine.WithCaller(t.Context(), engine.User{Name: "alice"})
	rows, other := `[{"owner":"alice","card":1111},{"owner":"bob","card":2222}]`, "card 2222"
	reply := fmt.Appendf(nil, `{"result":{"content":[{"type":"text","text":%q}]}}`, rows)
	const hers = `[{"owner":"alice","card":1111}]`
	for given, want := range map[*result]string{
		{Text: &rows}: hers,
		{MCP: &mcpResult{Request: []byte(`{"name":"orders"}`), Reply: reply}}: hers,
		{Text: &other}: "was dropped",
	} {
		request := checkRequest{Conversation: "chat", History: historyOf(), Calls: []call{{"orders", "{}", true}}}
		s := r.want(must(r.check(alice, request)).Steps[0], doRun)
		got := must(r.next(alice, nextRequest{Step: s.ID, Result: given})).Reply
		if !s.Run.Holds || got.Verbatim || !strings.Contains(got.Text, want) ||
			strings.Contains(got.Notice, "left out") != (want == hers) || strings.Contains(got.Text, "2222") {
			t.Errorf("got %+v", got)
		}
	}
	his := admitRequest{Conversation: "chat", Origin: "rag", Label: new(must(lattice.Bottom().OnlyFor("bob")))}
	if _, err := r.admit(alice, his); !strings.Contains(fmt.Sprint(err), "may not read") {
		t.Errorf("got %v", err)
	}
}
