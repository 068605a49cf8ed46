package mcpwire

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// stubMark is the structured content of a tool's stub. Proxies that drop _meta
// keep it, so a stub that has lost its envelope cannot pass for an empty result.
var stubMark = jsontext.Value(`{"` + stubKey + `":"The result is in an envelope, under _meta."}`)

const stubKey = "labelseal/stub"

// LostEnvelope reports whether reply, which has no envelope, is the stub that carried one.
// Only a tool's stub has a mark, and a proxy may drop that too. So an empty reply also counts if the server is
// known to sign, or if it is implausible and an envelope was required.
func LostEnvelope(method string, reply jsonrpc.Reply, signs, required bool) bool {
	result := jsonrpc.Members(reply.Result)
	content := result[ContentMember(method)]
	if method == Complete {
		content = jsonrpc.Members(content)["values"]
	}
	if reply.Error != nil || len(jsonrpc.Elements(content)) != 0 || result["inputRequests"] != nil {
		return false
	}
	if structured := result["structuredContent"]; structured != nil && structured.Kind() != 'n' {
		return jsonrpc.Members(structured)[stubKey] != nil
	}
	return !jsonrpc.IsTrue(result["isError"]) && (signs || required && (method == ReadResource || method == GetPrompt))
}
