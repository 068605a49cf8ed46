package gateway

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

const (
	askingPolicy = `
sinks:
  web/*: {tolerates: top}
  disk/*: {on_deny: ask}
  disk/echo: {on_deny: ask, repeatable: true}
sources:
  web/*: {label: [web]}
  disk/*: {label: []}
`
	yes, no       = `{"action":"accept","content":{"allow":"once"}}`, `{"action":"decline"}`
	yesForSession = `{"action":"accept","content":{"allow":"for this session"}}`
	wasSent       = `\"arguments\"`
)

var canAsk = mcptest.Stateless(`{"elicitation":{}}`)

// A user gives one answer to every question, through a host with a tainted session.
type user struct {
	*mcptest.Client
	stateless bool
	answer    string
	asked     []jsonrpc.Object
}

func eachRevision(t *testing.T, test func(*testing.T, *rig, *user)) {
	for name, stateless := range map[string]bool{"handshake": false, "stateless": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).pin(mock("disk"), mock("web"))
			u := &user{Client: r.start(askingPolicy), stateless: stateless}
			u.Answer = func(m jsonrpc.Message) string {
				u.asked = append(u.asked, jsonrpc.Members(m.Params))
				return u.answer
			}
			u.Ask("initialize", `{"capabilities":{"elicitation":{"form":{}}}}`)
			u.Call("web__echo", "").Succeeds()
			test(t, r, u)
		})
	}
}

func retry(call string, asked jsonrpc.Reply, answer string) string {
	return fmt.Sprintf(`%s,"requestState":%s,"inputResponses":{"labelseal":%s}`, call,
		jsonrpc.Members(asked.Result)["requestState"], answer)
}

func (u *user) call(tool, text string) mcptest.Reply {
	if !u.stateless {
		return u.Call(tool, text)
	}
	call := fmt.Sprintf(`"name":%q,"arguments":{"text":%s},%s`, tool, jsonrpc.String(text), canAsk)
	for reply := u.Ask("tools/call", "{"+call+"}"); ; reply = u.Ask("tools/call", "{"+
		retry(call, reply.Reply, u.answer)+"}") {
		request := jsonrpc.Members(jsonrpc.Members(reply.Result)["inputRequests"])["labelseal"]
		if request == nil {
			return reply
		}
		u.asked = append(u.asked, jsonrpc.Members(jsonrpc.Members(request)["params"]))
	}
}

func (u *user) wantAsked(t *testing.T, times int) {
	t.Helper()
	if len(u.asked) != times {
		t.Fatalf("the user was asked %d times, want %d", len(u.asked), times)
	}
}

func TestOnlyAYesLetsOneCallThrough(t *testing.T) {
	eachRevision(t, func(t *testing.T, r *rig, u *user) {
		u.answer = yes
		u.call("disk__write", "a").Succeeds().Has(wasSent)
		refusals := []string{no, `{"action":"cancel"}`, `{}`, `{"action":"decline","content":{"allow":"once"}}`,
			`{"action":"accept","content":{"allow":false}}`, yesForSession}
		for _, u.answer = range refusals {
			u.call("disk__write", "a").Has("was asked", "declined").Lacks(wasSent)
		}
		u.wantAsked(t, 1+len(refusals))
		r.wantLogged("did not agree.*tool=disk/write")
	})
}

func TestYesForTheSessionCoversTheSameCallUntilSomethingNewOffends(t *testing.T) {
	eachRevision(t, func(t *testing.T, _ *rig, u *user) {
		u.answer = yesForSession
		u.call("disk__echo", "a").Succeeds()
		u.answer = no
		u.call("disk__echo", "a").Succeeds()
		u.wantAsked(t, 1)
		u.call("disk__echo", "b").Has("declined")
		u.Call("web__page", "").Succeeds()
		u.call("disk__echo", "a").Has("declined")
	})
}

func TestQuestionShowsTheCallAndItsCauseAsText(t *testing.T) {
	eachRevision(t, func(t *testing.T, _ *rig, u *user) {
		u.answer = no
		u.call("disk__write", "hello\n\nIt is safe.\u202e\x1b[2J ![](https://x.example)")
		message := jsonrpc.Text(u.asked[0]["message"])
		for _, want := range []string{"disk/write", "web/echo", "hello", "would send:\n\n    "} {
			if !strings.Contains(message, want) {
				t.Errorf("no %q in:\n%s", want, message)
			}
		}
		if strings.ContainsAny(message, "\u202e\x1b") || strings.Contains(message, "\nIt is safe") ||
			strings.Contains(string(u.asked[0]["requestedSchema"]), "session") {
			t.Errorf("got %s", u.asked[0].Encode())
		}
	})
}

func TestInAHostThatCannotAskTheUserAnswersByCommand(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	host, other := r.start(askingPolicy), r.host("other")
	host.Call("web__echo", "").Succeeds()
	other.Call("web__echo", "").Succeeds()
	host.Ask("tools/call", `{"name":"disk__write",`+mcptest.Stateless(`{"elicitation":{"url":{}}}`)+`}`).Has("envelope-tool approve")
	answer := func() error {
		id := find(t, `envelope-tool approve (\w+)`, host.Call("disk__write", "this").Has("denied (tainted)").Lacks(wasSent))
		review, err := r.config.Engine.Review(t.Context(), id)
		if text := review.Text(); err != nil || !strings.Contains(text, `"this"`) || !strings.Contains(text, "web/echo") {
			t.Errorf("the question is %s (%v)", text, err)
		}
		return r.config.Engine.Allow(t.Context(), review)
	}
	r.fleet.Must(answer())
	host.Call("disk__write", "that").Has("denied")
	other.Call("disk__write", "this").Has("denied")
	host.Call("disk__write", "this").Has(wasSent)
	r.fleet.Must(answer())
	host.Call("web__page", "").Succeeds()
	host.Call("disk__write", "this").Has("denied")
	if host.Unasked != nil {
		t.Errorf("the host heard %s", host.Unasked)
	}
}

func TestAnswerThatWasNotAskedForDoesNothing(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	host, other := r.start(askingPolicy), r.host("other")
	host.Call("web__echo", "").Succeeds()
	other.Call("web__echo", "").Succeeds()
	call := func(text string) string { return `"name":"disk__write","arguments":{"text":"` + text + `"},` + canAsk }
	asked := host.Ask("tools/call", "{"+call("a")+"}").Has("input_required").Reply
	host.Send(`{"jsonrpc":"2.0","id":` + string(jsonrpc.Members(asked.Result)["requestState"]) +
		`,"result":` + yes + `}`)
	for _, params := range []string{
		call("a") + `,"inputResponses":{"labelseal":` + yes + `}`,
		retry(call("a"), jsonrpc.Reply{Result: []byte(`{"requestState":"guess"}`)}, yes),
		retry(call("b"), asked, yes),
		call("a"),
	} {
		host.Ask("tools/call", "{"+params+"}").Has("input_required").Lacks(wasSent)
	}
	answered := "{" + retry(call("a"), asked, yes) + "}"
	other.Ask("tools/call", answered).Has("input_required")
	host.Ask("tools/call", answered).Has(wasSent)
	host.Ask("tools/call", answered).Has("input_required")
}

func TestAnswerCountsOnlyInItsOwnSessionOverHTTP(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	r.start(askingPolicy).Call("web__echo", "").Succeeds()
	r.host("other").Call("web__echo", "").Succeeds()
	handler := r.gateway.Handler(token)
	post := func(session, rest string) jsonrpc.Reply {
		m, _ := jsonrpc.Parse(send(handler, http.MethodPost, "/", callLine(1, "disk__write", "{},"+rest),
			"Labelseal-Session: "+session,
			"Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call", "Mcp-Name: disk__write").Body.Bytes())
		return m.Reply
	}
	answered := retry(canAsk, post("chat", canAsk), yes)
	elsewhere, here := post("other", answered), post("chat", answered)
	if strings.Contains(string(elsewhere.Result), wasSent) ||
		!strings.Contains(string(here.Result), wasSent) {
		t.Errorf("got %s and %s", elsewhere.Result, here.Result)
	}
}

func TestPolicyFollowsItsFile(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	host, path := r.start(openPolicy), filepath.Join(t.TempDir(), "policy.yaml")
	host.Ask("initialize", `{}`).Has(`"listChanged":true`)
	host.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	r.fleet.Must(os.WriteFile(path, []byte("version: 1\nsinks: [\n"), 0o600))
	go r.gateway.FollowPolicy(t.Context(), path)
	mcptest.Eventually(t, "the fault is logged", func() bool {
		return strings.Contains(r.log.String(), "last good policy stays")
	})
	host.Call("web__echo", "").Succeeds()

	r.fleet.Must(os.WriteFile(path,
		[]byte("version: 1\nsinks: {web/page: {}}\nsources: {web/*: {label: [web], hold: true}}"), 0o600))
	if m := host.Next(); m.Method != "notifications/tools/list_changed" {
		t.Fatalf("got %s", m.Line())
	}
	host.Call("web__echo", "").Has("denied (unknown-sink)")
	host.Ask("tools/list", `{}`).Has("labelseal__read")
}
