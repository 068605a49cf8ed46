package gateway

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A hostRequest is a request, and the session that it belongs to.
type hostRequest struct {
	*mcpserve.Request
	session *engine.Session
}

// A route is a method that is served, with the parameters that it takes. Its _meta is not passed on.
type route struct {
	handle func(*Gateway, context.Context, hostRequest) jsonrpc.Reply
	params []string
}

var routes = map[string]route{
	mcpwire.ListTools:     {(*Gateway).listTools, nil},
	mcpwire.ListPrompts:   {(*Gateway).listPrompts, nil},
	mcpwire.ListResources: {(*Gateway).listResources, nil},
	mcpwire.ListTemplates: {(*Gateway).listTemplates, nil},
	mcpwire.CallTool:      {(*Gateway).callTool, []string{"name", "arguments"}},
	mcpwire.GetPrompt:     {(*Gateway).getPrompt, []string{"name", "arguments"}},
	mcpwire.ReadResource:  {(*Gateway).readResource, []string{"uri"}},
	mcpwire.Complete:      {(*Gateway).complete, []string{"ref", "argument", "context"}},
}

// stdioService serves one host, which may give the servers its roots.
func (g *Gateway) stdioService(sessionOf func(context.Context, *mcpserve.Request) *engine.Session) *mcpserve.Service {
	roots := &hostRoots{servers: g.servers}
	handle := func(ctx context.Context, request *mcpserve.Request) jsonrpc.Reply {
		return g.handle(ctx, hostRequest{request, sessionOf(ctx, request)})
	}
	return &mcpserve.Service{
		Name: ownName, Describe: g.describe, Handle: roots.before(handle),
		RootsChanged: roots.forget, AnnouncesTools: true,
		Conversation: func(http.Header) string { return "" },
	}
}

// httpService serves many hosts. None gives the servers its roots.
func (g *Gateway) httpService() *mcpserve.Service {
	return &mcpserve.Service{
		Name: ownName, Describe: g.describe, Conversation: sessionNamedIn, InputSchema: g.inputSchema,
		Handle: func(ctx context.Context, request *mcpserve.Request) jsonrpc.Reply {
			session := g.handles.of(ctx, g.engine, sessionNamedIn(request.Header))
			return g.handle(ctx, hostRequest{request, session})
		},
	}
}

func (g *Gateway) handle(ctx context.Context, request hostRequest) jsonrpc.Reply {
	route, served := routes[request.Method]
	if !served {
		return mcpserve.UnknownMethod()
	}
	for name, value := range request.Params {
		if name == "_meta" || value.Kind() == 'n' || name == "cursor" && string(value) == `""` {
			delete(request.Params, name)
		} else if !slices.Contains(route.params, name) {
			return invalid("the gateway takes no cursor, task, input response or other such parameter")
		}
	}
	return request.fit(route.handle(g, ctx, request))
}

// fit replaces a reply that is too long for the host with an error.
func (request hostRequest) fit(reply jsonrpc.Reply) jsonrpc.Reply {
	if request.Header == nil && len(reply.Result)+len(reply.Error) > mcpserve.MaxLine {
		return failure(request.Method, "labelseal: "+errTooLongForHost.Error()+".")
	}
	return reply
}

func invalid(message string) jsonrpc.Reply {
	return jsonrpc.Failure(jsonrpc.CodeInvalidParams, message)
}

func (g *Gateway) inputSchema(hostName string) jsontext.Value {
	_, d, _ := g.lookUp(tools, hostName)
	return d.members["inputSchema"]
}
