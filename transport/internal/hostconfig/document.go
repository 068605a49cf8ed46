package hostconfig

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

const (
	// Claude Code keeps its history in the file that lists its servers.
	maxBytes = 16 << 20
	// The parsers recurse once for each level of nesting, so this bounds their stacks.
	maxBrackets = 128 << 10
)

var errEmpty = errors.New("it is empty")

// parseDocument reads TOML if path says so, and otherwise JSON with comments.
func parseDocument(path string, data []byte) (*object, error) {
	text, err := textfile.Decode(data)
	switch {
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errEmpty
	case bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets:
		return nil, fmt.Errorf("it has more than %d lists and objects", maxBrackets)
	case strings.EqualFold(filepath.Ext(path), ".toml"):
		text, err = fromTOML(text)
	default:
		text, err = fromJSON(text)
	}
	if err != nil {
		return nil, err
	}
	document := newObject("", text, new(error))
	return document, *document.err
}

func fromJSON(text []byte) ([]byte, error) {
	text, err := hujson.Standardize(append(text, '\n')) // a comment may end the file
	if err != nil {
		// The parser quotes the literal at fault, which may be a secret.
		message, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), `: "`)
		if before, _, found := strings.Cut(message, "invalid literal"); found {
			message = before + "a word is not in quotes, or a string has a bad escape"
		}
		return nil, errors.New("it is not JSON: " + message)
	}
	return text, nil
}

func fromTOML(text []byte) ([]byte, error) {
	var file struct {
		Servers map[string]any `toml:"mcp_servers" json:"mcp_servers"`
	}
	err := toml.Unmarshal(text, &file)
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := fault.Position()
		message, _, _ := strings.Cut(err.Error(), ": strconv.") // which quotes the value, and it may be a secret
		return nil, fmt.Errorf("it is not TOML: line %d, column %d: %s", line, column, message)
	} else if err != nil {
		return nil, fmt.Errorf("it is not TOML: %w", err)
	}
	return json.Marshal(file, json.Deterministic(true))
}

// An object reads a JSON object, member by member. It keeps the first fault, and
// knows which members were read. One that is absent has no members.
type object struct {
	path    string
	members []*member
	err     *error
}

type member struct {
	name  string
	value jsontext.Value
	read  bool
	// opened is set if the value was read as an object.
	opened *object
	// matters makes a copy of the file keep this object, even if none of its members was read.
	matters bool
}

// newObject allows repeated names, so that one makes only its own entry fail, and not the whole file.
func newObject(path string, value jsontext.Value, err *error) *object {
	o := &object{path: path, err: err}
	if value == nil || value.Kind() == 'n' {
		return o
	}
	in := jsontext.NewDecoder(bytes.NewReader(value),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if opening, _ := in.ReadToken(); opening.Kind() != '{' {
		o.fail(o.describe("") + " must be an object")
		return o
	}
	for in.PeekKind() == '"' {
		token, _ := in.ReadToken()
		name := token.String()
		inner, err := in.ReadValue()
		if err != nil {
			o.fail(o.describe(name) + " is nested too deeply")
			return o
		}
		o.members = append(o.members, &member{name: name, value: inner.Clone()})
	}
	return o
}

func (o *object) describe(name string) string {
	if path := strings.Trim(o.path+"."+name, "."); path != "" {
		return names.Quote(path)
	}
	return "it"
}

func (o *object) fail(problem string) {
	if *o.err == nil {
		*o.err = errors.New(problem)
	}
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes disabledTools, disabled_tools and DisabledTools one name.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// find returns the member that has one of these names, unless it is null.
func (o *object) find(spellings ...string) (found *member) {
	for _, m := range o.members {
		if !slices.ContainsFunc(spellings, func(name string) bool { return fold(name) == fold(m.name) }) {
			continue
		}
		if m.read = true; m.value.Kind() == 'n' {
			continue
		}
		if found != nil {
			o.fail(fmt.Sprintf("it has both %s and %s; keep one", o.describe(found.name), o.describe(m.name)))
		}
		found = m
	}
	return found
}

// kind returns what sort of JSON value a member has, or 0.
func (o *object) kind(name string) jsontext.Kind {
	for _, m := range o.members {
		if fold(m.name) == fold(name) {
			return m.value.Kind()
		}
	}
	return 0
}

// child opens the object at a path of names.
func (o *object) child(path ...string) *object {
	for _, name := range path {
		m := o.find(name)
		if m == nil {
			return &object{err: o.err}
		}
		o = o.open(m)
	}
	return o
}

func (o *object) open(m *member) *object {
	if m.read = true; m.opened == nil {
		m.opened = newObject(o.path+"."+m.name, m.value, o.err)
	}
	return m.opened
}

// get returns the member that has one of these names, or the zero value.
func get[T any](o *object, spellings ...string) (value T) {
	if m := o.find(spellings...); m != nil {
		return decode[T](o, m)
	}
	return value
}

func decode[T any](o *object, m *member) (value T) {
	m.read = true
	err := json.Unmarshal(m.value, &value, json.MatchCaseInsensitiveNames(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		o.fail(fmt.Sprintf("%s: %v", o.describe(m.name), syntax.Err))
	} else if err != nil { // its text may quote a secret
		o.fail(o.describe(m.name) + " has the wrong type")
	}
	return value
}

// kept returns the members that were read, in their order.
func (o *object) kept() jsontext.Value {
	var members [][]byte
	for _, m := range o.members {
		value := m.value
		if m.opened != nil {
			value = m.opened.kept()
		}
		if m.read && (m.opened == nil || m.matters || string(value) != "{}") {
			members = append(members, slices.Concat(jsonrpc.String(m.name), []byte(":"), value))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// A word is a string, or a number or boolean that its writer did not quote.
type word string

func (w *word) UnmarshalJSON(value []byte) error {
	switch jsontext.Value(value).Kind() {
	case '0', 't', 'f':
		*w = word(value)
		return nil
	case '"':
		return json.Unmarshal(value, (*string)(w))
	default:
		return errors.ErrUnsupported
	}
}
