package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
)

// A schema is the part of a JSON Schema that can rule a value out. The zero
// schema rules out nothing, and stands for any that is not understood.
type schema struct {
	Type       jsontext.Value     `json:"type"`
	Enum       []jsontext.Value   `json:"enum"`
	Properties map[string]*schema `json:"properties"`
	Additional jsontext.Value     `json:"additionalProperties"`
	Patterned  jsontext.Value     `json:"patternProperties"`
	Items      *schema            `json:"items"`
	Ref        string             `json:"$ref"`
	AnyOf      schemas            `json:"anyOf"`
	OneOf      schemas            `json:"oneOf"`
	AllOf      schemas            `json:"allOf"`
}

// schemas holds alternatives, of which a value may fit any.
type schemas []*schema

func schemasOf(tools []Tool) (all schemas) {
	if len(tools) == 0 {
		return schemas{{}}
	}
	for _, tool := range tools {
		s := &schema{}
		if json.Unmarshal(tool.Schema, s) != nil {
			s = nil
		}
		all = append(all, s.alternatives()...)
	}
	return all
}

// alternatives takes allOf for anyOf, which only rules out less.
func (s *schema) alternatives() (all schemas) {
	if s == nil || s.Ref != "" {
		return schemas{{}}
	}
	for _, branch := range slices.Concat(s.AnyOf, s.OneOf, s.AllOf) {
		all = append(all, branch.alternatives()...)
	}
	if all == nil || s.Properties != nil || s.Items != nil {
		all = append(all, s)
	}
	return all
}

func (s *schema) canBe(types ...string) bool {
	return s.Type == nil || slices.ContainsFunc(types, func(name string) bool {
		return strings.Contains(string(s.Type), `"`+name+`"`)
	})
}

// at returns the schemas of an argument, or none if there is no such argument.
func (all schemas) at(argument string) (found schemas) {
	for _, place := range pointer.Argument(argument).Places() {
		reached := all
		for _, segment := range place {
			var next schemas
			for _, s := range reached {
				next = append(next, s.child(segment)...)
			}
			reached = next
		}
		found = append(found, reached...)
	}
	return found
}

// child takes a list of properties to be complete, unless the schema says otherwise.
func (s *schema) child(segment string) schemas {
	_, isIndex := pointer.Index(segment)
	property, listed := s.Properties[segment]
	open := s.Patterned != nil || s.Additional.Kind() != 'f' && (s.Additional != nil || s.Properties == nil)
	switch {
	case listed:
		return property.alternatives()
	case (isIndex || segment == pointer.Each) && s.canBe("array"):
		return s.Items.alternatives()
	case open && s.canBe("object"):
		return schemas{{}}
	}
	return nil
}

// items adds the schemas of the elements of lists, since a condition applies to each.
func (all schemas) items() schemas {
	found := slices.Clone(all)
	for _, s := range all {
		if s.Type != nil && s.canBe("array") {
			found = append(found, s.Items.alternatives()...)
		}
	}
	return found
}

func (s *schema) canMeet(c *match.Condition) bool {
	switch {
	case (isSet(c.Min) || isSet(c.Max)) && !s.canBe("number", "integer"),
		(isSet(c.Path) || isSet(c.Host)) && !s.canBe("string"),
		(c.Is == match.Date || c.Is == match.Time || c.Is == match.Email) && !s.canBe("string"),
		!s.canBe("string", "number", "integer", "boolean"):
		return false
	case !isSet(c.OneOf) || s.Enum == nil:
		return true
	}
	return slices.ContainsFunc(s.Enum, func(value jsontext.Value) bool {
		text, isString := pointer.Text(value)
		return !isString || c.OneOf.Allows(text) || slices.Contains(c.OneOf.Patterns(), names.User)
	})
}

// propertyNames quotes the first few, since they are a server's text.
func (all schemas) propertyNames() string {
	var quoted []string
	for _, s := range all {
		for name := range s.Properties {
			quoted = append(quoted, names.Quote(name))
		}
	}
	slices.Sort(quoted)
	if quoted = slices.Compact(quoted); len(quoted) > 12 {
		quoted = append(quoted[:12], "...")
	}
	return cmp.Or(strings.Join(quoted, ", "), "none")
}
