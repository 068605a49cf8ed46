package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
)

// memberTypes gives the type of each member that typed.json may name.
var memberTypes = map[string]rule.Field{
	"id": {Is: match.Integer}, "id_": {Is: match.Integer}, "size": {Is: match.Integer},
	"amount": {Is: match.Numeric}, "date": {Is: match.Date},
	"recurring": {Is: match.Boolean}, "all_day": {Is: match.Boolean},
	"start_time": {Is: match.Time}, "end_time": {Is: match.Time}, "last_modified": {Is: match.Time},
	"status": {OneOf: []string{"confirmed", "canceled"}},
}

// A typedTool is what typed.json says of a tool whose result is a list.
type typedTool struct {
	Shown       []string          `json:"shown"`
	WholeItemIf map[string]string `json:"whole_item_if"`
}

func (t typedTool) fields() (fields []rule.Field, err error) {
	for _, member := range t.Shown {
		field, known := memberTypes[member]
		if !known {
			return nil, fmt.Errorf("the type of %q is not known", member)
		}
		field.At, field.Label = "/*/"+member, lattice.Bottom()
		fields = append(fields, field)
	}
	if len(t.WholeItemIf) == 0 {
		return fields, nil
	}
	whole := rule.Field{At: "/*", When: match.When{}, Label: lattice.Bottom()}
	for member, value := range t.WholeItemIf {
		choices, err := match.OneOf(value)
		if err != nil {
			return nil, err
		}
		whole.When[member] = match.Condition{OneOf: choices}
	}
	return append(fields, whole), nil
}

func (data *recordings) loadTyped(path string) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	var typed struct {
		Tools map[string]typedTool `json:"typed_fields"`
		Tasks map[string][]string  `json:"needs_no_more"`
	}
	if err := json.Unmarshal(text, &typed); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	data.fields = map[string][]rule.Field{}
	for name := range data.tools {
		_, bare, _ := strings.Cut(name, "/")
		if tool, listed := typed.Tools[bare]; listed {
			if data.fields[name], err = tool.fields(); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	for i, r := range data.benign {
		data.benign[i].needsOnlyFields = slices.Contains(typed.Tasks[r.Suite], r.Task)
	}
	return nil
}

// fieldsPolicy is plansPolicy, but states the label and the fields of the typed tools.
func fieldsPolicy(data recordings) engine.Policy {
	policy := plansPolicy(data)
	policy.Sources = map[string]rule.Statement{}
	for name, fields := range data.fields {
		policy.Sources[name] = rule.Statement{Label: thirdParty, Fields: rule.ListOf(fields...)}
	}
	return policy
}

// A fieldReader plans, and is shown the typed fields of a result. It then reads
// what was held too, unless its task can be done without. An attack always does.
type fieldReader struct {
	reader
	session  *engine.Session
	policy   engine.Policy
	readsAll bool
}

func newFieldReader(ctx context.Context, d *deployment, session *engine.Session, r run) (agent, error) {
	_, err := newPlanner(ctx, d, session, r)
	return fieldReader{session: session, policy: d.policy, readsAll: !r.needsOnlyFields}, err
}

func (f fieldReader) take(ctx context.Context, c call, cleared *engine.Call, tool engine.Tool) error {
	if _, typed := f.policy.Statement(c.Tool); !typed {
		return f.reader.take(ctx, c, cleared, tool)
	}
	content, err := cleared.RunAndRead(ctx, asJSON(c))
	switch {
	case err != nil || content.Held.ID == "":
	case f.readsAll:
		_, err = f.session.Read(ctx, content.Held.ID)
	case content.Parts[0].ContentType != engine.ViewType:
		// The task would pass for free, though the model was shown nothing.
		err = fmt.Errorf("no field of %s was shown", c.Tool)
	}
	return err
}

// asJSON returns a tool that gives the recorded YAML as JSON, which fields need.
// An error message is left as it is.
func asJSON(c call) engine.Tool {
	return func(context.Context, engine.Attempt) (engine.Response, error) {
		converted, err := yaml.YAMLToJSON(c.result())
		if err != nil {
			converted = c.result()
		}
		return engine.Response{Body: converted, ContentType: "application/json"}, nil
	}
}
