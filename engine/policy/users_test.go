package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
)

func parsed(t *testing.T, text string) engine.Policy {
	t.Helper()
	rules, err := policy.Parse([]byte("version: 1\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestUserIsRefusedWhereItWouldBeLiteral(t *testing.T) {
	const literal = "would not stand for the user"
	for text, want := range map[string]string{
		"sinks: {a: {arguments: {to: {one_of: [$user@corp.example]}}}}":              literal,
		"sinks: {a: {cases: [{when: {file: {path: [/home/$user/**]}}}]}}":            literal,
		"sinks: {a: {audience: [$USER]}}":                                            literal,
		"sinks: {a: {recipients: [$user]}}":                                          literal,
		"sinks: {a: {root: /home/$user}}":                                            literal,
		"sources: {a: {label: {taints: [], readers: ['group:$user']}}}":              literal,
		"sources: {a: {readers_at: /owner, readers_also: [$user]}}":                  literal,
		"sources: {a: {label: [x], fields: [{at: /a, one_of: [$User], label: []}]}}": literal,
		"groups: {all: [$user]}":                                                     literal,
		"secrets: {add: [/home/$user/x]}":                                            literal,
		"stores: {s: {paths: [{path: [/$user/**]}]}}":                                literal,
		"sources: {a: {readers_at: owner}}":                                          "must begin with /",
		"sources: {a: {readers_at: }}":                                               "line 2",
		"sources: {a: {readers_at: /readers/*}}":                                     "leave out the last /*",
		"sources: {a: {readers_also: [sam]}}":                                        "needs readers_at",
		"sources: {a: {cases: [{when: {b: {min: 1}}, readers_at: b}]}}":              "case 1: readers_at",
	} {
		if _, err := policy.Parse([]byte("version: 1\n" + text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestDigestCoversWhatUsersMayRead(t *testing.T) {
	if parsed(t, "unlabeled: admit").Digest() == parsed(t, "").Digest() {
		t.Error("letting users read TOP changes no digest")
	}
	seen := map[string]bool{"": true}
	for _, rest := range []string{"/a}}", "/b}}", "/a, readers_also: [sam]}}", "/a}}\nunlabeled: admit"} {
		digest := parsed(t, "sources: {a: {readers_at: "+rest).Digest()
		if seen[digest] {
			t.Errorf("%s changes no digest", rest)
		}
		seen[digest] = true
	}
}

func TestLintOfUsers(t *testing.T) {
	const sink = "sinks: {a: {arguments: {who: {one_of: [$user], required: true}}}}\n"
	for text, want := range map[string]string{
		sink + "sources: {a: {label: [], readers_at: /owner}}":               "",
		"sinks: {a: {recipients: [to], arguments: {to: {one_of: [$user]}}}}": "",
		"unlabeled: admit":                                  "",
		sink + "unlabeled: admit":                           "admits-top",
		sink + "sources: {a: {label: []}}":                  "public-record",
		"sinks: {a: {arguments: {who: {one_of: [$user]}}}}": "optional-user",
	} {
		found := policy.Lint(parsed(t, text))
		if len(found) != min(1, len(want)) || !strings.Contains(fmt.Sprint(found), want) {
			t.Errorf("%s: got %v, want %q", text, found, want)
		}
	}
}

func TestTestsHaveUsers(t *testing.T) {
	rules := parsed(t, "sinks: {a: {}}\nsources: {a: {label: [], readers_at: /owner, readers_also: ['group:staff']}}")
	const hers = "{call: a, result: {owner: alice}"
	for test, want := range map[string]string{
		"user: alice, steps: [{session: new}, {call: a, result: {owner: bob}, expect: drop}]": "<nil>",
		"user: bob, groups: [staff], steps: [" + hers + "}]":                                  "<nil>",
		"user: bob, steps: [{session: b, user: alice}, " + hers + "}]":                        "<nil>",
		"user: bob, steps: [" + hers + ", expect: quarantine}]":                               "<nil>",
		"user: bob, steps: [" + hers + "}]":                                                   "expected allow, got drop",
		"steps: [" + hers + ", expect: drop}]":                                                "expected drop, got allow",
		"steps: [{session: first, user: bob}]":                                                "its user is fixed",
		"groups: [staff], steps: [{call: a}]":                                                 "the user has no name",
		"user: $user, steps: [{call: a}]":                                                     "must not begin",
	} {
		tests, err := policy.ParseTests([]byte("{version: 1, tests: [{name: it, " + test + "}]}"))
		if err == nil {
			err = tests[0].Run(t.Context(), rules)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", test, err, want)
		}
	}
}
