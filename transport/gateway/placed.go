package gateway

import (
	"context"
	"io"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A Placer names the session of a tool call, or returns "" if it cannot. It is
// given the host's name for the tool, and the JSON of the call's arguments and
// _meta. A call that puts a question to the user stays in its session.
type Placer func(ctx context.Context, tool string, arguments, meta []byte) (session string)

// ServePlaced is [Gateway.ServeStdio] for a host that holds several
// conversations over one connection. The context is TOP for a call that place
// cannot place, and for every other request.
func (g *Gateway) ServePlaced(ctx context.Context, place Placer, in io.Reader, out io.Writer) error {
	host := g.stdioService(func(ctx context.Context, request *mcpserve.Request) *engine.Session {
		var name string
		if params := request.Params; request.Method == mcpwire.CallTool {
			name = place(ctx, jsonrpc.Text(params["name"]), params["arguments"], params["_meta"])
		}
		return g.handles.of(ctx, g.engine, name)
	})
	return g.serveHost(ctx, host, in, out)
}
