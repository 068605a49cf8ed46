package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/lattice"
)

// truthUnder returns how a case's condition on x comes out, which the result's label tells.
func truthUnder(condition string) func(arguments string) string {
	p := parsed("sinks: {t: {root: /srv}}\nsources: {t: {label: [no], cases: [{when: {x: " +
		condition + "}, label: [yes]}]}}")
	return func(arguments string) string {
		source, _ := p.StatementFor("t", []byte(arguments))
		if taints, _ := source.Label.Taints(); len(taints) == 1 {
			return taints[0]
		}
		return "undecided"
	}
}

var truths = map[string]struct{ yes, no, undecided []string }{
	`{one_of: [main, café]}`: {
		yes: []string{`"main"`, `["main", "café"]`, `"m\u0061in"`},
		no:  []string{`"dev"`, `"main-2"`, `["dev", "cafe"]`},
		undecided: []string{`null`, `[]`, `7`, `true`, `{}`, `[["main"]]`, `["main", "dev"]`, `"Main"`, `" main"`, `""`,
			`"cafe\u0301"`, `"ｍain"`, `"ma\u200bin"`, `"./main"`, `"refs/heads/main"`, `"dev,main"`, `"a/../b"`},
	},
	`{one_of: ["*@corp.example"]}`: {
		yes: []string{`"bob@corp.example"`},
		no:  []string{`"eve@evil.example"`, `"bob@corp.example.evil"`},
		undecided: []string{`"Bob <bob@corp.example>"`, `"bob@CORP.example"`, `"bob@corp.example."`, `"a@b,c@d"`,
			`"a@b@corp.example"`, `"é@corp.example"`, `"@corp.example"`},
	},
	`{one_of: ["https://a.example/x"]}`: {
		yes:       []string{`"https://a.example/x"`},
		no:        []string{`"https://b.example/x"`},
		undecided: []string{`"https://a.example:443/x"`, `"https://a.example/%78"`, `"a.example/x"`},
	},
	`{one_of: [10, auto]}`: {
		yes: []string{`10`, `1e1`, `"10"`, `"auto"`}, no: []string{`11`, `"off"`},
		undecided: []string{`"+10"`, `"0xA"`, `10.00000000000000000001`, `true`},
	},
	`{is: email}`: {
		yes: []string{`"bob@corp.example"`, `["a@b.example", "c@d.example"]`}, no: []string{`"#general"`},
		undecided: []string{`"Bob <bob@corp.example>"`, `"bob＠corp.example"`, `["bob@corp.example", "x"]`, `""`, `{}`},
	},
	`{is: Integer, max: 9}`: {
		yes: []string{`7`}, no: []string{`10`, `"latest"`}, undecided: []string{`7.5`, `"7"`, `"7 or so"`, `true`},
	},
	`{one_of: [true]}`: {
		yes: []string{`true`, `"true"`}, no: []string{`false`}, undecided: []string{`"yes"`, `1`, `"True"`},
	},
	`{min: 100, max: 9007199254740992}`: {
		yes: []string{`100`, `1e2`, `100.5`, `[100, 9007199254740992]`},
		no:  []string{`99.99`, `-100`, `1e999`, `1e-999`},
		undecided: []string{`"100"`, `"5"`, `[5, 100]`, `99.99999999999999999999`, `9007199254740993`, `1e9999999999`,
			"1" + strings.Repeat("0", 100)},
	},
	`{path: ["/srv/app/.env*", "**/é/**", "C:/keys/*"]}`: {
		yes: []string{
			`"/srv/app/.env"`, `"app/./.env.local"`, `"//srv//app/.env/"`, `"/é/a/b"`, `"/a/é"`, `"C:/keys/a"`,
		},
		no: []string{`"/srv/app/main.go"`, `"/srv/app/.env/a"`, `".env"`},
		undecided: []string{`"/srv/APP/.env"`, `"/e\u0301/a"`, `"/srv/a/../app/.env"`,
			`"~/x"`, `"/srv/app/.e*"`, `""`, `7`,
			`"file:///srv/app/.env"`, `"\\srv\\app\\.env"`, `"c:/keys/a"`},
	},
	`{host: [docs.corp.example, "*.Wiki.example", 10.0.0.1, "::1"]}`: {
		yes: []string{`"https://docs.corp.example"`, `"HTTP://DOCS.corp.example:8080/a?b#c"`,
			`"https://a.b.wiki.example/"`,
			`"http://10.0.0.1/"`, `"http://[0::1]:80/"`, `"https://docs.corp.example#@evil.example"`},
		no: []string{`"https://evil.example/docs.corp.example"`, `"https://wiki.example"`, `"https://evilwiki.example"`,
			`"https://docs.corp.example.evil.example"`},
		undecided: []string{`"https://docs.corp.example@evil.example"`,
			`"https://a@docs.corp.example"`, `"docs.corp.example"`,
			`"https://docs.corp.example\\@evil.example"`, `"ftp://docs.corp.example"`, `"https://docs.corp.example./"`,
			`"https://d%6fcs.corp.example"`, `"https://docs。corp.example"`,
			`"https:docs.corp.example"`, `"http://0xa.1/"`,
			`"https:///docs.corp.example"`, `"https://docs.corp.exa\tmple"`,
			`" https://docs.corp.example"`, `"http://167772161"`,
			`"https://docs.corp.example/ https://evil.example"`, `"http://10.0.0.2"`, `"https://.wiki.example"`, `7`,
			`"http://[::ffff:10.0.0.1]"`, `"https://evil.example:.wiki.example"`, `"https://\u212a.wiki.example"`},
	},
}

func TestConditionsAreFalseOnlyIfPlainlySo(t *testing.T) {
	for condition, values := range truths {
		truth := truthUnder(condition)
		for want, list := range map[string][]string{"yes": values.yes, "no": values.no, "undecided": values.undecided} {
			for _, value := range list {
				if got := truth(`{"x": ` + value + `}`); got != want {
					t.Errorf("%s of %s is %s, want %s", condition, value, got, want)
				}
			}
		}
		for _, arguments := range []string{
			``, `{}`, `[]`, `{"X": ` + values.no[0] + `}`, `{"X": 1, "x": ` + values.yes[0] + `}`,
		} {
			if got := truth(arguments); got != "undecided" {
				t.Errorf("%s of %s is %s", condition, arguments, got)
			}
		}
	}
}

func TestAnArgumentMustPlainlyMeetItsCondition(t *testing.T) {
	for condition, values := range truths {
		c := newRig(t, under("sinks: {t: {root: /srv, arguments: {x: "+condition+"}}}")).chat()
		for _, value := range append(values.yes, `null`, `[]`) {
			c.allows("t", `{"x": `+value+`}`)
		}
		for _, value := range append(values.no, values.undecided...) {
			if value != `null` && value != `[]` {
				c.denies(engine.Argument, "t", `{"x": `+value+`}`)
			}
		}
	}
}

func TestRequiredAndClosed(t *testing.T) {
	c := newRig(t, under(`sinks:
  web/*: {}
  t:
    closed: true
    recipients: [to]
    arguments: {file: {}, /items/*/id: {required: true}, /items/*/note: {}}`)).chat()
	const items = `"items": [{"id": 1, "note": {"any": 1}}]`
	c.allows("t", `{`+items+`, "to": "a", "file": {"any": 1}, "unused": null}`)
	for _, arguments := range []string{
		`{}`, `{"items": []}`, `{"items": [{"id": 1}, {}]}`, `{"items": [{"id": null}]}`, `{"items": [{"id": []}]}`,
		`{` + items + `, "SECRET": "a"}`, `{"items": [{"id": 1, "SECRET": 1}]}`, `{"items": {"0": {"id": 1}}}`,
	} {
		if text := c.denial(engine.Argument, "t", arguments).Explain(); strings.Contains(text, "SECRET") {
			t.Errorf("the denial names an argument that the policy does not: %s", text)
		}
	}
	for argument, want := range map[string]error{
		"file": nil, "other": engine.Argument, "": engine.Argument, "/items/0/id": nil,
	} {
		call := request("t", `{`+items+`}`)
		call.Attachments = []engine.Attachment{{ID: c.page(clean).ID, Argument: argument}}
		if _, err := c.Egress(t.Context(), call); !errors.Is(err, want) {
			t.Errorf("an attachment as %q: %v", argument, err)
		}
	}
}

func TestAPointerWidensOnlyItsOwnPlace(t *testing.T) {
	c := newRig(t, under(`sinks: {web/*: {}, t: {arguments: {/m/*/body: {tolerates: [web]}}}}`)).chat()
	page := c.page(web)
	c.allows("t", args{"m": []args{{}, {"body": page}, {"body": []string{page.Reference()}}}})
	for _, m := range []any{
		page, []any{page}, []args{{"to": page}}, []args{{"Body": page}}, args{"x": args{"body": page}},
	} {
		c.denies(engine.Tainted, "t", args{"m": m})
	}
}

func TestCheckSeesResolvedArguments(t *testing.T) {
	refusal := errors.New("it says text")
	c := newRig(t, func(c *engine.Config) {
		c.Policy.Sinks["t"] = engine.Sink{Check: func(_ context.Context, arguments []byte) error {
			if strings.Contains(string(arguments), "text") {
				return refusal
			}
			return nil
		}}
	}).chat()
	c.allows("t", args{"x": "other"})
	denial := c.denial(engine.Argument, "t", args{"x": c.page(clean)})
	if !errors.Is(denial, refusal) || strings.Contains(denial.Error(), "text") {
		t.Errorf("got %v", denial)
	}
}

func TestAVerdictOnUnreadContentJoinsItsReaders(t *testing.T) {
	r := newRig(t, under(`sinks:
  web/*: {tolerates: top}
  shell/exec: {}
  mail/send: {recipients: [to]}
  probe/rule: {tolerates: top, arguments: {x: {one_of: [guess]}}}
  probe/case: {tolerates: top, cases: [{when: {/x/0: {one_of: [guess]}}, deny: true}]}
  probe/source: {tolerates: top}
  probe/check: {tolerates: top}
sources: {probe/source: {cases: [{when: {x: {one_of: [guess]}}, hold: true}]}}`), func(c *engine.Config) {
		c.Policy.Sinks["probe/check"] = engine.Sink{
			Tolerates: lattice.TolerateTop(), Check: func(context.Context, []byte) error { return nil },
		}
	})
	for _, tool := range []string{"probe/rule", "probe/case", "probe/source", "probe/check"} {
		c := r.chat()
		secret := c.page(must(web.OnlyFor("alice")))
		_ = c.DryRun(t.Context(), request(tool, args{"x": secret}))
		if tool != "probe/check" {
			_, _ = c.Egress(t.Context(), request(tool, args{"y": secret}))
		}
		c.allows("shell/exec", nil)
		_, _ = c.Egress(t.Context(), request(tool, args{"x": secret}))
		c.denies(engine.Reader, "shell/exec", nil)
		c.allows("mail/send", args{"to": "alice"}) // the taint stayed out
	}
}

func TestOneApprovalIsEnoughForAVerdictOnUnreadContent(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	arguments := args{"to": c.page(onlyFor("alice"))}
	r.approve(c.denial(engine.Reader, "mail/send", arguments).ID)
	c.allows("mail/send", arguments)
}

// Each row has values on both sides of a condition, and the ways to respell one.
var respellable = []struct {
	condition string
	values    []string
	respell   []func(string) string
}{
	{`{one_of: [général, "*@corp.example", secret/a]}`, []string{
		"général", "bob@corp.example", "secret/a", "other", "eve@x",
	},
		[]func(string) string{
			strings.ToUpper, norm.NFD.String, prefixed("./"), prefixed(" "), suffixed("\n"), replaced("/", "//"),
		}},
	{`{path: ["/srv/é/**", "**/.env*"]}`, []string{"/srv/é/a", "/srv/a/.env", "é/b", "/srv/b"},
		[]func(string) string{strings.ToUpper, norm.NFD.String, replaced("/", "/./"),
			replaced("/", "//"), suffixed("/"),
			fromRoot, replaced("/", "/x/../"), replaced("/", `\`), suffixed("."), prefixed("file://")}},
	{`{host: [docs.corp.example, "*.wiki.example"]}`, urls, urlSpellings},
	{`{one_of: ["https://docs.corp.example/*", "https://a.wiki.example/a"]}`, urls, urlSpellings},
}

var (
	urls         = []string{"https://docs.corp.example/a", "https://a.wiki.example/a", "https://other.example/a"}
	urlSpellings = []func(string) string{
		strings.ToUpper, replaced("example/", "example./"), replaced("example/", "example:443/"),
		replaced("//", "//u@"),
		replaced("//", `\\`), replaced("//", ""), replaced("//", "///"), replaced("https://", ""), replaced(".", "。"),
		replaced("x", "%78"), replaced("x", "ｘ"), replaced("x", "\tx"), prefixed(" "),
		suffixed("#a"), replaced("/a", "/./a"),
	}
)

func fromRoot(path string) string {
	if rest, found := strings.CutPrefix(path, "/srv/"); found {
		return "./" + rest
	}
	return path
}

func prefixed(prefix string) func(string) string { return func(s string) string { return prefix + s } }
func suffixed(suffix string) func(string) string { return func(s string) string { return s + suffix } }
func replaced(old, by string) func(string) string {
	return func(s string) string { return strings.Replace(s, old, by, 1) }
}

func TestRespellingNeverLowersALabelOrLoosensARule(t *testing.T) {
	for _, row := range respellable {
		// One tool is strict inside the condition, and the other outside it.
		c := newRig(t, under(fmt.Sprintf(`sinks:
  inside: {root: /srv, cases: [{when: {x: %[1]s}, deny: true}]}
  outside: {root: /srv, deny: true, cases: [{when: {x: %[1]s}, deny: false}]}`, row.condition))).chat()
		truth := truthUnder(row.condition)
		rapid.Check(t, func(rt *rapid.T) {
			value := rapid.SampledFrom(row.values).Draw(rt, "value")
			other := value
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(row.respell)-1), 0, 3).Draw(rt, "respellings") {
				other = row.respell[i](other)
			}
			name := rapid.SampledFrom([]string{"x", "x", "x", "X"}).Draw(rt, "name")
			wrapped := rapid.SampledFrom([]any{
				other, other, []string{other}, [][]string{{other}}, []string{other, value},
			}).Draw(rt, "list")
			plain := string(must(json.Marshal(args{"x": value})))
			respelled := string(must(json.Marshal(args{name: wrapped})))
			if want, got := truth(plain), truth(respelled); got != want && got != "undecided" {
				rt.Fatalf("%s is %s, but %s is %s", plain, want, respelled, got)
			}
			for _, tool := range []string{"inside", "outside"} {
				if c.DryRun(t.Context(), request(tool, plain)) != nil &&
					c.DryRun(t.Context(), request(tool, respelled)) == nil {
					rt.Fatalf("%s denies %s, but allows %s", tool, plain, respelled)
				}
			}
		})
	}
}

// Whatever the value, a condition's three answers agree with the sink's two, and
// a list around it changes nothing.
func FuzzCondition(f *testing.F) {
	type subject struct {
		truth func(string) string
		chat  chat
	}
	var subjects []subject
	for condition, values := range truths {
		c := newRig(f, under("sinks: {t: {root: /srv, arguments: {x: {required: true, "+condition[1:]+"}}}")).chat()
		subjects = append(subjects, subject{truthUnder(condition), c})
		for _, value := range append(values.yes, values.undecided...) {
			f.Add(value)
		}
	}
	f.Fuzz(func(t *testing.T, value string) {
		var scalar any
		if json.Unmarshal([]byte(value), &scalar) != nil || strings.ContainsAny(value, "[$") ||
			strings.Contains(value, `\u0024`) {
			return
		}
		for _, s := range subjects {
			truth := s.truth(`{"x": ` + value + `}`)
			allowed := s.chat.DryRun(t.Context(), request("t", `{"x": `+value+`}`)) == nil
			if allowed != (truth == "yes") {
				t.Errorf("%s is %s, and allowed is %t", value, truth, allowed)
			}
			if inList := s.truth(`{"x": [` + value + `]}`); inList != truth {
				t.Errorf("%s is %s, and in a list %s", value, truth, inList)
			}
		}
	})
}
