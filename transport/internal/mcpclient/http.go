package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// sendTimeout bounds a message that gets no reply.
const sendTimeout = 2 * time.Second

type httpLink struct {
	client *Client
	http   *http.Client
	// revision and session are set while connecting.
	revision, session string
	lost              atomic.Bool
}

func newHTTPLink(c *Client) *httpLink {
	return &httpLink{client: c, http: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute},
		// The call was cleared for this server, not for one that it names.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (l *httpLink) do(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, l.client.config.URL, bytes.NewReader(body))
	if err != nil {
		return nil, Unreachable
	}
	maps.Copy(request.Header, header)
	maps.Copy(request.Header, l.client.config.Header)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for name, value := range map[string]string{mcpwire.VersionHeader: l.revision, mcpwire.SessionHeader: l.session} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := l.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%w: %w", Unreachable, failure.Err) // without the URL, which may hold a secret
	}
	return response, err
}

func (l *httpLink) exchange(ctx context.Context, request jsonrpc.Message, call Call) (jsonrpc.Reply, error) {
	response, err := l.do(ctx, http.MethodPost, request.Line(), l.mirror(call))
	if err != nil {
		if ctx.Err() == nil {
			l.lost.Store(true) // whatever answers next may be another release
		}
		return jsonrpc.Reply{}, err
	}
	defer response.Body.Close()
	if call.Method == mcpwire.Initialize {
		l.session = response.Header.Get(mcpwire.SessionHeader)
	} else if response.StatusCode == http.StatusNotFound && l.session != "" {
		l.lost.Store(true)
		return jsonrpc.Reply{}, errSessionLost
	}
	if mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); mediaType == "text/event-stream" {
		return l.readStream(response.Body, request, call)
	}
	body, err := textfile.ReadAll(response.Body, jsonrpc.MaxBytes)
	if err != nil {
		return jsonrpc.Reply{}, readFault(err)
	}
	m, err := jsonrpc.Parse(body)
	switch {
	case errors.Is(err, jsonrpc.ErrTooLarge):
		return jsonrpc.Reply{}, errPastLimit
	case err == nil && answers(m, request):
		return m.Reply, nil
	case response.StatusCode != http.StatusOK:
		// Some servers say 400, not 404, of a session that they have forgotten.
		if l.session != "" && response.StatusCode == http.StatusBadRequest {
			l.lost.Store(true)
		}
		return jsonrpc.Reply{}, fmt.Errorf("%w: HTTP status %d", Rejected, response.StatusCode)
	}
	return jsonrpc.Reply{}, Garbled
}

func answers(m, request jsonrpc.Message) bool {
	return m.IsResponse() && jsonrpc.Key(m.ID) == string(request.ID)
}

func readFault(err error) error {
	if errors.Is(err, textfile.ErrTooLarge) || errors.Is(err, jsonrpc.ErrTooLarge) {
		return errPastLimit
	}
	return Gone
}

func (l *httpLink) readStream(body io.Reader, request jsonrpc.Message, call Call) (jsonrpc.Reply, error) {
	for lines := jsonrpc.NewReader(body); ; {
		data, err := nextEvent(lines)
		if err != nil {
			return jsonrpc.Reply{}, readFault(err)
		}
		switch m, err := jsonrpc.Parse(data); {
		case errors.Is(err, jsonrpc.ErrTooLarge):
			return jsonrpc.Reply{}, errPastLimit
		case answers(m, request) && err != nil:
			return jsonrpc.Reply{}, Garbled
		case answers(m, request):
			return m.Reply, nil
		case err != nil: // such as the empty event that opens a stream
		case m.Method == mcpwire.Progress && call.Progress != nil:
			call.Progress(jsonrpc.Members(m.Params))
		default:
			l.client.unprompted(l, m)
		}
	}
}

// nextEvent returns the data of the next server-sent event.
func nextEvent(lines *jsonrpc.Reader) (data []byte, err error) {
	for {
		line, err := lines.Line()
		if err != nil || len(line) == 0 {
			return data, err
		}
		if text, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			if len(data)+len(text) > jsonrpc.MaxBytes {
				return nil, jsonrpc.ErrTooLarge
			}
			data = append(append(data, text...), '\n')
		}
	}
}

// mirror returns the headers in which the stateless revision repeats the body.
func (l *httpLink) mirror(call Call) http.Header {
	if l.revision != mcpwire.Stateless {
		return nil
	}
	header := http.Header{mcpwire.MethodHeader: {call.Method}}
	if target, has := mcpwire.Target(call.Method, call.Params); has {
		header.Set(mcpwire.NameHeader, mcpwire.EncodeHeader(target))
	}
	mirrorArguments(header, call.InputSchema, call.Params["arguments"])
	return header
}

func mirrorArguments(header http.Header, schema, arguments jsontext.Value) {
	given := jsonrpc.Members(arguments)
	for name, property := range jsonrpc.Members(jsonrpc.Members(schema)["properties"]) {
		value, suffix := given[name], jsonrpc.Text(jsonrpc.Members(property)["x-mcp-header"])
		switch kind := value.Kind(); {
		case kind == '{':
			mirrorArguments(header, property, value)
		case suffix != "" && kind == '"':
			header.Set("Mcp-Param-"+suffix, mcpwire.EncodeHeader(jsonrpc.Text(value)))
		case suffix != "" && (kind == '0' || kind == 't' || kind == 'f'):
			header.Set("Mcp-Param-"+suffix, jsonrpc.Key(value))
		}
	}
}

func (l *httpLink) send(m jsonrpc.Message) {
	// In the stateless revision, closing a request is how it is cancelled.
	if l.revision != mcpwire.Stateless {
		l.tell(http.MethodPost, m.Line())
	}
}

// tell returns the status, or 0 if there was none.
func (l *httpLink) tell(method string, body []byte) (status int) {
	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	response, err := l.do(ctx, method, body, nil)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func (l *httpLink) speak(revision string) error {
	if l.revision = revision; revision == mcpwire.Stateless {
		l.session = ""
		return nil
	}
	// The Go SDK answers initialize even when it serves only the stateless revision.
	if l.tell(http.MethodPost, jsonrpc.Message{Method: mcpwire.Initialized}.Line()) == http.StatusBadRequest {
		return fmt.Errorf("%w: it does not speak the revision that it offered", Rejected)
	}
	return nil
}

func (l *httpLink) broken() bool { return l.lost.Load() }

func (l *httpLink) close() {
	if l.session != "" && !l.broken() {
		l.tell(http.MethodDelete, nil)
	}
	l.http.CloseIdleConnections()
}
