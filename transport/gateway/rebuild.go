package gateway

import (
	"math"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// At a depth of 1,000 the official Go client closes the connection, and so would
// lose every server for the fault of one.
const maxDepth = 900

const (
	errNotReply       refusal = "what the server sent is not an MCP result"
	errUnfinished     refusal = "the server asked for input or started a task, which the gateway does not pass on"
	errTooDeep        refusal = "the result is nested too deeply"
	errTooLongForHost refusal = "the result is too large: on stdio, the limit is just under 10 MiB"
)

// MCP keeps these error codes for itself, and a host acts on them as ours.
const (
	firstReservedCode, lastReservedCode = -32099, -32020
	codeURLElicitation                  = -32042
)

// rebuild returns the reply that the engine labelled, which for a sealed one is
// the signed bytes, less what belongs to the hop from the server.
func rebuild(parts []engine.Part) (jsonrpc.Reply, error) {
	pieces := make([]envelope.Part, len(parts))
	for i, part := range parts {
		pieces[i] = envelope.Part{ContentType: part.ContentType, Content: part.Content}
	}
	reply, ok := mcpwire.ReplyOf(pieces...)
	if !ok {
		return jsonrpc.Reply{}, errNotReply
	}
	if jsonrpc.DeeperThan(maxDepth, mcpwire.PartOf(reply).Content) {
		return jsonrpc.Reply{}, errTooDeep
	}
	if reply.Error != nil {
		return rebuildError(reply)
	}
	result := jsonrpc.Members(reply.Result)
	for _, name := range []string{"inputRequests", "requestState", "task"} {
		if value := result[name]; value != nil && value.Kind() != 'n' {
			return jsonrpc.Reply{}, errUnfinished
		}
	}
	if resultType := result["resultType"]; resultType != nil && jsonrpc.Text(resultType) != "complete" {
		return jsonrpc.Reply{}, errUnfinished
	}
	result.EditMeta(func(meta jsonrpc.Object) {
		for key := range meta {
			if key == mcpwire.ServerKey || strings.HasPrefix(key, ownName+"/") {
				delete(meta, key)
			}
		}
	})
	return jsonrpc.Success(result), nil
}

// rebuildForHost is [rebuild], with none of the server's own labels lower than the one that the content has.
func rebuildForHost(parts []engine.Part, label lattice.Label) (jsonrpc.Reply, error) {
	reply, err := rebuild(parts)
	return mcpwire.RaiseAnnotations(reply, label), err
}

func rebuildError(reply jsonrpc.Reply) (jsonrpc.Reply, error) {
	code, _ := reply.Code()
	if code == codeURLElicitation {
		return jsonrpc.Reply{}, errUnfinished
	}
	if code >= firstReservedCode && code <= lastReservedCode || code < math.MinInt32 || code > math.MaxInt32 {
		code = jsonrpc.CodeInternal
	}
	sent := jsonrpc.Members(reply.Error)
	return jsonrpc.Reply{Error: jsonrpc.Object{
		"code": jsonrpc.Int(code), "message": jsonrpc.String(jsonrpc.Text(sent["message"])), "data": sent["data"],
	}.Encode()}, nil
}
