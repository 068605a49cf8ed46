package mcpserve

import (
	"net/http"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A Request is one call from a client.
type Request struct {
	Method string
	Params jsonrpc.Object
	// Header is nil on stdio.
	Header http.Header
	// Progress is nil unless the client asked to hear of progress. It must not
	// be called once the request has been answered.
	Progress func(params jsonrpc.Object)
	// Place is the request's place among the calls of its conversation.
	Place *Place

	from         peer
	conversation string
	meta         jsonrpc.Object
	// revision is the one in _meta, if any.
	revision string
	question *Question
}

// A peer is the client that sent a request.
type peer struct {
	// id tells its request ids from those of other clients.
	id string
	// capabilities are those of its handshake.
	capabilities jsonrpc.Object
	// send is nil if the client can be sent nothing but the reply.
	send func(jsonrpc.Message)
	// gone, unless nil, is closed once the client can answer nothing more.
	gone <-chan struct{}
}

func newRequest(m jsonrpc.Message, from peer, header http.Header) *Request {
	request := &Request{Method: m.Method, Params: jsonrpc.Members(m.Params), Header: header, from: from}
	request.meta = jsonrpc.Members(request.Params["_meta"])
	request.revision = jsonrpc.Text(request.meta[mcpwire.VersionKey])
	if token := request.meta[mcpwire.ProgressKey]; from.send != nil && (token.Kind() == '"' || token.Kind() == '0') {
		request.Progress = func(params jsonrpc.Object) {
			params[mcpwire.ProgressKey] = token
			from.send(jsonrpc.Message{Method: mcpwire.Progress, Params: params.Encode()})
		}
	}
	return request
}

func (r *Request) stateless() bool { return r.revision == mcpwire.Stateless }

// check returns the error for a request that its revision does not allow, if it is one.
func (r *Request) check(schemaOf SchemaFinder) (refusal jsonrpc.Reply, ok bool) {
	claimed := r.Header.Get(mcpwire.VersionHeader)
	needsMeta := r.stateless() || r.revision == "" && (claimed == mcpwire.Stateless || r.Method == mcpwire.Discover)
	switch {
	case needsMeta && (r.revision == "" || r.meta[mcpwire.CapabilitiesKey].Kind() != '{'):
		const missing = "_meta must have " + mcpwire.VersionKey + " and " + mcpwire.CapabilitiesKey
		return jsonrpc.Failure(jsonrpc.CodeInvalidParams, missing), false
	case r.Header != nil && r.revision != "" && claimed != r.revision:
		return headerMismatch(mcpwire.VersionHeader), false
	case r.revision != "" && !supported(r.revision):
		return unsupportedRevision(r.revision), false
	case claimed != "" && !supported(claimed):
		return unsupportedRevision(claimed), false
	case r.Header != nil && r.stateless():
		if name := r.wrongHeader(schemaOf); name != "" {
			return headerMismatch(name), false
		}
	}
	return jsonrpc.Reply{}, true
}

// wrongHeader returns the name of a header that disagrees with the body. A proxy may route by the
// header, so it must say the same as the body that we act on.
func (r *Request) wrongHeader(schemaOf SchemaFinder) string {
	sent := func(name string) (text string, ok bool) {
		text, ok = mcpwire.DecodeHeader(r.Header.Get(name))
		return text, ok && len(r.Header.Values(name)) == 1
	}
	if r.Header.Get(mcpwire.MethodHeader) != r.Method {
		return mcpwire.MethodHeader
	}
	target, hasTarget := mcpwire.Target(r.Method, r.Params)
	if text, ok := sent(mcpwire.NameHeader); hasTarget && (!ok || text != target) {
		return mcpwire.NameHeader
	}
	if r.Method != mcpwire.CallTool || schemaOf == nil {
		return ""
	}
	for name, argument := range mcpwire.MirroredArguments(schemaOf(target), r.Params["arguments"]) {
		text, ok := sent(name)
		if argument.Kind() == '0' {
			text = jsonrpc.Key([]byte(text)) // 42.0 is 42
		}
		if argument == nil && r.Header[name] != nil ||
			argument != nil && (!ok || text != mcpwire.HeaderText(argument)) {
			return name
		}
	}
	return ""
}

func headerMismatch(name string) jsonrpc.Reply {
	return jsonrpc.Failure(codeHeaderMismatch, "the "+name+" header is missing, or differs from the body")
}
