package gateway

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// present returns what the engine lets the model see, as a tool's reply.
func present(tool string, content engine.Content) (jsonrpc.Reply, error) {
	parts := content.Parts
	switch {
	case isPlain(parts):
		return textResult(string(parts[0].Content), false), nil
	case content.Held.ID == "":
		reply, err := rebuildForHost(parts, content.Label)
		if err != nil && guard.PolicyName(tool) == guard.PolicyName(guard.ReadTool) {
			return asText(parts), nil // the context has its label by now, so the model must get what it asked for
		}
		return reply, err
	}
	for _, part := range slices.Backward(parts) {
		if view, ok := viewIn(part, content.Held.ID); ok {
			return textResult(string(view), false), nil
		}
	}
	if !slices.ContainsFunc(parts, func(part engine.Part) bool { return part.ContentType == mcpwire.BlockType }) {
		return textResult(guard.HeldText("The result of "+tool, content.Held.ID), content.Failed), nil
	}
	// The last part is never shown, whatever its label: structuredContent and
	// _meta may repeat a block that is held.
	blocks := slices.Clone(parts[:len(parts)-1])
	for i, part := range blocks {
		if part.ContentType == engine.ReferenceType {
			block := textBlock(guard.HeldText("This block", string(part.Content)))
			blocks[i] = engine.Part{ContentType: mcpwire.BlockType, Content: block}
		}
	}
	if content.Failed {
		blocks = append(blocks, engine.Part{ContentType: mcpwire.RestType, Content: []byte(`{"isError":true}`)})
	}
	return rebuildForHost(blocks, content.Label)
}

// withNotice adds our own words to a tool's reply, in a block of their own. Some hosts show only
// structuredContent, so they go there too, unless the host will hold that to a schema.
func withNotice(reply jsonrpc.Reply, notice string, hasSchema bool) jsonrpc.Reply {
	switch {
	case notice == "":
	case reply.Error != nil:
		failure := jsonrpc.Members(reply.Error)
		failure["message"] = jsonrpc.String(jsonrpc.Text(failure["message"]) + "\n\n" + notice)
		reply.Error = failure.Encode()
	case reply.Result != nil:
		result := jsonrpc.Members(reply.Result)
		blocks := jsonrpc.Elements(result["content"])
		// A host shows structuredContent if there are no blocks, and would now show ours alone.
		if structured := result["structuredContent"]; len(blocks) == 0 && structured != nil {
			blocks = append(blocks, textBlock(string(structured)))
		}
		if structured := jsonrpc.Members(result["structuredContent"]); len(structured) != 0 && !hasSchema {
			structured[ownName+"/notice"] = jsonrpc.String(notice)
			result["structuredContent"] = structured.Encode()
		}
		result["content"] = jsonrpc.Array(append(blocks, textBlock(notice))...)
		reply.Result = result.Encode()
	}
	return reply
}

func textBlock(text string) jsontext.Value {
	return jsonrpc.Object{"type": jsonrpc.String("text"), "text": jsonrpc.String(text)}.Encode()
}

func asText(parts []engine.Part) jsonrpc.Reply {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = strings.ToValidUTF8(string(part.Content), "\uFFFD")
	}
	return textResult(strings.Join(texts, "\n"), false)
}

// isPlain reports whether parts are text and no MCP reply, as a view, a field or
// a ready sanitizer's output is.
func isPlain(parts []engine.Part) bool {
	if len(parts) != 1 || !utf8.Valid(parts[0].Content) {
		return false
	}
	mediaType, _, _ := strings.Cut(parts[0].ContentType, ";")
	return slices.Contains([]string{"text/plain", "application/json", engine.JSONValueType, engine.ViewType}, mediaType)
}

func viewIn(part engine.Part, id string) (view []byte, ok bool) {
	if part.ContentType != mcpwire.ViewType {
		return nil, false
	}
	return mcpwire.ViewIn(part.Content, id)
}

// RenderParts is for [engine.Config]. It makes a reference to a held MCP result
// stand for a string: its text blocks, joined by newlines, or if it has none, the
// JSON of its structured content. An error, or a result with other content, cannot
// be passed on.
func RenderParts(parts []engine.Part) ([]byte, error) {
	if isPlain(parts) {
		return engine.RenderPart(parts[0])
	}
	reply, err := rebuild(parts)
	if err != nil {
		return nil, err
	}
	text, err := mcpwire.TextOf(reply)
	if err != nil {
		return nil, err
	}
	return jsonrpc.String(text), nil // as text, or the server would choose the argument's shape
}
