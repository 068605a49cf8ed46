package transport

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/labelseal/labelseal/internal/testpostgres"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	traceparent = "00-" + traceID + "-00f067aa0ba902b7-01"
)

// collector takes spans by OTLP, and logs a line for each.
func collector(t *testing.T) (url string, spans *mcptest.Log) {
	spans = &mcptest.Log{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		var sent traces.TracesData // it has the same fields as a request
		if err := proto.Unmarshal(must(io.ReadAll(r.Body)), &sent); err != nil {
			t.Error(err)
		}
		for _, span := range sent.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
			fmt.Fprintf(spans, "%x %x %s", span.GetTraceId(), span.GetParentSpanId(), span.GetName())
			for _, attribute := range span.GetAttributes() {
				fmt.Fprint(spans, " ", attribute.GetValue().GetStringValue())
			}
			fmt.Fprintln(spans, "", span.GetEndTimeUnixNano() > span.GetStartTimeUnixNano())
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL, spans
}

func TestTheGatewayCarriesATraceAndReportsNoContent(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	server.AddTool(&mcp.Tool{Name: "look", InputSchema: map[string]any{"type": "object"}},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			meta := r.Params.Meta
			text := fmt.Sprintln("hush", meta["traceparent"], r.Extra.Header.Get("traceparent"), meta["baggage"])
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
		})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(upstream.Close)
	otlp, spans := collector(t)
	s := newSite(t)
	s.deploy(map[string]entry{"s": {URL: upstream.URL}}, "sinks: {s/*: {}}\nsources: {s/*: {label: [hush]}}")
	cmd := s.command(s.gateway("--listen", "0", "--otlp", otlp, "--metrics", "127.0.0.1:0", "--session-ttl", "90m"))
	log := s.start(cmd)
	url := s.await(log, `listening at (\S+)`)

	session := startSession(t, url)
	call := request("s__look", `{"q":"hush"},"_meta":{"traceparent":"`+traceparent+`","baggage":"a=hush"}`)
	s.wantText(fetchText(t, http.MethodPost, url, session, call), traceparent+" "+traceparent+` (<|\\u003c)nil`)
	s.wantText(fetchText(t, http.MethodPost, url, session, call), "denied")
	metrics := fetchText(t, http.MethodGet, s.await(log, `metrics are at (\S+)`), "", "")
	s.wantText(metrics, `labelseal_decision_seconds_count{outcome="denied",tool="s/look"} 1`,
		`labelseal_tool_seconds_count{outcome="stated",tool="s/look"} 1`)
	expires := regexp.MustCompile(`"expires": ?"(.*?)"`).FindStringSubmatch(s.run("session", "show", session, "--json"))
	if left := time.Until(must(time.Parse(time.RFC3339, expires[1]))); left > 90*time.Minute || left < time.Hour {
		t.Errorf("the session has %s left", left)
	}

	_ = cmd.Process.Signal(syscall.SIGTERM) // the end sends what waits
	s.await(spans, `(denied)`)
	within := traceID + " 00f067aa0ba902b7 labelseal "
	s.wantText(spans.String(), within+`decision s/look allowed d\w+ true`, within+`result s/look stated v\w+ d\w+ true`,
		within+`decision s/look denied tainted d\w+ true`)
	if strings.Contains(metrics+spans.String(), "hush") {
		t.Errorf("content got out:\n%s\n%s", metrics, spans)
	}
}

func TestServeJoinsATraceAndReportsNoNameThatAModelMadeUp(t *testing.T) {
	t.Parallel()
	otlp, spans := collector(t)
	s := newSite(t)
	s.write("policy.yaml", "{version: 1, sinks: {web/*: {}}}")
	cmd := s.command(entry{
		Command: s.tool, Args: []string{"serve", "--policy", "policy.yaml"},
		Env: map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": otlp},
	})
	cmd.Stdin = strings.NewReader(`{"id": 1, "op": "check", "traceparent": "` + traceparent + `", "body": ` +
		`{"conversation": "c", "history": {"results": []}, "calls": [{"name": "web__hush"}, {"name": "hush"}]}}`)
	if output, err := cmd.CombinedOutput(); err != nil || strings.Contains(spans.String(), "hush") {
		t.Fatalf("%v: %s\n%s", err, output, spans)
	}
	s.wantText(spans.String(), traceID+` \w+ labelseal decision web/\* allowed`, `decision denied unknown-sink`)
}

func TestAListenerWaitsForItsDatabaseAndStaysAlive(t *testing.T) {
	t.Parallel()
	database := testpostgres.For(t)
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	s := newSite(t)
	s.write("policy.yaml", "version: 1")
	serve := func(store string) entry {
		return entry{Command: s.tool, Args: []string{"serve", "--policy", "policy.yaml", "--listen", address, "--store", store}}
	}
	want := func(live, ready int) {
		t.Helper()
		for path, status := range map[string]int{"/livez": live, "/readyz": ready, "/healthz": ready} {
			response := fetch(t, http.MethodGet, "http://"+address+path, "", "")
			if response.Body.Close(); response.StatusCode != status {
				t.Errorf("%s gave %d", path, response.StatusCode)
			}
		}
	}
	// Waiting would not mend a wrong password.
	output, _ := s.command(serve(strings.Replace(database.URL(), "@", "wrong@", 1))).CombinedOutput()
	s.wantText(string(output), "password authentication failed")

	database.Crash()
	free.Close()
	log := s.start(s.command(serve(database.URL())))
	s.await(log, `(waiting for the database)`)
	want(200, 503)
	testpostgres.Require(t, database.Start())
	s.await(log, `(listening at)`)
	want(200, 200)
	database.Crash()
	time.Sleep(1100 * time.Millisecond) // a verdict stands for a second
	want(200, 503)
}
