package serve

import (
	"context"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
)

// expect sends a request, and returns its response, or its failure's code. That must hold want.
func (r rig) expect(ctx context.Context, op, members, want string) []byte {
	r.Helper()
	response, failed := r.serve(ctx, op, []byte("{"+strings.TrimSuffix(members, ",")+"}"))
	got := must(json.Marshal(response))
	if failed != nil {
		got = []byte(failed.Code)
	}
	if !strings.Contains(string(got), want) {
		r.Errorf("%s %s: got %s, want %s", op, members, got, want)
	}
	return got
}

func (r rig) stepOf(ctx context.Context, members string) string {
	r.Helper()
	var checked checkResponse
	if err := json.Unmarshal(r.expect(ctx, "check", members, `"do":"run"`), &checked); err != nil {
		r.Fatal(err)
	}
	return `"` + checked.Steps[0].ID + `"`
}

const (
	inChat, noHistory = `"conversation":"chat",`, `"history":{"results":[]},`
	callShell         = `"calls":[{"name":"shell","arguments":"{}","now":true}],`
	admitWeb          = `"origin":"rag","label":["web"],`
)

func TestAConversationKeepsItsUser(t *testing.T) {
	const alice, bob = `"user":"alice",`, `"user":"bob",`
	for owner, others := range map[string][]string{alice: {bob, ""}, "": {bob}} {
		r, ctx := newRig(t), t.Context()
		step := r.stepOf(ctx, inChat+noHistory+callShell+owner)
		r.expect(ctx, "fork", inChat+`"name":"copy",`+owner, "copy")
		for _, other := range others {
			for _, request := range [][2]string{
				{"open", noHistory}, {"admit", admitWeb}, {"check", callShell}, {"check", callShell + `"forget":true,`},
				{"answer", `"text":"hello",`}, {"fork", `"name":"taken",`}, {"end", ""},
			} {
				r.expect(ctx, request[0], inChat+request[1]+other, codeForbidden)
			}
			r.expect(ctx, "open", `"conversation":"copy",`+noHistory+other, codeForbidden)
			r.expect(ctx, "fork", `"name":"sub","step":`+step+","+other, codeForbidden)
		}
		r.expect(ctx, "admit", `"conversation":"of bob",`+admitWeb+bob, "{}")
		r.expect(ctx, "fork", `"conversation":"of bob","name":"chat",`+bob, codeForbidden)
		r.stepOf(ctx, inChat+callShell+owner)
	}
	r := newRig(t)
	r.expect(t.Context(), "open", inChat+noHistory+`"user":null`, codeInvalid)
	r.expect(t.Context(), "check", inChat+callShell+alice+`"history":{"results":[],"partial":true}`, `"reason":"top"`)
	if info := must(r.engine.Describe(t.Context(), "chat")); info.User != "alice" {
		t.Errorf("a conversation that was found lost is for %q", info.User)
	}
}

func TestSignedInUsersHaveNamesOfTheirOwn(t *testing.T) {
	r, runtime := newRig(t), t.Context()
	alice := engine.WithCaller(runtime, engine.User{Name: "alice"})
	bob := engine.WithCaller(runtime, engine.User{Name: "bob"})
	r.expect(bob, "admit", inChat+admitWeb, "{}")
	step, hers := r.stepOf(alice, inChat+noHistory+callShell), sessionName(alice, "chat")
	r.expect(bob, "open", inChat+noHistory+`"user":"alice"`, codeForbidden)
	r.expect(bob, "open", inChat+noHistory+`"groups":["staff"]`, codeForbidden)
	r.expect(bob, "fork", inChat+`"name":"`+hers+`"`, hers)
	r.expect(bob, "end", `"conversation":"`+hers+`"`, "{}")
	r.expect(bob, "next", `"result":{"text":"his"},"step":`+step, codeUnknown)
	r.expect(bob, "fork", `"name":"sub","step":`+step, codeUnknown)
	r.expect(bob, "drop", `"steps":[`+step+`]`, "{}")
	r.expect(bob, "check", inChat+callShell, `"reason":"tainted"`)
	r.expect(alice, "next", `"result":{"text":"hers"},"step":`+step, `"verbatim":true`)
	r.stepOf(runtime, inChat+noHistory+callShell)

	r.walks.counts["bob"] = maxWalksEach
	r.expect(bob, "check", inChat+callShell, codeUnavailable)
	r.stepOf(alice, inChat+callShell+`"user":"alice"`)
}
