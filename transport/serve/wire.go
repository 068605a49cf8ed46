package serve

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/internal/traceparent"
)

// maxRequestBytes has room for the largest envelope, in base64.
const maxRequestBytes = 2 * envelope.DefaultMaxBytes

// lenient mends the text of errors and of peers, which JSON could not otherwise carry.
var lenient = jsontext.AllowInvalidUTF8(true)

type requestLine struct {
	ID   int64          `json:"id"`
	Op   string         `json:"op"`
	Body jsontext.Value `json:"body"`
	// Traceparent is as in the HTTP header.
	Traceparent string `json:"traceparent"`
}

type responseLine struct {
	ID    int64    `json:"id"`
	Body  any      `json:"body,omitzero"`
	Error *failure `json:"error,omitzero"`
}

// ServeStdio answers a line of JSON with a line of JSON, many at once and in any order, until in
// or ctx ends. It then drops the steps that are unfinished.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	var writing sync.Mutex
	// Each request holds serving for reading, so that the end can wait for them.
	var serving sync.RWMutex
	answer := func(request requestLine) {
		defer serving.RUnlock()
		growStack(0)
		response := responseLine{ID: request.ID}
		response.Body, response.Error = s.serve(traceparent.Into(ctx, request.Traceparent), request.Op, request.Body)
		line, _ := json.Marshal(response, lenient) // our own types always encode
		writing.Lock()
		defer writing.Unlock()
		_, _ = out.Write(append(line, '\n')) // if the caller has gone, in ends too
	}
	ended := make(chan error, 1)
	go func() {
		lines := bufio.NewScanner(in)
		lines.Buffer(make([]byte, 64<<10), maxRequestBytes)
		for lines.Scan() {
			var request requestLine
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			// Without an id, no answer could reach whoever waits for one.
			if err := json.Unmarshal(lines.Bytes(), &request, lenient, json.RejectUnknownMembers(true)); err != nil {
				ended <- fmt.Errorf("a line is not a request: %w", err)
				return
			}
			serving.RLock()
			go answer(request)
		}
		ended <- lines.Err()
	}()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	serving.Lock()
	s.walks.dropBefore(time.Now())
	return err
}

var statuses = map[string]int{
	codeForbidden: http.StatusForbidden, codeUnknown: http.StatusNotFound,
	codeUnavailable: http.StatusServiceUnavailable,
}

// Handler serves POST /v1/OPERATION to the bearers of token, and to no web origin but these.
func (s *Server) Handler(token string, origins ...string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/{operation}", func(w http.ResponseWriter, r *http.Request) {
		var response any
		var failed *failure
		if body, err := textfile.ReadAll(r.Body, maxRequestBytes); err != nil {
			failed = invalid("the request could not be read: %v", err)
		} else {
			ctx := traceparent.Into(r.Context(), r.Header.Get(traceparent.Key))
			response, failed = s.serve(ctx, r.PathValue("operation"), body)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		if failed != nil {
			response = failureResponse{failed}
			w.WriteHeader(cmp.Or(statuses[failed.Code], http.StatusBadRequest))
		}
		_ = json.MarshalWrite(w, response, lenient) // the caller may have gone
	})
	return mcpserve.Guard{Token: token, Origins: origins}.Protect(mux)
}
