package mcpwire

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// InputsKey is the member of a request's _meta that names what is passed by reference.
const InputsKey = "labelseal/inputs"

var serverName = lazy.Regexp(`^[A-Za-z0-9.-]+(_[A-Za-z0-9.-]+)*$`)

// CheckServerName accepts a name that N/t and N__t can both be split at.
func CheckServerName(name string) error {
	if len(name) > 64 || !serverName().MatchString(name) {
		return fmt.Errorf("%s cannot name a server: use up to 64 letters, digits, dots and hyphens, "+
			"with single underscores between them", names.Quote(name))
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

// AddInputs names what a call passes by reference, for a sanitizer to sign.
func AddInputs(params jsonrpc.Object, inputs []envelope.Digest) {
	if len(inputs) == 0 || len(inputs) > envelope.MaxParts {
		return
	}
	list := make([]jsontext.Value, len(inputs))
	for i, input := range inputs {
		list[i] = jsonrpc.String(input.String())
	}
	params.EditMeta(func(meta jsonrpc.Object) { meta[InputsKey] = jsonrpc.Array(list...) })
}

var errInputs = fmt.Errorf("%s must be a list of 1 to %d SHA-256 digests, in hexadecimal", InputsKey, envelope.MaxParts)

func parseInputs(list jsontext.Value) (inputs []envelope.Digest, err error) {
	elements := jsonrpc.Elements(list)
	if list != nil && len(elements) == 0 || len(elements) > envelope.MaxParts {
		return nil, errInputs
	}
	for _, element := range elements {
		digest, err := hex.DecodeString(jsonrpc.Text(element))
		if err != nil || len(digest) != len(envelope.Digest{}) {
			return nil, errInputs
		}
		inputs = append(inputs, envelope.Digest(digest))
	}
	return inputs, nil
}

// EnvelopeIn returns the envelope that a stub carries, unverified.
func EnvelopeIn(reply jsonrpc.Reply) (sealed []byte, found bool) {
	quoted := carried(reply)
	if quoted.Kind() != '"' {
		return nil, false
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // it has been parsed
	sealed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(sealed) == 0 {
		return nil, false
	}
	return sealed, true
}

// carried returns whatever stands in the place of an envelope.
func carried(reply jsonrpc.Reply) jsontext.Value {
	var carrier jsontext.Value
	if reply.Error != nil {
		carrier = jsonrpc.Members(reply.Error)["data"]
	} else if mayHaveMeta(reply.Result) {
		carrier = jsonrpc.Members(reply.Result)["_meta"]
	}
	return jsonrpc.Members(carrier)[EnvelopeKey]
}
