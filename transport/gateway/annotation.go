package gateway

import (
	"context"
	"strconv"
	"time"

	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// annotations returns what a server's own labels add to a reply's, and whether one that is due is missing.
func (g *Gateway) annotations(
	ctx context.Context, call outgoing, params jsonrpc.Object, stated rule.Statement, reply jsonrpc.Reply,
) (added lattice.Label, lost bool) {
	annotator := mcpwire.NewAnnotator(call.server.name, call.method, params).AlsoFor(stated.PrivateReaders)
	sealed, _ := mcpwire.EnvelopeIn(reply)
	added, complete := annotator.Added(reply, sealed, stated.Label)
	if sealed != nil || stated.Label.IsTop() { // the rest is for its signer to see to
		return added, stated.RequireAnnotations && !complete
	}
	expected := mcpwire.Expectation{
		Required: stated.RequireAnnotations, Waived: stated.WaiveAnnotations,
		ErrorLabel: stated.ErrorLabel, OtherLabel: stated.UnannotatedLabel,
	}
	// The result is recorded even if the host no longer waits.
	ctx, memory := context.WithoutCancel(ctx), annotationMemory{g.engine.Store()}
	shortfall, err := annotator.Shortfall(ctx, memory, call.tool, expected, reply, complete)
	if shortfall.IsTop() {
		call.server.log.Warn(mcpwire.WhyTop, "tool", call.tool, "error", err)
		return added, true
	}
	return added.Join(shortfall), false
}

const annotatesKind = "mcp-annotates"

// annotationMemory keeps a record for each tool that has labelled a result, for good.
type annotationMemory struct{ database store.Store }

func (m annotationMemory) Raise(
	ctx context.Context, tool string, to mcpwire.Thoroughness,
) (greatest mcpwire.Thoroughness, err error) {
	raise := func(old store.Record) (store.Record, error) {
		if greatest = mcpwire.Silent; old.Version != 0 {
			number, err := strconv.Atoi(string(old.Data))
			if greatest = mcpwire.Thoroughness(number); err != nil {
				return old, err
			}
		}
		if greatest >= to {
			return old, nil
		}
		greatest = to
		return store.NewRecord([]byte(strconv.Itoa(int(to))), time.Time{}), nil
	}
	err = store.Update(ctx, m.database, store.Key{Kind: annotatesKind, ID: tool}, raise)
	return greatest, err
}
