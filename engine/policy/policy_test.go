package policy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
)

const everyKey = `version: 1
mode: audit # for now
unlabeled: refetch
sinks:
  shell/exec: {}
  web/fetch: {tolerates: [web], repeatable: true, hold: true}
  fs/read_*: {tolerates: top, reads_store: disk}
  fs/write_file: {tolerates: ["*"], audience: [alice], store: disk}
  mail/send:
    recipients: [to, cc]
    arguments:
      body: {tolerates: [web]}
      to: {one_of: ["*@corp.example"]}
    on_deny: review
  log/append: {audience: []}
sources:
  fs/*: {label: {taints: [], readers: [alice, 007]}, store: disk}
  wiki/*: {label: [wiki], require_annotations: true, hold: true}
  old/*: {}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func everyKeyPolicy() engine.Policy {
	web := must(lattice.Tolerate("web"))
	return engine.Policy{
		AuditOnly: true,
		Unlabeled: rule.Refetch,
		Sinks: map[string]engine.Sink{
			"shell/exec":    {},
			"web/fetch":     {Tolerates: web, Repeatable: true, Hold: true},
			"fs/read_*":     {Tolerates: lattice.TolerateTop(), ReadsStore: "disk"},
			"fs/write_file": {Tolerates: must(lattice.Tolerate("*")), Audience: engine.SeenBy("alice"), Store: "disk"},
			"mail/send": {Recipients: []string{"to", "cc"}, Review: true, Arguments: map[string]rule.ArgumentRule{
				"body": {Tolerates: web},
				"to":   {OneOf: must(match.OneOf("*@corp.example"))},
			}},
			"log/append": {Audience: engine.SeenBy()},
		},
		Sources: map[string]rule.Statement{
			"fs/*":   {Label: must(lattice.Bottom().OnlyFor("alice", "007")), Store: "disk"},
			"wiki/*": {Label: must(lattice.New("wiki")), RequireAnnotations: true, Hold: true},
			"old/*":  {Label: lattice.Top()},
		},
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"clean":           everyKey,
		"CRLF":            strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + everyKey,
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)),
		"trailing spaces": strings.ReplaceAll(everyKey, "\n", "  \n"),
		"no last newline": strings.TrimSpace(everyKey),
		"document marks":  "%YAML 1.2\n---\n# a comment\n" + everyKey + "...\n",
		"letter case":     strings.NewReplacer("audit", "Audit", "[web]", `[" WEB"]`, "top", "TOP", "store: disk}", "store: Disk}", "true", "True").Replace(everyKey),
		"bare sink":       strings.Replace(everyKey, "shell/exec: {}", "shell/exec:", 1),
		"anchors":         strings.NewReplacer("{tolerates: [web],", "{tolerates: &web [web],", "{tolerates: [web]}", "{tolerates: *web}").Replace(everyKey),
		"JSON": "{\n\t" + `"version": 1, "mode": "audit", "unlabeled": "refetch", "sinks": {"shell/exec": {},
			"web/fetch": {"tolerates": ["web"], "repeatable": true, "hold": true},
			"fs/read_*": {"tolerates": "top", "reads_store": "disk"},
			"fs/write_file": {"tolerates": ["*"], "audience": ["alice"], "store": "disk"},
			"mail/send": {"recipients": ["to", "cc"], "on_deny": "review",
				"arguments": {"body": {"tolerates": ["web"]}, "to": {"one_of": ["*@corp.example"]}}},
			"log/append": {"audience": []}},
			"sources": {"fs/*": {"label": {"taints": [], "readers": ["alice", "007"]}, "store": "disk"},
			"wiki/*": {"label": ["wiki"], "require_annotations": true, "hold": true}, "old/*": {"label": null}}}`,
	} {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := policy.Load(path); err != nil || !reflect.DeepEqual(got, everyKeyPolicy()) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, everyKeyPolicy())
		}
	}
}

func TestWhatIsLeftOutIsStrict(t *testing.T) {
	if got, err := policy.Parse([]byte("version: 1\n")); err != nil || !reflect.DeepEqual(got, engine.Policy{}) {
		t.Fatalf("got %+v, %v; want the zero policy", got, err)
	}
}

var faults = []struct{ text, message string }{
	{"", "0 documents"},
	{"mode: audit\n", "must say version: 1"},
	{"version: 2\n", `line 1: "2" is not one of: 1`},
	{"version: 1\n---\nmode: audit\n", "2 documents"},
	{"version: 1\nmode:\n", "line 2: a value is missing"},
	{"version: 1 # one\r\n# two\r\nmode: off\r\n", `line 3: "off" is not one of: audit, enforce`},
	{"version: 1\nMode: audit\n", "line 2: unknown key \"Mode\"; keys are in lower case"},
	{"version: 1\nmode: enforce\nmode: audit\n", "line 3"},
	{"version: 1\nsinks: {a: {}, ' a': {tolerates: top}}\n", `line 2: the key "a" is repeated`},
	{"version: 1\nsinks:\n  a:\n    tolerate: [web]\n", `line 4: unknown key "tolerate"`},
	{"version: 1\nsinks:\n  a:\n    audience:\n", "line 4: want a list"},
	{"version: 1\nsinks:\n  a:\n    audience: [~]\n", "line 4: a value is missing"},
	{"version: 1\nsinks:\n  a:\n    audience: ['*']\n", `line 4: "*" is not a reader`},
	{"version: 1\nsinks:\n  a: {tolerates: web}\n", "line 3: want a list"},
	{"version: 1\nsinks:\n  a: {tolerates: [top]}\n", "line 3: in a list, top would be a tag"},
	{"version: 1\nsinks:\n  a: {tolerates: [*]}\n", "line 3: YAML reads a leading * as an alias"},
	{"version: 1\nsinks:\n  a: {tolerates: *web}\n", "line 3: no anchor"},
	{"version: 1\nsinks:\n  a: {tolerates: !!seq [web]}\n", "line 3: YAML tags"},
	{"version: 1\nsinks:\n  a: &x {}\n  b: &x {}\n", "line 4: the anchor"},
	{"version: 1\nsinks:\n  a: &x {}\n  b:\n    <<: *x\n", "line 5: merge keys"},
	{"version: 1\nsinks:\n  a*b: {}\n", "line 3: pattern \"a*b\" may have * only at its end"},
	{"version: 1\nsinks:\n  a: {arguments: {to: {one_of: }}}\n", "line 3"},
	{"version: 1\nsinks:\n  a: {arguments: {to: {one_of: ['*a*']}}}\n", "line 3: pattern"},
	{"version: 1\nsinks:\n  a: {recipients: [to, cc bcc]}\n", `line 3: "cc bcc" is not the name of one argument`},
	{"version: 1\nsinks:\n  a:\n    arguments:\n      to:\n", "line 5: the argument has no rule"},
	{"version: 1\nsources:\n  a: {label: [TOP]}\n", "line 3: in a list, top would be a tag"},
	{"version: 1\nmode:\u00a0audit\n", "line 2: a no-break space"},
	{"version: 1\nsinks: [a]\n", "line 2: want a mapping"},
	{"version: 1\nsinks:\n\ta: {}\n", "line 3"},
	{"version: 1\nsources:\n  a: {label: {taints: []}}\n", "line 3: a label needs both"},
	{"version: 1\nsources:\n  a: {label: {}}\n", "line 3: a label needs both"},
	{"version: 1\nsources:\n  a: {label: ''}\n", "line 3: a label is"},
	{"version: 1\nsources:\n  a: {label: [a b]}\n", "line 3: tag"},
	{"version: 1\nsources:\n  a: {store: 'my disk'}\n", "line 3: tag"},
	{"version: 1\n# caf\xe9\n", "not UTF-8"},
	{sink("recipients: [/a/]"), "line 3: pointer \"/a/\" has a / too many"},
	{sink("arguments: {/*: {}}"), "line 3: pointer \"/*\" must begin with an argument's name"},
	{sink("arguments: {x: {min: '1,000'}}"), `line 3: "1,000" is not a plain number`},
	{sink("arguments: {x: {min: 1,000}}"), `line 3: unknown key "000"`},
	{sink("arguments: {x: {max: 010}}"), `line 3: "010" is not a plain number`},
	{sink("arguments: {x: {min: 2, max: 1}}"), `line 3: sink "a": argument "x": min is above max`},
	{sink("arguments: {x: {host: [a], path: [/a]}}"), "line 3: sink \"a\": argument \"x\": no value is"},
	{sink("arguments: {x: {host: ['https://a.example']}}"), "line 3: host"},
	{sink("arguments: {x: {host: ['a.example:80']}}"), "no scheme, port or path"},
	{sink("arguments: {x: {host: ['*a.example']}}"), "line 3: host"},
	{sink("arguments: {x: {path: [docs/*]}}"), "must begin with / or **/"},
	{sink("arguments: {x: {path: [/docs/]}}"), "end it in /**"},
	{sink("arguments: {x: {path: ['~/.ssh/*']}}"), "must begin with / or **/"},
	{sink("arguments: {x: {path: ['/a/{b']}}"), "does not close"},
	{sink("root: work"), `line 3: sink "a": root "work" must be a full path`},
	{sink("hold: maybe"), `line 3: "maybe" is not one of: auto, false, true`},
	{sink("cases: [{deny: true}]"), "line 3: a case needs a when"},
	{sink("cases: [{when: {}}]"), "line 3: when needs an argument"},
	{sink("cases: [{when: {x: main}}]"), "line 3: want a condition"},
	{sink("cases: [{when: {x: {}}}]"), `line 3: sink "a": case 1: argument "x": it has no condition`},
	{sink("cases: [{when: {x: {required: true}}}]"), `line 3: unknown key "required"`},
	{sink("cases: [{when: {x: {min: 1}}, store: disk}]"), "line 3: a case cannot set store"},
	{sink("cases: [{when: {x: {min: 1}}, cases: []}]"), `line 3: unknown key "cases"`},
	{source("cases: [{name: b, when: {x: {min: 1}}}, {name: B, when: {x: {min: 2}}}]"), `case 2: the name "b" is repeated`},
	{source("fields: [{at: /x}]"), "line 3: source \"a\": field 1: its label must be a list of taints"},
	{source("fields: [{label: []}]"), "it needs a pointer"},
	{source("fields: [{at: id, label: []}]"), "must begin with /"},
	{source("fields: [{at: /x, is: string, label: []}]"), `"string" is not one of: boolean, date`},
	{source("fields: [{at: /x, one_of: [], label: []}]"), "one_of needs at least one value"},
	{source("fields: [{at: /x, label: [mail]}]"), `add "mail" to the source's label`},
	{source("fields: [{at: /x, label: {taints: [], readers: [bob]}}]"), "readers cover the whole result"},
	{source("fields: [{at: /x, is: date, when: {y: {min: 1}}, label: []}]"), "cannot go with is"},
	{source("hold: false, fields: [{at: /x, label: []}]"), "line 3: fields go only with hold: auto"},
	{"version: 1\nsources:\n  a: {fields: [{at: /x, label: []}]}\n", "the source is TOP"},
	{"version: 1\ngroups:\n  'group:a': [b]\n", "line 3: group \"group:a\": leave out group:"},
	{"version: 1\ngroups:\n  a:\n", "line 3: want a list"},
}

func sink(keys string) string   { return "version: 1\nsinks:\n  a: {" + keys + "}\n" }
func source(keys string) string { return "version: 1\nsources:\n  a: {label: [web], " + keys + "}\n" }

func TestACaseTakesWhatItLeavesOutFromItsEntry(t *testing.T) {
	// The entry's keys count even if they come after its cases.
	got := must(policy.Parse([]byte(sink("cases: [{when: {x: {min: 1}}, deny: true, hold: auto}], hold: true, store: disk, recipients: [to]"))))
	want := engine.Sink{Deny: true, HoldAuto: true, Store: "disk", Recipients: []string{"to"}}
	if entry := got.Sinks["a"]; entry.Deny || !entry.Hold || !reflect.DeepEqual(entry.Cases[0].Sink, want) {
		t.Errorf("got %+v", entry)
	}
	got = must(policy.Parse([]byte(source("fields: [{at: /x, label: []}], cases: [{when: {x: {min: 1}}}, {when: {x: {max: 1}}, hold: false}]"))))
	if cases := got.Sources["a"].Cases.All(); cases[0].Statement.Fields != got.Sources["a"].Fields || cases[1].Statement.Fields.All() != nil {
		t.Errorf("got %+v", cases)
	}
}

func wantRefusal(t *testing.T, text, message string) {
	t.Helper()
	got, err := policy.Parse([]byte(text))
	if !errors.Is(err, policy.ErrInvalid) || !strings.Contains(err.Error(), message) || !reflect.DeepEqual(got, engine.Policy{}) {
		t.Errorf("%.80q: got %.200v; want the zero policy and %q", text, err, message)
	}
}

func TestErrorsGiveLineAndCause(t *testing.T) {
	for _, fault := range faults {
		wantRefusal(t, fault.text, fault.message)
	}
}

func TestPastTheLimits(t *testing.T) {
	aliases := func(list string, uses int) string {
		var text strings.Builder
		text.WriteString("version: 1\nsinks:\n  a: &all {tolerates: [" + list + "]}\n")
		for i := range uses {
			fmt.Fprintf(&text, "  b%d: *all\n", i)
		}
		return text.String()
	}
	wantRefusal(t, "version: 1\n#"+strings.Repeat("x", 4<<20), "more than 4194304 bytes")
	wantRefusal(t, "sinks:\n"+strings.Repeat("  server/tool-name: {}\n", 16_385), "line 16386: more than 16384 keys")
	wantRefusal(t, "sinks: "+strings.Repeat("[", 100_000), "nested more than")
	wantRefusal(t, strings.Repeat("- ", 100_000), "nested more than")
	wantRefusal(t, aliases("a", 1025), "more than 1024 aliases")
	wantRefusal(t, aliases(strings.Repeat("a,", 1000)+"a", 1000), "more than 200000 values")
}

// Whatever parses is valid, and relaxes nothing that its text does not spell
// out. Whatever does not parse denies every call.
func FuzzParse(f *testing.F) {
	f.Add(everyKey)
	f.Add(string(must(os.ReadFile("testdata/arguments.yaml"))))
	for _, fault := range faults {
		f.Add(fault.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := policy.Parse([]byte(text))
		if err != nil {
			if !errors.Is(err, policy.ErrInvalid) || !reflect.DeepEqual(got, engine.Policy{}) {
				t.Fatalf("got %+v with %v", got, err)
			}
			return
		}
		if err := got.Validate(); err != nil {
			t.Fatal(err)
		}
		spelled := func(word string) bool { // escapes and UTF-16 can hide a word
			return strings.Contains(strings.ToLower(text), word) || strings.ContainsAny(text, "\\\x00")
		}
		if got.AuditOnly && !spelled("audit") {
			t.Error("audit mode was not asked for")
		}
		for _, sink := range got.Sinks {
			if _, stated := sink.Audience.Readers(); sink.Tolerates.ToleratesTop() && !spelled("top") || stated && !spelled("[") && !spelled("-") {
				t.Errorf("the sink %+v was not asked for", sink)
			}
		}
		for _, source := range got.Sources {
			if !source.Label.IsTop() && !spelled("label") {
				t.Errorf("the label %v was not asked for", source.Label)
			}
		}
	})
}

func ExampleParse() {
	rules, err := policy.Parse([]byte(`
version: 1
sinks:
  shell/exec: {}
  web/*: {tolerates: [web]}
`))
	if err != nil {
		panic(err)
	}
	sink, _ := rules.Sink("web/fetch")
	_, listed := rules.Sink("mail/send")
	fmt.Println(sink.Tolerates, listed)
	// Output: ["web"] false
}
