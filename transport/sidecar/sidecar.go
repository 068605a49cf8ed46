// Package sidecar signs the replies of an MCP server that cannot be changed. It
// is what "envelope-tool mcp sidecar" runs.
//
// The rule: a reply is signed under the label that the policy's sources give its
// tool, and as TOP if they give none. The server's own annotations can raise that
// label, and never lower it.
//
//	s, err := sidecar.New(sidecar.Config{Name: "fs", Sealer: sealer, Policy: rules, Command: command})
//	...
//	defer s.Close()
//	err = s.ServeStdio(ctx, os.Stdin, os.Stdout)
//
// A caller that sends no nonce gets the plain reply. docs/mcp.md has the rest.
package sidecar

import (
	"cmp"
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
	// Policy gives the labels, in its Sources. Its Sinks are not used.
	Policy engine.Policy
	// Command starts the server, which speaks stdio. Env is all its environment.
	Command, Env []string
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
	// shared is the one run of the server that all HTTP callers use.
	shared *mcpclient.Client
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
	command := mcpclient.Command{Args: config.Command, Env: config.Env}
	shared := mcpclient.New(mcpclient.Config{Name: config.Name, Command: command, Timeout: config.Timeout, Log: config.Log, Stderr: config.Stderr})
	return &Sidecar{config: config, command: command, shared: shared}, nil
}

// Close stops the server behind [Sidecar.Handler].
func (s *Sidecar) Close() { s.shared.Close() }

// sealReply signs what the server said. A nil call asked for no seal.
func (s *Sidecar) sealReply(call *mcpwire.Call, reply jsonrpc.Reply) jsonrpc.Reply {
	if call == nil {
		return reply
	}
	source, _ := s.config.Policy.Source(call.Header.Tool)
	annotation, complete := mcpwire.Annotation(reply, source.Label)
	if source.RequireAnnotations && !complete {
		annotation = lattice.Top()
	}
	return s.seal(call, source.Label.Join(annotation), reply)
}

// sealFault signs our own word that the server gave no reply.
func (s *Sidecar) sealFault(call *mcpwire.Call, fault mcpclient.Fault) jsonrpc.Reply {
	reply := jsonrpc.Failure(jsonrpc.CodeInternal, fault.Error())
	if call == nil {
		return reply
	}
	source, _ := s.config.Policy.Source(call.Header.Tool)
	return s.seal(call, source.Label, reply)
}

func (s *Sidecar) seal(call *mcpwire.Call, label lattice.Label, reply jsonrpc.Reply) jsonrpc.Reply {
	sealed, err := call.Seal(s.config.Sealer, label, reply)
	if err != nil {
		s.config.Log.Error("a reply could not be signed", "tool", call.Header.Tool, "error", err)
		return jsonrpc.Failure(jsonrpc.CodeInternal, "the sidecar could not sign the reply")
	}
	return sealed
}
