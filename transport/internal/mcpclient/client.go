// Package mcpclient calls one MCP server, over stdio or streamable HTTP, in
// whichever revision it speaks.
//
// The rule: a server is heard only in answer to a call. Its own requests are
// refused and its notifications dropped; if it crashes, hangs or sends too much,
// its own calls fail, and the next one starts it again.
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
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// DefaultTimeout bounds a call, unless [Config.Timeout] is set.
const DefaultTimeout = 2 * time.Minute

// maxFraming is room enough for all of a request but its parameters.
const maxFraming = 256

// A Fault is why a call has no reply. Its text is ours, and safe to show to a model.
type Fault string

func (f Fault) Error() string { return string(f) }

// The faults.
const (
	Unreachable Fault = "the server could not be started or reached"
	Gone        Fault = "the server stopped before it answered"
	TimedOut    Fault = "the server did not answer in time"
	TooLarge    Fault = "the server sent a message that is too large"
	Garbled     Fault = "the server's answer is not valid MCP"
	Rejected    Fault = "the server refused the connection"
	Cancelled   Fault = "the call was cancelled"
	Unsendable  Fault = "the request is too large to send"
)

// FaultOf returns the part of err that holds nothing from the server.
func FaultOf(err error) Fault {
	fault, _ := errors.AsType[Fault](err)
	return cmp.Or(fault, Unreachable)
}

var errPastLimit = fmt.Errorf("%w: %s", TooLarge, jsonrpc.Limits)

// errSessionLost means that the server has forgotten us, and ran nothing.
var errSessionLost = fmt.Errorf("%w: it no longer knows the connection", Rejected)

// Config says where a server is: a Command, or a URL.
type Config struct {
	Name    string
	Command Command
	URL     string
	Header  http.Header
	Timeout time.Duration
	Log     *slog.Logger
	Stderr  io.Writer
}

// A Call is one request.
type Call struct {
	Method string
	Params jsonrpc.Object
	// Progress, if set, is given the server's progress, in the caller's goroutine.
	Progress func(params jsonrpc.Object)
	// InputSchema is that of the tool, which may ask for arguments as headers.
	InputSchema jsontext.Value
}

// A link carries messages to one run of a server.
type link interface {
	// exchange sends a request, and waits for its reply.
	exchange(ctx context.Context, request jsonrpc.Message, call Call) (jsonrpc.Reply, error)
	// send sends a notification or a response, with no promise that it arrives.
	send(m jsonrpc.Message)
	// speak sets the revision, before the link is shared, and ends the handshake
	// if that has one.
	speak(revision string) error
	broken() bool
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

	mutex   sync.Mutex
	current *connection
}

// New returns a client that has started nothing yet.
func New(config Config) *Client {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler)).With("server", config.Name)
	c := &Client{config: config}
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

// Call returns the server's reply. An error holds a [Fault].
func (c *Client) Call(ctx context.Context, call Call) (jsonrpc.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	for retried := false; ; retried = true {
		conn, err := c.connect(ctx)
		if err != nil {
			return jsonrpc.Reply{}, err
		}
		reply, err := c.exchange(ctx, conn, call)
		if retried || !errors.Is(err, errSessionLost) {
			return reply, err
		}
	}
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
		if conn.stateless {
			meta[mcpwire.VersionKey], meta[mcpwire.ClientKey] = jsonrpc.String(mcpwire.Stateless), mcpwire.Identity("labelseal")
			meta[mcpwire.CapabilitiesKey] = jsonrpc.Object{}.Encode()
		}
	})
	request := jsonrpc.Message{ID: id, Method: call.Method, Params: params.Encode()}
	if len(request.Params) > jsonrpc.MaxBytes-maxFraming {
		return jsonrpc.Reply{}, Unsendable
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

func interruption(ctx context.Context) Fault {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return TimedOut
	}
	return Cancelled
}

// unprompted deals with what a server sends besides replies and progress.
func (c *Client) unprompted(from link, m jsonrpc.Message) {
	switch {
	case m.IsRequest() && m.Method == mcpwire.Ping:
		from.send(jsonrpc.Success(nil).To(m.ID))
	case m.IsRequest():
		from.send(jsonrpc.Failure(jsonrpc.CodeMethodNotFound, "labelseal does not pass on a server's requests").To(m.ID))
	case m.Method == "notifications/tools/list_changed", m.Method == "notifications/prompts/list_changed":
		c.changes.Add(1)
	}
}
