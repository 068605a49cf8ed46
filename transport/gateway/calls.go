package gateway

import (
	"context"
	"errors"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// codeRefused is the error code for a denied or quarantined resource, prompt or
// completion, which have no error result as tools do.
const codeRefused = -32010

func (g *Gateway) callTool(ctx context.Context, request hostRequest) jsonrpc.Reply {
	hostName := jsonrpc.Text(request.Params["name"])
	if hostName == guard.ReadTool || hostName == guard.PlanTool || hostName == guard.HoldTool {
		return g.callOwnTool(ctx, request, hostName)
	}
	if own := g.sanitizerNamed(hostName); own != nil {
		return g.serve(ctx, request, outgoing{
			method: mcpwire.CallTool, tool: own.tool, arguments: request.Params["arguments"], sanitizer: own,
		})
	}
	s, d, found := g.lookUp(tools, hostName)
	if !found {
		return invalid("no tool of this name is pinned")
	}
	tool, nameable := mcpwire.ToolName(s.name, d.name)
	if !nameable {
		return invalid("a policy cannot name this tool")
	}
	return g.serve(ctx, request, outgoing{
		server: s, method: mcpwire.CallTool, tool: tool, arguments: request.Params["arguments"],
		kind: tools, definition: d,
	})
}

// serve gates a call, and returns its result or why it has none.
func (g *Gateway) serve(ctx context.Context, request hostRequest, call outgoing) jsonrpc.Reply {
	var reply jsonrpc.Reply
	err := call.recheckWithheld(ctx, request)
	if err == nil {
		reply, err = g.read(ctx, request, call)
	}
	if denial, denied := errors.AsType[*engine.Denial](err); denied && denial.Question() != nil {
		return g.ask(ctx, request, call, denial)
	}
	if err != nil {
		return g.refuse(ctx, request, call, err)
	}
	return reply
}

// failure gives our own text in the form that the method's caller can show.
func failure(method, text string) jsonrpc.Reply {
	if method == mcpwire.CallTool {
		return textResult(text, true)
	}
	return jsonrpc.Failure(codeRefused, text)
}

// textResult has no structuredContent, which clients would hold to the tool's schema.
func textResult(text string, failed bool) jsonrpc.Reply {
	result := jsonrpc.Object{"content": jsonrpc.Array(textBlock(text))}
	if failed {
		result["isError"] = []byte("true")
	}
	return jsonrpc.Success(result)
}

func (g *Gateway) getPrompt(ctx context.Context, request hostRequest) jsonrpc.Reply {
	s, d, found := g.lookUp(prompts, jsonrpc.Text(request.Params["name"]))
	if !found {
		return invalid("no prompt of this name is pinned")
	}
	request.Params["name"] = jsonrpc.String(d.name)
	call := methodCall(s, request.Method, request.Params)
	call.kind, call.definition = prompts, d
	return g.serve(ctx, request, call)
}

func (g *Gateway) readResource(ctx context.Context, request hostRequest) jsonrpc.Reply {
	s := g.ownerOf(request.party(ctx), jsonrpc.Text(request.Params["uri"]))
	if s == nil {
		return invalid("no server has this resource")
	}
	return g.serve(ctx, request, methodCall(s, request.Method, request.Params))
}

func (g *Gateway) complete(ctx context.Context, request hostRequest) jsonrpc.Reply {
	given := jsonrpc.Members(request.Params["ref"])
	ref := jsonrpc.Object{"type": given["type"]}
	var s *server
	switch jsonrpc.Text(given["type"]) {
	case "ref/resource":
		s, ref["uri"] = g.ownerOf(request.party(ctx), jsonrpc.Text(given["uri"])), given["uri"]
	case "ref/prompt":
		if owner, d, found := g.lookUp(prompts, jsonrpc.Text(given["name"])); found {
			s, ref["name"] = owner, jsonrpc.String(d.name)
		}
	}
	if s == nil {
		return invalid("no server has this prompt or resource")
	}
	// Only what every SDK keeps is sent, so that a signer hashes the same request.
	argument := jsonrpc.Members(request.Params["argument"])
	argument = jsonrpc.Object{"name": argument["name"], "value": argument["value"]}
	earlier := jsonrpc.Members(request.Params["context"])["arguments"]
	request.Params = jsonrpc.Object{"ref": ref.Encode(), "argument": argument.Encode()}
	if len(jsonrpc.Members(earlier)) != 0 {
		request.Params["context"] = jsonrpc.Object{"arguments": earlier}.Encode()
	}
	return g.serve(ctx, request, methodCall(s, request.Method, request.Params))
}
