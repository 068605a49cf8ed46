package policy_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/labelseal/labelseal/engine/policy"
)

func loadSchema(t *testing.T) *jsonschema.Schema {
	var schema jsonschema.Schema
	if err := json.Unmarshal(must(os.ReadFile("policy.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

// places has a policy for each mapping in the schema, with %s where its keys go.
var places = map[string]string{
	"":             "{%s}",
	"sink":         "sinks: {a: {%s}}",
	"sinkCase":     "sinks: {a: {cases: [{%s}]}}",
	"source":       "sources: {a: {%s}}",
	"sourceCase":   "sources: {a: {cases: [{%s}]}}",
	"argumentRule": "sinks: {a: {arguments: {x: {%s}}}}",
	"condition":    "sinks: {a: {cases: [{when: {x: {%s}}}]}}",
	"field":        "sources: {a: {fields: [{%s}]}}",
	"fullLabel":    "sources: {a: {label: {%s}}}",
	"listChanges":  "secrets: {%s}",
	"store":        "stores: {a: {%s}}",
	"pathLabel":    "stores: {a: {paths: [{%s}]}}",
}

// The parser's errors list the keys and the words that it knows.
func TestSchemaHasTheParsersKeysAndWords(t *testing.T) {
	root := loadSchema(t)
	mappings := maps.Clone(root.Defs)
	mappings[""] = root
	for name, mapping := range mappings {
		if mapping.Properties == nil {
			continue
		}
		wantListed := func(keys, after string, want []string) {
			_, err := policy.Parse(fmt.Appendf(nil, places[name], keys))
			if slices.Sort(want); !strings.HasSuffix(fmt.Sprint(err), after+strings.Join(want, ", ")) {
				t.Errorf("in %q, the schema has %s, and the parser says: %v", name, want, err)
			}
		}
		wantListed("unheard_of: 1", "the keys here are ", slices.Collect(maps.Keys(mapping.Properties)))
		for key, property := range mapping.Properties {
			words := property.Enum
			if property.Type == "boolean" {
				words = []any{true, false}
			}
			if words != nil {
				wantListed(key+": unheard_of", "is not one of: ", strings.Fields(strings.Trim(fmt.Sprint(words), "[]")))
			}
		}
	}
}

// variations returns a value with one thing in it replaced, in every way.
func variations(value any) []any {
	all := []any{nil, true, 1, "a", "TOP", []any{}, []any{"a"}, map[string]any{}, map[string]any{"a": 1}}
	switch value := value.(type) {
	case []any:
		for i := range value {
			for _, other := range variations(value[i]) {
				all = append(all, slices.Replace(slices.Clone(value), i, i+1, other))
			}
		}
	case map[string]any:
		for key := range value {
			without := maps.Clone(value)
			delete(without, key)
			all = append(all, without)
			for _, other := range variations(value[key]) {
				changed := maps.Clone(value)
				changed[key] = other
				all = append(all, changed)
			}
		}
	}
	return all
}

// The parser is the judge. It also takes a scalar in another type or letter case,
// and also refuses keys that contradict one another; all else the two agree on.
func TestSchemaAgreesWithTheParser(t *testing.T) {
	schema := must(loadSchema(t).Resolve(nil))
	validate := func(text []byte) error {
		var instance any
		if err := json.Unmarshal(text, &instance); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(instance)
	}
	for _, text := range [][]byte{[]byte(everyKey), must(os.ReadFile("testdata/arguments.yaml"))} {
		var sample map[string]any
		if err := yaml.Unmarshal(text, &sample); err != nil {
			t.Fatal(err)
		}
		must(policy.Parse(text))
		all := []any{sample}
		for title, table := range sample {
			entries, _ := table.(map[string]any)
			for name, entry := range entries { // one at a time, which is quicker
				all = append(all, variations(map[string]any{"version": 1, title: map[string]any{name: entry}})...)
			}
		}
		for _, variation := range all {
			text := must(json.Marshal(variation))
			_, parseErr := policy.Parse(text)
			schemaErr, fault := validate(text), fmt.Sprint(parseErr)
			retyped := strings.Contains(fmt.Sprint(schemaErr), `want "string"`) || strings.Contains(fmt.Sprint(schemaErr), `type "boolean"`)
			wrongShape := strings.Contains(fault, ": want ") || strings.Contains(fault, "unknown key") || strings.Contains(fault, "is missing")
			if parseErr == nil && schemaErr != nil && !retyped || wrongShape && schemaErr == nil {
				t.Fatalf("%s\nthe parser says: %v\nthe schema says: %v", text, parseErr, schemaErr)
			}
		}
	}
}
