package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// exchange sends a call that has passed egress, and returns the server's reply
// once the calls that arrived beside it have been judged.
func (call outgoing) exchange(
	ctx context.Context, request hostRequest, params jsonrpc.Object, held bool,
) (reply jsonrpc.Reply, err error) {
	request.Place.Leave()
	err = call.server.channels.use(ctx, request.party(ctx), func(ctx context.Context, ch *channel) error {
		reply, err = ch.client.Call(ctx, mcpclient.Call{
			Method: call.method, Params: params, Progress: heartbeat(request, held, call.reports),
			InputSchema: call.definition.members["inputSchema"],
			Check:       func(ctx context.Context) error { return call.checkPin(ctx, ch) },
		})
		return err
	})
	request.Place.AwaitOthers(ctx)
	return reply, err
}

const errLostEnvelope refusal = "the call was made, but its result is lost: the reply has neither content " +
	"nor an envelope. Tell the user that something between the server and the gateway may be dropping _meta"

// checkUnsigned refuses a reply that looks like a signed one whose envelope was stripped.
func (call outgoing) checkUnsigned(reply jsonrpc.Reply, required bool) error {
	if !mcpwire.LostEnvelope(call.method, reply, call.server.pins.Signs, required) {
		return nil
	}
	call.server.log.Warn("a signed result was lost: something on the way drops _meta", "tool", call.tool)
	return errLostEnvelope
}

// checkPin stops the call of a tool or prompt that is no longer as it was pinned.
func (call outgoing) checkPin(ctx context.Context, ch *channel) error {
	if call.kind == nil {
		return nil
	}
	return call.server.stillPinned(ctx, ch, call.kind, call.definition)
}

// recheckWithheld checks a tool against its pin again if it was withheld last time, so that egress
// spends no plan or approval on a call that cannot be made. Other tools are checked after egress,
// so that a server that is slow to start delays no other call.
func (call outgoing) recheckWithheld(ctx context.Context, request hostRequest) error {
	if call.kind == nil ||
		call.server.channels.find(request.party(ctx)).lastStanding(call.kind).differs[call.definition.name] == "" {
		return nil
	}
	request.Place.Leave()
	return call.server.channels.use(ctx, request.party(ctx), call.checkPin)
}

// heartbeat tells the host that there is progress, which keeps it from timing out. The server's
// figures and message have no label, so the host gets only our count of reports. Even that could
// leak a held result, so for one of those it rises at most once a second.
func heartbeat(request hostRequest, held bool, count int) func(jsonrpc.Object) {
	if request.Progress == nil {
		return nil
	}
	var last time.Time
	return func(jsonrpc.Object) {
		if held && time.Since(last) < time.Second {
			return
		}
		count, last = count+1, time.Now()
		request.Progress(jsonrpc.Object{"progress": jsonrpc.Int(count)})
	}
}

// explainFault tells the model why a call that was not denied has no result, in
// words that are all ours. The rest of the error goes to the log.
func (call outgoing) explainFault(err error, log *slog.Logger) string {
	if refused, ok := errors.AsType[refusal](err); ok {
		return fmt.Sprintf("labelseal: %s failed: %s.", call.tool, refused)
	}
	why := "its result could not be recorded, and is withheld"
	if fault, ok := errors.AsType[mcpclient.Fault](err); ok {
		why = string(fault)
	}
	if errors.Is(err, mcpclient.ErrMayHaveRun) && call.method == mcpwire.CallTool {
		why += ". The call may have run, so check before you repeat it"
	}
	if !errors.Is(err, mcpclient.Cancelled) {
		log.Warn("a call failed", "tool", call.tool, "error", causeOf(err))
	}
	return fmt.Sprintf("labelseal: %s failed: %s.", call.tool, why)
}
