package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A web is a server with one session at a time.
type web struct {
	url                  string
	session, forgot, ran atomic.Int32
	// lost is its status for a session that it does not know.
	lost   int
	echoID bool
	// front may answer a request first.
	front func(w http.ResponseWriter, r *http.Request, m jsonrpc.Message) bool
}

const done = `{"content":[{"type":"text","text":"done"}]}`

func (s *web) start(t *testing.T) *Client {
	endpoint := httptest.NewServer(s)
	t.Cleanup(endpoint.Close)
	s.url = endpoint.URL
	return start(t, Config{URL: s.url + "/mcp"})
}

func (s *web) forget() { s.forgot.Store(s.session.Load()) }

func (s *web) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m, _ := jsonrpc.Parse(body)
	result := done
	known := r.Header.Get(mcpwire.SessionHeader) == fmt.Sprint(s.session.Load()) && s.session.Load() != s.forgot.Load()
	switch {
	case s.front != nil && s.front(w, r, m):
		return
	case m.Method == mcpwire.Initialize:
		w.Header().Set(mcpwire.SessionHeader, fmt.Sprint(s.session.Add(1)))
		result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`
	case !known:
		if w.WriteHeader(max(s.lost, http.StatusBadRequest)); s.echoID {
			_, _ = w.Write(jsonrpc.Failure(-32000, "unknown session").To(m.ID).Line())
		}
		return
	case !m.IsRequest():
		w.WriteHeader(http.StatusAccepted)
		return
	case m.Method == mcpwire.CallTool:
		s.ran.Add(1)
	}
	_, _ = w.Write(jsonrpc.Reply{Result: []byte(result)}.To(m.ID).Line())
}

func TestLostSessionIsReplaced(t *testing.T) {
	t.Parallel()
	for _, status := range []int{400, 401, 403, 404, 410, 500, 503} {
		for _, echoID := range []bool{false, true} {
			s := &web{lost: status, echoID: echoID}
			c := s.start(t)
			mustCall(t, c, "a", "")
			s.forget()
			_, err := c.Call(t.Context(), toolCall("a", ""))
			repeated := slices.Contains([]int{400, 401, 404}, status)
			if repeated != (err == nil) || !repeated && !errors.Is(err, ErrMayHaveRun) {
				t.Errorf("%d: %v", status, err)
			}
			mustCall(t, c, "a", "")
			s.forget()
			if _, err := c.Call(t.Context(), Call{Method: mcpwire.ListTools}); err != nil {
				t.Errorf("%d: a list is safe to repeat, but got %v", status, err)
			}
		}
	}
}

func TestCallThatMayHaveRunIsNeverRepeated(t *testing.T) {
	t.Parallel()
	status := func(code int) func(*web, http.ResponseWriter) {
		return func(_ *web, w http.ResponseWriter) { w.WriteHeader(code) }
	}
	for name, fail := range map[string]func(*web, http.ResponseWriter){
		"400": status(400), "404": status(404), "429": status(429), "502": status(502),
		"503 and a restart": func(s *web, w http.ResponseWriter) {
			s.forget()
			w.WriteHeader(http.StatusServiceUnavailable)
		},
		"cut":               func(*web, http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"stream with no id": func(_ *web, w http.ResponseWriter) { events(w, "data:\n\n") },
		"lost stream":       func(_ *web, w http.ResponseWriter) { events(w, "id: 1\ndata:\n\n") },
	} {
		s := &web{lost: 503}
		s.front = func(w http.ResponseWriter, _ *http.Request, m jsonrpc.Message) bool {
			failing := strings.Contains(string(m.Params), "once")
			if failing {
				s.ran.Add(1)
				fail(s, w)
			}
			return failing
		}
		c := s.start(t)
		if _, err := c.Call(t.Context(), toolCall("once", "")); !errors.Is(err, ErrMayHaveRun) || s.ran.Load() != 1 {
			t.Errorf("%s: ran %d times, and gave %v", name, s.ran.Load(), err)
		}
		mustCall(t, c, "next", "")
	}
}

func TestCheckRunsAgainBeforeARepeat(t *testing.T) {
	s, errChanged := &web{lost: 404}, errors.New("changed")
	c, call := s.start(t), toolCall("a", "")
	mustCall(t, c, "a", "")
	s.forget()
	call.Check = func(context.Context) error {
		if s.session.Load() == 2 {
			return errChanged
		}
		return nil
	}
	if _, err := c.Call(t.Context(), call); !errors.Is(err, errChanged) || s.ran.Load() != 1 {
		t.Errorf("ran %d times, and gave %v", s.ran.Load(), err)
	}
}

func events(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", eventStream)
	fmt.Fprintf(w, format, args...)
}

func TestBrokenStreamIsResumed(t *testing.T) {
	t.Parallel()
	var id atomic.Value
	var busy atomic.Bool
	s := &web{}
	s.front = func(w http.ResponseWriter, r *http.Request, m jsonrpc.Message) bool {
		switch last := r.Header.Get("Last-Event-ID"); {
		case m.Method == mcpwire.CallTool:
			s.ran.Add(1)
			id.Store(string(m.ID))
			events(w, "\uFEFFid: a\r\nretry: 10\r\ndata:\r\n\r\nid: cut short\ndata: {\"jsonrpc\"")
		case last == "a" && !busy.Swap(true):
			w.WriteHeader(http.StatusServiceUnavailable)
		case last == "a":
			events(w,
				": idle\n\nid: b\nevent: other\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{}}\n\n", id.Load())
		case last == "b":
			events(w, "id: c\ndata: {\"jsonrpc\":\"2.0\",\ndata: \"id\":%s,\"result\":%s}\n\n", id.Load(), done)
		default:
			return false
		}
		return true
	}
	if got := mustCall(t, s.start(t), "a", ""); got != "done" || s.ran.Load() != 1 {
		t.Errorf("ran %d times, and gave %q", s.ran.Load(), got)
	}
}

func FuzzEventStream(f *testing.F) {
	f.Add("id: 1\r\nretry: 5\r\ndata: a\ndata: b\n\n: c\nevent: endpoint\ndata: /m\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		var s stream
		err := s.read(strings.NewReader(text), func(data []byte) bool {
			return len(data) != 0 && len(data) < len(text)
		})
		if err == nil || s.retry < 0 || len(s.lastID) > maxEventID {
			t.Fatalf("got %+v, %v", s, err)
		}
	})
}

func TestOnlyARedirectToASlashIsFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := &web{}
	elsewhere.start(t)
	for location, want := range map[string]error{
		"/mcp/": nil, "https://HOST/mcp/?other=1": nil, "/other?key=s3cret": Redirected, "/mcp": Redirected,
		elsewhere.url + "/mcp/": Redirected,
	} {
		s := &web{front: func(w http.ResponseWriter, r *http.Request, _ jsonrpc.Message) bool {
			moved := r.URL.String() != "/mcp/"
			if moved {
				http.Redirect(w, r, strings.Replace(location, "HOST", r.Host, 1), http.StatusTemporaryRedirect)
			}
			return moved
		}}
		_, err := s.start(t).Call(t.Context(), toolCall("a", ""))
		if !errors.Is(err, want) || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%s: got %v, want %v", location, err, want)
		}
	}
	if elsewhere.session.Load() != 0 {
		t.Error("another server was called")
	}
}

func TestMessagesNameWhatAServerWants(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "s", Version: "1"}, nil)
	guarded := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="/.well-known/oauth-protected-resource"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	for want, c := range map[Fault]struct {
		handler http.Handler
		header  http.Header
	}{
		OldTransport:     {mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil), nil},
		NeedsCredentials: {guarded, nil},
		BadCredentials:   {guarded, http.Header{"Authorization": {"Bearer old"}}},
		Rejected:         {http.NotFoundHandler(), nil},
	} {
		endpoint := httptest.NewServer(c.handler)
		t.Cleanup(endpoint.Close)
		if _, err := start(t, Config{URL: endpoint.URL, Header: c.header}).Describe(t.Context()); FaultOf(err) != want {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// The Go SDK turns this one handler into a request, or a retry, as the revision needs.
func TestServerOverHTTPGetsRootsInBothRevisions(t *testing.T) {
	t.Parallel()
	for _, stateless := range []bool{false, true} {
		server := mcp.NewServer(&mcp.Implementation{Name: "s", Version: "1"}, nil)
		server.AddTool(&mcp.Tool{Name: "roots", InputSchema: map[string]any{"type": "object"}},
			func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				//nolint:staticcheck // servers still use roots
				if given, ok := request.Params.InputResponses["r"].(*mcp.ListRootsResult); ok {
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: given.Roots[0].URI}}}, nil
				}
				//nolint:staticcheck // as above
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"r": &mcp.ListRootsParams{}}}, nil
			})
		sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
			&mcp.StreamableHTTPOptions{Stateless: stateless})
		endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if stateless && r.Header.Get(mcpwire.VersionHeader) != mcpwire.Stateless {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			sdk.ServeHTTP(w, r)
		}))
		t.Cleanup(endpoint.Close)
		c := start(t, Config{URL: endpoint.URL, Roots: Roots{Folders: []string{"/srv"}}})
		if got := mustCall(t, c, "roots", ""); got != "file:///srv" {
			t.Errorf("stateless %t: got %s", stateless, got)
		}
		if before := c.changes.Load(); !stateless {
			server.RemoveTools("roots")
			mcptest.Eventually(t, "the change is heard between calls", func() bool {
				return c.changes.Load() != before
			})
		}
	}
}

func TestAServerThatSendsEveryErrorWithOneStatusIsCalledOnce(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusBadRequest, http.StatusNotFound} {
		for _, codeOfPing := range []int{jsonrpc.CodeMethodNotFound, jsonrpc.CodeInternal} {
			s := &web{}
			s.front = func(w http.ResponseWriter, _ *http.Request, m jsonrpc.Message) bool {
				failure := jsonrpc.Failure(codeOfPing, "no such method")
				if m.Method == mcpwire.CallTool {
					s.ran.Add(1)
					failure = jsonrpc.Failure(jsonrpc.CodeInternal, "failed halfway")
				} else if m.Method != mcpwire.Ping {
					return false
				}
				w.WriteHeader(status)
				_, _ = w.Write(failure.To(m.ID).Line())
				return true
			}
			reply, err := s.start(t).Call(t.Context(), toolCall("pay", ""))
			told := reply.Error != nil || codeOfPing == jsonrpc.CodeInternal && errors.Is(err, ErrMayHaveRun)
			if !told || s.ran.Load() != 1 {
				t.Errorf("%d, %d: ran %d times, and gave %s, %v", status, codeOfPing, s.ran.Load(), reply.Error, err)
			}
		}
	}
}
