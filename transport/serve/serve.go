// Package serve offers the steps of package guard as a JSON API, on stdio or over HTTP, to
// runtimes in other languages. It is what "envelope-tool serve" runs. openapi.yaml, beside
// this file, describes the API.
//
// The rule: a caller runs a tool only when a step tells it to, and shows the model only a step's reply.
//
//	s, err := serve.New(serve.Config{Engine: eng})
//	...
//	err = s.ServeStdio(ctx, os.Stdin, os.Stdout)
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/outage"
	"github.com/labelseal/labelseal/transport/gateway"
	"github.com/labelseal/labelseal/transport/internal/caller"
)

// Config describes a server. Only Engine is required.
type Config struct {
	// Engine should have [RenderParts] in its config.
	Engine *engine.Engine
	// Tools run in the server, as sanitizers do. They are offered beside the caller's own.
	Tools []guard.Tool
	// Version is the program's, for messages.
	Version string
	// Log gets warnings.
	Log *slog.Logger
}

// A Server answers the API's requests. It is safe for concurrent use.
type Server struct {
	engine  *engine.Engine
	version string
	mcp     gateway.Direct
	// guards has one for callers that have a second model, and one for the others.
	guards map[bool]*guard.Guard
	walks  walks
}

// New checks config, and returns a server.
func New(config Config) (_ *Server, err error) {
	s := &Server{
		engine: config.Engine, version: config.Version, guards: map[bool]*guard.Guard{},
		mcp: gateway.Direct{Engine: config.Engine, Log: cmp.Or(config.Log, slog.New(slog.DiscardHandler))},
	}
	settings := guard.Config{Tools: config.Tools, Other: runInCaller}
	if s.guards[false], err = guard.New(config.Engine, settings); err != nil {
		return nil, err
	}
	settings.Reader = consultInCaller
	s.guards[true], err = guard.New(config.Engine, settings)
	return s, err
}

// An operation is one of the API's.
type operation struct {
	serve func(s *Server, ctx context.Context, body []byte) (any, error)
	// request and response are zero values of its bodies.
	request, response any
}

var operations = map[string]operation{
	"hello":  operationOf((*Server).hello),
	"tools":  operationOf((*Server).tools),
	"open":   operationOf((*Server).open),
	"admit":  operationOf((*Server).admit),
	"check":  operationOf((*Server).check),
	"next":   operationOf((*Server).next),
	"drop":   operationOf((*Server).drop),
	"answer": operationOf((*Server).answer),
	"fork":   operationOf((*Server).fork),
	"end":    operationOf((*Server).end),
}

// A naming is a request about a conversation. The engine holds all that it does to the user whom it names.
type naming interface {
	Apply(ctx context.Context) (context.Context, error)
}

func operationOf[In, Out any](do func(*Server, context.Context, In) (Out, error)) operation {
	return operation{request: *new(In), response: *new(Out),
		serve: func(s *Server, ctx context.Context, body []byte) (any, error) {
			var in In
			// A member that we ignored could be a restriction.
			if err := json.Unmarshal(body, &in, json.RejectUnknownMembers(true)); err != nil {
				return nil, invalid("the request does not fit the API: %v", err)
			}
			if named, ok := any(in).(naming); ok {
				var err error
				if ctx, err = named.Apply(ctx); errors.Is(err, caller.ErrNotTheirs) {
					return nil, &failure{codeForbidden, err.Error()}
				} else if err != nil {
					return nil, invalid("%v", err)
				}
			}
			return do(s, ctx, in)
		}}
}

func (s *Server) serve(ctx context.Context, name string, body []byte) (any, *failure) {
	op, found := operations[name]
	if !found {
		return nil, &failure{codeUnknown, "there is no operation " + names.Quote(name)}
	}
	// A label is recorded whether or not the caller still waits.
	response, err := op.serve(s, context.WithoutCancel(ctx), body)
	if err == nil {
		return response, nil
	}
	if ours, ok := errors.AsType[*failure](err); ok {
		return nil, ours
	}
	if errors.Is(err, engine.ErrOtherUser) {
		return nil, &failure{codeForbidden, "each request must name the user whom the conversation was started for, " +
			"or none if it was started for none"}
	}
	if errors.Is(err, engine.UnknownSession) {
		return nil, &failure{codeUnknown, "the conversation has ended"}
	}
	s.mcp.Log.Warn("a request failed", "operation", name, "error", err) // it may name hosts and paths
	cause, wayOn := outage.Explain(err)
	return nil, &failure{codeUnavailable, cause + ". " + wayOn}
}

func invalid(format string, args ...any) *failure {
	return &failure{codeInvalid, fmt.Sprintf(format, args...)}
}

func (s *Server) hello(_ context.Context, request helloRequest) (helloResponse, error) {
	if request.Protocol != protocol {
		return helloResponse{}, &failure{codeProtocol, fmt.Sprintf(
			"envelope-tool %s speaks protocol %d, and the package speaks %d; install both from one release",
			s.version, protocol, request.Protocol)}
	}
	return helloResponse{Protocol: protocol, Version: s.version}, nil
}

func (s *Server) tools(_ context.Context, request toolsRequest) (toolsResponse, error) {
	response := toolsResponse{Notes: map[string]string{}}
	ours := map[string]bool{}
	for _, d := range s.guards[request.Reader].Definitions() {
		response.Tools, ours[d.Name] = append(response.Tools, definition{d.Name, d.Description, d.Schema}), true
	}
	for _, name := range request.Names {
		tool := guard.PolicyName(name)
		if ours[name] || strings.HasPrefix(tool, "labelseal/") {
			return response, invalid("the name %s is taken by one of the guard's own tools", names.Quote(name))
		}
		if note := (guard.Advisor{Engine: s.engine}).Note(tool); note != "" {
			response.Notes[name] = note
		}
	}
	return response, nil
}
