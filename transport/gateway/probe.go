package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/verify"
)

// A Probe is a tool's reply, and what verifying made of it.
type Probe struct {
	Result verify.Result
	// Why is the error of [verify.Verifier.Verify].
	Why error
	// Reply is the JSON of the result or the error, if it is not TOP. Failed says that it reports a failure.
	Reply  []byte
	Failed bool
}

// Call calls one tool, named SERVER/TOOL, with a nonce, and verifies its reply. It is for
// a person who is trying a signer: no policy, session or pin plays a part.
func Call(ctx context.Context, config Config, verifier *verify.Verifier, tool string, arguments []byte) (Probe, error) {
	server, name, _ := strings.Cut(tool, "/")
	at := slices.IndexFunc(config.Servers.list, func(entry mcpclient.Config) bool { return entry.Name == server })
	if _, nameable := mcpwire.ToolName(server, name); !nameable || at < 0 {
		return Probe{}, fmt.Errorf("%s is not SERVER/TOOL, for one of %v", names.Quote(tool), config.Servers)
	}
	if value := jsontext.Value(arguments); !value.IsValid() || value.Kind() != '{' {
		return Probe{}, errors.New("the arguments must be a JSON object")
	}
	params := jsonrpc.Object{"name": jsonrpc.String(name), "arguments": arguments}
	request, err := mcpwire.RequestDigest(mcpwire.CallTool, params)
	if err != nil {
		return Probe{}, err
	}
	client := config.client(ctx, config.Servers.list[at])
	defer client.Close()
	// A tool's schema may ask for arguments as headers.
	listed, err := tools.fetch(ctx, plainly(client))
	if err != nil {
		return Probe{}, fmt.Errorf("server %s: %w", server, err)
	}
	call := mcpclient.Call{Method: mcpwire.CallTool, Params: params}
	for _, entry := range listed {
		if members := jsonrpc.Members(entry); jsonrpc.Text(members["name"]) == name {
			call.InputSchema = members["inputSchema"]
		}
	}
	nonce := envelope.NewNonce()
	mcpwire.AddNonce(params, nonce)
	reply, err := client.Call(ctx, call)
	if err != nil {
		return Probe{}, fmt.Errorf("server %s: %w", server, err)
	}
	sealed, _ := mcpwire.EnvelopeIn(reply) // with none, the result is TOP
	var p Probe
	p.Result, p.Why = verifier.Verify(ctx, sealed, verify.Call{Tool: tool, Nonce: nonce, Request: request})
	if p.Why != nil {
		return p, nil // TOP is an answer
	}
	err = p.open()
	return p, err
}

func (p *Probe) open() error {
	var parts []envelope.Part
	for _, part := range p.Result.Parts() {
		parts = append(parts, envelope.Part{ContentType: part.ContentType(), Content: part.Content()})
	}
	reply, ok := mcpwire.ReplyOf(parts...)
	if !ok {
		return errors.New("the envelope verified, but does not hold an MCP reply")
	}
	p.Reply, p.Failed = mcpwire.PartOf(reply).Content, !mcpwire.Succeeded(reply)
	return nil
}
