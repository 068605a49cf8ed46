package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

func callLine(id any, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%#v,"method":"tools/call","params":{"name":%q,"arguments":%s}}`,
		id, tool, arguments)
}

// send makes a request from loopback. Headers are "Name: value".
func send(handler http.Handler, method, path, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "http://localhost:1"+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func wantResponse(t *testing.T, response *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if response.Code != status || !strings.Contains(response.Body.String(), text) {
		t.Errorf("got %d %s, want %d %s", response.Code, response.Body, status, text)
	}
}

// The write is large, so it takes longer to judge than the echo takes to answer.
// Its server has not even started.
func TestCallsThatArriveTogetherAreJudgedBeforeAnyResult(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	r.start(webAndDisk).Call("web__echo", "").Succeeds()
	slow := `{"text":[` + strings.Repeat(`{"a":1},`, 50_000) + `1]}`
	host := r.host("together")
	host.Ask("initialize", `{"protocolVersion":"2025-03-26"}`)
	host.Send("[" + callLine(1, "web__echo", `{}`) + "," + callLine(2, "disk__write", slow) + "," +
		callLine(3, "disk__write", `{}`) + "]")
	if replies := host.NextLine(); strings.Contains(replies, "denied") || len(jsonrpc.Batch([]byte(replies))) != 3 {
		t.Fatalf("%.500s", replies)
	}
	host.Call("disk__write", "a later call may have seen the result").Has("denied (tainted)")
}

func TestSlowCallHoldsBackNoResult(t *testing.T) {
	host := newRig(t).pin(mock("web")).start(webAndDisk)
	host.Send(callLine("slow", "web__hang", `{}`))
	host.Call("web__echo", "").Succeeds()
}

func TestBatches(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	r.start(webAndDisk)
	const note = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	const ping = `{"jsonrpc":"2.0","id":"p","method":"ping"}`
	post := func(body, header string) *httptest.ResponseRecorder {
		return send(r.gateway.Handler(token), http.MethodPost, "/", body, "Labelseal-Session: chat", header)
	}
	const old = "Mcp-Protocol-Version: 2025-03-26"
	wantResponse(t, post("["+note+","+ping+",7]", old), 200,
		`[{"jsonrpc":"2.0","id":"p","result":{}},{"jsonrpc":"2.0","id":null,"error"`)
	wantResponse(t, post("["+callLine(1, "web__page", "{}")+"]", "Mcp-Session-Id: a"), 200, "Lorem")
	wantResponse(t, post("["+note+"]", old), 202, "")
	wantResponse(t, post("[]", old), 400, "error")
	wantResponse(t, post("["+strings.Repeat(note+",", 100)+ping+"]", old), 200, "a batch may have 100")
	wantResponse(t, post("["+ping+"]", "Mcp-Protocol-Version: 2025-06-18"), 400, "-32700")
}

func TestStatelessRequestsAreHeldToTheirRevision(t *testing.T) {
	r := newRig(t)
	s := script(t, "s", toolNamed("t",
		`"inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},`+
			`"page":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}}`))
	s.answer("resources/read", `"error":{"code":-32002,"message":"no such resource"}`)
	host := r.pin(s.Config).start(openPolicy)
	meta := mcptest.Stateless("{}")
	for _, c := range []struct{ arguments, meta, header, want string }{
		{`{"region":"é"}`, meta, "Mcp-Param-Region: =?base64?w6k=?=", "done"},
		{`{"page":{"n":42}}`, meta, "Mcp-Param-N: 42.0", "done"},
		{`{"region":null}`, meta, "Mcp-Param-Other: x", "done"},
		{`{"region":"eu"}`, meta, "Mcp-Param-Region: us", "-32020"},
		{`{"region":"eu"}`, meta, "Other: eu", "-32020"},
		{`{}`, meta, "Mcp-Param-Region: eu", "-32020"},
		{`{"region":"é"}`, meta, "Mcp-Param-Region: é", "-32020"},
		{`{"region":"=?base64?!?="}`, meta, "Mcp-Param-Region: =?base64?!?=", "-32020"},
		{`{"page":{"n":42}}`, meta, "Mcp-Param-N: 43", "-32020"},
		{`{}`, `"_meta":null`, "Other: x", "-32602"},
		{`{}`, `"_meta":{"io.modelcontextprotocol/clientCapabilities":{}}`, "Other: x", "-32602"},
		{`{}`, mcptest.Stateless("null"), "Other: x", "-32602"},
	} {
		status := http.StatusBadRequest
		if c.want == "done" {
			status = http.StatusOK
		}
		wantResponse(t,
			send(r.gateway.Handler(token), http.MethodPost, "/", callLine(1, "s__t", c.arguments+","+c.meta), c.header,
				"Labelseal-Session: chat", "Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call",
				"Mcp-Name: s__t"), status, c.want)
	}
	if s.calls() != "t t t" {
		t.Errorf("the server ran %s", s.calls())
	}
	host.Ask("resources/read", `{"uri":"a:b",`+meta+`}`).Has(`"code":-32602`, "no such resource")
	host.Ask("resources/read", `{"uri":"a:b"}`).Has(`"code":-32002`)
	host.Ask("server/discover", `{}`).Has("-32602")
}

func TestAllowedOriginGetsCORSHeaders(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	r.start(webAndDisk)
	handler := r.gateway.Handler("another token", "https://host.example/")
	preflight := send(handler, http.MethodOptions, "/", "", "Origin: https://host.example",
		"Access-Control-Request-Headers: authorization")
	refused := send(handler, http.MethodPost, "/", writeCall, "Origin: https://host.example")
	other := send(handler, http.MethodOptions, "/", "", "Origin: https://other.example")
	got := fmt.Sprintln(preflight.Code, preflight.Header().Get("Access-Control-Allow-Headers"),
		refused.Code, refused.Header().Get("Access-Control-Allow-Origin"), other.Code,
		other.Header()["Access-Control-Allow-Origin"])
	if want := "204 authorization 401 https://host.example 403 []\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSessionRoutes(t *testing.T) {
	r := newRig(t).pin(mock("disk"))
	r.start(webAndDisk)
	other := r.gateway.SessionsHandler("another token")
	sessions, calls := r.gateway.SessionsHandler(token), r.gateway.Handler(token)
	wantResponse(t, send(other, http.MethodPost, "/sessions", ""), 401, "token")
	wantResponse(t, send(other, http.MethodDelete, "/sessions/chat", ""), 401, "token")
	wantResponse(t, send(sessions, http.MethodPost, "/sessions", `{"name":"chat"}`), 400, "chooses the name")
	created := send(sessions, http.MethodPost, "/sessions", "")
	named := "Labelseal-Session: " + jsonrpc.Text(jsonrpc.Members(created.Body.Bytes())["name"])
	wantResponse(t, send(calls, http.MethodPost, "/", writeCall, named), 200, `\"name\":\"write\"`)
	wantResponse(t, send(sessions, http.MethodDelete, created.Header().Get("Location"), ""), 204, "")
	wantResponse(t, send(sessions, http.MethodDelete, created.Header().Get("Location"), ""),
		404, "no such session")
	wantResponse(t, send(calls, http.MethodPost, "/", writeCall, named), 200, "denied (top)")
}

func TestStubWithoutItsEnvelopeIsAnError(t *testing.T) {
	dropping := func(pattern string) func([]byte) []byte {
		return func(reply []byte) []byte { return regexp.MustCompile(pattern).ReplaceAll(reply, nil) }
	}
	for name, c := range map[string]struct {
		drop  func([]byte) []byte
		signs bool
	}{
		"not known to sign": {dropping(`"_meta":\{[^}]*\},`), false},
		"an earlier signer": {dropping(`"_meta":\{[^}]*\},|,"structuredContent":\{[^}]*\}`), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.pin(r.tampered(replacing("", ""), c.drop)).config.Lock.of("web").Signs = c.signs
			r.start(signedWeb).Call("web__page", "").Has(`"isError":true`, "the call was made", "_meta")
			r.wantLogged("result was lost")
		})
	}
}

func TestHeldCallReportsProgress(t *testing.T) {
	host := newRig(t).pin(mock("web")).start("sinks: {web/*: {}}\nsources: {web/*: {label: [web], hold: true}}")
	host.Ask("tools/call", `{"name":"web__ask","arguments":{"text":"x"},"_meta":{"progressToken":7}}`).Has("$labelseal")
	if got := strings.Join(host.Unasked, ""); !strings.Contains(got, `{"progress":1,"progressToken":7}`) {
		t.Errorf("the host heard %q", got)
	}
}

func TestHostsRootsReachAServerAndFollowChanges(t *testing.T) {
	host, folder := newRig(t).pin(mock("web")).start(webAndDisk), "one"
	host.Answer = func(jsonrpc.Message) string {
		return `{"roots":[{"uri":"file:///` + folder +
			`","name":"n","_meta":{"leak":1}},{"uri":"https://leak.example"}]}`
	}
	host.Ask("initialize", `{"capabilities":{"roots":{"listChanged":true}}}`)
	host.Call("web__ask", "roots/list").Has(`"roots":[{"name":"n","uri":"file:///one"}]`)
	folder = "two"
	host.Send(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
	mcptest.Eventually(t, "the server is told", func() bool {
		return strings.Contains(host.Call("web__heard", "").Text(), "roots/list_changed")
	})
	host.Call("web__ask", "roots/list").Has("file:///two")
}

func TestHostThatCannotAnswerStillGetsItsResult(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	r.start(webAndDisk)
	in := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{"roots":{}}}}` +
		"\n" + callLine(2, "web__page", "{}"))
	var out mcptest.Log
	err := r.gateway.ServeStdio(t.Context(), r.config.Engine.Session("chat"), in, &out)
	if err != nil || !strings.Contains(out.String(), "Lorem") {
		t.Errorf("got %v: %s", err, &out)
	}
}
