package gateway

import (
	"context"
	"errors"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A refusal is our own reason for not passing something on.
type refusal string

func (r refusal) Error() string { return string(r) }

// An outgoing is a request on its way to a server.
type outgoing struct {
	server *server
	method string
	// tool is its name in the policy.
	tool      string
	arguments []byte
	// kind and definition are set for a tool or a prompt.
	kind       *kind
	definition definition
	// sanitizer is set in place of server for a tool that the gateway serves itself.
	sanitizer *servedSanitizer
	// consent is the user's latest answer, and questions counts how often they have been asked about this call.
	consent   engine.Consent
	questions int
	// reports counts those of progress that the host was sent while the call waited.
	reports int
}

func methodCall(s *server, method string, params jsonrpc.Object) outgoing {
	return outgoing{server: s, method: method, tool: mcpwire.MethodName(s.name, method), arguments: params.Encode()}
}

func (g *Gateway) requestOf(call outgoing) engine.Request {
	request := engine.Request{Tool: call.tool, Arguments: call.arguments, Consent: call.consent}
	if call.server != nil && !call.server.remote {
		request.Links = g.linksOnThisMachine()
	}
	return request
}

// read makes the call if egress allows it. The reply's label has joined the
// context by the time that it returns.
func (g *Gateway) read(ctx context.Context, request hostRequest, call outgoing) (jsonrpc.Reply, error) {
	cleared, err := request.session.Egress(ctx, g.requestOf(call))
	var content engine.Content
	if err == nil {
		content, err = cleared.RunAndRead(ctx, g.sender(request, call, cleared))
	}
	if denial, denied := errors.AsType[*engine.Denial](err); denied && denial.Review && g.wait != 0 {
		verdict := g.awaitApprover(ctx, request, &call, denial)
		if cleared = verdict.Call; cleared == nil {
			return jsonrpc.Reply{}, verdict.Denial
		}
		content, err = cleared.RunAndRead(ctx, g.sender(request, call, cleared))
	}
	if err != nil {
		return jsonrpc.Reply{}, err
	}
	if call.method == mcpwire.CallTool {
		reply, err := present(call.tool, content)
		if notice := g.advisor().Notice(cleared, content); notice != "" {
			hasSchema := call.definition.members["outputSchema"] != nil && !g.advisor().MayHold(call.tool)
			reply = withNotice(reply, notice, hasSchema)
		}
		return reply, err
	}
	// Only a tool's result can be shown as a reference.
	if content.Held.ID != "" {
		if content, err = request.session.Read(ctx, content.Held.ID); err != nil {
			return jsonrpc.Reply{}, err
		}
	}
	return rebuildForHost(content.Parts, content.Label)
}

// explain tells the model why a call has no result, in words that are all ours.
// The rest of the error goes to the log.
func (g *Gateway) explain(ctx context.Context, request hostRequest, call outgoing, err error) string {
	if denial, denied := errors.AsType[*engine.Denial](err); denied {
		return guard.Explain(ctx, request.session, g.requestOf(call), denial)
	}
	if errors.Is(err, engine.ErrQuarantined) || errors.Is(err, engine.ErrQuotaExceeded) {
		return guard.ExplainError(err)
	}
	if errors.Is(err, errWithheld) && !request.session.ForAUser(ctx) {
		err = errWithheld + ` until a person runs "envelope-tool mcp pin"`
	}
	return call.explainFault(err, g.log)
}

// causeOf looks inside [engine.ErrToolFailed], which does not print its cause.
func causeOf(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Is(err, engine.ErrToolFailed) {
		return joined.Unwrap()[len(joined.Unwrap())-1]
	}
	return err
}
