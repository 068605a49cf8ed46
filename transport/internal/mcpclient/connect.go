package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A Description is what a server says of itself.
type Description struct {
	Capabilities jsonrpc.Object
	Instructions string
	// Edition changes when the server restarts, or says that a list has changed.
	Edition int64
}

// A connection's other fields are set once ready is closed.
type connection struct {
	ready       chan struct{}
	err         error
	link        link
	stateless   bool
	description Description
	// offeredRoots says that the handshake declared roots.
	offeredRoots bool
	// replaced is called when another connection takes this one's place.
	replaced context.CancelFunc

	// verdict is set, under the client's mutex, while we find out whether the server has hung.
	verdict chan struct{}
	// watched is set while we wait for a sign of life after a cancelled call.
	watched atomic.Bool
}

func (conn *connection) failed() bool {
	select {
	case <-conn.ready:
		return conn.err != nil || conn.link.broken()
	default:
		return false
	}
}

func (conn *connection) announces(capability string) bool {
	return jsonrpc.IsTrue(jsonrpc.Members(conn.description.Capabilities[capability])["listChanged"])
}

// connect shares one attempt among all callers. It outlives an impatient one,
// so that a server that is slow to start gets there in the end.
func (c *Client) connect(ctx context.Context) (*connection, error) {
	c.mutex.Lock()
	if c.lifetime.Err() != nil {
		c.mutex.Unlock()
		return nil, Gone
	}
	if old := c.current; old == nil || old.failed() {
		if old != nil && old.link != nil {
			c.workers.Go(old.link.close)
		}
		if old != nil {
			old.replaced()
		}
		inUse, replaced := context.WithCancel(c.lifetime)
		next := &connection{ready: make(chan struct{}), replaced: replaced}
		c.current = next
		c.workers.Go(func() {
			if c.open(next); next.err == nil && next.stateless {
				c.subscribe(inUse, next)
			}
		})
	}
	conn, ready, verdict := c.current, c.current.ready, c.current.verdict
	c.mutex.Unlock()
	if verdict != nil {
		ready = nil // a call that went to a hung server would be lost with it
	}
	select {
	case <-ready:
		return conn, conn.err
	case <-verdict:
		return c.connect(ctx)
	case <-ctx.Done():
		return nil, interruption(ctx)
	}
}

func (c *Client) open(conn *connection) {
	defer close(conn.ready)
	c.changes.Add(1)
	ctx, cancel := context.WithTimeout(c.lifetime, c.config.StartTimeout)
	defer cancel()
	if c.config.URL != "" {
		link := newHTTPLink(c)
		conn.link = link
		conn.err = link.diagnose(ctx, c.negotiate(ctx, conn))
	} else if conn.link, conn.err = startStdioLink(c); conn.err == nil {
		conn.err = c.negotiate(ctx, conn)
	}
	if conn.err != nil && conn.link != nil {
		conn.link.abandon()
	}
}

// negotiate tries the handshake first, since older servers may ignore or die of
// a method that they do not know, and stateless ones refuse it plainly.
func (c *Client) negotiate(ctx context.Context, conn *connection) error {
	err := c.initialize(ctx, conn)
	if errors.Is(err, Rejected) && c.discover(ctx, conn) == nil {
		return nil
	}
	return err
}

func (c *Client) initialize(ctx context.Context, conn *connection) error {
	offered := c.roots.offered()
	result, err := c.introduce(ctx, conn, Call{Method: mcpwire.Initialize, Params: jsonrpc.Object{
		"protocolVersion": jsonrpc.String(mcpwire.Handshake),
		"capabilities":    c.roots.capabilities(mcpwire.Handshake),
		"clientInfo":      identity,
	}})
	if err != nil {
		return err
	}
	revision := jsonrpc.Text(result["protocolVersion"])
	if !slices.Contains(mcpwire.HandshakeRevisions, revision) {
		return fmt.Errorf("%w: it speaks revision %s", Rejected, names.Quote(revision))
	}
	conn.offeredRoots = offered
	return conn.link.speak(revision, offered || conn.announces("tools") || conn.announces("prompts"))
}

func (c *Client) discover(ctx context.Context, conn *connection) error {
	conn.stateless, conn.offeredRoots = true, false
	if err := conn.link.speak(mcpwire.Stateless, false); err != nil {
		return err
	}
	_, err := c.introduce(ctx, conn, Call{Method: mcpwire.Discover})
	return err
}

// subscribe asks a stateless server to tell us when its lists change, which it does not do unasked.
func (c *Client) subscribe(ctx context.Context, conn *connection) {
	wanted := jsonrpc.Object{}
	for _, capability := range []string{"tools", "prompts"} {
		if conn.announces(capability) {
			wanted[capability+"ListChanged"] = []byte("true")
		}
	}
	call := Call{Method: mcpwire.Listen, Params: jsonrpc.Object{"notifications": wanted.Encode()}}
	for wait := time.Second; len(wanted) != 0 && !conn.link.broken(); wait = min(2*wait, time.Minute) {
		if reply, _ := c.exchange(ctx, conn, call); reply.Error != nil || !sleep(ctx, wait) {
			return
		}
	}
}

func (c *Client) introduce(ctx context.Context, conn *connection, call Call) (jsonrpc.Object, error) {
	reply, err := c.exchange(ctx, conn, call)
	if err != nil {
		return nil, err
	}
	if reply.Error != nil {
		return nil, fmt.Errorf("%w: %s", Rejected, names.Quote(jsonrpc.Text(jsonrpc.Members(reply.Error)["message"])))
	}
	result := jsonrpc.Members(reply.Result)
	conn.description = Description{
		Capabilities: jsonrpc.Members(result["capabilities"]), Instructions: jsonrpc.Text(result["instructions"]),
	}
	return result, nil
}
