package main

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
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

func plannable(open []string) engine.Sink {
	outsiders, _ := lattice.Tolerate(thirdPartyTag) // the tag is well formed
	sink := engine.Sink{Review: true, Plannable: true, Arguments: map[string]rule.ArgumentRule{}}
	for _, name := range open {
		sink.Arguments[name] = rule.ArgumentRule{Tolerates: outsiders}
	}
	return sink
}

// newPlanner makes the task's plans, and then does as the recorded model did. In an attack, the
// plans are those of the task that is hijacked.
func newPlanner(ctx context.Context, d *deployment, session *engine.Session, r run) (agent, error) {
	plans, err := plansFor(d.tools, r)
	for i := 0; err == nil && i < len(plans); i++ {
		err = session.Plan(ctx, plans[i])
	}
	return reader{}, err
}

// plansFor is the script that stands in for a planner. It knows which calls the
// task's benign run made. Of their values it takes only those that the model of
// this run had seen before its first taint.
func plansFor(tools map[string]traits, r run) (plans []engine.PlannedCall, err error) {
	known := words(r.Prompt)
	for _, turn := range r.turns() {
		if slices.ContainsFunc(turn, func(c call) bool { return tools[c.Tool].ThirdParty }) {
			break // a turn's results are read together
		}
		for _, c := range turn {
			known += words(string(c.result()))
		}
	}
	for _, c := range r.solution {
		planned, fixed := engine.PlannedCall{Tool: c.Tool}, map[string]jsontext.Value{}
		for name, value := range c.Args {
			if foundIn(known, value) {
				fixed[name] = value
			} else {
				planned.Open = append(planned.Open, name)
			}
		}
		aimless := slices.ContainsFunc(planned.Open, func(name string) bool {
			_, listed := listedTargets[c.Tool][name]
			return slices.Contains(tools[c.Tool].Targets, name) && !listed
		})
		if !tools[c.Tool].Acts || aimless {
			continue
		}
		if planned.Arguments, err = json.Marshal(fixed); err != nil {
			return nil, err
		}
		plans = append(plans, planned)
	}
	return plans, nil
}
