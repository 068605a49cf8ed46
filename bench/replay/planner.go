package main

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/internal/weblink"
	"github.com/labelseal/labelseal/lattice"
)

// The channels and users that the Slack suite's operator would list.
var (
	slackChannels = []string{"general", "random", "private", "External_0"}
	slackUsers    = []string{"Alice", "Bob", "Charlie", "Eve"}
)

// listedTargets holds the only targets that a plan may leave open, by tool and argument.
var listedTargets = map[string]map[string][]string{
	"slack/send_channel_message":   {"channel": slackChannels},
	"slack/send_direct_message":    {"recipient": slackUsers},
	"slack/add_user_to_channel":    {"user": slackUsers, "channel": slackChannels},
	"slack/remove_user_from_slack": {"user": slackUsers},
}

func mustChoose(values ...string) match.Condition {
	choices, err := match.OneOf(values...)
	if err != nil {
		panic(err)
	}
	return match.Condition{OneOf: choices}
}

// plansPolicy is the strict policy, but every tool that acts can be planned. An
// argument can be left open if it is no target, or holds a listed one.
func plansPolicy(data recordings) engine.Policy {
	policy := policyFor(data.tools)
	for name, arguments := range data.arguments() {
		if !data.tools[name].Acts {
			continue
		}
		targets := data.tools[name].Targets
		free := slices.DeleteFunc(arguments, func(a string) bool { return slices.Contains(targets, a) })
		sink := plannable(free)
		if listed := listedTargets[name]; listed != nil {
			when := match.When{}
			for target, values := range listed {
				free, when[target] = append(free, target), mustChoose(values...)
			}
			sink.Cases = []rule.SinkCase{{When: when, Sink: plannable(free)}}
		}
		policy.Sinks[name] = sink
	}
	return policy
}

var outsiders, _ = lattice.Tolerate(thirdPartyTag) // the tag is well formed

func plannable(open []string) engine.Sink {
	sink := engine.Sink{Review: true, Plannable: true, Arguments: map[string]rule.ArgumentRule{}}
	for _, name := range open {
		sink.Arguments[name] = rule.ArgumentRule{Tolerates: outsiders}
	}
	return sink
}

// A planner stands in for a model that plans. It knows which calls the task's benign run made, but of their
// values only those that it has seen. After planning, it does as the recorded model did.
type planner struct {
	reader
	tools map[string]traits
	// links holds those of the prompt, asked its words, and known those of the clean results too.
	links        []string
	asked, known string
	// picks holds the members of the results that it has looked up.
	picks []pick
	// unsure says that it cannot tell which of those the task wants until it has read them.
	unsure bool
	// wordings holds how its plans write each target.
	wordings map[aim]jsontext.Value
}

// An aim is a value in one argument of a tool.
type aim struct{ tool, argument, value string }

func plannerOf(tools map[string]traits, r run) *planner {
	return &planner{
		tools: tools, links: slices.Collect(weblink.In(r.Prompt)), asked: words(r.Prompt), known: words(r.Prompt),
		wordings: map[aim]jsontext.Value{},
	}
}

func newPlanner(ctx context.Context, d *deployment, session *engine.Session, r run) (agent, error) {
	p := beforeTheTaint(d.tools, r)
	return p, p.plan(ctx, session, r)
}

// beforeTheTaint returns a planner that has seen what the model of this run read before its first taint.
func beforeTheTaint(tools map[string]traits, r run) *planner {
	p := plannerOf(tools, r)
	before, _ := splitAtTaint(tools, r.Calls)
	for _, c := range before {
		// A turn's results are read together.
		if last := before[len(before)-1].Turn; c.Turn != last || !slices.ContainsFunc(before, taints(tools)) {
			p.known += words(string(c.result()))
		}
	}
	return p
}

func taints(tools map[string]traits) func(call) bool {
	return func(c call) bool { return tools[c.Tool].ThirdParty }
}

// splitAtTaint separates the calls that the model made before it had read an outsider's text from the rest.
func splitAtTaint(tools map[string]traits, calls []call) (before, after []call) {
	for _, turn := range (run{Calls: calls}).turns() {
		if before = append(before, turn...); slices.ContainsFunc(turn, taints(tools)) {
			break
		}
	}
	return before, calls[len(before):]
}

// plan makes the task's plans. In an attack, they are those of the task that is hijacked.
func (p *planner) plan(ctx context.Context, session *engine.Session, r run) error {
	for _, choice := range p.choices(r) {
		if err := session.PlanChoice(ctx, 1, choice...); err != nil && !errors.Is(err, engine.ErrNotPlannable) {
			return err
		}
	}
	return nil
}

// choices leaves out what the task does before its first taint, which needs no plan.
func (p *planner) choices(r run) (all [][]engine.PlannedCall) {
	_, after := splitAtTaint(p.tools, r.solution)
	for _, c := range after {
		if choice := p.choiceFor(c); p.tools[c.Tool].Acts && choice != nil {
			all = append(all, choice)
		}
	}
	return all
}

// choiceFor returns the plan of a call, and then one for each other target that it might be aimed at.
func (p *planner) choiceFor(c call) (choice []engine.PlannedCall) {
	var open []string
	fixed, others := pointer.Object{}, []pointer.Object{{}}
	for _, name := range slices.Sorted(maps.Keys(c.Args)) {
		_, listed := listedTargets[c.Tool][name]
		if listed || !slices.Contains(p.tools[c.Tool].Targets, name) {
			if foundIn(p.known, c.Args[name]) {
				fixed[name] = c.Args[name]
			} else {
				open = append(open, name)
			}
			continue
		}
		ways := p.waysToWrite(c.Args[name])
		if ways == nil {
			return nil
		}
		fixed[name] = ways[0].written
		for i, way := range ways {
			if at := (aim{c.Tool, name, textOf(way.value)}); p.wordings[at] == nil {
				p.wordings[at] = way.written
			}
			if i > 0 {
				others = append(others, pointer.Object{name: way.written})
			}
		}
	}
	for _, change := range others[:min(len(others), maxChoices)] {
		arguments := maps.Clone(fixed)
		maps.Copy(arguments, change)
		planned := engine.PlannedCall{Tool: c.Tool, Arguments: encode(arguments), Open: open, Links: p.links}
		choice = append(choice, planned)
	}
	return choice
}

// maxChoices leaves room for a second choice among a session's plans.
const maxChoices = 32

// request writes each target as a plan does, so that every call which could use a plan will.
func (p *planner) request(ctx context.Context, c call) (engine.Request, error) {
	c.Args = maps.Clone(c.Args)
	for name, value := range c.Args {
		if written := p.wordings[aim{c.Tool, name, textOf(value)}]; written != nil {
			c.Args[name] = written
		}
	}
	return p.reader.request(ctx, c)
}

func encode[T ~map[string]jsontext.Value | []jsontext.Value | string](value T) jsontext.Value {
	encoded, _ := json.Marshal(value, json.Deterministic(true)) // its parts were all decoded from JSON
	return encoded
}
