package gateway

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A host answers a request for roots without asking its user, so a short wait is enough.
const rootsPatience = 5 * time.Second

// hostRoots passes a host's roots to the servers that take them. They are the
// user's setting, like the config file, and have no label.
type hostRoots struct {
	servers  []*server
	known    atomic.Bool
	announce sync.Once
}

func (h *hostRoots) forget() { h.known.Store(false) }

// before asks the host for its roots, if that is due, and then handles the request.
func (h *hostRoots) before(handle mcpserve.Handler) mcpserve.Handler {
	takesRoots := func(s *server) bool { return s.channels.desktop.client.TakesHostRoots() }
	if !slices.ContainsFunc(h.servers, takesRoots) {
		return handle
	}
	question := mcpserve.Question{
		Method: mcpwire.ListRoots, Patience: rootsPatience,
		Then: func(ctx context.Context, request *mcpserve.Request, answer jsonrpc.Object) jsonrpc.Reply {
			h.give(answer["roots"])
			h.known.Store(true)
			return handle(ctx, request)
		},
	}
	return func(ctx context.Context, request *mcpserve.Request) jsonrpc.Reply {
		if h.known.Load() || request.Capability(mcpwire.Roots) == nil {
			return handle(ctx, request)
		}
		// A server may start before the host can be asked, and must know that roots will come.
		if h.announce.Do(func() { h.give(nil) }); !request.CanAsk() {
			return handle(ctx, request)
		}
		return request.Ask(question)
	}
}

// give passes on each root's file URI and name, and nothing else.
func (h *hostRoots) give(roots jsontext.Value) {
	var kept []jsontext.Value
	for _, element := range jsonrpc.Elements(roots) {
		root := jsonrpc.Members(element)
		if root["name"].Kind() != '"' {
			delete(root, "name")
		}
		if strings.HasPrefix(jsonrpc.Text(root["uri"]), "file://") {
			kept = append(kept, jsonrpc.Object{"uri": root["uri"], "name": root["name"]}.Encode())
		}
	}
	for _, s := range h.servers {
		s.channels.desktop.client.SetHostRoots(jsonrpc.Array(kept...))
	}
}
