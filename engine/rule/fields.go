package rule

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/jsonview"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// A Field is a part of a JSON result that has fewer taints than the rest. A value
// that fails the field's tests keeps the source's label. The deepest field that
// names a value decides, and of several there, the first whose tests it passes.
type Field struct {
	// At is a JSON Pointer, in which "*" is each element of a list.
	At string
	// Is, if set, is the type that the value must have.
	Is match.Type
	// OneOf, if not nil, lists the exact values that it may have.
	OneOf []string
	// When must plainly hold of the members of the value, which is an object.
	When match.When
	// Label holds some of the source's taints. The source's readers still apply.
	Label lattice.Label
}

// validate checks a field against the labels of its source's entry and cases.
func (f *Field) validate(labels []lattice.Label) error {
	_, err := pointer.Parse(f.At)
	taints, stated := f.Label.Taints()
	_, public := f.Label.Readers()
	switch {
	case f.At == "":
		return errors.New("it needs a pointer, such as at: /*/id")
	case err != nil:
		return err
	case len(f.When) != 0 && (f.Is != "" || f.OneOf != nil):
		return errors.New("when tests an object's members, so it cannot go with is or one_of")
	case !stated || !public:
		return errors.New("its label must be a list of taints; the source's readers cover the whole result")
	case !slices.ContainsFunc(labels, func(l lattice.Label) bool { return !l.IsTop() }):
		return errors.New("the source is TOP, which no field can lower")
	}
	for _, tag := range taints {
		if !slices.ContainsFunc(labels, func(l lattice.Label) bool { return !l.IsTop() && l.HasTaint(tag) }) {
			return fmt.Errorf("a field can only have fewer taints, so add %s to the source's label", names.Quote(tag))
		}
	}
	return errors.Join(f.Is.Validate(), f.When.Validate())
}

func (s *Statement) validateFields() error {
	rules, labels := []Statement{*s}, []lattice.Label{s.Label}
	for _, c := range s.Cases.All() {
		rules, labels = append(rules, c.Statement), append(labels, c.Statement.Label)
	}
	for _, rule := range rules {
		for i, field := range rule.Fields.All() {
			if err := field.validate(labels); err != nil {
				return fmt.Errorf("field %d: %w", i+1, err)
			}
		}
	}
	return nil
}

// A fieldRule is a field, ready to apply.
type fieldRule struct {
	jsonview.Field
	label lattice.Label
	// name is what a source records of the field. It does not depend on the label.
	name string
}

type fieldRules []fieldRule

func newFieldRules(fields List[Field]) (rules fieldRules) {
	for _, field := range fields.All() {
		at, _ := pointer.Parse(field.At)
		rule := fieldRule{Field: jsonview.Field{At: at, Test: field.test()}, label: field.Label}
		field.Label = lattice.Top()
		rule.name = shortDigest(&field)
		rules = append(rules, rule)
	}
	return rules
}

func (f *Field) test() func(jsontext.Value) bool {
	when, is, choices := f.When.Clauses(), f.Is, slices.Clone(f.OneOf)
	return func(value jsontext.Value) bool {
		if is == "" && choices == nil {
			return when == nil || holdOfMembers(when, value)
		}
		if kind := value.Kind(); kind == '{' || kind == '[' {
			return false
		}
		text, quoted := pointer.Text(value)
		if !quoted {
			text = string(value)
		}
		return is.Allows(value) && (choices == nil || slices.Contains(choices, text))
	}
}

func holdOfMembers(when match.Clauses, value jsontext.Value) bool {
	return value.Kind() == '{' &&
		when.Hold(&match.Arguments{ByName: maps.Collect(pointer.Children(value))}) == match.Yes
}

// view shows the fields that add no taint to known. It is nil if there is none.
func (rules fieldRules) view(document []byte, id string, limit int, known lattice.Label) ([]byte, fieldRules) {
	var shown fieldRules
	fields := make([]jsonview.Field, len(rules))
	for i, rule := range rules {
		fields[i] = rule.Field
		if fields[i].Visible = !flow.AddsTaint(rule.label, known); fields[i].Visible {
			shown = append(shown, rule)
		}
	}
	if len(shown) == 0 {
		return nil, nil
	}
	return jsonview.Make(document, fields, names.ReferencePrefix+id, limit), shown
}

// View returns the fields of a JSON result that add no taint to known, and their labels. The rest
// is replaced by references into the value named id. It finds none if the policy has changed the
// fields since the call went out.
func (p *Loaded) View(stated *Stated, document []byte, id string, limit int, known lattice.Label) (
	view []byte, labels []StatedLabel,
) {
	view, shown := p.fields[stated.Fields].view(document, id, limit, known)
	for _, whole := range stated.Labels {
		for _, field := range shown {
			labels = append(labels, StatedLabel{
				Label: flow.OfField(field.label, whole.Label), Rule: whole.Rule + fieldSeparator + field.name,
			})
		}
	}
	return view, labels
}
