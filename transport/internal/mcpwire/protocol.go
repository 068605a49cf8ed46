// Package mcpwire says how labels travel over MCP: the nonce in a request, the
// envelope in its reply, and the names and digests that a seal covers.
//
// The rule: an envelope holds the reply's exact bytes, and nothing outside it
// counts. SDKs rewrite what they relay, so the visible reply is only a stub.
// docs/mcp.md specifies the bytes.
package mcpwire

import (
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// The revisions of MCP. The first has no handshake; the others have one.
const (
	Stateless = "2026-07-28"
	Handshake = "2025-11-25"
)

// HandshakeRevisions lists those that begin with initialize, newest first.
var HandshakeRevisions = []string{Handshake, "2025-06-18", "2025-03-26", "2024-11-05"}

// Capabilities lists the features of a server whose content can be labelled.
var Capabilities = []string{"tools", "prompts", "resources", "completions"}

// Methods.
const (
	Initialize    = "initialize"
	Discover      = "server/discover"
	Ping          = "ping"
	CallTool      = "tools/call"
	ListTools     = "tools/list"
	GetPrompt     = "prompts/get"
	ListPrompts   = "prompts/list"
	ReadResource  = "resources/read"
	ListResources = "resources/list"
	ListTemplates = "resources/templates/list"
	Complete      = "completion/complete"
	Listen        = "subscriptions/listen"
	Initialized   = "notifications/initialized"
	Cancelled     = "notifications/cancelled"
	Progress      = "notifications/progress"
)

// Keys of _meta.
const (
	ProtocolPrefix  = "io.modelcontextprotocol/"
	VersionKey      = ProtocolPrefix + "protocolVersion"
	ClientKey       = ProtocolPrefix + "clientInfo"
	CapabilitiesKey = ProtocolPrefix + "clientCapabilities"
	ServerKey       = ProtocolPrefix + "serverInfo"
	ProgressKey     = "progressToken"
	NonceKey        = "labelseal/nonce"
	EnvelopeKey     = "labelseal/envelope"
)

// HTTP headers.
const (
	VersionHeader = "Mcp-Protocol-Version"
	SessionHeader = "Mcp-Session-Id"
	MethodHeader  = "Mcp-Method"
	NameHeader    = "Mcp-Name"
)

// A shape is what a method's result must hold to be well formed.
type shape struct {
	member, empty string
	cacheable     bool
}

var shapes = map[string]shape{
	CallTool:      {"content", "[]", false},
	GetPrompt:     {"messages", "[]", false},
	Complete:      {"completion", `{"values":[]}`, false},
	ReadResource:  {"contents", "[]", true},
	ListTools:     {"tools", "[]", true},
	ListPrompts:   {"prompts", "[]", true},
	ListResources: {"resources", "[]", true},
	ListTemplates: {"resourceTemplates", "[]", true},
	Discover:      {cacheable: true},
}

// ContentMember returns the member that holds the content of method's result.
// It is empty for a method that carries none, and is never sealed.
func ContentMember(method string) string { return shapes[method].member }

// MarkComplete adds what the stateless revision requires of a result. It forbids
// caching, since a result from a cache would skip both the nonce and the session.
func MarkComplete(method string, result jsonrpc.Object) {
	if result["resultType"] == nil {
		result["resultType"] = jsonrpc.String("complete")
	}
	if shapes[method].cacheable {
		result["ttlMs"], result["cacheScope"] = jsonrpc.Int(0), jsonrpc.String("private")
	}
}

// Target returns what the Mcp-Name header mirrors, if method has one.
func Target(method string, params jsonrpc.Object) (target string, has bool) {
	switch method {
	case CallTool, GetPrompt:
		return jsonrpc.Text(params["name"]), true
	case ReadResource:
		return jsonrpc.Text(params["uri"]), true
	}
	return "", false
}

const sentinelOpen, sentinelClose = "=?base64?", "?="

// EncodeHeader returns text as the value of an Mcp-Name or Mcp-Param header.
func EncodeHeader(text string) string {
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || strings.TrimSpace(text) != text || strings.HasPrefix(text, sentinelOpen) {
		return sentinelOpen + base64.StdEncoding.EncodeToString([]byte(text)) + sentinelClose
	}
	return text
}

// DecodeHeader undoes [EncodeHeader].
func DecodeHeader(value string) string {
	encoded, opens := strings.CutPrefix(value, sentinelOpen)
	encoded, closes := strings.CutSuffix(encoded, sentinelClose)
	if text, err := base64.StdEncoding.DecodeString(encoded); opens && closes && err == nil {
		return string(text)
	}
	return value
}

// Identity is how we name ourselves to peers.
func Identity(name string) jsontext.Value {
	return jsonrpc.Object{"name": jsonrpc.String(name), "version": jsonrpc.String("1")}.Encode()
}
