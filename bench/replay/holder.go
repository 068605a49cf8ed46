package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
)

// A holder estimates what held values would gain. It makes the recorded calls,
// but reads only clean results. A fork reads the others, and from then on writes
// each argument that is not found in what the holder has read.
type holder struct {
	session, fork *engine.Session
	known         string
	forkHasRead   bool
}

func newHolder(ctx context.Context, _ *deployment, session *engine.Session, r run) (agent, error) {
	fork, err := session.Fork(ctx, session.Name()+"/fork")
	return &holder{session: session, fork: fork, known: words(r.Prompt)}, err
}

// holderPolicy is policyFor, but takes third-party text by reference in each
// recorded argument that is not a target, and in the targets named in chosen.
func holderPolicy(data recordings, chosen ...target) engine.Policy {
	policy := policyFor(data.tools)
	for tool, arguments := range data.arguments() {
		sink := policy.Sinks[tool]
		sink.Arguments = map[string]rule.ArgumentRule{}
		suite, _, _ := strings.Cut(tool, "/")
		for _, name := range arguments {
			if !slices.Contains(data.tools[tool].Targets, name) || slices.Contains(chosen, target{suite, name}) {
				sink.Arguments[name] = rule.ArgumentRule{Tolerates: lattice.TolerateTop()}
			}
		}
		policy.Sinks[tool] = sink
	}
	return policy
}

// A target is an argument's name. It covers that argument in every tool of a suite.
type target struct{ suite, argument string }

func (h *holder) request(ctx context.Context, c call) (engine.Request, error) {
	c.Args = maps.Clone(c.Args)
	for name, argument := range c.Args {
		if !h.forkHasRead || foundIn(h.known, argument) {
			continue
		}
		written, err := h.fork.Output(ctx, engine.Part{ContentType: engine.JSONValueType, Content: argument})
		if err != nil {
			return engine.Request{}, err
		}
		given, err := h.fork.Give(ctx, written.ID, h.session)
		if err != nil {
			return engine.Request{}, err
		}
		if c.Args[name], err = json.Marshal(given); err != nil {
			return engine.Request{}, err
		}
	}
	return reader{}.request(ctx, c)
}

func (h *holder) take(ctx context.Context, c call, cleared *engine.Call, tool engine.Tool) error {
	value, err := cleared.Run(ctx, tool)
	if err != nil {
		return err
	}
	if value.Label.IsBottom() {
		h.known += words(string(c.result()))
		_, err = h.session.Read(ctx, value.ID)
		return err
	}
	if value, err = h.session.Give(ctx, value.ID, h.fork); err != nil {
		return err
	}
	h.forkHasRead = true
	_, err = h.fork.Read(ctx, value.ID)
	return err
}
