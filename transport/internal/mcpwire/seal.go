package mcpwire

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/nonce"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// The content types of an envelope's one part.
const (
	ResultType = "application/vnd.labelseal.mcp-result+json"
	ErrorType  = "application/vnd.labelseal.mcp-error+json"
)

// maxSealed leaves room in a message for the stub around the base64.
const maxSealed = (jsonrpc.MaxBytes - 4096) / 4 * 3

var serverName = regexp.MustCompile(`^[A-Za-z0-9.-]+(_[A-Za-z0-9.-]+)*$`)

// CheckServerName accepts a name that N/t and N__t can both be split at.
func CheckServerName(name string) error {
	if len(name) > 64 || !serverName.MatchString(name) {
		return fmt.Errorf("%s cannot name a server: use up to 64 letters, digits, dots and hyphens, with single underscores between them", names.Quote(name))
	}
	return nil
}

// ToolName returns what policies and seals call a server's tool. A tool's own
// name has no colon, so it cannot pass for a [MethodName].
func ToolName(server, tool string) (name string, ok bool) {
	name = server + "/" + tool
	return name, tool != "" && !strings.Contains(tool, ":") && names.CheckTool(name) == nil
}

// MethodName returns what policies and seals call a method other than tools/call.
func MethodName(server, method string) string {
	return server + "/" + strings.ReplaceAll(method, "/", ":")
}

// RequestDigest hashes the method, a newline and the canonical parameters. It
// leaves out _meta, and the empty members that SDKs drop.
func RequestDigest(method string, params jsonrpc.Object) (envelope.Digest, error) {
	kept := jsonrpc.Object{}
	for name, value := range params {
		if name == "_meta" || value == nil {
			continue
		}
		canonical, err := jsonrpc.Canonical(value)
		if err != nil {
			return envelope.Digest{}, err
		}
		if text := string(canonical); text != "null" && text != `""` && text != "{}" {
			kept[name] = canonical
		}
	}
	canonical, err := jsonrpc.Canonical(kept.Encode())
	return envelope.DigestOf(append([]byte(method+"\n"), canonical...)), err
}

// AddNonce asks for a sealed reply.
func AddNonce(params jsonrpc.Object, nonce []byte) {
	params.EditMeta(func(meta jsonrpc.Object) { meta[NonceKey] = jsonrpc.String(hex.EncodeToString(nonce)) })
}

// A Call is a request whose reply is to be sealed.
type Call struct {
	Method string
	Header envelope.Header
}

// TakeCall removes the nonce from params, and returns what the seal must say.
// The call is nil if there is no nonce, or the method carries no content.
func TakeCall(server, method string, params jsonrpc.Object) (*Call, error) {
	nonceText := jsonrpc.Members(params["_meta"])[NonceKey]
	if nonceText == nil || ContentMember(method) == "" {
		return nil, nil
	}
	params.EditMeta(func(meta jsonrpc.Object) { delete(meta, NonceKey) })
	callNonce, valid := nonce.FromHex(jsonrpc.Text(nonceText))
	if !valid {
		return nil, errors.New(NonceKey + " must be 16 to 64 bytes, in hexadecimal")
	}
	tool, named := MethodName(server, method), true
	if method == CallTool {
		tool, named = ToolName(server, jsonrpc.Text(params["name"]))
	}
	if !named {
		return nil, errors.New("a seal cannot name this tool: use letters, digits and . _ / -")
	}
	// Go's encoding/json would run "Name" while we sign for "name".
	for member := range maps.Keys(params) {
		if member != "name" && strings.EqualFold(member, "name") {
			return nil, errors.New(`the parameter "name" is given in another letter case`)
		}
	}
	digest, err := RequestDigest(method, params)
	return &Call{Method: method, Header: envelope.Header{Tool: tool, Nonce: callNonce, Request: digest}}, err
}

// Seal returns the stub that carries reply, signed under label. A reply that is
// too large to carry is replaced by a signed error.
func (c *Call) Seal(sealer *envelope.Sealer, label lattice.Label, reply jsonrpc.Reply) (jsonrpc.Reply, error) {
	header, part := c.Header, PartOf(reply)
	code, failed := reply.Code()
	if failed {
		header.Status = &code
	}
	part.Label = label
	sealed, err := sealer.Seal(header, part)
	if err != nil {
		return jsonrpc.Reply{}, err
	}
	if len(sealed) > maxSealed {
		return c.Seal(sealer, label, jsonrpc.Failure(jsonrpc.CodeInternal, fmt.Sprintf("the result is too large: the limit is %d bytes with its seal", maxSealed)))
	}
	encoded := append(base64.StdEncoding.AppendEncode([]byte{'"'}, sealed), '"')
	carrier := jsonrpc.Object{EnvelopeKey: encoded}.Encode()
	if failed {
		return jsonrpc.Reply{Error: jsonrpc.Object{"code": jsonrpc.Int(code), "message": jsonrpc.String("sealed error"), "data": carrier}.Encode()}, nil
	}
	stub := jsonrpc.Object{shapes[c.Method].member: jsontext.Value(shapes[c.Method].empty), "_meta": carrier}
	MarkComplete(c.Method, stub)
	return jsonrpc.Success(stub), nil
}

// PartOf returns a reply as content. Its label is TOP.
func PartOf(reply jsonrpc.Reply) envelope.Part {
	if reply.Error != nil {
		return envelope.Part{ContentType: ErrorType, Content: reply.Error}
	}
	return envelope.Part{ContentType: ResultType, Content: reply.Result}
}

// ReplyOf undoes [PartOf]. Content that failed verification has lost its type,
// and is told by its shape.
func ReplyOf(contentType string, content []byte) (reply jsonrpc.Reply, ok bool) {
	if value := jsontext.Value(content); value.Kind() != '{' || !jsonrpc.Fits(value) || !value.IsValid() {
		return jsonrpc.Reply{}, false
	}
	if contentType == ResultType {
		return jsonrpc.Reply{Result: content}, true
	}
	reply = jsonrpc.Reply{Error: content}
	if _, failed := reply.Code(); failed || contentType != "" {
		return reply, failed && (contentType == ErrorType || contentType == "")
	}
	return jsonrpc.Reply{Result: content}, true
}

// EnvelopeIn returns the envelope that a stub carries, unverified.
func EnvelopeIn(reply jsonrpc.Reply) (sealed []byte, found bool) {
	carrier := jsonrpc.Members(reply.Result)["_meta"]
	if reply.Error != nil {
		carrier = jsonrpc.Members(reply.Error)["data"]
	}
	sealed, err := base64.StdEncoding.DecodeString(jsonrpc.Text(jsonrpc.Members(carrier)[EnvelopeKey]))
	return sealed, err == nil && len(sealed) != 0
}
