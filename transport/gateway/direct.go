package gateway

import (
	"context"
	"log/slog"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Direct applies the gateway's rules to a tools/call that a runtime sends to a server by itself.
type Direct struct {
	Engine *engine.Engine
	Log    *slog.Logger
}

// Meta returns the _meta to send with an attempt.
func (Direct) Meta(attempt engine.Attempt) []byte {
	params := jsonrpc.Object{}
	mcpwire.AddNonce(params, attempt.Nonce)
	mcpwire.AddInputs(params, digestsOf(attempt.Inputs))
	return params["_meta"]
}

// Response labels the answer to an attempt. Both request and reply are JSON objects: the first has
// the name and arguments that were sent, and the second a result or an error.
func (d Direct) Response(
	ctx context.Context, attempt engine.Attempt, stated rule.Statement, request, reply []byte,
) (engine.Response, error) {
	members := jsonrpc.Members(reply)
	serverName, _, _ := strings.Cut(attempt.Tool, "/")
	unpinned := &server{name: serverName, log: d.Log, pins: &pins{}}
	call := outgoing{server: unpinned, method: mcpwire.CallTool, tool: attempt.Tool}
	answer := jsonrpc.Reply{Result: members["result"], Error: members["error"]}
	return (&Gateway{engine: d.Engine}).responseOf(ctx, call, jsonrpc.Members(request), stated, answer)
}

// Text returns what a model may see of an MCP result as text, and whether that is an error.
func (Direct) Text(tool string, content engine.Content) (text string, failed bool) {
	reply, err := present(tool, content)
	if err != nil {
		return "labelseal: " + err.Error() + ".", true
	}
	if reply.Error != nil {
		return jsonrpc.Text(jsonrpc.Members(reply.Error)["message"]), true
	}
	result := jsonrpc.Members(reply.Result)
	var texts []string
	for _, element := range jsonrpc.Elements(result["content"]) {
		block := jsonrpc.Members(element)
		if resource := block["resource"]; resource != nil {
			block = jsonrpc.Members(resource)
		}
		if block["text"] == nil {
			block = jsonrpc.Object{"text": jsonrpc.String("(content that is not text)")}
		}
		texts = append(texts, jsonrpc.Text(block["text"]))
	}
	if texts == nil {
		texts = []string{string(result["structuredContent"])}
	}
	return strings.Join(texts, "\n"), !mcpwire.Succeeded(reply)
}
