package mcpserve

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// Stdio serves one client. It returns once in has ended and every request has
// its answer, or as soon as ctx ends.
func (s *Service) Stdio(ctx context.Context, in io.Reader, out io.Writer) error {
	ended := make(chan error, 1)
	go func() { ended <- s.serveLines(ctx, jsonrpc.NewReader(in), jsonrpc.NewWriter(out)) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return nil // a read of standard input cannot be interrupted
	}
}

func (s *Service) serveLines(ctx context.Context, in *jsonrpc.Reader, out *jsonrpc.Writer) error {
	var (
		running  inFlight
		handlers sync.WaitGroup
	)
	defer handlers.Wait()
	for {
		m, err := in.Message()
		switch {
		case jsonrpc.IsBadMessage(err):
			out.Send(jsonrpc.Refusal(m.ID, err))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !m.IsRequest():
			running.notice("", m)
		default:
			ctx, end, err := running.begin(ctx, "", m)
			if err != nil {
				out.Send(jsonrpc.Refusal(m.ID, err))
				continue
			}
			handlers.Go(func() {
				reply := s.answer(ctx, newRequest(m, out.Send))
				cancelled := ctx.Err() != nil
				end() // before the client hears, and may use the id again
				if !cancelled {
					out.Send(reply.To(m.ID))
				}
			})
		}
	}
}
