package mcpwire

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/nonce"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// maxSealed leaves room in a message for the stub around the base64.
const maxSealed = (jsonrpc.MaxBytes - 4096) / 4 * 3

// A Call is a request whose reply is to be sealed.
type Call struct {
	Method string
	Header envelope.Header
	// inputs names what the caller passed by reference.
	inputs    []envelope.Digest
	annotator Annotator
}

// CallOf returns what the seal on the reply to a request must say. The call is
// nil if there is no nonce, or the method carries no content. Pass the nonce on
// to the server: if that signs too, it is the only way to learn its labels.
func CallOf(server, method string, params jsonrpc.Object) (*Call, error) {
	meta := jsonrpc.Members(params["_meta"])
	if meta[NonceKey] == nil || ContentMember(method) == "" {
		return nil, nil
	}
	callNonce, valid := nonce.FromHex(jsonrpc.Text(meta[NonceKey]))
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
	if name, found := inAnotherCase(params, "name", "arguments"); found {
		return nil, fmt.Errorf("the parameter %q is given in another letter case", name)
	}
	inputs, err := parseInputs(meta[InputsKey])
	if err != nil {
		return nil, err
	}
	digest, err := RequestDigest(method, params)
	header := envelope.Header{Tool: tool, Nonce: callNonce, Request: digest}
	return &Call{Method: method, Header: header, inputs: inputs, annotator: NewAnnotator(server, method, params)}, err
}

// inAnotherCase returns a name in wanted that some member spells in another letter case. A server
// that uses encoding/json would act on "Name", while we choose the label by "name".
func inAnotherCase(members jsonrpc.Object, wanted ...string) (name string, found bool) {
	for member := range members {
		for _, name := range wanted {
			if member != name && strings.EqualFold(member, name) {
				return name, true
			}
		}
	}
	return "", false
}

// A Statement is what a signer says of a reply. The zero Statement is TOP.
type Statement struct {
	Label lattice.Label
	// Shortfall, if set, gives what the reply gains for the annotations that it lacks. See [Annotator.Shortfall].
	Shortfall func(a Annotator, reply jsonrpc.Reply, complete bool) lattice.Label
	// Declaration is set if the tool is a sanitizer.
	Declaration []byte
	// Viewer, if set, finds the fields that have fewer taints than Label.
	Viewer Viewer
}

// Seal returns the stub that carries reply, signed. The reply's own annotations
// raise what was said, and so does its own envelope. A reply that is too large
// to carry is replaced by a signed error.
func (c *Call) Seal(
	ctx context.Context, sealer *envelope.Sealer, said Statement, reply jsonrpc.Reply,
) (jsonrpc.Reply, error) {
	header := c.Header
	labelled := c.unwrap(reply, &header)
	labelled.raise(readersOf(said.Label))
	if complete := labelled.annotate(c.annotator); said.Shortfall != nil {
		labelled.raise(said.Shortfall(c.annotator, labelled.reply, complete))
	}
	shared := labelled.whole // fields are excused only from the stated taints
	labelled.raise(said.Label)
	if code, failed := labelled.reply.Code(); failed {
		header.Status = &code
	}
	if said.Declaration != nil && c.inputs != nil && Succeeded(labelled.reply) {
		header.Declaration, header.Inputs = said.Declaration, c.inputs
	}
	parts := []envelope.Part{PartOf(labelled.reply)}
	parts[0].Label = labelled.whole
	if header.Declaration == nil { // a declaration is for all of one output
		if blocks := labelled.inBlocks(); blocks != nil {
			parts = blocks
		} else {
			parts = append(labelled.views(said.Viewer, shared), parts...)
		}
	}
	sealed, err := sealer.SealContext(ctx, header, parts...)
	if err != nil {
		return jsonrpc.Reply{}, err
	}
	if len(sealed) > maxSealed && parts[0].ContentType == ViewType {
		said.Viewer = nil
		return c.Seal(ctx, sealer, said, reply)
	}
	if len(sealed) > maxSealed {
		why := fmt.Sprintf("the result is too large: the limit is %d bytes with its seal", maxSealed)
		return c.Seal(ctx, sealer, Statement{Label: labelled.whole}, jsonrpc.Failure(jsonrpc.CodeInternal, why))
	}
	return c.stub(sealed, header.Status), nil
}

// Succeeded reports whether reply is neither an error nor the result of a tool that failed.
func Succeeded(reply jsonrpc.Reply) bool {
	return reply.Error == nil && !jsonrpc.IsTrue(jsonrpc.Members(reply.Result)["isError"])
}

// SealsFailure reports whether a stub, or the envelope in it, claims that the call failed.
func SealsFailure(stub jsonrpc.Reply, sealed []byte) bool {
	if stub.Error != nil || !bytes.Contains(sealed, []byte("isError")) {
		return stub.Error != nil
	}
	claimed, _ := envelope.Inspect(sealed)
	reply, ok := ReplyOf(claimed.ClaimedParts()...)
	return ok && !Succeeded(reply)
}

// unwrap takes apart the reply of a server that signs for itself, and copies
// into header the claims that restrict it. Nothing is verified, since all of it
// can only raise our own label.
func (c *Call) unwrap(reply jsonrpc.Reply, header *envelope.Header) labelledReply {
	if carried(reply) == nil {
		return labelledReply{reply: reply, whole: lattice.Bottom()}
	}
	sealed, _ := EnvelopeIn(reply)
	inner, _ := envelope.Inspect(sealed)
	labelled, ok := labelledOf(c.Method, inner)
	if !ok || !bytes.Equal(inner.Nonce, header.Nonce) {
		return labelledReply{reply: reply, whole: lattice.Top()}
	}
	header.Declaration, header.Inputs, header.Sources = inner.Declaration, inner.Inputs, inner.Sources
	return labelled
}

// stub returns the reply that carries an envelope. It is an error if there is a code.
func (c *Call) stub(sealed []byte, code *int) jsonrpc.Reply {
	encoded := append(base64.StdEncoding.AppendEncode([]byte{'"'}, sealed), '"')
	carrier := jsonrpc.Object{EnvelopeKey: encoded}.Encode()
	if code != nil {
		return jsonrpc.Reply{Error: jsonrpc.Object{
			"code": jsonrpc.Int(*code), "message": jsonrpc.String("sealed error"), "data": carrier,
		}.Encode()}
	}
	stub := jsonrpc.Object{shapes[c.Method].member: jsontext.Value(shapes[c.Method].empty), "_meta": carrier}
	if c.Method == CallTool {
		stub["structuredContent"] = stubMark
	}
	MarkComplete(c.Method, stub)
	return jsonrpc.Success(stub)
}
