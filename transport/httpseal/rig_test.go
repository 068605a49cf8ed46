package httpseal_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/httpseal"
	"github.com/labelseal/labelseal/verify"
)

const (
	tool     = "web/fetch"
	nonceHex = "101112131415161718191a1b1c1d1e1f"
)

var (
	clean = lattice.Bottom()
	web   = testfleet.Tainted("web")
	mail  = testfleet.Tainted("mail")
	top   = lattice.Top()
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A rig is an adapter whose floor hides no mistake, and a runtime that trusts it.
type rig struct {
	*testing.T
	fleet    *testfleet.Fleet
	sealer   *envelope.Sealer
	verifier *verify.Verifier
	client   httpseal.Client
	log      logBuffer
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, fleet: testfleet.New(t)}
	r.sealer = r.fleet.Adapter("web", clean, "*")
	r.verifier = must(verify.New(r.fleet.Bundle()))
	return r
}

func (r *rig) logged() httpseal.Option {
	return httpseal.WithLogger(slog.New(slog.NewTextHandler(&r.log, nil)))
}

func (r *rig) fixed(label lattice.Label, handler http.HandlerFunc, options ...httpseal.Option) http.HandlerFunc {
	return must(httpseal.Fixed(r.sealer, tool, label, append(options, r.logged())...))(handler).ServeHTTP
}

func (r *rig) perResponse(handler http.HandlerFunc) http.HandlerFunc {
	return must(httpseal.PerResponse(r.sealer, tool, r.logged()))(handler).ServeHTTP
}

// serve starts a server on loopback, and returns its URL.
func (r *rig) serve(handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(&r.log, "", 0)
	server.Start()
	r.Cleanup(server.Close)
	return server.URL
}

// proxy starts a reverse proxy, whose hooks may be nil.
func (r *rig) proxy(upstream string, onRequest func(*http.Request), onResponse func(*http.Response) error) string {
	return r.serve((&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(must(url.Parse(upstream)))
			if onRequest != nil {
				onRequest(p.Out)
			}
		},
		ModifyResponse: onResponse,
	}).ServeHTTP)
}

// request takes headers as a name and then its value.
func (r *rig) request(method, address, body string, headers ...string) *http.Request {
	request := must(http.NewRequestWithContext(r.Context(), method, address, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return request
}

func (r *rig) do(request *http.Request) (verify.Result, error) {
	return r.client.Do(request, r.verifier, tool)
}

func (r *rig) get(address string, headers ...string) (verify.Result, error) {
	return r.do(r.request(http.MethodGet, address, "", headers...))
}

// A rawResponse is what a caller sees that is not this package's client.
type rawResponse struct {
	status int
	header http.Header
	body   string
}

func (r *rig) raw(request *http.Request) rawResponse {
	r.Helper()
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	return rawResponse{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

// signed returns the check that a result is verified, and is this one.
func (r *rig) signed(label lattice.Label, status int, content string) func(verify.Result, error) verify.Result {
	return func(result verify.Result, err error) verify.Result {
		r.Helper()
		if !result.Verified() || (err != nil) != label.IsTop() {
			r.Fatalf("verified: %v, error: %v", result.Verified(), err)
		}
		got := string(result.Parts()[0].Content())
		if result.Label() != label || *result.Seal().Status != status || got != content {
			r.Errorf("got %v, %d, %.80q; want %v, %d, %.80q",
				result.Label(), *result.Seal().Status, got, label, status, content)
		}
		return result
	}
}

// refused returns the check that a result is TOP for this reason.
func (r *rig) refused(reason verify.Reason) func(verify.Result, error) {
	return func(result verify.Result, err error) {
		r.Helper()
		if !result.Label().IsTop() || result.Verified() || result.Reason() != reason || !errors.Is(err, reason) {
			r.Errorf("got %v, %v; want TOP, %v", result.Label(), err, reason)
		}
	}
}

const failureText = "the adapter could not sign a response; see its log\n"

// replaced checks that the middleware signed an error of its own, and logged why.
func (r *rig) replaced(address, cause string) {
	r.Helper()
	r.signed(top, http.StatusInternalServerError, failureText)(r.get(address))
	if logged := r.log.take(); !strings.Contains(logged, cause) {
		r.Errorf("the log lacks %q: %s", cause, logged)
	}
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func echo(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%s", must(io.ReadAll(r.Body))) }

// gzipped is the usual compressing middleware, which sets its header first.
func gzipped(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			next(w, r)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(w)
		defer compressor.Close()
		next(divertedWriter{w, compressor}, r)
	}
}

type divertedWriter struct {
	http.ResponseWriter
	body io.Writer
}

func (w divertedWriter) Write(data []byte) (int, error) { return w.body.Write(data) }

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *logBuffer) take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.text.Reset()
	return b.text.String()
}
