package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

func TestFaultyServerFailsOnlyItsOwnCall(t *testing.T) {
	for name, c := range map[string]struct{ tool, text, want string }{
		"crash":         {"web__crash", "", "stopped before it answered. The call may have run"},
		"flood":         {"web__flood", "", "too large"},
		"repeated name": {"web__say", `"result":{"a":"` + mcptest.Secret + `","a":2}`, "not valid MCP"},
		"no result":     {"web__say", `"result":"` + mcptest.Secret + `"`, "not valid MCP"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).pin(mock("disk"), mock("web"))
			host := r.start(webAndDisk)
			host.Call(c.tool, c.text).Has(`"isError":true`, c.want).Lacks(mcptest.Secret)
			host.Call("disk__write", "nothing was read").Succeeds()
			host.Call("web__echo", "again").Succeeds()
			if name == "crash" {
				r.wantLogged(`\[web\] \\x1b\[2J`)
			}
		})
	}
}

func TestNothingIsSentThatAHostWouldHangUpOn(t *testing.T) {
	host := newRig(t).pin(mock("web")).start(webAndDisk)
	host.Call("web__echo", "") // so that no reply below has a notice
	for rest, want := range map[string]string{
		`"error":{"code":1,"message":5,"extra":1}`:                                     `{"code":1,"message":""}`,
		`"error":{"code":-32022,"message":"m"}`:                                        `{"code":-32603,"message":"m"}`,
		`"error":{"code":-32042,"message":"m"}`:                                        "does not pass on",
		`"result":{"a":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + `}`: "nested too deeply",
		`"result":{"wide":[` + strings.Repeat("[],", 1000) + `1]}`:                     `"wide"`,
	} {
		host.Call("web__say", rest).Has(want)
	}
	host.Call("web__flood", "10").Has(`"isError":true`, "under 10 MiB")
}

func TestNoiseIsIgnored(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	host := r.start(webAndDisk)
	host.Call("web__noise", "").Succeeds().Lacks(mcptest.Secret)
	host.Call("web__say", `"result":{"content":[{"type":"text","text":"cut \ud83d"}]}`).Has("cut \uFFFD")
	if r.wantLogged("not MCP"); host.Unasked != nil {
		t.Errorf("the host heard %s", host.Unasked)
	}
}

func TestSilentServerDelaysNoOther(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	host := r.start(webAndDisk, mock("disk"), mock("web", mcptest.Mute))
	host.Ask("initialize", `{}`).Has("As pinned.")
	host.Send(`{"jsonrpc":"2.0","id":"slow","method":"tools/call","params":{"name":"web__echo"}}`)
	host.Call("disk__write", "").Succeeds()
	host.Ask("tools/list", `{}`).Has("disk__write", "web__echo")
}

func TestSilentServerTimesOut(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	r.config.Timeout = 100 * time.Millisecond
	r.start(webAndDisk, mock("web", mcptest.Mute)).Call("web__echo", "").Has("did not answer in time")
}

func TestMissingProgram(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	missing := mcpclient.Config{Name: "web", Command: mcpclient.Command{Args: []string{"no-such-server"}}}
	r.start(webAndDisk, missing).Call("web__echo", "").Has("could not be started")
	r.wantLogged("no-such-server")
}

func TestFaultyHTTPServer(t *testing.T) {
	r := newRig(t)
	var redirected atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		redirected.Store(true)
	}))
	defer elsewhere.Close()
	faults := map[string]http.HandlerFunc{
		"refused the connection": func(w http.ResponseWriter, in *http.Request) {
			http.Redirect(w, in, elsewhere.URL, http.StatusTemporaryRedirect)
		},
		"not valid MCP": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, mcptest.Secret) },
		"too large": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat(" ", jsonrpc.MaxBytes+1))
		},
		"stopped before": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, ": "+mcptest.Secret+"\r\n\r\ndata:\n\n")
		},
	}
	r.pin(mock("web"))
	for want, handler := range faults {
		endpoint := httptest.NewServer(handler)
		host := r.start(webAndDisk, mcpclient.Config{Name: "web", URL: endpoint.URL})
		host.Call("web__echo", "").Has(want).Lacks(mcptest.Secret)
		endpoint.Close()
	}
	if redirected.Load() {
		t.Error("a redirect was followed")
	}
}

func TestHostsBadLinesAreRefusedOneByOne(t *testing.T) {
	host := newRig(t).pin(mock("web")).start(webAndDisk)
	for line, want := range map[string]string{
		"hello": "-32700", `[{"jsonrpc":"2.0","id":1,"method":"ping"}]`: "-32700", `{"id":1,"method":"ping"}`: "-32600",
		strings.Repeat("x", jsonrpc.MaxBytes+100): "the limit is 16 MiB",
	} {
		sent := make(chan struct{})
		go func() { defer close(sent); host.Send(line) }()
		if got := string(host.Next().Error); !strings.Contains(got, want) {
			t.Errorf("%.20s got %s, want %s", line, got, want)
		}
		<-sent
		host.Ask("ping", `{}`).Succeeds()
	}
}
