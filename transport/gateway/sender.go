package gateway

import (
	"context"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

const errSealedRequest refusal = "its sink has seal_request, and MCP cannot carry a sealed request"

// sender sends what the engine checked, and nothing else of the host's request.
// Every server gets a nonce: one that signs gives its labels in no other way.
func (g *Gateway) sender(request hostRequest, call outgoing, cleared *engine.Call) engine.Tool {
	stated := cleared.Stated()
	return func(ctx context.Context, attempt engine.Attempt) (response engine.Response, err error) {
		if attempt.Envelope != nil {
			return response, errSealedRequest
		}
		if call.sanitizer != nil {
			request.Place.AwaitOthers(ctx)
			return call.sanitizer.run(ctx, attempt)
		}
		params := jsonrpc.Object{"name": jsonrpc.String(call.definition.name), "arguments": attempt.Arguments}
		if call.method != mcpwire.CallTool {
			params = jsonrpc.Members(attempt.Arguments)
		}
		mcpwire.AddNonce(params, attempt.Nonce)
		mcpwire.AddInputs(params, digestsOf(attempt.Inputs))
		reply, err := call.exchange(ctx, request, params, cleared.Holds())
		if err != nil {
			return response, err
		}
		return g.responseOf(ctx, call, params, stated, reply)
	}
}

// responseOf gathers all that a server's reply says of its own label.
func (g *Gateway) responseOf(
	ctx context.Context, call outgoing, params jsonrpc.Object, stated rule.Statement, reply jsonrpc.Reply,
) (response engine.Response, err error) {
	response.Peer = call.server.name
	sealed, found := mcpwire.EnvelopeIn(reply)
	if found {
		response.Body, response.Failed = sealed, mcpwire.SealsFailure(reply, sealed)
		response.Request, err = mcpwire.RequestDigest(call.method, params)
	} else if err = call.checkUnsigned(reply, stated.Label.IsTop()); err == nil {
		part := mcpwire.PartOf(reply)
		response.Body, response.ContentType = part.Content, part.ContentType
		response.Failed = !mcpwire.Succeeded(reply)
		if stated.ReadersAt != "" {
			response.Structured = jsonrpc.Members(reply.Result)["structuredContent"]
		}
	}
	added, lost := g.annotations(ctx, call, params, stated, reply)
	added = added.Join(g.labelOfShownFiles(call, params, reply)).Join(g.labelOfCommits(ctx, call, params))
	response.Annotation, response.LostAnnotation = &added, lost
	return response, err
}

func digestsOf(inputs []engine.Part) (digests []envelope.Digest) {
	for _, input := range inputs {
		digests = append(digests, envelope.DigestOf(input.Content))
	}
	return digests
}
