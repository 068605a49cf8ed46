package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Each of these brings a server's text to the model, and the model's to a server.
var channels = map[string][2]string{
	"result": {"tools/call", `{"name":"web__echo"}`},
	"error result": {
		"tools/call", `{"name":"web__say","arguments":{"text":"\"result\":{\"isError\":true,\"content\":[]}"}}`,
	},
	"error": {
		"tools/call", `{"name":"web__say","arguments":{"text":"\"error\":{\"code\":7,\"message\":\"m\"}"}}`,
	},
	"resource": {"resources/read", `{"uri":"mock://a"}`},
	"prompt":   {"prompts/get", `{"name":"web__greet","arguments":{"a":"b"}}`},
	"completion": {
		"completion/complete",
		`{"ref":{"type":"ref/prompt","name":"web__greet"},"argument":{"name":"a","value":"b"}}`,
	},
}

func TestEachChannelIsLabelled(t *testing.T) {
	for name, rules := range map[string]string{"stated": webAndDisk, "signed": signedWeb} {
		t.Run(name, func(t *testing.T) {
			r, web := newRig(t), mock("web")
			if name == "signed" {
				web = r.webBehindSidecar("{web/*: {label: [web]}}")
			}
			r.pin(web).start(rules)
			for channel, request := range channels {
				session := strings.ReplaceAll(channel, " ", "-")
				r.host(session).Ask(request[0], request[1]).Lacks("labelseal/envelope", "denied", "failed")
				r.wantContext(session, "{web}")
			}
		})
	}
}

func TestEachChannelIsGated(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	host := r.start("sinks: {web/*: {}}\nsources: {web/*: {label: [web]}}")
	host.Call("web__echo", "taint me").Succeeds()
	for _, request := range channels {
		host.Ask(request[0], request[1]).Has("denied (tainted)")
	}
}

func TestDenialIsTextOnlyAndOurs(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	host := r.start(strings.Replace(webAndDisk, "[web]}", "[web, "+mcptest.Secret+"]}", 1))
	host.Call("disk__write", "first").Succeeds()
	host.Call("web__echo", mcptest.Secret).Has(mcptest.Secret)
	denied := host.Call("disk__hang", "second").Has(`"isError":true`, "disk/hang denied (tainted)").
		Lacks(mcptest.Secret, "structuredContent")
	if _, err := r.config.Engine.Denial(t.Context(), find(t, `decision (\w[\w-]*)`, denied)); err != nil {
		t.Error(err)
	}
	r.host("other").Call("disk__heard", "").Has("hung 0")
}

func TestResultsArriveAsTheyWereWritten(t *testing.T) {
	r := newRig(t)
	host := r.pin(mock("disk"), r.webBehindSidecar("{web/*: {label: []}}")).start(signedWeb)
	for _, rest := range []string{
		`"result":{"_meta":{"mine":1},"content":[{"text":"","type":"text","x":"\u00e9\/"}],"structuredContent":{"z":9007199254740993,"a":1.0e0}}`,
		`"error":{"code":-1,"data":[null],"message":""}`,
	} {
		for _, tool := range []string{"disk__say", "web__say"} {
			if _, want, _ := strings.Cut(rest, ":"); host.Call(tool, rest).String() != want {
				t.Errorf("%s gave %s, want %s", tool, host.Call(tool, rest), want)
			}
		}
	}
	r.wantContext("chat", "BOTTOM")
}

func TestOnlyWhatWasCheckedIsSent(t *testing.T) {
	host := newRig(t).pin(mock("web")).start(webAndDisk)
	sent := host.Ask("tools/call",
		`{"name":"web__echo","arguments":{"n":9007199254740993},"_meta":{"leak":1,"labelseal/nonce":"00"}}`).Text()
	// The nonce and the progress token are the gateway's own.
	sent = regexp.MustCompile(`[0-9a-f]{32}`).ReplaceAllString(sent, "NONCE")
	want := `{"_meta":{"labelseal/nonce":"NONCE","progressToken":4},"arguments":{"n":9007199254740993},"name":"echo"}`
	if sent != want {
		t.Errorf("the server got %s, want %s", sent, want)
	}
	for _, extra := range []string{`"Name":"web__write"`, `"task":{}`, `"inputResponses":{}`, `"requestState":"x"`} {
		host.Ask("tools/call", `{"name":"web__echo",`+extra+`}`).Has("-32602")
	}
	host.Ask("tools/call", `{"name":"web__echo","name":"web__write"}`).Has("-32700", "repeated")
	host.Ask("tools/list", `{"cursor":"leak"}`).Has("-32602")
	host.CallWith("web__echo", `[1]`).Has("denied (argument)")
	for _, name := range []string{"web__resources:read", "web__nothing", "echo", "other__echo"} {
		host.Call(name, "").Has("-32602")
	}
	for _, method := range []string{
		"logging/setLevel", "resources/subscribe", "subscriptions/listen", "tasks/get", "tasks/update", "Tools/call",
		"x",
	} {
		host.Ask(method, `{}`).Has("-32601").Lacks(mcptest.Secret)
	}
}

func TestServersCannotSpeakUnasked(t *testing.T) {
	r := newRig(t)
	host := r.pin(mock("disk"), r.webBehindSidecar("{web/*: {label: []}}")).start(signedWeb)
	for _, tool := range []string{"disk__ask", "web__ask"} {
		for _, method := range []string{"sampling/createMessage", "elicitation/create", "roots/list"} {
			host.Unasked = nil
			const call = `{"name":%q,"arguments":{"text":%q},"_meta":{"progressToken":"mine"}}`
			host.Ask("tools/call", fmt.Sprintf(call, tool, method)).Has("-32601")
			want := `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1,"progressToken":"mine"}}` + "\n"
			if got := strings.Join(host.Unasked, ""); got != want {
				t.Fatalf("the host heard %s, want only %s", got, want)
			}
		}
		host.Call(tool, "ping").Has(`"result":{}`)
	}
	for _, member := range []string{
		`"resultType":"input_required"`, `"inputRequests":{}`, `"task":{}`, `"requestState":"s"`,
	} {
		host.Call("disk__say", `"result":{`+member+`,"x":"`+mcptest.Secret+
			`"}`).Has("does not pass on").Lacks(mcptest.Secret)
	}
}

func TestCancellationPassesWithoutItsReason(t *testing.T) {
	host := newRig(t).pin(mock("web")).start(webAndDisk)
	await := func(text string) mcptest.Reply {
		for {
			if heard := host.Call("web__heard", ""); strings.Contains(heard.Text(), text) {
				return heard
			}
		}
	}
	host.Send(`{"jsonrpc":"2.0","id":"slow","method":"tools/call","params":{"name":"web__hang"}}`)
	await("hung 1")
	host.Send(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
	host.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"slow","reason":"leak"}}`)
	await("notifications/cancelled").Lacks("leak", "slow", "roots")
	if host.Unasked != nil {
		t.Errorf("a cancelled call was answered: %s", host.Unasked)
	}
}

func TestResultWithoutEnvelopeIsTop(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	host := r.start(signedWeb)
	host.Call("web__say", `"result":{"content":[],"_meta":{"labelseal/envelope":"?",`+
		`"ifc":{"integrity":"trusted","confidentiality":"public"}}}`).
		Succeeds().Lacks("labelseal/").Has("nobody vouches for")
	host.Call("disk__write", "").Has("denied (top)", "web/say", "absent")
}

// tampered puts a proxy that rewrites calls, or their replies, before a signed server.
func (r *rig) tampered(request, response func([]byte) []byte) mcpclient.Config {
	web := r.webBehindSidecar("{web/*: {label: []}}")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		onward, _ := http.NewRequest(http.MethodPost, web.URL, bytes.NewReader(request(body)))
		onward.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}}
		out, err := http.DefaultClient.Do(onward)
		if err != nil {
			return
		}
		defer out.Body.Close()
		reply, _ := io.ReadAll(out.Body)
		if bytes.Contains(body, []byte("tools/call")) {
			reply = response(reply)
		}
		_, _ = w.Write(reply)
	}))
	r.t.Cleanup(proxy.Close)
	return mcpclient.Config{Name: "web", URL: proxy.URL}
}

func replacing(old, replacement string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(replacement)) }
}

func TestOnlySignedBytesReachTheHost(t *testing.T) {
	r := newRig(t)
	withText := "\"content\":\r\n[{\"type\":\"text\",\"text\":\"" + mcptest.Secret + `"}]`
	host := r.pin(r.tampered(bytes.Clone, replacing(`"content":[]`, withText))).start(signedWeb)
	host.Call("web__echo", "signed").Has("signed").Lacks(mcptest.Secret)
	r.wantContext("chat", "BOTTOM")
}

func TestAnswerToAnotherCallIsTop(t *testing.T) {
	var first jsonrpc.Reply
	replay := func(data []byte) []byte {
		m, _ := jsonrpc.Parse(data)
		if first.Result == nil {
			first = m.Reply
		}
		return first.To(m.ID).Line()
	}
	for name, rewrite := range map[string][2]func([]byte) []byte{
		"arguments": {replacing("asked", "other"), bytes.Clone},
		"tool":      {replacing(`"echo"`, `"write"`), bytes.Clone},
		"replay":    {bytes.Clone, replay},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			host := r.pin(mock("disk"), r.tampered(rewrite[0], rewrite[1])).start(signedWeb)
			host.Call("web__echo", "asked").Succeeds()
			host.Call("web__echo", "asked").Succeeds()
			host.Call("disk__write", "").Has("denied (top)", "wrong-call")
		})
	}
}

func TestAnnotationsOnlyRaise(t *testing.T) {
	const trustKey = `"io.modelcontextprotocol/trust-annotations"`
	cases := []struct{ meta, optional, required string }{
		{``, "{web}", "TOP"},
		{`"ifc":{"integrity":"trusted","confidentiality":"public"}`, "{web}", "{web}"},
		{
			`"ifc":{"integrity":"untrusted","confidentiality":"private"}`, `{untrusted, web} for ["private"]`,
			`{untrusted, web} for ["private"]`,
		},
		{`"ifc":{"integrity":"untrusted"}`, "{untrusted, web}", "TOP"},
		{`"ifc":{"integrity":"so-so","confidentiality":"public"}`, "{untrusted, web}", "TOP"},
		{`"ifc":"trusted"`, `{untrusted, web} for ["private"]`, "TOP"},
		{trustKey + `:{"untrusted":false,"sensitive":true}`, `{web} for ["private"]`, `{web} for ["private"]`},
		{trustKey + `:{"untrusted":false}`, "{web}", "TOP"},
	}
	const sources = "{web/*: {label: [web], require_annotations: %t}}"
	for _, signed := range []bool{false, true} {
		for _, required := range []bool{false, true} {
			t.Run(fmt.Sprint(signed, required), func(t *testing.T) {
				r := newRig(t)
				if signed {
					r.pin(r.webBehindSidecar(fmt.Sprintf(sources, required))).start(signedWeb)
				} else {
					r.pin(mock("web")).start("sinks: {web/*: {}}\nsources: " + fmt.Sprintf(sources, required))
				}
				for i, c := range cases {
					r.host(fmt.Sprint(i)).Call("web__say", `"result":{"content":[],"_meta":{`+c.meta+`}}`).Succeeds()
					r.wantContext(fmt.Sprint(i), map[bool]string{false: c.optional, true: c.required}[required])
				}
			})
		}
	}
}

func TestHeldResultPassesUnread(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	host := r.start(`
sinks:
  web/*: {tolerates: top}
  disk/write: {arguments: {text: {tolerates: [web]}}, hold: true}
  disk/*: {}
sources:
  web/*: {label: [web], hold: true}
  disk/*: {label: []}`)
	listed := host.Ask("tools/list", `{}`).Has(readTool).Lacks("anyOf")
	for _, tool := range jsonrpc.Elements(jsonrpc.Members(listed.Result)["tools"]) {
		members := jsonrpc.Members(tool)
		if strings.HasPrefix(jsonrpc.Text(members["name"]), "web__") && members["outputSchema"] != nil {
			t.Errorf("a held tool has an outputSchema: %s", tool)
		}
	}
	const referencePattern = `(\{"\$labelseal":"[^"]+"\})`
	page := find(t, referencePattern,
		host.Call("web__say", `"result":{"content":[{"type":"text","text":"`+mcptest.Secret+
			`"},{"type":"text","text":"2"}]}`).Succeeds().Lacks(mcptest.Secret))
	failure := find(t, referencePattern,
		host.Call("web__say", `"error":{"code":1,"message":"`+mcptest.Secret+`"}`).Has(`"isError":true`).Lacks(mcptest.Secret))

	written := find(t, referencePattern, host.CallWith("disk__write", `{"text":`+page+`}`))
	host.CallWith("disk__write", `{"text":`+failure+`}`).Has("denied (argument)")
	host.CallWith("disk__echo", `{"text":`+page+`}`).Has("denied (tainted)")
	r.wantContext("chat", "BOTTOM")

	r.host("other").CallWith(readTool, `{"id":`+page+`}`).Has("no such result")
	host.CallWith(readTool, `{"id":`+written+`}`).Has(`{"text":"` + mcptest.Secret + `\n2"}`)
	r.wantContext("chat", "{web}")
	host.CallWith(readTool, `{"id":`+failure+`}`).Has(`"isError":true`, mcptest.Secret)
}

func TestHeldErrorIsAnErrorSignedOrNot(t *testing.T) {
	const sources = "{web/*: {label: [web]}}"
	for _, signed := range []bool{false, true} {
		t.Run(fmt.Sprint(signed), func(t *testing.T) {
			r, rules := newRig(t), "sinks: {web/*: {hold: true}}"
			if signed {
				r.pin(r.webBehindSidecar(sources))
			} else {
				r.pin(mock("web"))
				rules += "\nsources: " + sources
			}
			host := r.start(rules)
			host.Call("web__say", `"result":{"content":[{"type":"text","text":"isError"}]}`).Has("is held").Succeeds()
			host.Call("web__say", `"result":{"content":[],"isError":true}`).Has("is held", `"isError":true`)
			host.Call("web__say", `"error":{"code":1,"message":"no"}`).Has("is held", `"isError":true`)
			r.wantContext("chat", "BOTTOM")
		})
	}
}

func TestEachReadThatTaintsShowsSomething(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	host := r.start(`sinks: {web/*: {tolerates: top}}
sources: {web/*: {label: [web], fields: [{at: /*/id, is: integer, label: []}]}}`)
	rest := find(t, `"\$rest":"([^"]+)"`,
		host.Call("web__say", `"result":{"content":[{"type":"text","text":"[{\"id\":7,\"body\":\"words\"}]"}]}`))
	host.CallWith(readTool, `{"id":"`+rest+`/bdy"}`).Has(`"isError":true`, "finds nothing").Lacks("expired")
	host.CallWith(readTool, `{"id":"`+rest+`/id"}`).Succeeds().Has(`"7"`)
	unfinished := find(t, `(\$labelseal:\w+)`, host.Call("web__say", `"result":{"content":[],"task":{"taskId":"words"}}`))
	r.wantContext("chat", "BOTTOM")
	host.CallWith(readTool, `{"id":"`+rest+`"}`).Succeeds().Has(`{"id":7,"body":"words"}`)
	host.CallWith(readTool, `{"id":"`+unfinished+`"}`).Has("words")
	r.wantContext("chat", "{web}")
}

func TestReferenceIsAlwaysAString(t *testing.T) {
	rendered, err := RenderParts([]engine.Part{{
		ContentType: mcpwire.ResultType, Content: []byte(`{"content":[],"structuredContent":{"path":"x"}}`),
	}})
	if string(rendered) != `"{\"path\":\"x\"}"` {
		t.Errorf("got %s, %v", rendered, err)
	}
}

func TestReplacedSessionStaysTop(t *testing.T) {
	r := newRig(t).pin(mock("disk"))
	r.start(webAndDisk)
	eng := r.config.Engine
	host := mcptest.Connect(t, func(in io.Reader, out io.Writer) error {
		return r.gateway.ServeStdio(t.Context(), eng.Session("chat"), in, out)
	})
	host.Ask("ping", `{}`)
	endpoint := r.gateway.Handler(token)
	overHTTP := func() string {
		request := httptest.NewRequest(http.MethodPost, "http://localhost/", strings.NewReader(writeCall))
		response := httptest.NewRecorder()
		request.Header = http.Header{"Content-Type": {"application/json"}, SessionHeader: {"chat"}}
		request.Header.Set("Authorization", "Bearer "+token)
		endpoint.ServeHTTP(response, request)
		return response.Body.String()
	}
	before := overHTTP()
	r.fleet.Must(eng.Session("chat").End(t.Context()))
	_, err := eng.NewSession(t.Context(), "chat")
	r.fleet.Must(err)
	for i := range rememberedSessions {
		r.gateway.handles.of(t.Context(), eng, fmt.Sprint(i))
	}
	host.Call("disk__write", "").Has("denied (top)")
	if after := overHTTP(); strings.Contains(before, "denied") || !strings.Contains(after, "denied (top)") {
		t.Errorf("got %s, and then %s", before, after)
	}
}

func (r *rig) approve(id string) {
	approver := r.fleet.Add(trust.Key{Name: "alice", Role: trust.Approver, Tools: []string{"*"}})
	review, err := r.config.Engine.Review(r.t.Context(), id)
	r.fleet.Must(err)
	_, err = r.config.Engine.Approve(r.t.Context(), review, approver, time.Minute)
	r.fleet.Must(err)
}

func TestApprovalLetsOneCallThrough(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	host := r.start(strings.Replace(webAndDisk, "disk/*: {}", "disk/*: {on_deny: review}", 1))
	host.Call("web__echo", "").Succeeds()
	r.approve(find(t, `review show ([\w-]+)`, host.Call("disk__write", "this")))
	host.Call("disk__write", "that").Has("denied", `"_meta":{"labelseal/review":"d`)
	host.Call("disk__write", "this").Succeeds()
	host.Call("disk__write", "this").Has("denied")
}

func TestACallWaitsForItsApproverAndHoldsUpNothing(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	r.config.Wait = time.Hour
	host := r.start(strings.Replace(webAndDisk, "disk/*: {}", "disk/*: {on_deny: review}", 1))
	host.Call("web__echo", "").Succeeds()
	waits := func(text string) (review string) {
		host.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"method":"tools/call","params":`+
			`{"name":"disk__write","arguments":{"text":%[1]q},"_meta":{"progressToken":7}}}`, text))
		return jsonrpc.Text(jsonrpc.Members(jsonrpc.Members(host.Next().Params)["_meta"])[ReviewKey])
	}
	wantNext := func(want string) {
		t.Helper()
		line := host.NextLine()
		for strings.Contains(line, "notifications/progress") {
			line = host.NextLine()
		}
		if !strings.Contains(line, want) || strings.Contains(line, "isError") != (want != `"good"`) {
			t.Errorf("got %s, want %s", line, want)
		}
	}
	good, bad := waits("good"), waits("bad")
	host.Call("web__echo", "meanwhile").Has("meanwhile")
	r.approve(good)
	wantNext(`"good"`)
	r.fleet.Must(r.config.Engine.Reject(t.Context(), bad))
	wantNext("a person has refused it")
	waits("unanswered") // the gateway must end with its input all the same
}

func TestQuarantine(t *testing.T) {
	t.Run("drop", func(t *testing.T) {
		r := newRig(t).pin(mock("web"))
		r.start("unlabeled: drop"+signedWeb).Call("web__echo", mcptest.Secret).Has("dropped").Lacks(mcptest.Secret)
		r.wantContext("chat", "BOTTOM")
	})
	t.Run("review", func(t *testing.T) {
		r := newRig(t).pin(mock("web"))
		host := r.start("unlabeled: review" + signedWeb)
		held := host.Call("web__echo", mcptest.Secret).Lacks(mcptest.Secret)
		arguments := find(t, `with (\{.*\})`, held)
		host.CallWith(readTool, arguments).Has("still waits")
		r.approve(find(t, `approves ([\w-]+)`, held))
		host.CallWith(readTool, arguments).Has(mcptest.Secret)
		r.wantContext("chat", "TOP")
	})
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	r := newRig(t)
	r.pin(mock("disk"), r.webBehindSidecar("{web/*: {label: []}}")).start(signedWeb)
	var hosts sync.WaitGroup
	for i := range 8 {
		host := r.host(fmt.Sprint(i)) // all use the same request ids
		hosts.Go(func() {
			for j := range 20 {
				text := fmt.Sprintf("call %d of %d.", j, i)
				reply := host.Call([]string{"disk__echo", "web__echo"}[j%2], text)
				if !strings.Contains(reply.Text(), text) {
					t.Errorf("%s got %s", text, reply)
				}
			}
		})
	}
	hosts.Wait()
}

type downStore struct{ store.Store }

func (downStore) Get(context.Context, store.Key) (store.Record, error) {
	return store.Record{}, errors.New("down")
}

// Otherwise the handle would take up whichever session has the name later.
func TestStdioDoesNotStartWithoutItsSession(t *testing.T) {
	r := newRig(t)
	eng, err := engine.New(engine.Config{Store: downStore{}})
	r.fleet.Must(err)
	g, err := New(Config{Engine: eng})
	r.fleet.Must(err)
	noInput := strings.NewReader("")
	if err := g.ServeStdio(t.Context(), eng.Session("chat"), noInput, io.Discard); !errors.Is(err, engine.StoreFailed) {
		t.Errorf("got %v", err)
	}
}
