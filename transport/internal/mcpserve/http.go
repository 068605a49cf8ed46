package mcpserve

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Handler serves streamable HTTP to those whom guard admits.
func (s *Service) Handler(guard Guard) http.Handler { return &endpoint{service: s, guard: guard} }

type endpoint struct {
	service *Service
	guard   Guard
	running inFlight
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &responder{ResponseWriter: w}
	m, status, err := e.receive(r)
	if err != nil {
		switch status {
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case http.StatusMethodNotAllowed:
			w.Header().Set("Allow", http.MethodPost)
		}
		out.finish(status, jsonrpc.Refusal(m.ID, err))
		return
	}
	// MCP's session id only tells one client's request ids from another's.
	client := cmp.Or(r.Header.Get(mcpwire.SessionHeader), rand.Text())
	if !m.IsRequest() {
		e.running.notice(client, m)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	ctx, end, err := e.running.begin(r.Context(), client, m)
	if err != nil {
		out.finish(http.StatusTooManyRequests, jsonrpc.Refusal(m.ID, err))
		return
	}
	request := newRequest(m, out.notify)
	request.Header = r.Header
	if !strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "text/event-stream") {
		request.Progress = nil
	}
	if m.Method == mcpwire.Initialize {
		w.Header().Set(mcpwire.SessionHeader, client)
	}
	reply, agree := checkHeaders(request)
	if agree {
		reply = e.service.answer(ctx, request)
	}
	end()
	status = http.StatusOK
	if code, _ := reply.Code(); !agree {
		status = http.StatusBadRequest
	} else if code == jsonrpc.CodeMethodNotFound && request.stateless() {
		status = http.StatusNotFound
	}
	out.finish(status, reply.To(m.ID))
}

// receive returns the request's message, or the status to refuse it with.
func (e *endpoint) receive(r *http.Request) (m jsonrpc.Message, status int, err error) {
	if status, reason := e.guard.refusal(r); status != 0 {
		return m, status, errors.New(reason)
	}
	if r.Method != http.MethodPost {
		return m, http.StatusMethodNotAllowed, errors.New("send each message as a POST")
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return m, http.StatusUnsupportedMediaType, errors.New("the Content-Type must be application/json")
	}
	if r.ContentLength > jsonrpc.MaxBytes {
		return m, http.StatusRequestEntityTooLarge, jsonrpc.ErrTooLarge
	}
	body, err := textfile.ReadAll(r.Body, jsonrpc.MaxBytes)
	if errors.Is(err, textfile.ErrTooLarge) {
		return m, http.StatusRequestEntityTooLarge, jsonrpc.ErrTooLarge
	}
	if err == nil {
		m, err = jsonrpc.Parse(body)
	}
	return m, http.StatusBadRequest, err
}

// checkHeaders holds the headers to the body, so that a proxy that routes by
// one cannot be told something else than we act on.
func checkHeaders(request *Request) (refusal jsonrpc.Reply, agree bool) {
	mismatch := func(name string) (jsonrpc.Reply, bool) {
		return jsonrpc.Failure(codeHeaderMismatch, "the "+name+" header is missing, or differs from the body"), false
	}
	revision := request.Header.Get(mcpwire.VersionHeader)
	target, hasTarget := mcpwire.Target(request.Method, request.Params)
	switch {
	case (request.revision != "" || revision == mcpwire.Stateless) && revision != request.revision:
		return mismatch(mcpwire.VersionHeader)
	case revision != "" && !supported(revision):
		return unsupportedRevision(revision), false
	case request.stateless() && request.Header.Get(mcpwire.MethodHeader) != request.Method:
		return mismatch(mcpwire.MethodHeader)
	case request.stateless() && hasTarget && mcpwire.DecodeHeader(request.Header.Get(mcpwire.NameHeader)) != target:
		return mismatch(mcpwire.NameHeader)
	}
	return jsonrpc.Reply{}, true
}

// A responder answers with JSON, unless a notification turns it into a stream.
type responder struct {
	http.ResponseWriter
	streaming bool
}

func (r *responder) notify(m jsonrpc.Message) {
	if !r.streaming {
		r.streaming = true
		r.Header().Set("Content-Type", "text/event-stream")
		r.Header().Set("Cache-Control", "no-store")
		r.Header().Set("X-Accel-Buffering", "no")
	}
	fmt.Fprintf(r, "event: message\ndata: %s\n", m.Line())
	_ = http.NewResponseController(r.ResponseWriter).Flush() // a client that has gone cancels the request
}

func (r *responder) finish(status int, m jsonrpc.Message) {
	if r.streaming {
		r.notify(m)
		return
	}
	r.Header().Set("Content-Type", "application/json")
	r.Header().Set("Cache-Control", "no-store")
	r.WriteHeader(status)
	_, _ = r.Write(m.Line())
}
