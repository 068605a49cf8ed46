// Package mcpserve serves MCP over stdio and streamable HTTP, in the revisions
// with a handshake and in the stateless one.
//
// The rule: it keeps no state that a label could depend on. Each request says
// which revision it speaks, and its handler decides everything else.
package mcpserve

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/caller"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/internal/traceparent"
)

// Error codes of MCP.
const (
	codeHeaderMismatch     = -32020
	codeUnsupportedVersion = -32022
	// codeNoSuchResource is forbidden in the stateless revision.
	codeNoSuchResource = -32002
)

// A Service answers MCP requests. It must not be copied after its first use.
type Service struct {
	Name string
	// Describe says what the service offers, for initialize and server/discover.
	Describe func(ctx context.Context) (capabilities jsonrpc.Object, instructions string, err error)
	// Handle answers every other method but ping.
	Handle Handler
	// Conversation, if set, names the conversation of a request. Only then does a
	// call have a [Place], and only then may its handler use [Request.Ask].
	Conversation func(header http.Header) string
	// InputSchema, if set, says which arguments must also come as headers.
	InputSchema SchemaFinder
	// RootsChanged, if set, is called when a client says so.
	RootsChanged func()
	// AnnouncesTools tells a client on stdio to expect [Service.AnnounceTools].
	AnnouncesTools bool

	// greeted sends to the client on stdio, once it has ended a handshake.
	greeted   atomic.Pointer[jsonrpc.Writer]
	running   inFlight
	lines     lines
	questions questions
}

// A Handler answers a request. A call reaches it in its turn.
type Handler func(ctx context.Context, request *Request) jsonrpc.Reply

// A SchemaFinder returns the input schema of a tool, or nil.
type SchemaFinder func(tool string) jsontext.Value

// AnnounceTools tells the client to list the tools again, if it is on stdio and has a handshake.
func (s *Service) AnnounceTools() {
	if out := s.greeted.Load(); out != nil {
		out.Send(jsonrpc.Message{Method: mcpwire.ToolsChanged})
	}
}

// UnknownMethod is the reply to a method that is not served.
func UnknownMethod() jsonrpc.Reply {
	return jsonrpc.Failure(jsonrpc.CodeMethodNotFound, "this method is not served")
}

// An outcome is the response to a request, with the HTTP status that it has when sent alone.
type outcome struct {
	jsonrpc.Message
	status    int
	cancelled bool
}

// A job answers one request. It must be run, once.
type job func() outcome

func refuse(status int, response jsonrpc.Message) job {
	return func() outcome { return outcome{Message: response, status: status} }
}

// accept takes in a client's next message, and returns nil if it needs no response. It does not block.
func (s *Service) accept(ctx context.Context, m jsonrpc.Message, from peer, header http.Header) job {
	// Clients choose their ids and name their conversations, so each user has their own of both.
	user := caller.SignedIn(ctx) + "\n"
	from.id = user + from.id
	if !m.IsRequest() {
		s.notice(from.id, m)
		return nil
	}
	request := newRequest(m, from, header)
	if refusal, ok := request.check(s.InputSchema); !ok {
		return refuse(http.StatusBadRequest, refusal.To(m.ID))
	}
	ctx = traceparent.Into(ctx, cmp.Or(jsonrpc.Text(request.meta[traceparent.Key]), header.Get(traceparent.Key)))
	ctx, end, err := s.running.begin(ctx, from.id, m)
	if err != nil {
		return refuse(http.StatusTooManyRequests, jsonrpc.Refusal(m.ID, err))
	}
	if _, isCall := mcpwire.Target(m.Method, request.Params); s.Conversation != nil && isCall {
		request.conversation = user + s.Conversation(header)
		request.Place = s.lines.join(request.conversation)
	}
	return func() outcome {
		defer end() // before the client hears, and may use the id again
		defer request.Place.Leave()
		result := outcome{Message: s.answer(ctx, request).To(m.ID), status: http.StatusOK, cancelled: ctx.Err() != nil}
		if code, _ := result.Code(); code == jsonrpc.CodeMethodNotFound && request.stateless() {
			result.status = http.StatusNotFound
		}
		return result
	}
}

// notice handles a response or a notification. No notification is passed on to a server.
func (s *Service) notice(client string, m jsonrpc.Message) {
	switch {
	case m.IsResponse():
		s.questions.hear(client, m)
	case m.Method == mcpwire.Cancelled:
		s.running.cancel(client, jsonrpc.Members(m.Params)["requestId"])
	case m.Method == mcpwire.RootsChanged && s.RootsChanged != nil:
		s.RootsChanged()
	}
}

func (s *Service) answer(ctx context.Context, request *Request) jsonrpc.Reply {
	switch method, stateless := request.Method, request.stateless(); {
	case method == mcpwire.Ping && !stateless:
		return jsonrpc.Success(nil)
	case method == mcpwire.Initialize && !stateless, method == mcpwire.Discover && stateless:
		return request.finish(s.introduce(ctx, request))
	}
	handle := s.Handle
	if request.stateless() && s.Conversation != nil {
		if resume := s.questions.collect(request); resume != nil {
			handle = resume
		}
	}
	request.Place.awaitTurn(ctx)
	for params := request.Params; ; {
		request.Params, request.question = maps.Clone(params), nil // a handler may change them
		reply := handle(ctx, request)
		if request.Place.Leave(); request.question == nil {
			return request.finish(reply)
		}
		if request.stateless() {
			return s.questions.pose(request, params)
		}
		if handle = s.questions.put(ctx, request.question, request.from); ctx.Err() != nil {
			return reply
		}
	}
}

// statelessMembers are those of a result that the other revisions lack.
var statelessMembers = []string{"resultType", "ttlMs", "cacheScope"}

// finish puts a reply in the terms of the request's revision.
func (r *Request) finish(reply jsonrpc.Reply) jsonrpc.Reply {
	if reply.Error != nil {
		if code, _ := reply.Code(); code == codeNoSuchResource && r.stateless() {
			failure := jsonrpc.Members(reply.Error)
			failure["code"] = jsonrpc.Int(jsonrpc.CodeInvalidParams)
			reply.Error = failure.Encode()
		}
		return reply
	}
	if !r.stateless() && !jsonrpc.MayName(reply.Result, statelessMembers...) {
		return reply
	}
	result := jsonrpc.Members(reply.Result)
	if r.stateless() {
		mcpwire.MarkComplete(r.Method, result)
		return jsonrpc.Success(result)
	}
	for _, name := range statelessMembers {
		delete(result, name)
	}
	return jsonrpc.Success(result)
}

func (s *Service) introduce(ctx context.Context, request *Request) jsonrpc.Reply {
	capabilities, instructions, err := s.Describe(ctx)
	if err != nil {
		return jsonrpc.Failure(jsonrpc.CodeInternal, err.Error())
	}
	if s.AnnouncesTools && request.Header == nil && !request.stateless() {
		capabilities["tools"] = jsontext.Value(`{"listChanged":true}`)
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
