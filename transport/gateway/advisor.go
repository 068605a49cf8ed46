package gateway

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

func (g *Gateway) advisor() guard.Advisor {
	return guard.Advisor{Engine: g.engine, PolicyName: g.policyName}
}

// policyName takes a tool's name as the model knows it. That may have the host's
// own prefix before ours, such as "mcp__labelseal__".
func (g *Gateway) policyName(name string) (tool string, found bool) {
	for more := len(name) <= 2*names.MaxTool; more; _, name, more = strings.Cut(name, "_") {
		if own := g.sanitizerNamed(name); own != nil {
			return own.tool, true
		}
		if s, d, found := g.lookUp(tools, name); found {
			return mcpwire.ToolName(s.name, d.name)
		}
	}
	return "", false
}

// advise adds what the policy means for a tool to its definition.
func (g *Gateway) advise(definition jsonrpc.Object, tool string) {
	if g.advisor().MayHold(tool) {
		delete(definition, "outputSchema") // clients hold a result to it, and a reference would not fit
	}
	if note := g.advisor().Note(tool); note != "" {
		description := jsonrpc.Text(definition["description"]) + " " + note
		definition["description"] = jsonrpc.String(strings.TrimSpace(description))
	}
}

func (g *Gateway) ownTools() (entries []jsontext.Value) {
	for _, own := range g.advisor().Definitions() {
		entries = append(entries, jsonrpc.Object{
			"name": jsonrpc.String(own.Name), "description": jsonrpc.String(own.Description), "inputSchema": own.Schema,
			"annotations": jsontext.Value(`{"readOnlyHint":true,"openWorldHint":false}`),
		}.Encode())
	}
	return entries
}

func (g *Gateway) callOwnTool(ctx context.Context, request hostRequest, name string) jsonrpc.Reply {
	if name == guard.ReadTool {
		request.Place.AwaitOthers(ctx)
	}
	served := g.advisor().Serve(ctx, request.session, guard.Call{Name: name, Arguments: request.Params["arguments"]})
	if served.Parts == nil {
		return textResult(served.Text, served.Failed)
	}
	return withNotice(presentRead(served.Parts), strings.TrimSpace(served.Notice), false)
}

func presentRead(parts []engine.Part) jsonrpc.Reply {
	reply, err := present(guard.ReadTool, engine.Content{Parts: parts}) // we are not told its label, so it is TOP
	switch {
	case err != nil:
		return textResult("labelseal: "+err.Error()+".", true)
	case reply.Error != nil:
		return textResult(jsonrpc.Text(jsonrpc.Members(reply.Error)["message"]), true)
	case jsonrpc.Members(reply.Result)["content"] == nil: // a resource or prompt that was held for review
		return textResult(string(reply.Result), false)
	}
	return reply
}
