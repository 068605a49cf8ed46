package gateway

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// A meaning is what a definition says, whatever order it was written in.
type meaning struct {
	// lines has one for each value, as a person reads them.
	lines []string
	// texts holds the words that the server chose, each with where it stands.
	texts map[string]bool
}

// unordered lists the members whose lists are sets.
var unordered = []string{"required", "enum", "type", "anyOf", "oneOf", "allOf", "audience", "arguments"}

// vocabulary matches the strings that the protocol and JSON Schema supply, by the member that holds them.
var vocabulary = map[string]*regexp.Regexp{
	"type":        jsonType,
	"taskSupport": regexp.MustCompile(`^(forbidden|optional)$`),
	"$schema":     regexp.MustCompile(`^https?://json-schema\.org/(draft-0\d|draft/\d{4}-\d\d)/schema#?$`),
}

var (
	jsonType = regexp.MustCompile(`^(array|boolean|integer|null|number|object|string)$`)
	// keyword matches a member's name that is too plain to be a message, such as that of a new hint.
	keyword = lazy.Regexp(`^[$_]?[A-Za-z]{1,32}$`)
)

// maxMeaningDepth bounds the work. What is nested deeper counts as one piece of text.
const maxMeaningDepth = 24

func meaningOf(definition jsontext.Value) meaning {
	m := meaning{texts: map[string]bool{}}
	if definition != nil {
		canonical, _ := jsonrpc.Canonical(definition) // it was valid when it was read
		m.add(spot{}, canonical)
	}
	return m
}

// A spot is a place in a definition. Unlike path, scope leaves out positions in lists.
type spot struct {
	path, scope, member string
	depth               int
}

func (at spot) enter(member string) spot {
	name := clip(readable(member))
	if !keyword().MatchString(member) && strings.ContainsAny(member, ".[: ") {
		name = `"` + name + `"`
	}
	return spot{strings.TrimPrefix(at.path+"."+name, "."), at.scope + "." + name, member, at.depth + 1}
}

func (m *meaning) add(at spot, value jsontext.Value) {
	switch kind := value.Kind(); {
	case kind == '"':
		m.addString(at, jsonrpc.Text(value))
	case kind != '{' && kind != '[' || len(value) == len("{}"):
		m.lines = append(m.lines, at.path+": "+string(value))
	case at.depth >= maxMeaningDepth:
		m.addString(at, string(value))
	case kind == '[':
		m.addElements(at, jsonrpc.Elements(value))
	default:
		members := jsonrpc.Members(value)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if at.member == "properties" || !keyword().MatchString(name) {
				m.texts[at.scope+"\n"+name] = true
			}
			if len(readable(name)) > len(clip(readable(name))) {
				m.lines = append(m.lines, at.path+" has "+readable(name))
			}
			m.add(at.enter(name), members[name])
		}
	}
}

func (m *meaning) addElements(at spot, elements []jsontext.Value) {
	isSet := slices.Contains(unordered, at.member)
	if isSet {
		slices.SortFunc(elements, func(a, b jsontext.Value) int { return bytes.Compare(sorted(a), sorted(b)) })
	}
	for i, element := range elements {
		inner := at
		inner.path, inner.depth = at.path+"["+strconv.Itoa(i)+"]", at.depth+1
		if isSet && element.Kind() != '{' && element.Kind() != '[' {
			inner.path = at.path + "[]"
		}
		m.add(inner, element)
	}
}

// sorted is a key by which to order the elements of a set. The order of any set within them does not change it.
func sorted(value jsontext.Value) []byte {
	if value.Kind() != '{' {
		return value
	}
	key := value.Clone()
	slices.Sort(key)
	return append(key, value...)
}

func (m *meaning) addString(at spot, text string) {
	switch known := vocabulary[at.member]; {
	case known != nil && known.MatchString(text):
	case at.member == "required": // it names a property
		m.texts[strings.TrimSuffix(at.scope, "required")+"properties\n"+text] = true
	case text != "":
		m.texts[at.scope+"\n"+text] = true
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if i < len(lines)-1 {
			line += "\n"
		}
		m.lines = append(m.lines, fmt.Sprintf(`%s: "%s"`, at.path, readable(line)))
	}
}

func (m meaning) addsTextTo(old meaning) bool {
	for text := range m.texts {
		if !old.texts[text] {
			return true
		}
	}
	return false
}
