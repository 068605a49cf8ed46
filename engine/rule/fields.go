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
	// Its Name is what a source records of the field, and does not depend on the label.
	jsonview.Field
	label lattice.Label
	// personal is set if the test has "$user".
	personal *Field
}

type fieldRules []fieldRule

func newFieldRules(fields List[Field]) (rules fieldRules) {
	for _, field := range fields.All() {
		at, _ := pointer.Parse(field.At)
		rule := fieldRule{Field: jsonview.Field{At: at, Test: field.test("")}, label: field.Label}
		if slices.Contains(new(mentions).field(field).honoured, names.User) {
			rule.personal = new(field)
		}
		field.Label = lattice.Top()
		rule.Name = shortDigest(&field)
		rule.Typed, rule.TestsObject = field.Is != "" || field.OneOf != nil, len(field.When) != 0
		rules = append(rules, rule)
	}
	return rules
}

func (f *Field) test(user string) func(jsontext.Value) bool {
	when, is, choices := f.When.Clauses(), f.Is, withUser(f.OneOf, user)
	return func(value jsontext.Value) bool {
		if is == "" && choices == nil {
			return when == nil || holdOfMembers(when, value, user)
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

func holdOfMembers(when match.Clauses, value jsontext.Value, user string) bool {
	return value.Kind() == '{' &&
		when.Hold(&match.Arguments{ByName: maps.Collect(pointer.Children(value)), User: user}) == match.Yes
}

// fieldsOf returns the fields of a result, as they are for its user.
func (p *Loaded) fieldsOf(stated *Stated) fieldRules {
	rules := slices.Clone(p.fields[stated.Fields])
	for i, rule := range rules {
		if rule.personal != nil {
			rules[i].Test = rule.personal.test(stated.User)
		}
	}
	return rules
}

// outline stands for what a view shows of a typed field that is held: where it lies, and no more.
func (r fieldRule) outline() fieldRule {
	r.Name, r.label = r.Name+outlineSuffix, lattice.Bottom()
	return r
}

// view shows the fields that add no taint to known, and the outline of the other typed ones. It is
// nil if there is none of either.
func (rules fieldRules) view(document []byte, id string, limit int, known lattice.Label) ([]byte, fieldRules) {
	var shown fieldRules
	fields := rules.fields()
	for i, rule := range rules {
		if fields[i].Visible = !flow.AddsTaint(rule.label, known); fields[i].Visible {
			shown = append(shown, rule)
		} else if rule.Typed {
			shown = append(shown, rule.outline())
		}
	}
	if len(shown) == 0 {
		return nil, nil
	}
	return jsonview.Make(document, fields, names.ReferencePrefix+id, limit), shown
}

func (rules fieldRules) fields() []jsonview.Field {
	fields := make([]jsonview.Field, len(rules))
	for i, rule := range rules {
		fields[i] = rule.Field
	}
	return fields
}

// within returns the labels of these fields, given those of the whole result. A field lowers only
// what a rule has stated.
func (rules fieldRules) within(wholes []StatedLabel) (labels []StatedLabel) {
	for _, whole := range wholes {
		if whole.Rule == "" {
			labels = append(labels, whole)
			continue
		}
		for _, field := range rules {
			labels = append(labels, StatedLabel{
				Label: flow.OfField(field.label, whole.Label), Rule: whole.Rule + fieldSeparator + field.Name,
			})
		}
	}
	return labels
}

// View returns the fields of a JSON result that add no taint to known, and their labels. The rest
// is replaced by references into the value named id. It finds none if the policy has changed the
// fields since the call went out.
func (p *Loaded) View(stated *Stated, document []byte, id string, limit int, known lattice.Label) (
	view []byte, labels []StatedLabel,
) {
	view, shown := p.fieldsOf(stated).view(document, id, limit, known)
	return view, shown.within(stated.Labels)
}

// FieldAt returns the value at a place in a JSON result, and its labels, if all of it lies in
// fields. Otherwise, or if the policy has changed the fields since, there are no labels.
func (p *Loaded) FieldAt(stated *Stated, document *pointer.Tree, place pointer.Pointer) (
	value jsontext.Value, isList bool, labels []StatedLabel,
) {
	rules := p.fieldsOf(stated)
	cover, found := jsonview.CoverAt(document, place, rules.fields())
	if !found {
		return nil, false, nil
	}
	unused := func(rule fieldRule) bool { return !slices.Contains(cover.Fields, rule.Name) }
	return cover.Value, cover.IsList, slices.DeleteFunc(rules, unused).within(stated.Labels)
}
