package mcpserve

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// MaxLine is the most that a reply may have on stdio. At 10 MiB the official
// TypeScript client closes the connection.
const MaxLine = 10<<20 - 128<<10

// Stdio serves one client. It returns once in has ended and every request has
// its answer, or as soon as ctx ends.
func (s *Service) Stdio(ctx context.Context, in io.Reader, out io.Writer) error {
	c := &conduit{
		service: s, in: jsonrpc.NewReader(in), out: jsonrpc.NewWriter(out),
		relieve: make(chan struct{}), gone: make(chan struct{}), ended: make(chan error, 1),
	}
	c.client = peer{send: c.out.Send, gone: c.gone}
	go c.work(ctx)
	select {
	case err := <-c.ended:
		return err
	case <-ctx.Done():
		return nil // a read of standard input cannot be interrupted
	}
}

// maxIdle is how many workers wait for their next turn. They keep the stacks that they have grown.
const maxIdle = 4

// A conduit is the connection to a client on stdio.
type conduit struct {
	service  *Service
	out      *jsonrpc.Writer
	handlers sync.WaitGroup
	// relieve hands the job of reading the input to an idle worker.
	relieve chan struct{}
	idle    atomic.Int32
	// gone is closed when the input ends, and ended says why once all is answered.
	gone  chan struct{}
	ended chan error

	// Only the worker whose turn it is uses these. The last two come from the handshake.
	in      *jsonrpc.Reader
	client  peer
	batches bool
}

// work reads a request, leaves the reading to another worker, and answers. So a
// request does not wait for a thread to wake, as it would if it were handed over.
func (c *conduit) work(ctx context.Context) {
	for {
		answer, err := c.next(ctx)
		if err != nil {
			close(c.gone)
			c.handlers.Wait()
			if errors.Is(err, io.EOF) {
				err = nil
			}
			c.ended <- err
			return
		}
		c.handlers.Add(1)
		select {
		case c.relieve <- struct{}{}:
		default:
			go c.work(ctx)
		}
		answer()
		if c.handlers.Done(); !c.awaitTurn() {
			return
		}
	}
}

func (c *conduit) awaitTurn() bool {
	defer c.idle.Add(-1)
	if c.idle.Add(1) > maxIdle {
		return false
	}
	select {
	case <-c.relieve:
		return true
	case <-c.gone:
		return false
	}
}

// next reads until a line needs an answer.
func (c *conduit) next(ctx context.Context) (answer func(), err error) {
	for answer == nil && err == nil {
		var line []byte
		if line, err = c.in.Payload(); err == nil {
			answer = c.accept(ctx, line)
		} else if errors.Is(err, jsonrpc.ErrTooLarge) {
			c.out.Send(jsonrpc.Refusal(nil, err))
			err = nil
		}
	}
	return answer, err
}

// accept returns the work that a line needs, if any.
func (c *conduit) accept(ctx context.Context, line []byte) func() {
	if batch := jsonrpc.Batch(line); batch != nil && c.batches {
		run := c.service.acceptBatch(ctx, batch, c.client, nil)
		return func() {
			if responses := run(); responses != nil {
				c.out.SendLine(responses)
			}
		}
	}
	m, err := jsonrpc.Parse(line)
	if err != nil {
		c.out.Send(jsonrpc.Refusal(m.ID, err))
		return nil
	}
	if m.Method == mcpwire.Initialize {
		params := jsonrpc.Members(m.Params)
		c.client.capabilities = jsonrpc.Members(params["capabilities"])
		c.batches = jsonrpc.Text(params["protocolVersion"]) == mcpwire.Batching
	}
	if m.Method == mcpwire.Initialized {
		c.service.greeted.Store(c.out)
	}
	job := c.service.accept(ctx, m, c.client, nil)
	if job == nil {
		return nil
	}
	return func() {
		if result := job(); !result.cancelled {
			c.out.Send(result.Message)
		}
	}
}
