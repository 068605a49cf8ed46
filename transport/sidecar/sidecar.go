// Package sidecar signs the replies of an MCP server that cannot be changed. It
// is what "envelope-tool mcp sidecar" runs.
//
// The rule: a reply is signed under the label that the policy's sources give its
// tool, and as TOP if they give none. The server's own annotations and seals can
// raise that label, and never lower it.
//
//	s, err := sidecar.New(sidecar.Config{Name: "fs", Sealer: sealer, Policy: rules, Command: command})
//	...
//	defer s.Close()
//	err = s.ServeStdio(ctx, os.Stdin, os.Stdout)
//
// A caller that sends no nonce gets the plain reply. docs/adapters.md has the rest.
package sidecar

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Config describes a sidecar. Name, Sealer and Command are required.
type Config struct {
	// Name is the server's. Its tool t is signed as Name/t.
	Name   string
	Sealer *envelope.Sealer
	// Policy gives the labels, in its Sources. A sidecar has no sessions, so
	// [New] refuses a store, and warns of other settings that are a gateway's.
	Policy engine.Policy
	// Declarations makes sanitizers of the tools that they are for.
	Declarations [][]byte
	// Command starts the server, which speaks stdio. Env is all its environment.
	Command, Env []string
	// MemoryFolder is where it notes which tools label their own results. Without one, it forgets when it ends.
	MemoryFolder string
	// Timeout bounds a call that came over HTTP. The default is two minutes.
	Timeout time.Duration
	// Log gets warnings, and Stderr what the server prints there.
	Log    *slog.Logger
	Stderr io.Writer
}

// A Sidecar signs for one server.
type Sidecar struct {
	config  Config
	command mcpclient.Command
	// declarations is keyed by tool.
	declarations map[string][]byte
	// shared is the one run of the server that all HTTP callers use.
	shared *mcpclient.Client
	memory *annotationMemory
}

// New checks config. It starts nothing yet.
func New(config Config) (*Sidecar, error) {
	if config.Sealer == nil || len(config.Command) == 0 {
		return nil, errors.New("a sidecar needs a Sealer and a Command")
	}
	if err := errors.Join(mcpwire.CheckServerName(config.Name), config.Policy.Validate()); err != nil {
		return nil, err
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	declarations, err := byTool(config.Name, config.Declarations)
	if err = errors.Join(err, checkSettings(config.Name, config.Policy, config.Log)); err != nil {
		return nil, err
	}
	command := mcpclient.Command{Args: config.Command, Env: config.Env}
	shared := mcpclient.New(mcpclient.Config{
		Name: config.Name, Command: command, Timeout: config.Timeout, Log: config.Log, Stderr: config.Stderr,
	})
	return &Sidecar{
		config: config, command: command, declarations: declarations, shared: shared,
		memory: &annotationMemory{folder: config.MemoryFolder},
	}, nil
}

// Close stops the server behind [Sidecar.Handler].
func (s *Sidecar) Close() { s.shared.Close() }

// A sealedCall is a request with a nonce, and what the policy says of its reply.
type sealedCall struct {
	*mcpwire.Call
	said mcpwire.Statement
}

// callOf returns nil for a request that asks for no seal.
func (s *Sidecar) callOf(method string, params jsonrpc.Object) (*sealedCall, error) {
	call, err := mcpwire.CallOf(s.config.Name, method, params)
	if call == nil || err != nil {
		return nil, err
	}
	arguments := params["arguments"]
	if method != mcpwire.CallTool {
		arguments = params.Encode()
	}
	source, _ := s.config.Policy.StatementFor(call.Header.Tool, arguments)
	expected := mcpwire.Expectation{
		Required: source.RequireAnnotations, Waived: source.WaiveAnnotations, ErrorLabel: source.ErrorLabel,
	}
	shortfall := func(a mcpwire.Annotator, reply jsonrpc.Reply, complete bool) lattice.Label {
		label, err := a.Shortfall(context.Background(), s.memory, call.Header.Tool, expected, reply, complete)
		if label.IsTop() {
			s.config.Log.Warn(mcpwire.WhyTop, "tool", call.Header.Tool, "error", err)
		}
		return label
	}
	return &sealedCall{Call: call, said: mcpwire.Statement{
		Label: source.Label, Shortfall: shortfall,
		Declaration: s.declarations[call.Header.Tool], Viewer: viewerOf(source),
	}}, nil
}

// sealReply signs what the server said.
func (s *Sidecar) sealReply(ctx context.Context, call *sealedCall, reply jsonrpc.Reply) jsonrpc.Reply {
	if call == nil {
		return reply
	}
	sealed, err := call.Seal(ctx, s.config.Sealer, call.said, reply)
	if err != nil {
		s.config.Log.Error("a reply could not be signed", "tool", call.Header.Tool, "error", err)
		return jsonrpc.Failure(jsonrpc.CodeInternal, "the sidecar could not sign the reply")
	}
	return sealed
}

// sealFault signs our own error that says the server gave no reply. That needs no annotation.
func (s *Sidecar) sealFault(ctx context.Context, call *sealedCall, fault mcpclient.Fault) jsonrpc.Reply {
	if call != nil {
		call = &sealedCall{Call: call.Call, said: mcpwire.Statement{Label: call.said.Label}}
	}
	return s.sealReply(ctx, call, jsonrpc.Failure(jsonrpc.CodeInternal, fault.Error()))
}
