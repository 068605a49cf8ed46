package mcpserve

import (
	"cmp"
	"crypto/rand"
	"errors"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Handler serves streamable HTTP to those whom guard admits.
func (s *Service) Handler(guard Guard) http.Handler {
	return guard.Protect(&endpoint{service: s, traffic: newTraffic()})
}

type endpoint struct {
	service *Service
	traffic *traffic
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// net/http has more to write after we return, and may read on through a body that we refused.
	controller := http.NewResponseController(w)
	defer func() { _ = controller.SetWriteDeadline(time.Now().Add(e.traffic.patience)) }()
	body, status, err := e.receive(w, r)
	if err != nil {
		_ = controller.SetReadDeadline(time.Now().Add(e.traffic.hurry))
		turnAway(w, status, nil, err)
		return
	}
	out := &responder{w: w, traffic: e.traffic}
	from := clientOf(r, out)
	if batch := jsonrpc.Batch(body); batch != nil && takesBatches(r.Header) {
		out.finish(http.StatusOK, e.service.acceptBatch(r.Context(), batch, from, r.Header)())
		return
	}
	m, err := jsonrpc.Parse(body)
	if err != nil {
		turnAway(w, http.StatusBadRequest, m.ID, err)
		return
	}
	if m.Method == mcpwire.Initialize {
		w.Header().Set(mcpwire.SessionHeader, newClientID(jsonrpc.Members(m.Params)["capabilities"]))
	}
	job := e.service.accept(r.Context(), m, from, r.Header)
	if job == nil {
		out.finish(http.StatusAccepted, nil)
		return
	}
	result := job()
	out.finish(result.status, result.Line())
}

// receive returns the request's body, or the status to refuse it with.
func (e *endpoint) receive(w http.ResponseWriter, r *http.Request) (body []byte, status int, err error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, http.StatusMethodNotAllowed, errors.New("send each message as a POST")
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return nil, http.StatusUnsupportedMediaType, errors.New("the Content-Type must be application/json")
	}
	switch body, err = e.traffic.read(w, r); {
	case errors.Is(err, jsonrpc.ErrTooLarge):
		return nil, http.StatusRequestEntityTooLarge, err
	case errors.Is(err, errNoRoom):
		w.Header().Set("Retry-After", "1")
		return nil, http.StatusServiceUnavailable, err
	case err != nil:
		return nil, http.StatusRequestTimeout, errors.New("the request's body did not arrive")
	}
	return body, 0, nil
}

// takesBatches reports whether a client's revision has batches. Such a client need not name its
// revision in a header, so a request with a session id and no revision counts too.
func takesBatches(header http.Header) bool {
	revision := header.Get(mcpwire.VersionHeader)
	return revision == mcpwire.Batching || revision == "" && header.Get(mcpwire.SessionHeader) != ""
}

// formsMark is the suffix of the MCP session id of a client that can show a form. Keeping this in
// the id means that we store nothing for each client.
const formsMark = ".forms"

func newClientID(capabilities jsontext.Value) string {
	if mcpwire.ShowsForms(jsonrpc.Members(capabilities)[mcpwire.Elicitation]) {
		return rand.Text() + formsMark
	}
	return rand.Text()
}

func clientOf(r *http.Request, out *responder) peer {
	client := peer{id: cmp.Or(r.Header.Get(mcpwire.SessionHeader), rand.Text())}
	if strings.HasSuffix(client.id, formsMark) {
		client.capabilities = jsonrpc.Object{mcpwire.Elicitation: jsonrpc.Object{}.Encode()}
	}
	if strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "text/event-stream") {
		client.send = func(m jsonrpc.Message) { out.event(m.Line()) }
	}
	return client
}

// turnAway refuses a request whose body may be unread.
func turnAway(w http.ResponseWriter, status int, id jsontext.Value, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(jsonrpc.Refusal(id, err).Line()) // a client that has gone needs no reason
}

// A responder answers with JSON, unless an earlier message has turned it into a stream.
type responder struct {
	w       http.ResponseWriter
	traffic *traffic

	// mutex is for the requests of a batch.
	mutex     sync.Mutex
	streaming bool
}

func (r *responder) event(line []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-store")
		r.w.Header().Set("X-Accel-Buffering", "no")
	}
	r.traffic.write(r.w, slices.Concat([]byte("event: message\ndata: "), line, []byte("\n")))
}

// finish sends the response. A nil line means that there is none.
func (r *responder) finish(status int, line []byte) {
	switch {
	case r.streaming && line == nil:
	case r.streaming:
		r.event(line)
	case line == nil:
		r.w.WriteHeader(http.StatusAccepted)
	default:
		r.w.Header().Set("Content-Type", "application/json")
		r.w.Header().Set("Cache-Control", "no-store")
		r.w.Header().Set("Content-Length", strconv.Itoa(len(line)))
		r.w.WriteHeader(status)
		r.traffic.write(r.w, line)
	}
}
