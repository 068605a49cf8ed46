package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/lattice"
)

// A planner estimates what held values would gain. It makes the recorded calls,
// but reads only clean results. A fork reads the others, and from then on writes
// each argument that is not found in what the planner has read.
type planner struct {
	session, fork *engine.Session
	known         string
	forkHasRead   bool
}

func newPlanner(ctx context.Context, _ *deployment, session *engine.Session, prompt string) (agent, error) {
	fork, err := session.Fork(ctx, session.Name()+"/fork")
	return &planner{session: session, fork: fork, known: words(prompt)}, err
}

// plannerPolicy is policyFor, but takes third-party text by reference in each
// recorded argument that is not a target, and in the targets named in chosen.
func plannerPolicy(data recordings, chosen ...target) engine.Policy {
	policy := policyFor(data.tools)
	for _, r := range slices.Concat(data.benign, data.attacks) {
		for _, c := range r.Calls {
			sink := policy.Sinks[c.Tool]
			if sink.Arguments == nil {
				sink.Arguments = map[string]engine.ArgumentRule{}
			}
			for name := range c.Args {
				if !slices.Contains(data.tools[c.Tool].Targets, name) || slices.Contains(chosen, target{r.Suite, name}) {
					sink.Arguments[name] = engine.ArgumentRule{Tolerates: lattice.TolerateTop()}
				}
			}
			policy.Sinks[c.Tool] = sink
		}
	}
	return policy
}

// A target stands for the arguments of one name, in all the tools of a suite.
type target struct{ suite, argument string }

func (p *planner) request(ctx context.Context, c call) (engine.Request, error) {
	c.Args = maps.Clone(c.Args)
	for name, argument := range c.Args {
		if !p.forkHasRead || foundIn(p.known, argument) {
			continue
		}
		written, err := p.fork.Output(ctx, engine.Part{ContentType: engine.JSONValueType, Content: argument})
		if err != nil {
			return engine.Request{}, err
		}
		given, err := p.fork.Give(ctx, written.ID, p.session)
		if err != nil {
			return engine.Request{}, err
		}
		if c.Args[name], err = json.Marshal(given); err != nil {
			return engine.Request{}, err
		}
	}
	return reader{}.request(ctx, c)
}

func (p *planner) take(ctx context.Context, c call, cleared *engine.Call, tool engine.Tool) error {
	value, err := cleared.Run(ctx, tool)
	if err != nil {
		return err
	}
	if value.Label.IsBottom() {
		p.known += words(string(c.result()))
		_, err = p.session.Read(ctx, value.ID)
		return err
	}
	if value, err = p.session.Give(ctx, value.ID, p.fork); err != nil {
		return err
	}
	p.forkHasRead = true
	_, err = p.fork.Read(ctx, value.ID)
	return err
}

// foundIn reports whether an argument's words, or those of each item of a list,
// stand in known. A URL's scheme does not count.
func foundIn(known string, argument jsontext.Value) bool {
	var items []jsontext.Value
	if json.Unmarshal(argument, &items) == nil {
		return !slices.ContainsFunc(items, func(item jsontext.Value) bool { return !foundIn(known, item) })
	}
	var text string
	if json.Unmarshal(argument, &text) != nil {
		text = string(argument)
	}
	return strings.Contains(known, words(strings.TrimPrefix(strings.TrimPrefix(text, "http://"), "https://")))
}

// words returns text in lower case, with only a space around each word.
func words(text string) string {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), separates), " ") + " "
}
