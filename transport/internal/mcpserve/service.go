// Package mcpserve serves MCP over stdio and streamable HTTP, in the revisions
// with a handshake and in the stateless one.
//
// The rule: it keeps no state that a label could depend on. Each request says
// which revision it speaks, and its handler decides everything else.
package mcpserve

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Error codes of the stateless revision.
const (
	codeHeaderMismatch     = -32020
	codeUnsupportedVersion = -32022
)

// A Service answers MCP requests.
type Service struct {
	Name string
	// Describe says what the service offers, for initialize and server/discover.
	Describe func(ctx context.Context) (capabilities jsonrpc.Object, instructions string, err error)
	// Handle answers every other method but ping.
	Handle func(ctx context.Context, request *Request) jsonrpc.Reply
}

// A Request is one call from a client.
type Request struct {
	Method string
	Params jsonrpc.Object
	// Header is nil on stdio.
	Header http.Header
	// Progress is nil unless the client asked to hear of progress. It must not
	// be called once the request has been answered.
	Progress func(params jsonrpc.Object)

	// revision is the one in _meta, if any.
	revision string
}

func newRequest(m jsonrpc.Message, notify func(jsonrpc.Message)) *Request {
	request := &Request{Method: m.Method, Params: jsonrpc.Members(m.Params)}
	meta := jsonrpc.Members(request.Params["_meta"])
	request.revision = jsonrpc.Text(meta[mcpwire.VersionKey])
	if token := meta[mcpwire.ProgressKey]; token.Kind() == '"' || token.Kind() == '0' {
		request.Progress = func(params jsonrpc.Object) {
			params[mcpwire.ProgressKey] = token
			notify(jsonrpc.Message{Method: mcpwire.Progress, Params: params.Encode()})
		}
	}
	return request
}

func (r *Request) stateless() bool { return r.revision == mcpwire.Stateless }

// UnknownMethod is the reply to a method that is not served.
func UnknownMethod() jsonrpc.Reply {
	return jsonrpc.Failure(jsonrpc.CodeMethodNotFound, "this method is not served")
}

func (s *Service) answer(ctx context.Context, request *Request) jsonrpc.Reply {
	var reply jsonrpc.Reply
	switch {
	case request.revision != "" && !supported(request.revision):
		return unsupportedRevision(request.revision)
	case request.Method == mcpwire.Ping && !request.stateless():
		reply = jsonrpc.Success(nil)
	case request.Method == mcpwire.Initialize && !request.stateless(), request.Method == mcpwire.Discover && request.stateless():
		reply = s.introduce(ctx, request)
	default:
		reply = s.Handle(ctx, request)
	}
	if reply.Error != nil {
		return reply
	}
	result := jsonrpc.Members(reply.Result)
	if request.stateless() {
		mcpwire.MarkComplete(request.Method, result)
	} else {
		result["resultType"], result["ttlMs"], result["cacheScope"] = nil, nil, nil
	}
	return jsonrpc.Success(result)
}

func (s *Service) introduce(ctx context.Context, request *Request) jsonrpc.Reply {
	capabilities, instructions, err := s.Describe(ctx)
	if err != nil {
		return jsonrpc.Failure(jsonrpc.CodeInternal, err.Error())
	}
	result := jsonrpc.Object{"capabilities": capabilities.Encode()}
	if instructions != "" {
		result["instructions"] = jsonrpc.String(instructions)
	}
	if request.stateless() {
		result["supportedVersions"] = revisions()
		result["_meta"] = jsonrpc.Object{mcpwire.ServerKey: mcpwire.Identity(s.Name)}.Encode()
		return jsonrpc.Success(result)
	}
	revision := jsonrpc.Text(request.Params["protocolVersion"])
	if !slices.Contains(mcpwire.HandshakeRevisions, revision) {
		revision = mcpwire.Handshake
	}
	result["protocolVersion"], result["serverInfo"] = jsonrpc.String(revision), mcpwire.Identity(s.Name)
	return jsonrpc.Success(result)
}

func supported(revision string) bool {
	return revision == mcpwire.Stateless || slices.Contains(mcpwire.HandshakeRevisions, revision)
}

func revisions() jsontext.Value {
	all := []jsontext.Value{jsonrpc.String(mcpwire.Stateless)}
	for _, revision := range mcpwire.HandshakeRevisions {
		all = append(all, jsonrpc.String(revision))
	}
	return jsonrpc.Array(all...)
}

func unsupportedRevision(requested string) jsonrpc.Reply {
	return jsonrpc.Reply{Error: jsonrpc.Object{
		"code": jsonrpc.Int(codeUnsupportedVersion), "message": jsonrpc.String("unsupported protocol version"),
		"data": jsonrpc.Object{"supported": revisions(), "requested": jsonrpc.String(requested)}.Encode(),
	}.Encode()}
}
