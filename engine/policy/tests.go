package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/lattice"
)

// ErrInvalidTests reports a file of tests that cannot be used.
var ErrInvalidTests = errors.New("invalid policy tests")

// A Test is a conversation, with the verdict that each of its calls should get.
// docs/policy-tools.md describes the file.
type Test struct {
	// Name is unique in its file.
	Name  string
	user  engine.User
	steps []step
}

// A verdict is what becomes of a call.
type verdict string

const (
	allowed     verdict = "allow"
	denied      verdict = "deny"
	asked       verdict = "ask"
	reviewed    verdict = "review"
	quarantined verdict = "quarantine"
	// dropped is a quarantine that nobody can lift.
	dropped verdict = "drop"
)

// A step is one of: a call, a plan, a choice of plans, a read of a held value, or a change of session.
type step struct {
	line int
	// action is the key that says which, and target is its value.
	action, target string
	// user is that of the session which the step starts, if it is not the test's.
	user engine.User

	arguments jsontext.Value
	// planned holds the calls of a plan, of which choose may be made.
	planned []engine.PlannedCall
	choose  int

	result            jsontext.Value
	failed            bool
	signed, annotated *lattice.Label
	// as names the result, for later references.
	as string

	expect       verdict
	reason       engine.Reason
	context      *lattice.Label
	shows, hides []string
}

// newSession is the name that always starts another session.
const newSession = "new"

// LoadTests is [ParseTests] on the contents of a file.
func LoadTests(path string) ([]Test, error) {
	data, err := textfile.Read(path, maxBytes)
	if err != nil {
		return nil, err
	}
	tests, err := ParseTests(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tests, nil
}

// ParseTests reads tests of a policy from YAML or JSON. A file with none is an error.
func ParseTests(data []byte) (tests []Test, err error) {
	root, err := parseDocument(data)
	if err == nil {
		tests, err = readTests(root)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidTests, err)
	}
	return tests, nil
}

func readTests(root node) (tests []Test, err error) {
	var versioned bool
	var elements []node
	err = root.fields(fields{
		"version": into(&versioned, oneWord(map[string]bool{"1": true})),
		"tests":   into(&elements, node.elements),
	})
	if err != nil {
		return nil, err
	}
	if !versioned || len(elements) == 0 {
		return nil, root.errorf("the file must say version: 1, and list at least one test under tests")
	}
	named := map[string]bool{}
	for _, element := range elements {
		test, err := readTest(element)
		if err != nil {
			return nil, err
		}
		if named[test.Name] {
			return nil, element.errorf("the name %s is repeated", names.Quote(test.Name))
		}
		named[test.Name], tests = true, append(tests, test)
	}
	return tests, nil
}

func readTest(n node) (test Test, err error) {
	var elements []node
	keys := fields{"name": into(&test.Name, node.text), "steps": into(&elements, node.elements)}
	err = readWithUser(n, keys, &test.user)
	if err == nil && (test.Name == "" || len(elements) == 0) {
		err = n.errorf("a test needs a name and steps")
	}
	test.steps = make([]step, len(elements))
	for i := 0; err == nil && i < len(elements); i++ {
		test.steps[i], err = readStep(elements[i])
	}
	return test, err
}

// readWithUser reads a mapping that may also name a user and their groups.
func readWithUser(n node, keys fields, user *engine.User) error {
	keys["user"], keys["groups"] = into(&user.Name, node.text), into(&user.Groups, readTexts)
	if err := n.fields(keys); err != nil || !n.has("user") && !n.has("groups") {
		return err
	}
	return n.locate(user.Check())
}

func readStep(n node) (step, error) {
	s := step{expect: allowed, choose: 1}
	actions := s.keysByAction()
	given := slices.DeleteFunc(slices.Collect(maps.Keys(actions)), func(action string) bool { return !n.has(action) })
	if len(given) != 1 {
		return s, n.errorf("a step needs exactly one of the keys %s", sortedKeys(actions))
	}
	s.line, s.action = n.ast.GetToken().Position.Line, given[0]
	keys := actions[s.action]
	keys["context"] = into(&s.context, readStatedLabel)
	if s.action == "session" {
		err := readWithUser(n, keys, &s.user)
		return s, err
	}
	if err := n.fields(keys); err != nil {
		return s, err
	}
	if s.action == "plan" {
		s.target = s.planned[0].Tool
	}
	if s.action == "choose" && slices.ContainsFunc(s.planned, func(c engine.PlannedCall) bool { return c.Tool == "" }) {
		return s, n.errorf("choose needs calls, each with a tool")
	}
	if s.reason != "" && (s.expect == allowed || s.expect == quarantined || s.expect == dropped) {
		return s, n.errorf("a reason goes with expect: deny, ask or review")
	}
	for _, key := range []string{"as", "shows", "hides"} {
		if s.expect != allowed && n.has(key) {
			return s, n.errorf("%s needs a result, and the step has expect: %s", key, s.expect)
		}
	}
	return s, nil
}

func (s *step) keysByAction() map[string]fields {
	tool, arguments := into(&s.target, checked(names.CheckTool)), into(&s.arguments, readArguments)
	reason := into(&s.reason, oneOf(
		engine.UnknownSink, engine.Forbidden, engine.Top, engine.Tainted, engine.Reader, engine.Argument))
	shows, hides := into(&s.shows, listOf(checkNotEmpty)), into(&s.hides, listOf(checkNotEmpty))
	s.planned = make([]engine.PlannedCall, 1)
	plan := plannedKeys("plan", &s.planned[0])
	plan["reason"], plan["expect"] = reason, into(&s.expect, oneOf(allowed, denied))
	return map[string]fields{
		"call": {
			"call": tool, "arguments": arguments, "reason": reason, "shows": shows, "hides": hides,
			"expect":    into(&s.expect, oneOf(allowed, denied, asked, reviewed, quarantined, dropped)),
			"result":    into(&s.result, readJSON),
			"failed":    into(&s.failed, readBool),
			"signed":    into(&s.signed, readStatedLabel),
			"annotated": into(&s.annotated, readStatedLabel),
			"as":        into(&s.as, checked(checkResultName)),
		},
		"plan":    plan,
		"choose":  {"choose": s.readChoose, "calls": s.readCalls, "reason": reason, "expect": plan["expect"]},
		"read":    {"read": into(&s.target, checked(checkNotEmpty)), "shows": shows, "hides": hides},
		"session": {"session": into(&s.target, readTag)},
	}
}

func plannedKeys(toolKey string, call *engine.PlannedCall) fields {
	return fields{
		toolKey:     into(&call.Tool, checked(names.CheckTool)),
		"arguments": into((*jsontext.Value)(&call.Arguments), readArguments),
		"open":      into(&call.Open, listOf(checkListedArgument)),
		"links":     into(&call.Links, readTexts),
	}
}

func (s *step) readChoose(n node) (err error) {
	if s.target, err = n.text(); err != nil {
		return err
	}
	if s.choose, err = strconv.Atoi(s.target); err != nil {
		return n.errorf("want how many of the calls may be made, such as 1")
	}
	return nil
}

func (s *step) readCalls(n node) error {
	elements, err := n.elements()
	s.planned = make([]engine.PlannedCall, len(elements))
	for i := 0; err == nil && i < len(elements); i++ {
		err = elements[i].fields(plannedKeys("tool", &s.planned[i]))
	}
	return err
}

func oneOf[T ~string](words ...T) reader[T] {
	byText := map[string]T{}
	for _, word := range words {
		byText[string(word)] = word
	}
	return oneWord(byText)
}

func checked(check func(string) error) reader[string] {
	return func(n node) (string, error) {
		text, err := n.text()
		if err != nil {
			return "", err
		}
		return text, n.locate(check(text))
	}
}

func checkNotEmpty(text string) error {
	if text == "" {
		return errors.New("the text is empty")
	}
	return nil
}

func checkResultName(name string) error {
	if name == "" || strings.ContainsAny(name, "./ ") {
		return fmt.Errorf("%s cannot name a result; use a word with no dot or slash", names.Quote(name))
	}
	return nil
}

// readStatedLabel refuses a blank, since a test that took it for TOP would check something else.
func readStatedLabel(n node) (*lattice.Label, error) {
	if n.isNull() {
		return nil, n.errorf("a label is missing; write [] for clean, or TOP")
	}
	return readWrites(n)
}

func readArguments(n node) (jsontext.Value, error) {
	if !n.isMapping() {
		return nil, n.errorf("want the arguments as a mapping, such as {path: /srv/a.txt}")
	}
	return readJSON(n)
}

// readJSON keeps a string's spaces and a number's digits, since a test may be about them.
func readJSON(n node) (jsontext.Value, error) {
	switch value := n.ast.(type) {
	case nil, *ast.NullNode:
		return jsontext.Value("null"), nil
	case *ast.MappingNode:
		return readJSONObject(n)
	case *ast.SequenceNode:
		elements, err := n.elements()
		list := make([]jsontext.Value, len(elements))
		for i := 0; err == nil && i < len(elements); i++ {
			list[i], err = readJSON(elements[i])
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(list)
	case *ast.BoolNode:
		return json.Marshal(value.Value)
	case *ast.LiteralNode:
		return quote(n, value.Value.Value)
	case *ast.StringNode:
		// The parser leaves some numbers, such as 1e6, as strings.
		if value.Token.Type != token.StringType || !isJSONNumber(value.Value) {
			return quote(n, value.Value)
		}
	}
	text := n.ast.GetToken().Value
	if !isJSONNumber(text) {
		return nil, n.errorf("%s is not a number as JSON writes it; if it is text, put it in quotes", names.Quote(text))
	}
	return jsontext.Value(text), nil
}

func readJSONObject(n node) (jsontext.Value, error) {
	members := map[string]jsontext.Value{}
	err := n.entries(func(name string, _, value node) (err error) {
		members[name], err = readJSON(value)
		return err
	})
	if err != nil {
		return nil, err
	}
	object, err := json.Marshal(members, json.Deterministic(true))
	return object, n.locate(err)
}

func quote(n node, text string) (jsontext.Value, error) {
	quoted, err := jsontext.AppendQuote(nil, text)
	return quoted, n.locate(err)
}

func isJSONNumber(text string) bool {
	return jsontext.Value(text).Kind() == '0' && jsontext.Value(text).IsValid()
}
