package gateway

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

const (
	writeCall     = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"disk__write"}}`
	statelessRead = `{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"mock://a","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	statelessHead = "Labelseal-Session: chat|Mcp-Protocol-Version: 2026-07-28|Mcp-Method: resources/read|"
)

func TestHTTP(t *testing.T) {
	r := newRig(t).pin(mock("disk"))
	r.start(webAndDisk)
	wantResponse(t, send(r.gateway.Handler(""), http.MethodPost, "/", writeCall), 403, "serves nobody")
	for _, c := range []struct {
		name, token, headers, body string
		status                     int
		want                       string
	}{
		{"named session", "", "Labelseal-Session: chat", writeCall, 200, `\"name\":\"write\"`},
		{"no session", "", "", writeCall, 200, "denied (top)"},
		{"unknown session", "", "Labelseal-Session: other", writeCall, 200, "unknown-session"},
		{"two sessions", "", "Labelseal-Session: chat|Labelseal-Session: chat", writeCall, 200, "denied (top)"},
		{"MCP's session", "", "Mcp-Session-Id: chat", writeCall, 200, "denied (top)"},
		{"origin", "", "Origin: https://other.example", writeCall, 403, "Origin"},
		{"null origin", "s3cret", "Origin: null|Authorization: Bearer s3cret", writeCall, 403, "Origin"},
		{"allowed origin", "", "Origin: https://host.example", writeCall, 200, "result"},
		{"no token", "s3cret", "", writeCall, 401, "token"},
		{"wrong token", "s3cret", "Authorization: Bearer s3cre", writeCall, 401, "token"},
		{
			"token", "s3cret", "Authorization: bearer s3cret", writeCall, 200,
			"result",
		},
		{"form", "", "Content-Type: text/plain", writeCall, 415, "application/json"},
		{"stream", "", "Method: GET", "", 405, "POST"},
		{"batch", "", "", "[" + writeCall + "]", 400, "-32700"},
		{"too large", "", "", strings.Repeat(" ", jsonrpc.MaxBytes+1), 413, "the limit is"},
		{"notification", "", "", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, 202, ""},
		{
			"never cached", "", statelessHead + "Mcp-Name: =?base64?bW9jazovL2E=?=", statelessRead, 200,
			`"resultType":"complete","ttlMs":0`,
		},
		{"other name", "", statelessHead + "Mcp-Name: mock://b", statelessRead, 400, "-32020"},
		{"no method", "", "Mcp-Protocol-Version: 2026-07-28|Mcp-Name: mock://a", statelessRead, 400, "-32020"},
		{"no revision", "", "", statelessRead, 400, "-32020"},
		{
			"later revision", "", "Mcp-Protocol-Version: 2099-01-01", writeCall, 400,
			`"supported":["2026-07-28","2025-11-25"`,
		},
		{
			"unknown method", "", "Mcp-Protocol-Version: 2026-07-28|Mcp-Method: x",
			strings.Replace(statelessRead, "resources/read", "x", 1), 404, "-32601",
		},
	} {
		request := httptest.NewRequest(http.MethodPost, "http://localhost:1/mcp", strings.NewReader(c.body))
		if c.token == "" { // the case is about something else
			c.token, c.headers = token, c.headers+"|Authorization: Bearer "+token
		}
		for header := range strings.SplitSeq(c.headers+"|Content-Type: application/json", "|") {
			switch name, value, _ := strings.Cut(header, ": "); name {
			case "Method":
				request.Method = value
			default:
				request.Header.Add(name, value)
			}
		}
		response := httptest.NewRecorder()
		r.gateway.Handler(c.token, "https://host.example").ServeHTTP(response, request)
		if response.Code != c.status || !strings.Contains(response.Body.String(), c.want) {
			t.Errorf("%s: got %d %s, want %d %s", c.name, response.Code, response.Body, c.status, c.want)
		}
	}
}
