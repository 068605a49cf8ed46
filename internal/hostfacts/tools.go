package hostfacts

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// GatewayName is the name under which a host's settings list our gateway as a server.
const GatewayName = "labelseal"

// GeminiOrderArgument is an argument that Gemini CLI adds to every tool. Its hooks see it, and servers do not.
const GeminiOrderArgument = "wait_for_previous"

// ServerName returns what the host's names for all of a server's tools begin with, up to the separator.
func (h *Host) ServerName(server string) string { return h.toolPrefix + server }

// ToolName returns the host's name for a server's tool. Most hosts then apply [ForModel] to it.
func (h *Host) ToolName(server, tool string) string {
	return h.ServerName(server) + h.toolSeparator + tool
}

// SplitToolName undoes [Host.ToolName]. The server is empty if the name is not that of a server's tool.
// Either part may hold the separator, so pass the server's name as known if the host has given it.
func (h *Host) SplitToolName(name, known string) (server, tool string) {
	rest, found := strings.CutPrefix(name, h.toolPrefix)
	if !found {
		return "", ""
	}
	if tool, found := strings.CutPrefix(rest, known+h.toolSeparator); found {
		return known, tool
	}
	server, tool, _ = strings.Cut(rest, h.toolSeparator)
	return server, tool
}

var unfitForModel = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// ForModel replaces the characters that models do not take in a tool's name, as hosts do.
func ForModel(name string) string { return unfitForModel.ReplaceAllString(name, "_") }

// SameServer reports whether a name in a hook's payload means the server that
// the settings list under another. Codex turns hyphens into underscores.
func SameServer(inPayload, inSettings string) bool {
	return inPayload == inSettings || inPayload == strings.ReplaceAll(inSettings, "-", "_")
}

// CallID returns the host's id for a call, given the JSON of the MCP request's _meta. It is empty if there is none.
func CallID(meta []byte) (id string) {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(meta, &members) // a _meta that is not an object holds no id
	for _, h := range WithHooks {
		if h.callIDKey != "" && json.Unmarshal(members[h.callIDKey], &id) == nil && id != "" {
			return id
		}
	}
	return ""
}
