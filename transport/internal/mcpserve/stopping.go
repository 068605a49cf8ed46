package mcpserve

import "context"

type stoppingKey struct{}

// WithStopping tells the requests under ctx that their server stops once stopping is closed.
func WithStopping(ctx context.Context, stopping <-chan struct{}) context.Context {
	return context.WithValue(ctx, stoppingKey{}, stopping)
}

// WhileServed returns a context that also ends when the client's input does, or the server begins to
// stop. Both wait for the requests under way, so one that waits for a person must give up then.
func (r *Request) WhileServed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stopping, _ := ctx.Value(stoppingKey{}).(<-chan struct{})
	go func() {
		select {
		case <-r.from.gone:
		case <-stopping:
		case <-ctx.Done():
		}
		cancel()
	}()
	return ctx, cancel
}
