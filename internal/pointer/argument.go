package pointer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/names"
)

// An Object is a JSON object, such as a call's arguments, by member.
type Object = map[string]jsontext.Value

// An Argument is a policy's name for a place in a call's arguments: a
// top-level name, or a JSON Pointer if it begins with "/".
//
// A name such as message.to or items[].id could be meant either way, so it
// stands for both the top-level argument and the nested one.
type Argument string

// Check returns an error for a name that could never select anything.
func (a Argument) Check() error {
	if a == "" || !names.IsText(string(a)) {
		return fmt.Errorf("%s is not the name of an argument", names.Quote(string(a)))
	}
	if a[0] != '/' {
		return nil
	}
	p, err := Parse(string(a))
	switch {
	case err != nil:
		return err
	case p[0] == Each:
		return fmt.Errorf("pointer %s must begin with an argument's name, not *", names.Quote(string(a)))
	case slices.Contains(p, ""):
		return fmt.Errorf("pointer %s has a / too many", names.Quote(string(a)))
	}
	return nil
}

// Places returns the one or two pointers that the name stands for.
func (a Argument) Places() []Pointer {
	name := string(a)
	if strings.HasPrefix(name, "/") {
		if p, err := Parse(name); err == nil {
			return []Pointer{p}
		}
	}
	if !a.isPlain() {
		dotted := strings.ReplaceAll(strings.TrimPrefix(name, "$."), "[]", "[*]")
		if nested := strings.FieldsFunc(dotted, isSeparator); len(nested) > 1 || len(nested) == 1 && name[0] == '$' {
			return []Pointer{{name}, nested}
		}
	}
	return []Pointer{{name}}
}

// isPlain reports whether the name can only be a top-level one.
func (a Argument) isPlain() bool {
	for i := range len(a) {
		if a[i] == '.' || a[i] == '/' || a[i] == '[' {
			return false
		}
	}
	return true
}

func isSeparator(r rune) bool { return strings.ContainsRune("./[]", r) }

// A Fault is a reason why a tool might read the arguments differently from us.
type Fault int

// The faults.
const (
	// OtherType is a value on the way that is not the object or list expected.
	OtherType Fault = iota + 1
	// OtherCase is a name in another letter case. Some decoders, Go's among
	// them, would take "BCC" for "bcc".
	OtherCase
)

// A Selection is what an [Argument] names in one call.
type Selection struct {
	// Values holds what was found. A null counts as absent.
	Values []jsontext.Value
	// Absent says that the argument is missing, from the call or from some
	// element under a "*", or that such a list is empty.
	Absent bool
	Fault  Fault
}

// Select finds the argument in arguments, which must be valid JSON.
func (a Argument) Select(arguments Object) Selection {
	if a.isPlain() {
		var one Selection
		one.member(arguments, Pointer{string(a)})
		return one
	}
	all := Selection{Absent: true}
	for _, p := range a.Places() {
		one := Selection{Values: all.Values, Fault: all.Fault}
		one.member(arguments, p)
		one.Absent = one.Absent && all.Absent
		all = one
	}
	return all
}

func (s *Selection) member(object Object, p Pointer) {
	for given := range object {
		if given != p[0] && strings.EqualFold(given, p[0]) {
			s.Fault = OtherCase
		}
	}
	s.descend(object[p[0]], p[1:])
}

func (s *Selection) descend(value jsontext.Value, p Pointer) {
	if len(value) == 0 || value.Kind() == 'n' {
		s.Absent = true
		return
	}
	if len(p) == 0 {
		s.Values = append(s.Values, value)
		return
	}
	if value.Kind() == '{' && p[0] != Each {
		s.member(maps.Collect(Children(value)), p)
		return
	}
	elements, isList := elementsOf(value)
	position, isIndex := Index(p[0])
	switch {
	case !isList || !isIndex && p[0] != Each:
		s.Fault = max(s.Fault, OtherType)
	case position >= len(elements):
		s.Absent = true
	case isIndex:
		s.descend(elements[position], p[1:])
	default:
		for _, element := range elements {
			s.descend(element, p[1:])
		}
	}
}

func elementsOf(value jsontext.Value) (elements []jsontext.Value, isList bool) {
	if value.Kind() != '[' {
		return nil, false
	}
	for _, element := range Children(value) {
		elements = append(elements, element)
	}
	return elements, true
}

// Items returns the values, with the items of each list in its place. An empty
// list adds none, and is reported.
func (s Selection) Items() (items []jsontext.Value, emptyList bool) {
	if !slices.ContainsFunc(s.Values, func(value jsontext.Value) bool { return value.Kind() == '[' }) {
		return s.Values, false
	}
	for _, value := range s.Values {
		elements, isList := elementsOf(value)
		if !isList {
			elements = []jsontext.Value{value}
		}
		items, emptyList = append(items, elements...), emptyList || len(elements) == 0
	}
	return items, emptyList
}

// Strings returns the items that are strings. The fault is the selection's, or
// [OtherType] if some item is not a string.
func (s Selection) Strings() (texts []string, fault Fault) {
	items, _ := s.Items()
	fault = s.Fault
	for _, item := range items {
		if text, isString := Text(item); isString {
			texts = append(texts, text)
		} else {
			fault = max(fault, OtherType)
		}
	}
	return texts, fault
}

// Text returns the string that value holds.
func Text(value jsontext.Value) (text string, isString bool) {
	if value.Kind() != '"' {
		return "", false
	}
	unquoted, err := jsontext.AppendUnquote(make([]byte, 0, 64), value)
	return string(unquoted), err == nil
}

// Contains reports whether the value at place is the argument, or lies inside it.
func (a Argument) Contains(place Pointer) bool {
	return slices.ContainsFunc(a.Places(), func(p Pointer) bool {
		return len(p) <= len(place) && agree(p, place, func(x, y string) bool { return x == y })
	})
}

// Touches reports whether the value at place could change what the argument
// selects: one lies inside the other, in any letter case.
func (a Argument) Touches(place Pointer) bool {
	return slices.ContainsFunc(a.Places(), func(p Pointer) bool { return agree(p, place, strings.EqualFold) })
}

// agree compares two pointers as far as the shorter one goes.
func agree(pattern, place Pointer, same func(x, y string) bool) bool {
	for i := range min(len(pattern), len(place)) {
		if _, isIndex := Index(place[i]); !same(pattern[i], place[i]) && (pattern[i] != Each || !isIndex) {
			return false
		}
	}
	return true
}

// Attached returns the place that an attachment fills, given the argument that it names.
func Attached(argument string) Pointer {
	places := Argument(argument).Places()
	return places[len(places)-1]
}
