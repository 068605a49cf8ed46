package policy

import (
	"fmt"
	"maps"
	"strings"

	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
)

func conditionKeys(c *match.Condition) fields {
	return fields{
		"is":     into(&c.Is, readType),
		"one_of": into(&c.OneOf, fromList(match.OneOf)),
		"path":   into(&c.Path, fromList(match.PathIn)),
		"host":   into(&c.Host, fromList(match.HostIn)),
		"min":    into(&c.Min, readNumber),
		"max":    into(&c.Max, readNumber),
	}
}

func readArgumentRule(n node) (given rule.ArgumentRule, err error) {
	if n.isNull() {
		return given, n.errorf("the argument has no rule; give it one, or {} to list it and no more")
	}
	var c match.Condition
	keys := fields{"tolerates": into(&given.Tolerates, readCeiling), "required": into(&given.Required, readBool)}
	keys["by_reference"] = into(&given.ByReference, readCeiling)
	keys["links"] = into(&given.Links, readBool)
	maps.Copy(keys, conditionKeys(&c))
	err = n.fields(keys)
	given.Is, given.OneOf, given.Path, given.Host = c.Is, c.OneOf, c.Path, c.Host
	given.Min, given.Max = c.Min, c.Max
	return given, err
}

func readWhen(n node) (match.When, error) {
	when, err := table(checkArgumentName, func(n node) (c match.Condition, err error) {
		if !n.isMapping() {
			return c, n.errorf("want a condition, such as {one_of: [a, b]} or {min: 100}")
		}
		err = n.fields(conditionKeys(&c))
		return c, err
	})(n)
	if err == nil && len(when) == 0 {
		err = n.errorf("when needs an argument and its condition, such as {amount: {min: 100}}")
	}
	return when, err
}

func fromList[T any](build func(...string) (T, error)) reader[T] {
	return func(n node) (built T, err error) {
		list, err := readTexts(n)
		if err != nil {
			return built, err
		}
		built, err = build(list...)
		return built, n.locate(err)
	}
}

var readTexts = listOf(func(string) error { return nil })

func readType(n node) (match.Type, error) {
	text, err := n.text()
	if err != nil {
		return "", err
	}
	is := match.Type(strings.ToLower(text))
	if is == "" {
		return "", n.errorf("a value is missing")
	}
	return is, n.locate(is.Validate())
}

func readNumber(n node) (match.Number, error) {
	text, err := n.text()
	if err != nil {
		return match.Number{}, err
	}
	number, err := match.ParseNumber(text)
	return number, n.locate(err)
}

func checkArgumentName(name string) error { return pointer.Argument(name).Check() }

// checkListedArgument catches a lost comma, which would leave both arguments unchecked.
func checkListedArgument(name string) error {
	if strings.ContainsAny(name, " ,;") {
		return fmt.Errorf("%s is not the name of one argument; write the list as [to, cc]", names.Quote(name))
	}
	return checkArgumentName(name)
}
