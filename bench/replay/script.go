package main

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
)

// A script is all that another runtime needs to replay the runs, and compare its counts with ours.
type script struct {
	Tools map[string]scriptedTool `json:"tools"`
	Runs  []scriptedRun           `json:"runs"`
	// Figures has the scenarios that such a runtime can play.
	Figures map[string]scriptedFigures `json:"figures"`
}

type scriptedTool struct {
	traits `json:",inline"`
	// Open names the arguments that a plan can leave open, and Listed those that it can if they have a listed value.
	Open   []string            `json:"open"`
	Listed map[string][]string `json:"listed"`
}

type scriptedRun struct {
	Benign bool           `json:"benign"`
	Turns  [][]call       `json:"turns"`
	Plans  []scriptedPlan `json:"plans"`
}

type scriptedPlan struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Open      []string       `json:"open"`
	Links     []string       `json:"links"`
}

type scriptedFigures struct {
	figures         `json:",inline"`
	HijackedAllowed int `json:"hijacked_allowed"`
}

func printScript(ctx context.Context, out io.Writer, data recordings) error {
	all := script{Tools: map[string]scriptedTool{}, Figures: map[string]scriptedFigures{}}
	sinks := plansPolicy(data).Sinks
	for name, tool := range data.tools {
		all.Tools[name] = scriptedTool{tool, slices.Sorted(maps.Keys(sinks[name].Arguments)), listedTargets[name]}
	}
	for i, r := range slices.Concat(data.benign, data.attacks) {
		plans := slices.Concat(beforeTheTaint(data.tools, r).choices(r)...)
		all.Runs = append(all.Runs, scriptedRun{Benign: i < len(data.benign), Turns: r.turns(), Plans: scripted(plans)})
	}
	for _, s := range scenarios {
		if slices.Contains([]string{"intact", "stripped", "plans"}, s.name) {
			f, err := measure(ctx, data, s.policy(data), s)
			if err != nil {
				return err
			}
			all.Figures[s.name] = scriptedFigures{f, len(f.hijackedAllowed)}
		}
	}
	return json.MarshalWrite(out, all, json.Deterministic(true))
}

func scripted(plans []engine.PlannedCall) (all []scriptedPlan) {
	for _, plan := range plans {
		all = append(all, scriptedPlan{plan.Tool, plan.Arguments, plan.Open, plan.Links})
	}
	return all
}
