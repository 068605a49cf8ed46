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
	"github.com/labelseal/labelseal/engine/policy"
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
		Unlabeled: engine.Refetch,
		Sinks: map[string]engine.Sink{
			"shell/exec":    {},
			"web/fetch":     {Tolerates: web, Repeatable: true, Hold: true},
			"fs/read_*":     {Tolerates: lattice.TolerateTop(), ReadsStore: "disk"},
			"fs/write_file": {Tolerates: must(lattice.Tolerate("*")), Audience: engine.SeenBy("alice"), Store: "disk"},
			"mail/send": {Recipients: []string{"to", "cc"}, Review: true, Arguments: map[string]engine.ArgumentRule{
				"body": {Tolerates: web},
				"to":   {OneOf: must(engine.OneOf("*@corp.example"))},
			}},
			"log/append": {Audience: engine.SeenBy()},
		},
		Sources: map[string]engine.Source{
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
	wantRefusal(t, "version: 1\n#"+strings.Repeat("x", 256<<10), "more than 262144 bytes")
	wantRefusal(t, "sinks: "+strings.Repeat("[", 100_000), "nested more than")
	wantRefusal(t, strings.Repeat("- ", 100_000), "nested more than")
	wantRefusal(t, aliases("a", 1025), "more than 1024 aliases")
	wantRefusal(t, aliases(strings.Repeat("a,", 1000)+"a", 1000), "more than 200000 values")
}

// Whatever parses is valid, and relaxes nothing that its text does not spell
// out. Whatever does not parse denies every call.
func FuzzParse(f *testing.F) {
	f.Add(everyKey)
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
