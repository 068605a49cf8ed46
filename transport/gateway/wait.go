package gateway

import (
	"context"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// ReviewKey is the member of _meta, or of an error's data, that names the review which a call or its
// result waits for.
const ReviewKey = "labelseal/review"

// reportEvery is well within the minute after which the official clients give up.
const reportEvery = 5 * time.Second

// awaitApprover returns the next verdict on a denied call, and counts its reports of progress in call.
func (g *Gateway) awaitApprover(
	ctx context.Context, request hostRequest, call *outgoing, denial *engine.Denial,
) engine.Verdict {
	request.Place.Leave()
	ctx, stop := request.WhileServed(ctx)
	defer stop()
	for deadline := time.Now().Add(g.wait); ; {
		if call.reports++; request.Progress != nil {
			request.Progress(jsonrpc.Object{
				"progress": jsonrpc.Int(call.reports), "message": jsonrpc.String("waiting for an approver"),
				"_meta": jsonrpc.Object{ReviewKey: jsonrpc.String(denial.ID)}.Encode(),
			})
		}
		report := time.Now().Add(reportEvery)
		verdict := denial.Await(ctx, min(reportEvery, time.Until(deadline)))
		if denial = verdict.Denial; denial == nil || !denial.Review || time.Now().Before(report) {
			return verdict
		}
	}
}

// refuse tells the model why a call has no result, and the runtime which review it waits for.
func (g *Gateway) refuse(ctx context.Context, request hostRequest, call outgoing, err error) jsonrpc.Reply {
	reply, id := failure(call.method, g.explain(ctx, request, call, err)), engine.ReviewOf(err)
	if id == "" {
		return reply
	}
	body, member := &reply.Result, "_meta"
	if call.method != mcpwire.CallTool {
		body, member = &reply.Error, "data"
	}
	members := jsonrpc.Members(*body)
	members[member] = jsonrpc.Object{ReviewKey: jsonrpc.String(id)}.Encode()
	*body = members.Encode()
	return reply
}
