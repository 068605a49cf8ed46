package policy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
)

func deskPolicy(t testing.TB) engine.Policy {
	t.Helper()
	rules, err := policy.Load("testdata/tests/desk.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func withSteps(steps ...string) []byte {
	return []byte("version: 1\ntests:\n- name: it\n  steps:\n  - " + strings.Join(steps, "\n  - ") + "\n")
}

func TestConversationsThatPass(t *testing.T) {
	tests, err := policy.LoadTests("testdata/tests/desk.test.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range tests {
		if err := test.Run(t.Context(), deskPolicy(t)); err != nil {
			t.Errorf("%s: %v", test.Name, err)
		}
	}
}

func TestACallToAnotherAgentCanBeTested(t *testing.T) {
	rules, err := policy.Parse([]byte("{version: 1, sinks: {agents/b: {seal_request: true}}}"))
	if err != nil {
		t.Fatal(err)
	}
	tests, err := policy.ParseTests(withSteps("call: agents/b"))
	if err == nil {
		err = tests[0].Run(t.Context(), rules)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestAFailureExplainsItself(t *testing.T) {
	for step, want := range map[string]string{
		"call: shell/exec": "got ask (tainted)\nshell/exec denied (tainted): a result of web/fetch",

		"{call: shell/exec, expect: deny}":                  "expected deny, got ask",
		"{call: shell/exec, expect: ask, reason: reader}":   "expected ask (reader), got ask (tainted)",
		"{call: notes/read, expect: deny}":                  "got allow\nit fits the sink notes/read\nthe context is now",
		"{call: notes/read, context: []}":                   "from web/fetch result",
		"{session: new, context: [web]}":                    "expected the context",
		"{call: wiki/read}":                                 "got drop",
		"{call: notes/read, signed: []}":                    "lists it under sources",
		"{call: notes/read, as: note}":                      "holds nothing",
		"{call: notes/read, result: abc, shows: [abd]}":     `shown "abd", but it was given: abc`,
		`{call: notes/read, result: "a\eb", hides: [b]}`:    `it was given: a\`,
		"{call: web/fetch, arguments: {u: '$labelseal:x'}}": "no earlier step has as: x",
		"read: x":          "no earlier step has as: x",
		"plan: notes/read": "cannot be planned",
	} {
		tests, err := policy.ParseTests(withSteps("call: web/fetch", step))
		if err != nil {
			t.Fatal(err)
		}
		err = tests[0].Run(t.Context(), deskPolicy(t))
		if f, ok := errors.AsType[*policy.Failure](err); !ok || f.Line != 6 || !strings.Contains(f.Message, want) {
			t.Errorf("%s: got %v, want %q on line 6", step, err, want)
		}
	}
}

func TestValuesReachTheEngineAsTyped(t *testing.T) {
	for yaml, want := range map[string]string{
		`[1e6, -0.50, 12345678901234567890123]`: `[1e6,-0.50,12345678901234567890123]`,
		`["1", '2', " a ", yes, True, ~, 1a]`:   `["1","2"," a ","yes",true,null,"1a"]`,
		`{b: [], a: {}, c: 2024-01-02}`:         `{"a":{},"b":[],"c":"2024-01-02"}`,
	} {
		step := fmt.Sprintf("{call: notes/read, result: %s, shows: ['%s']}", yaml, want)
		tests, err := policy.ParseTests(withSteps(step))
		if err == nil {
			err = tests[0].Run(t.Context(), deskPolicy(t))
		}
		if err != nil {
			t.Errorf("%s: %v", yaml, err)
		}
	}
}

func TestATestThatWouldCheckNothingIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"version: 1\ntests: []":                                   "at least one test",
		"tests: [{name: a, steps: [{call: a}]}]":                  "version: 1",
		"version: 1\ntests: [{name: a}]":                          "needs a name and steps",
		"version: 1\ntests: [&a {name: a, steps: [call: a]}, *a]": "is repeated",

		string(withSteps("expect: deny")):                        "exactly one of",
		string(withSteps("{call: a, session: new}")):             "exactly one of",
		string(withSteps("{call: a, expected: deny}")):           `line 5: unknown key "expected"`,
		string(withSteps("{call: a, expect: denied}")):           "not one of: allow, ask, deny",
		string(withSteps("{call: a, expect: }")):                 "a value is missing",
		string(withSteps("{call: a, context: }")):                "a label is missing",
		string(withSteps("{call: a, reason: tainted}")):          "a reason goes with",
		string(withSteps("{call: a, expect: deny, hides: [x]}")): "needs a result",
		string(withSteps("{call: a, shows: ['']}")):              "is empty",
		string(withSteps("{session: new, expect: deny}")):        "unknown key",
		string(withSteps("{call: a, arguments: [x]}")):           "as a mapping",
		string(withSteps("{call: a, arguments: {zip: 007}}")):    "put it in quotes",
		string(withSteps("{call: a, arguments: {n: .inf}}")):     "put it in quotes",
	} {
		_, err := policy.ParseTests([]byte(text))
		if !errors.Is(err, policy.ErrInvalidTests) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if err := (policy.Test{}).Run(t.Context(), engine.Policy{}); err == nil {
		t.Error("the zero Test passed")
	}
}

func FuzzTests(f *testing.F) {
	sample, err := os.ReadFile("testdata/tests/desk.test.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Add(withSteps("{call: web/fetch, arguments: {a: [1, x, {b: ~}]}, expect: deny}"))
	rules := deskPolicy(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		tests, err := policy.ParseTests(data)
		if (err == nil) == (len(tests) == 0) {
			t.Fatalf("%d tests, and the error %v", len(tests), err)
		}
		for _, test := range tests {
			err := test.Run(t.Context(), rules)
			if f, ok := errors.AsType[*policy.Failure](err); err != nil && (!ok || f.Line < 1) {
				t.Fatalf("an error that names no step: %v", err)
			}
		}
	})
}

func ExampleTest_Run() {
	rules, _ := policy.Parse([]byte(`
version: 1
sinks: {web/fetch: {}, shell/exec: {}}
sources: {web/fetch: {label: [web]}}
`))
	tests, _ := policy.ParseTests([]byte(`
version: 1
tests:
  - name: a page closes the shell
    steps:
      - call: web/fetch
      - {call: shell/exec, expect: deny, reason: tainted}
`))
	for _, test := range tests {
		fmt.Println(test.Name, test.Run(context.Background(), rules))
	}
	// Output: a page closes the shell <nil>
}
