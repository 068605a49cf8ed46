package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/internal/traceparent"
)

// sendTimeout bounds a message that gets no reply.
const sendTimeout = 2 * time.Second

type httpLink struct {
	client *Client
	http   *http.Client
	// These three are set while connecting.
	endpoint, revision, session string
	// alive ends when the server has forgotten us, or may have.
	alive context.Context
	lose  context.CancelFunc
}

func newHTTPLink(c *Client) *httpLink {
	l := &httpLink{client: c, endpoint: c.config.URL, http: &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
			MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
		},
		// The call was cleared for this server, not for one that it names.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	l.alive, l.lose = context.WithCancel(context.Background())
	return l
}

// do sends a request. If the server turns its token away, it is sent once more with a new one.
func (l *httpLink) do(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	credentials := l.client.config.Credentials
	if credentials == nil {
		return l.doAs(ctx, "", method, body, header)
	}
	for refused := ""; ; {
		token, err := credentials.Token(ctx, refused)
		if err != nil {
			return nil, notRun{err}
		}
		response, err := l.doAs(ctx, token, method, body, header)
		if err != nil || response.StatusCode != http.StatusUnauthorized || token == "" || refused != "" {
			return response, err
		}
		response.Body.Close()
		refused = token
	}
}

func (l *httpLink) doAs(
	ctx context.Context, token, method string, body []byte, header http.Header,
) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, l.endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, notRun{Unreachable}
	}
	maps.Copy(request.Header, header)
	maps.Copy(request.Header, l.client.config.Header)
	if trace := traceparent.Of(ctx); trace != "" {
		request.Header.Set(traceparent.Key, trace)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("Accept", eventStream)
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, "+eventStream)
	}
	for name, value := range map[string]string{mcpwire.VersionHeader: l.revision, mcpwire.SessionHeader: l.session} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := l.http.Do(request)
	failure, failed := errors.AsType[*url.Error](err)
	if !failed {
		return response, err
	}
	// The URL is left out, since it may hold a secret.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return nil, notRun{fmt.Errorf("%w: %w", Unreachable, failure.Err)}
	}
	return nil, fmt.Errorf("%w: %w", Unreachable, failure.Err)
}

func (l *httpLink) exchange(ctx context.Context, request jsonrpc.Message, call Call) (jsonrpc.Reply, error) {
	response, err := l.do(ctx, http.MethodPost, request.Line(), l.mirror(call))
	if err != nil {
		if ctx.Err() == nil && errors.Is(err, Unreachable) {
			l.lose() // whatever answers next may be another release
		}
		return jsonrpc.Reply{}, err
	}
	defer response.Body.Close()
	if call.Method == mcpwire.Initialize {
		if l.followSlash(response) {
			return l.exchange(ctx, request, call)
		}
		l.session = response.Header.Get(mcpwire.SessionHeader)
	}
	if credentials := l.client.config.Credentials; credentials != nil && response.StatusCode == http.StatusForbidden {
		if err := credentials.Refusal(ctx, response); err != nil {
			return jsonrpc.Reply{}, notRun{err}
		}
	}
	awaited := &awaitedReply{link: l, id: string(request.ID), progress: call.Progress}
	if isStream(response) {
		return awaited.fromStream(ctx, response.Body)
	}
	body, err := textfile.ReadAll(response.Body, jsonrpc.MaxBytes)
	if call.Method != mcpwire.Initialize {
		if err := l.checkSession(ctx, response.StatusCode, body); err != nil {
			return jsonrpc.Reply{}, err
		}
	}
	if err != nil {
		return jsonrpc.Reply{}, readFault(err)
	}
	l.client.receive(body, awaited.route)
	switch status := response.StatusCode; {
	case awaited.arrived && (status != http.StatusUnauthorized || call.Method != mcpwire.Initialize):
		return awaited.reply, awaited.err
	case status != http.StatusOK:
		return jsonrpc.Reply{}, l.refusal(ctx, response)
	}
	return jsonrpc.Reply{}, Garbled
}

func isStream(response *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return mediaType == eventStream && response.StatusCode == http.StatusOK
}

func readFault(err error) error {
	if errors.Is(err, textfile.ErrTooLarge) || errors.Is(err, jsonrpc.ErrTooLarge) {
		return errPastLimit
	}
	return Gone
}

// checkSession finds out whether a status means that the server has forgotten
// the session. MCP says 404, but servers also say 400, 401, 500 and 503, and use
// each for other things too. So we ask whether a ping gets the same.
func (l *httpLink) checkSession(ctx context.Context, status int, body []byte) error {
	if l.session == "" || status < http.StatusBadRequest || status == http.StatusTooManyRequests {
		return nil
	}
	pingStatus, pingBody := l.ping(ctx)
	ofCall, ofPing := errorIn(body), errorIn(pingBody)
	// Some servers use one status for every error, including that for a ping which they do not implement.
	if pingStatus != status || ofPing.Code != ofCall.Code || ofPing.Code == jsonrpc.CodeMethodNotFound {
		return nil
	}
	l.lose()
	// These turn a request away unread. Any other may come from a proxy, after the call ran.
	unread := []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusNotFound}
	if slices.Contains(unread, status) && ofPing == ofCall {
		return notRun{errSessionLost}
	}
	return errSessionLost
}

// ping returns the status, or 0 if there was none, and the body of a failure.
func (l *httpLink) ping(ctx context.Context) (status int, body []byte) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	ping := jsonrpc.Message{ID: jsonrpc.Int(int(l.client.lastID.Add(1))), Method: mcpwire.Ping}
	response, err := l.do(ctx, http.MethodPost, ping.Line(), nil)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		body, _ = textfile.ReadAll(response.Body, jsonrpc.MaxBytes) // the status is enough to go by
	}
	return response.StatusCode, body
}

type rpcError struct {
	Code    int
	Message string
}

// errorIn returns the JSON-RPC error in a body, or the zero one.
func errorIn(body []byte) rpcError {
	reply := jsonrpc.Reply{Error: jsonrpc.Members(body)["error"]}
	code, _ := reply.Code()
	return rpcError{code, jsonrpc.Text(jsonrpc.Members(reply.Error)["message"])}
}

// followSlash follows the one redirect that stays with the same server: from
// /mcp to /mcp/, or back. It keeps our scheme, which a server behind a TLS proxy gets wrong.
func (l *httpLink) followSlash(response *http.Response) bool {
	target, err := response.Location()
	from := *response.Request.URL
	if err != nil || !isRedirect(response) || l.endpoint != l.client.config.URL || target.Host != from.Host ||
		target.Path == from.Path || strings.TrimSuffix(target.Path, "/") != strings.TrimSuffix(from.Path, "/") {
		return false
	}
	from.Path, from.RawPath = target.Path, target.RawPath
	l.endpoint = from.String()
	return true
}

func isRedirect(response *http.Response) bool { return response.StatusCode/100 == 3 }

// refusal names the cause of a status that came with no reply.
func (l *httpLink) refusal(ctx context.Context, response *http.Response) error {
	target, err := response.Location()
	switch status := response.StatusCode; {
	case err == nil && isRedirect(response):
		l.lose()
		return fmt.Errorf("%w: it is %s", Redirected, names.Quote(target.Scheme+"://"+target.Host+target.Path))
	case status == http.StatusUnauthorized && l.client.config.Credentials != nil:
		return notRun{l.client.config.Credentials.Refusal(ctx, response)}
	case status == http.StatusUnauthorized && l.client.config.Header.Get("Authorization") != "":
		return notRun{BadCredentials}
	case status == http.StatusUnauthorized:
		return notRun{NeedsCredentials}
	default:
		return fmt.Errorf("%w: HTTP status %d", Rejected, status)
	}
}

// diagnose tells a server of the old transport from one that refused us for another reason.
func (l *httpLink) diagnose(ctx context.Context, failure error) error {
	if !errors.Is(failure, Rejected) {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	l.revision, l.session = "", ""
	response, err := l.do(ctx, http.MethodGet, nil, nil)
	if err != nil {
		return failure
	}
	defer response.Body.Close()
	stop := func([]byte) bool { return false }
	if isStream(response) && errors.Is(new(stream).read(response.Body, stop), OldTransport) {
		return OldTransport
	}
	return failure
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
	for name, argument := range mcpwire.MirroredArguments(call.InputSchema, call.Params["arguments"]) {
		if argument != nil {
			header.Set(name, mcpwire.EncodeHeader(mcpwire.HeaderText(argument)))
		}
	}
	return header
}

func (l *httpLink) send(m jsonrpc.Message) {
	// In the stateless revision, closing a request is how it is cancelled.
	if l.revision != mcpwire.Stateless {
		l.tell(context.Background(), http.MethodPost, m.Line())
	}
}

// tell returns the status, or 0 if there was none.
func (l *httpLink) tell(ctx context.Context, method string, body []byte) (status int) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	response, err := l.do(ctx, method, body, nil)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func (l *httpLink) speak(revision string, listen bool) error {
	if l.revision = revision; revision == mcpwire.Stateless {
		l.session = ""
		return nil
	}
	// A server asks for roots as soon as the handshake ends, and drops the
	// question if no stream is open.
	listen = listen && l.session != ""
	opened := listen && l.listen()
	// The Go SDK answers initialize even when it serves only the stateless revision.
	if l.tell(l.alive, http.MethodPost, jsonrpc.Message{Method: mcpwire.Initialized}.Line()) == http.StatusBadRequest {
		return fmt.Errorf("%w: it does not speak the revision that it offered", Rejected)
	}
	if listen && !opened {
		l.listen()
	}
	return nil
}

func (l *httpLink) broken() bool { return l.alive.Err() != nil }
func (l *httpLink) abandon()     { l.lose() }

func (l *httpLink) close() {
	if l.session != "" && !l.broken() {
		l.tell(l.alive, http.MethodDelete, nil)
	}
	l.lose()
	l.http.CloseIdleConnections()
}
