package mcpwire

import (
	"bytes"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// ViewType is the content type of a view: the JSON text of a result, with
// references in place of some fields. Views come before the whole result.
const ViewType = "application/vnd.labelseal.mcp-view+json"

// A View is some of a result's fields, and their label.
type View struct {
	JSON  []byte
	Label lattice.Label
}

// A Viewer returns views of a result's text, least tainted first. Their
// references name the value id.
type Viewer func(text []byte, id string) []View

// TextOf returns what a reference to a result stands for: its text blocks, joined
// by newlines, or if it has none, the JSON of its structured content.
func TextOf(reply jsonrpc.Reply) (string, error) {
	result := jsonrpc.Members(reply.Result)
	if reply.Error != nil || jsonrpc.IsTrue(result["isError"]) || result["content"] == nil {
		return "", errors.New("it is not the result of a tool that succeeded")
	}
	var texts []string
	for _, element := range jsonrpc.Elements(result["content"]) {
		block := jsonrpc.Members(element)
		if jsonrpc.Text(block["type"]) != "text" {
			return "", errors.New("it has content other than text")
		}
		texts = append(texts, jsonrpc.Text(block["text"]))
	}
	if texts == nil {
		return string(result["structuredContent"]), nil
	}
	return strings.Join(texts, "\n"), nil
}

// views returns the parts that go before the whole result. Each one's label includes shared.
func (l *labelledReply) views(viewer Viewer, shared lattice.Label) (parts []envelope.Part) {
	if viewer == nil {
		return nil
	}
	text, err := TextOf(l.reply)
	if err != nil {
		return nil
	}
	// The value has no id until the reader holds it, so use a placeholder that no field can contain.
	placeholder := rand.Text()
	for _, view := range viewer([]byte(text), placeholder) {
		if label := view.Label.Join(shared); !l.whole.FlowsTo(label) {
			content := jsonrpc.Object{"placeholder": jsonrpc.String(placeholder), "view": view.JSON}.Encode()
			parts = append(parts, envelope.Part{Label: label, ContentType: ViewType, Content: content})
		}
	}
	return parts
}

// ViewIn returns the view in a part, with references into the value id.
func ViewIn(content []byte, id string) (view []byte, ok bool) {
	members := jsonrpc.Members(content)
	placeholder := jsonrpc.Text(members["placeholder"])
	// The placeholder is as long as an id, so replacing it cannot make the view grow.
	if len(placeholder) < len(id) || placeholder == "" || members["view"] == nil {
		return nil, false
	}
	return bytes.ReplaceAll(members["view"], []byte(placeholder), []byte(id)), true
}
