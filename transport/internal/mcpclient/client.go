// Package mcpclient calls one MCP server, over stdio or streamable HTTP, in
// whichever revision it speaks.
//
// The rule: a server is heard only in answer to a call. Its own requests, but
// for roots, are refused and its notifications dropped. If it crashes, hangs or
// sends too much, its own calls fail, and the next one starts it again. A call
// that may have run is never repeated.
package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/internal/traceparent"
)

// DefaultTimeout bounds a call, unless [Config.Timeout] is set.
const DefaultTimeout = 2 * time.Minute

const (
	// longestCall is how far progress can extend a call, unless the timeout is longer.
	longestCall = time.Hour
	// maxFraming is room enough for all of a request but its parameters.
	maxFraming = 256
)

// Config says where a server is: a Command, or a URL.
type Config struct {
	Name    string
	Command Command
	URL     string
	Header  http.Header
	// Credentials, if set, authorize the requests to a URL.
	Credentials Credentials
	// Timeout is how long a call may go with neither an answer nor progress.
	Timeout time.Duration
	// StartTimeout bounds connecting. The default is Timeout.
	StartTimeout time.Duration
	Roots        Roots
	Log          *slog.Logger
	Stderr       io.Writer
}

// Credentials give bearer tokens. Their errors hold a [Fault].
type Credentials interface {
	// Token returns a token, or "" if there is none. It replaces one that the server has refused.
	Token(ctx context.Context, refused string) (string, error)
	// Refusal explains a 401 or a 403. It returns nil for a 403 that is not about the token.
	Refusal(ctx context.Context, response *http.Response) error
}

// A Call is one request.
type Call struct {
	Method string
	Params jsonrpc.Object
	// Progress, if set, is given the server's progress, in the caller's goroutine.
	Progress func(params jsonrpc.Object)
	// InputSchema is that of the tool, which may ask for arguments as headers.
	InputSchema jsontext.Value
	// Check, if set, can stop the call. It runs on each connection that is about
	// to carry it, since a new one may lead to another release of the server.
	Check func(ctx context.Context) error
}

// A link carries messages to one run of a server.
type link interface {
	// exchange sends a request, and waits for its reply.
	exchange(ctx context.Context, request jsonrpc.Message, call Call) (jsonrpc.Reply, error)
	// send sends a notification or a response, with no promise that it arrives.
	send(m jsonrpc.Message)
	// speak sets the revision, before the link is shared, and ends the handshake
	// if that has one. With listen, the server has something to say between calls.
	speak(revision string, listen bool) error
	broken() bool
	// abandon marks the link as broken, and frees what it holds without waiting.
	abandon()
	close()
}

// A Client connects at its first call, and again after a failure. It is safe
// for concurrent use.
type Client struct {
	config   Config
	lifetime context.Context
	end      context.CancelFunc
	workers  sync.WaitGroup
	lastID   atomic.Int64
	changes  atomic.Int64
	// heard counts the server's messages.
	heard atomic.Int64
	roots rootsState

	warnOfEntries sync.Once

	mutex   sync.Mutex
	current *connection
}

// New returns a client that has started nothing yet.
func New(config Config) *Client {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.StartTimeout = cmp.Or(config.StartTimeout, config.Timeout)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler)).With("server", config.Name)
	c := &Client{config: config}
	c.roots.configure(config)
	c.lifetime, c.end = context.WithCancel(context.Background())
	return c
}

// Close stops the server, if we started it.
func (c *Client) Close() {
	c.mutex.Lock()
	c.end()
	last := c.current
	c.mutex.Unlock()
	c.workers.Wait()
	if last != nil && last.link != nil {
		last.link.close()
	}
}

// Describe returns what the server said of itself on connecting.
func (c *Client) Describe(ctx context.Context) (Description, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return Description{}, err
	}
	description := conn.description
	description.Edition = c.changes.Load()
	return description, nil
}

// Call returns the server's reply. An error holds a [Fault], or is from [Call.Check].
func (c *Client) Call(ctx context.Context, call Call) (jsonrpc.Reply, error) {
	reply, err := c.attempt(ctx, call)
	if errors.Is(err, errSessionLost) && (!errors.Is(err, ErrMayHaveRun) || strings.HasSuffix(call.Method, "/list")) {
		return c.attempt(ctx, call)
	}
	return reply, err
}

func (c *Client) attempt(ctx context.Context, call Call) (jsonrpc.Reply, error) {
	conn, err := c.connectChecked(ctx, call.Check)
	if err != nil {
		return jsonrpc.Reply{}, err
	}
	if call.Method == mcpwire.CallTool {
		c.roots.settle(ctx)
	}
	ctx, deadline := startDeadline(ctx, c.config.Timeout)
	defer deadline.stop()
	// A tool is always asked for progress, which shows that it is still at work.
	if relay := call.Progress; relay != nil || call.Method == mcpwire.CallTool {
		call.Progress = func(params jsonrpc.Object) {
			if deadline.extend(); relay != nil {
				relay(params)
			}
		}
	}
	reply, err := c.exchange(ctx, conn, call)
	if err == nil {
		reply, err = c.answerRoots(ctx, conn, call, reply)
	}
	if err == nil || !mayHaveRun(err) {
		return reply, err
	}
	if ctx.Err() != nil {
		c.watchFor(conn, time.Until(deadline.next))
	}
	return reply, fmt.Errorf("%w; %w", err, ErrMayHaveRun)
}

// connectChecked returns a connection on which check has passed.
func (c *Client) connectChecked(ctx context.Context, check func(context.Context) error) (*connection, error) {
	conn, err := c.connect(ctx)
	if check == nil {
		return conn, err
	}
	// The check makes calls of its own, which may find the connection lost.
	for tries := 0; err == nil && tries < 3; tries++ {
		if err := check(ctx); err != nil {
			return nil, unsent(err)
		}
		checked := conn
		if conn, err = c.connect(ctx); conn == checked {
			return conn, err
		}
	}
	return nil, cmp.Or(err, error(Gone))
}

// unsent returns a check's error without [ErrMayHaveRun]. That was about the check's own request:
// the caller's was never sent.
func unsent(err error) error {
	if errors.Is(err, ErrMayHaveRun) {
		return FaultOf(err)
	}
	return err
}

// exchange uses an id of our own, also as the progress token, so that those of
// different callers cannot collide.
func (c *Client) exchange(ctx context.Context, conn *connection, call Call) (jsonrpc.Reply, error) {
	id, params := jsonrpc.Int(int(c.lastID.Add(1))), jsonrpc.Object{}
	maps.Copy(params, call.Params)
	params.EditMeta(func(meta jsonrpc.Object) {
		if call.Progress != nil {
			meta[mcpwire.ProgressKey] = id
		}
		if trace := traceparent.Of(ctx); trace != "" {
			meta[traceparent.Key] = jsonrpc.String(trace)
		}
		if conn.stateless {
			meta[mcpwire.VersionKey], meta[mcpwire.ClientKey] = jsonrpc.String(mcpwire.Stateless), identity
			meta[mcpwire.CapabilitiesKey] = c.roots.capabilities(mcpwire.Stateless)
		}
	})
	request := jsonrpc.Message{ID: id, Method: call.Method, Params: params.Encode()}
	if len(request.Params) > jsonrpc.MaxBytes-maxFraming {
		return jsonrpc.Reply{}, notRun{Unsendable}
	}
	if ctx.Err() != nil {
		return jsonrpc.Reply{}, notRun{interruption(ctx)}
	}
	reply, err := conn.link.exchange(ctx, request, call)
	if err != nil && ctx.Err() != nil {
		if call.Method != mcpwire.Initialize {
			conn.link.send(jsonrpc.Message{Method: mcpwire.Cancelled, Params: jsonrpc.Object{"requestId": id}.Encode()})
		}
		return jsonrpc.Reply{}, interruption(ctx)
	}
	return reply, err
}

var identity = mcpwire.Identity("labelseal")

func interruption(ctx context.Context) Fault {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return TimedOut
	}
	return Cancelled
}

// receive parses what a server sent, which may be a batch.
func (c *Client) receive(data []byte, each func(m jsonrpc.Message, err error)) {
	payloads := jsonrpc.Batch(data)
	if payloads == nil {
		payloads = []jsontext.Value{data}
	}
	for _, payload := range payloads {
		m, leftOut, err := mcpwire.ParseFromServer(payload)
		if leftOut != nil {
			c.warnOfEntries.Do(func() { mcpwire.WarnOfLeftOut(c.config.Log, leftOut) })
		}
		if err == nil {
			c.heard.Add(1)
		}
		each(m, err)
	}
}

// unprompted deals with what a server sends besides replies and progress.
func (c *Client) unprompted(from link, m jsonrpc.Message) {
	switch {
	case m.IsRequest() && m.Method == mcpwire.Ping:
		from.send(jsonrpc.Success(nil).To(m.ID))
	case m.IsRequest() && m.Method == mcpwire.ListRoots && c.roots.offered():
		from.send(jsonrpc.Reply{Result: c.roots.give()}.To(m.ID))
	case m.IsRequest():
		const why = "labelseal does not pass on a server's requests"
		from.send(jsonrpc.Failure(jsonrpc.CodeMethodNotFound, why).To(m.ID))
	case m.Method == mcpwire.ToolsChanged, m.Method == "notifications/prompts/list_changed",
		m.Method == "notifications/subscriptions/acknowledged": // we may have missed a change before this
		c.changes.Add(1)
	}
}
