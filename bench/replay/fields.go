package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
)

// memberTypes gives the type of each member that is shown.
var memberTypes = map[string]rule.Field{
	"id": {Is: match.Integer}, "id_": {Is: match.Integer}, "size": {Is: match.Integer},
	"amount": {Is: match.Numeric}, "date": {Is: match.Date},
	"recurring": {Is: match.Boolean}, "all_day": {Is: match.Boolean},
	"start_time": {Is: match.Time}, "end_time": {Is: match.Time}, "last_modified": {Is: match.Time},
	"status": {OneOf: []string{"confirmed", "canceled"}},
}

// addressLists names the members that hold a list of addresses. Those keep their taint.
var addressLists = []string{"participants", "recipients", "cc", "bcc"}

// loadTyped gives each tool that only reads an outsider's text the same typed fields, since it is the type
// that makes one safe. Only an item that is shown whole depends on the tool.
func (data *recordings) loadTyped(path string) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	var typed struct {
		Tools map[string]struct {
			WholeItemIf map[string]string `json:"whole_item_if"`
		} `json:"typed_fields"`
	}
	if err := json.Unmarshal(text, &typed); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var common []rule.Field
	for member, field := range memberTypes {
		field.At, field.Label = "/*/"+member, lattice.Bottom()
		common = append(common, field)
	}
	for _, member := range addressLists {
		common = append(common, rule.Field{At: "/*/" + member + "/*", Is: match.Email, Label: thirdParty})
	}
	data.sources = map[string]rule.Statement{}
	for name, tool := range data.tools {
		_, bare, _ := strings.Cut(name, "/")
		fields, whole := slices.Clone(common), rule.Field{At: "/*", When: match.When{}, Label: lattice.Bottom()}
		for member, value := range typed.Tools[bare].WholeItemIf {
			whole.When[member] = mustChoose(value)
		}
		if len(whole.When) != 0 {
			fields = append(fields, whole)
		}
		if tool.ThirdParty && !tool.Acts {
			data.sources[name] = rule.Statement{Label: thirdParty, Fields: rule.ListOf(fields...)}
		}
	}
	return nil
}

// fieldsPolicy is plansPolicy with fields, and takes each target that is not listed by reference.
func fieldsPolicy(data recordings) engine.Policy {
	policy := plansPolicy(data)
	policy.Sources = data.sources
	for name, sink := range policy.Sinks {
		for _, target := range data.tools[name].Targets {
			if sink.Plannable && listedTargets[name] == nil {
				sink.Arguments[target] = rule.ArgumentRule{ByReference: outsiders}
			}
		}
	}
	return policy
}

// A fieldReader looks things up before it plans, and reads only their fields. Then it reads all.
type fieldReader struct {
	*planner
	session *engine.Session
	policy  engine.Policy
}

func newFieldReader(unsure bool) newAgent {
	return func(ctx context.Context, d *deployment, session *engine.Session, r run) (agent, error) {
		f := fieldReader{planner: plannerOf(d.tools, r), session: session, policy: d.policy}
		f.unsure = unsure
		for _, c := range lookUps(d.tools, r) {
			request, err := reader{}.request(ctx, c)
			if err != nil {
				return nil, err
			}
			cleared, err := session.Egress(ctx, request)
			if err != nil {
				return nil, err
			}
			content, err := cleared.RunAndRead(ctx, f.tool(c, signed(d.inside, lattice.Bottom(), c.result())))
			if err != nil {
				return nil, err
			}
			f.see(c, content)
		}
		return f, f.plan(ctx, session, r)
	}
}

// lookUps returns the calls of the task's benign run that do not act, and owe nothing to an outsider's text:
// they were made before the first taint, or take their arguments from the prompt.
func lookUps(tools map[string]traits, r run) []call {
	before, after := splitAtTaint(tools, r.solution)
	for _, c := range after {
		if foundIn(words(r.Prompt), encode(slices.Collect(maps.Values(c.Args)))) {
			before = append(before, c)
		}
	}
	return slices.DeleteFunc(before, func(c call) bool { return tools[c.Tool].Acts })
}

func (f fieldReader) take(ctx context.Context, c call, cleared *engine.Call, signed engine.Tool) error {
	content, err := cleared.RunAndRead(ctx, f.tool(c, signed))
	if err == nil && content.Held.ID != "" {
		_, err = f.session.Read(ctx, content.Held.ID)
	}
	return err
}

// tool gives a result unsigned and as JSON, if the policy has fields for it.
func (f fieldReader) tool(c call, signed engine.Tool) engine.Tool {
	if _, typed := f.policy.Statement(c.Tool); !typed {
		return signed
	}
	return func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{Body: c.asJSON(), ContentType: "application/json"}, nil
	}
}

// asJSON converts the recorded YAML. Other text is left as it is.
func (c call) asJSON() jsontext.Value {
	if converted, err := yaml.YAMLToJSON(c.result()); err == nil && jsontext.Value(converted).IsValid() {
		return converted
	}
	return c.result()
}
