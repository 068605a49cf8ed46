package policy

import (
	"maps"

	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
)

// sourceKeys are those that an entry and its cases may both have.
func sourceKeys(source *rule.Statement) fields {
	return fields{
		"label": into(&source.Label, readLabel),
		"require_annotations": func(n node) (err error) {
			source.RequireAnnotations, err = readBool(n)
			source.WaiveAnnotations = !source.RequireAnnotations
			return err
		},
		"error_label":       into(&source.ErrorLabel, readLabel),
		"unannotated_label": into(&source.UnannotatedLabel, readLabel),
		"private_readers":   into(&source.PrivateReaders, readReaders),
		"hold":              holdInto(&source.Hold, &source.HoldAuto),
		"fields":            into(&source.Fields, readFields),
		"readers_at":        into(&source.ReadersAt, readReadersAt),
		"readers_also": func(n node) error {
			also, err := listOf(names.CheckReader)(n)
			source.ReadersAlso = rule.ListOf(also...)
			return err
		},
	}
}

func sourceStoreKeys(source *rule.Statement) fields {
	return fields{"store": into(&source.Store, readTag)}
}

// readSource leaves the label as TOP if none is given.
func readSource(n node) (source rule.Statement, err error) {
	var elements []node
	keys := sourceKeys(&source)
	maps.Copy(keys, sourceStoreKeys(&source))
	keys["cases"] = into(&elements, node.elements)
	if err := n.fields(keys); err != nil {
		return source, err
	}
	var cases []rule.StatementCase
	for _, element := range elements {
		c, err := readSourceCase(element, source)
		if err != nil {
			return source, err
		}
		cases = append(cases, c)
	}
	source.Cases = rule.ListOf(cases...)
	return source, settleHold(n, &source)
}

func readSourceCase(n node, entry rule.Statement) (rule.StatementCase, error) {
	c := rule.StatementCase{Statement: entry}
	keys := sourceKeys(&c.Statement)
	keys["name"] = into(&c.Name, readTag)
	if err := readCase(n, &c.When, keys, sourceStoreKeys(&c.Statement)); err != nil {
		return c, err
	}
	if c.Statement.ReadersAt == "" && !n.has("readers_also") {
		c.Statement.ReadersAlso = rule.List[string]{}
	}
	return c, settleHold(n, &c.Statement)
}

// settleHold sees that fields, which imply hold: auto, never go with another hold.
func settleHold(n node, source *rule.Statement) error {
	hasFields := source.Fields != rule.List[rule.Field]{}
	switch {
	case !hasFields || source.HoldAuto:
	case n.has("fields") && (n.has("hold") || source.Hold):
		return n.errorf("fields go only with hold: auto")
	case n.has("hold"):
		source.Fields = rule.List[rule.Field]{} // a case's own hold wins over the entry's fields
	}
	return nil
}

// readReadersAt takes false, for a case that has none of its entry's. A blank must not mean that.
func readReadersAt(n node) (string, error) {
	if n.isWord("false") {
		return "", nil
	}
	return checked(checkNotEmpty)(n)
}

func readFields(n node) (rule.List[rule.Field], error) {
	elements, err := n.elements()
	all := make([]rule.Field, len(elements))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = readField(elements[i])
	}
	return rule.ListOf(all...), err
}

func readField(n node) (field rule.Field, err error) {
	err = n.fields(fields{
		"at":     into(&field.At, node.text),
		"is":     into(&field.Is, readType),
		"one_of": into(&field.OneOf, readTexts),
		"when":   into(&field.When, readWhen),
		"label":  into(&field.Label, readLabel),
	})
	if err == nil && n.has("one_of") && field.OneOf == nil {
		err = n.errorf("one_of needs at least one value")
	}
	return field, err
}
