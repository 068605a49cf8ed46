package sidecar

import (
	"context"
	"net/http"
	"strings"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Handler serves the server's tools, resources, prompts and completions over
// streamable HTTP. All callers share one run of the server, so its own requests
// and notifications, apart from progress, go to none of them.
//
// Callers must bear token; if it is empty, nobody is served. A request
// with an Origin is refused unless that is one of origins.
func (s *Sidecar) Handler(token string, origins ...string) http.Handler {
	service := &mcpserve.Service{Name: s.config.Name, Describe: s.describe, Handle: s.forward}
	return service.Handler(mcpserve.Guard{Token: token, Origins: origins})
}

func (s *Sidecar) describe(ctx context.Context) (jsonrpc.Object, string, error) {
	description, err := s.shared.Describe(ctx)
	if err != nil {
		s.config.Log.Warn("the server did not start", "error", err)
		return nil, "", mcpclient.FaultOf(err)
	}
	offered := jsonrpc.Object{}
	for _, capability := range mcpwire.Capabilities {
		if description.Capabilities[capability] != nil {
			offered[capability] = jsonrpc.Object{}.Encode()
		}
	}
	return offered, description.Instructions, nil
}

func (s *Sidecar) forward(ctx context.Context, request *mcpserve.Request) jsonrpc.Reply {
	if mcpwire.ContentMember(request.Method) == "" {
		return mcpserve.UnknownMethod()
	}
	call, err := s.callOf(request.Method, request.Params)
	if err != nil {
		return jsonrpc.Failure(jsonrpc.CodeInvalidParams, err.Error())
	}
	// These describe the caller's connection, not ours to the server.
	request.Params.EditMeta(func(meta jsonrpc.Object) {
		for key := range meta {
			if key == mcpwire.ProgressKey || strings.HasPrefix(key, mcpwire.ProtocolPrefix) {
				delete(meta, key)
			}
		}
	})
	reply, err := s.shared.Call(ctx,
		mcpclient.Call{Method: request.Method, Params: request.Params, Progress: request.Progress})
	if err != nil {
		s.config.Log.Warn("a call failed", "error", err)
		return s.sealFault(ctx, call, mcpclient.FaultOf(err))
	}
	return s.sealReply(ctx, call, reply)
}
