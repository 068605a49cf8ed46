package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine/policy"
)

var lintTools = []policy.Tool{
	{Name: "mail/send", ReadOnly: true, Schema: []byte(`{"type": "object", "properties": {
		"to": {"type": "array", "items": {"type": "string"}}, "size": {"type": ["integer", "null"]},
		"kind": {"enum": ["note", "memo"]}, "extra": {"type": "object"}, "linked": {"$ref": "#/$defs/x"},
		"copies": {"anyOf": [{"type": "null"}, {"type": "array", "items": {"properties": {"address": {}}}}]}}}`)},
	{Name: "fs/read_file", ReadOnly: true, Schema: []byte(`{"properties": {"path": {"type": "string"}}}`)},
	{Name: "fs/write", Schema: []byte(`{"properties": {"path": {"type": "string"}, "text": {}}}`)},
	{Name: "shop/buy"}, {Name: "shop/getaway"}, {Name: "shop/get_item"}, {Name: "shop/listAll"},
	{Name: "wiki/get", ReadOnly: true, Signs: true},
}

func twoCases(first, second string) string {
	return fmt.Sprintf("sinks: {any/tool: {cases: [{when: {a: %s}}, {when: {a: %s, b: {min: 1}}}]}}", first, second)
}

func TestLint(t *testing.T) {
	// Each policy has the one finding that holds this text, or none.
	for text, want := range map[string]string{
		"sinks: {mail/send: {recipients: [to, /copies/*/address, extra.a, /linked/b, /to/0]}}": "",

		"sinks: {mail/send: {recipients: [bcc]}}":                       `no argument "bcc"; it has "copies", "extra"`,
		"sinks: {mail/send: {recipients: [/copies/*/mail]}}":            "unknown-argument",
		"sinks: {mail/send: {recipients: [/size/a]}}":                   "unknown-argument",
		"sinks: {mail/send: {arguments: {To: {}}}}":                     "unknown-argument",
		"sinks: {mail/send: {cases: [{when: {amount: {min: 1}}}]}}":     "unknown-argument",
		"sinks: {fs/write: {store: disk, entries: [file]}}":             "unknown-argument",
		"sources: {mail/*: {cases: [{when: {url: {host: [a.b]}}}]}}":    "unknown-argument",
		"sinks: {fs/*: {arguments: {text: {}}}}":                        "",
		"sinks: {fs/*: {arguments: {text: {}}}, fs/write: {}}":          "unknown-argument",
		"sinks: {wiki/get: {recipients: [a]}, b/c: {recipients: [a]}}":  "",
		"sinks: {mail/sned: {deny: true}}":                              "unknown-tool",
		"sinks: {'mail/resources:read': {}, mail/*: {}, mail/send: {}}": "",

		"sinks: {mail/send: {cases: [{when: {size: {min: 1}, to: {one_of: [a]}, kind: {one_of: [m*]}}}]}}": "",

		"sinks: {mail/send: {cases: [{when: {kind: {one_of: [Memo]}}}]}}":      "schema allows no such value",
		"sinks: {mail/send: {cases: [{when: {to: {min: 1}}}]}}":                "schema allows no such value",
		"sinks: {mail/send: {cases: [{when: {size: {path: [/a]}}}]}}":          "schema allows no such value",
		"sinks: {a/b: {cases: [{when: {a: {one_of: []}}}]}}":                   "is empty",
		"sinks: {a/b: {cases: [{when: {a: {one_of: [1, 2], min: 3}}}]}}":       "between its min and max",
		twoCases("{min: 100}", "{min: 1000}"):                                  "case 2: it never decides a call, as case 1",
		twoCases("{min: 1000}", "{min: 100}"):                                  "",
		twoCases("{min: 1, max: 5}", "{min: 2}"):                               "",
		twoCases("{max: 5}", "{one_of: [1, 5]}"):                               "dead-case",
		twoCases("{one_of: ['*@corp.example']}", "{one_of: [a@corp.example]}"): "dead-case",
		twoCases("{one_of: [a]}", "{one_of: [a, b]}"):                          "",
		twoCases("{path: [/srv/**]}", "{path: [/srv/a/*.md]}"):                 "dead-case",
		twoCases("{path: [/srv/**]}", "{path: [/srv2/**]}"):                    "",
		twoCases("{host: ['*.corp.example']}", "{host: [a.corp.example]}"):     "dead-case",
		twoCases("{host: ['*.corp.example']}", "{host: [corp.example]}"):       "",

		"sources: {wiki/*: {label: []}}": "covers wiki/get, whose results are signed",

		"sinks: {fs/*: {tolerates: [web]}}":                                                          "fs/write may keep what it is sent",
		"sinks: {fs/write: {arguments: {text: {tolerates: [web]}}}}":                                 "no-store",
		"sinks: {fs/write: {reads_store: disk}}":                                                     "no-store",
		"sinks: {shop/*: {tolerates: [web]}}, sources: {shop/*: {label: [web]}}":                     "",
		"sinks: {shop/*: {tolerates: top}}, sources: {shop/*: {label: [web]}, a/b: {label: [mail]}}": "no-store",
		"sinks: {shop/get_*: {tolerates: top}, shop/listAll: {tolerates: top}}":                      "",
		"sinks: {shop/buy: {on_deny: ask}, shop/getaway: {on_deny: ask}}":                            "server shop: shop/buy, shop/getaway may",

		"sources: {a/b: {label: [web], fields: [{at: /to, one_of: ['*@corp'], label: []}]}}":              "matches only itself",
		"sources: {a/b: {label: [web], fields: [{at: /0, when: {a: {one_of: []}}, label: []}]}}":          "dead-field",
		"sources: {a/b: {label: [web], fields: [{at: /0, when: {to: {one_of: ['*@corp']}}, label: []}]}}": "",

		twoCases("{is: time}", "{is: time}"):    "dead-case",
		twoCases("{is: time}", "{one_of: [a]}"): "",

		"sinks: {fs/write: {}}":                                            "",
		"sinks: {fs/write: {tolerates: [web], store: disk}}":               "",
		"sinks: {fs/write: {audience: [me]}}, sources: {fs/*: {store: a}}": "",

		"sources: {a/b: {label: [top_secret]}}":                      "top_secret is only a taint",
		"sources: {a/b: {label: [secretary]}}":                       "",
		"sources: {a/b: {label: {taints: [secret], readers: [me]}}}": "",
		"sources: {a/b: {label: {taints: [], readers: []}}}":         "nobody may read it",
		"sinks: {fs/read_file: {}}, sources: {fs/*: {label: []}}":    "even .env",
		"sinks: {fs/read_file: {reads_store: d}}, sources: {fs/*: {label: []}}, stores: {d: {paths: " +
			"[{path: [/a/.env], label: {taints: [], readers: [me]}}]}}": "",

		"sinks: {a/b: {store: d}, a/c: {}}, sources: {a/c: {store: d}}": "unclear-store",
	} {
		rules, err := policy.Parse([]byte("{version: 1, " + text + "}"))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		found := policy.Lint(rules, lintTools...)
		if len(found) != min(1, len(want)) || !strings.Contains(fmt.Sprint(found), want) {
			t.Errorf("%s\ngot %v, want %q", text, found, want)
		}
	}
}

// A server's schema may be anything, and can only ever cause findings about arguments.
func FuzzLintSchema(f *testing.F) {
	f.Add(lintTools[0].Schema)
	f.Add([]byte(`{"properties": {"a": null, "b": true}, "anyOf": [null], "items": null}`))
	rules, err := policy.Parse([]byte(`{version: 1, sinks: {a/b: {recipients: [/copies/*/address, a.b],
      cases: [{when: {kind: {one_of: [memo]}, size: {min: 1}}}]}}}`))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, schema []byte) {
		for _, finding := range policy.Lint(rules, policy.Tool{Name: "a/b", Schema: schema}) {
			aboutArguments := finding.Slip == policy.UnknownArgument || finding.Slip == policy.DeadCase
			if !aboutArguments || len(finding.Message) > 8<<10 {
				t.Fatal(finding)
			}
		}
	})
}

func ExampleLint() {
	rules, _ := policy.Parse([]byte(`{version: 1, sinks: {mail/send: {recipients: [too]}}}`))
	fmt.Println(policy.Lint(rules, policy.Tool{Name: "mail/send", Schema: []byte(`{"properties": {"to": {}}}`)}))
	// Output: [sink mail/send: the tool has no argument "too"; it has "to" (unknown-argument)]
}
