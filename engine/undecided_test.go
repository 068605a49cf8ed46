package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

// onX is undecided for a call that has no arguments.
var onX = match.When{"x": {Min: must(match.ParseNumber("1"))}}

// treatmentAt describes all that a sink does with calls that have no arguments.
func treatmentAt(t *testing.T, sink engine.Sink) string {
	r := newRig(t, func(c *engine.Config) {
		c.Policy.Sinks["t"] = sink
		c.Agent = &engine.Agent{Name: "a", Sealer: must(envelope.NewSealer(must(keys.Generate())))}
	})
	_, err := r.chat().after(web).Egress(t.Context(), request("t", nil))
	denial, _ := errors.AsType[*engine.Denial](err)
	question := denial.Question()
	call, err := r.chat().Egress(t.Context(), request("t", nil))
	holds := err == nil && call.Holds()
	attempt, err := call.Suspend(t.Context(), "key")
	return fmt.Sprint(map[string]any{
		"reason": string(denial.Reason), "review": denial.Review, "holds": holds,
		"run": err, "sealed": attempt.Envelope != nil,
		"asks": question != nil, "repeatable": question != nil && question.Repeatable(),
		"plannable":      r.chat().tryPlan("t", "{}") == nil,
		"takes a secret": r.chat().after(onlyFor("alice")).DryRun(t.Context(), request("t", nil)) == nil,
	})
}

func TestUndecidedSinkHasTheStricterOfEachKey(t *testing.T) {
	for name, c := range map[string]struct{ strict, loose engine.Sink }{
		"deny":            {strict: engine.Sink{Deny: true}},
		"arguments":       {strict: engine.Sink{Arguments: map[string]rule.ArgumentRule{"y": {Required: true}}}},
		"hold":            {strict: engine.Sink{Hold: true}},
		"hold auto":       {strict: engine.Sink{HoldAuto: true}},
		"seal_request":    {strict: engine.Sink{SealRequest: true}},
		"review":          {loose: engine.Sink{Review: true}},
		"ask":             {loose: engine.Sink{Ask: true}},
		"plannable":       {loose: engine.Sink{Plannable: true}},
		"audience":        {loose: engine.Sink{Audience: engine.SeenBy("alice")}},
		"review over ask": {engine.Sink{Review: true}, engine.Sink{Ask: true}},
		"repeatable":      {engine.Sink{Ask: true}, engine.Sink{Ask: true, Repeatable: true}},
	} {
		want := treatmentAt(t, c.strict)
		if want == treatmentAt(t, c.loose) {
			t.Errorf("%s makes no difference", name)
		}
		for _, pair := range [][2]engine.Sink{{c.strict, c.loose}, {c.loose, c.strict}} {
			pair[0].Cases = []rule.SinkCase{{When: onX, Sink: pair[1]}}
			if got := treatmentAt(t, pair[0]); got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
	}
}

var idField = rule.ListOf(rule.Field{At: "/id", Label: clean})

func TestUndecidedSourceHasTheStricterOfEachKey(t *testing.T) {
	plain, auto := rule.Statement{Label: web}, rule.Statement{Label: web, HoldAuto: true}
	for name, c := range map[string]struct {
		strict, loose  rule.Statement
		shown, context string
	}{
		"annotations": {rule.Statement{Label: web, RequireAnnotations: true}, plain, `{"id":1}`, "TOP"},
		"hold":        {rule.Statement{Label: web, Hold: true}, plain, "$labelseal:ID", "BOTTOM"},
		"hold auto":   {auto, plain, "$labelseal:ID", "BOTTOM"},
		"fields":      {auto, rule.Statement{Label: web, Fields: idField}, "$labelseal:ID", "BOTTOM"},
	} {
		for _, pair := range [][2]rule.Statement{{c.strict, c.loose}, {c.loose, c.strict}} {
			pair[0].Cases = rule.ListOf(rule.StatementCase{When: onX, Statement: pair[1]})
			r := newRig(t, func(c *engine.Config) { c.Policy.Sources["local/t"] = pair[0] })
			reader := r.chat()
			reader.wantShown(reader.shown("local/t", nil, answering(`{"id":1}`)), c.shown)
			reader.wantContext(c.context)
			for _, arguments := range []string{`{}`, `{"x": 5, "x": 0}`} {
				if got, _ := r.config.Policy.StatementFor("local/t", []byte(arguments)); got != c.strict {
					t.Errorf("%s, with %s: got %+v", name, arguments, got)
				}
			}
		}
	}
}

func TestRecipientThatAnyPossibleCaseCannotReadMayBeAnyone(t *testing.T) {
	for _, pair := range [][2]engine.Sink{{{Recipients: []string{"to"}}, {}}, {{}, {Recipients: []string{"to"}}}} {
		pair[0].Cases = []rule.SinkCase{{When: onX, Sink: pair[1]}}
		newRig(t, func(c *engine.Config) {
			c.Policy.Sinks["t"] = pair[0]
			c.Directory.Audience = func(context.Context, string, []byte) (rule.Audience, error) {
				return engine.SeenBy("alice"), nil
			}
		}).chat().after(onlyFor("alice")).denies(engine.Reader, "t", `{"to": 7}`)
	}
}

func TestUndecidedCaseDoesNotSayWhoSeesACall(t *testing.T) {
	c := newRig(t, under(withGroups+`  anything: {cases: [{when: {x: {min: 1}}, tolerates: top, audience: [ann]}]}
  fixed: {recipients: [to], cases: [{when: {x: {min: 1}}, recipients: [], audience: [ann]}]}`)).chatThatRead("ann bob")
	c.denies(engine.Reader, "anything", nil)
	c.denies(engine.Reader, "fixed", `{"to": "group:support"}`)
}

func TestCaseThatHoldsDoesNotHideAnUndecidedOneBeforeIt(t *testing.T) {
	c := newRig(t, under(`sinks: {t: {cases: [{when: {a: {min: 1}}, deny: true}, {when: {b: {min: 1}}}]}}`)).chat()
	c.allows("t", `{"a": 0, "b": 1}`)
	c.denies(engine.Forbidden, "t", `{"b": 1}`)
}

func TestAttachmentLeavesItsArgumentUndecided(t *testing.T) {
	c := newRig(t, under(`sinks: {web/*: {}, t: {cases: [{when: {a: {min: 1}}, deny: true}]}}`)).chat()
	attached := request("t", `{"a": 0}`)
	attached.Attachments = []engine.Attachment{{ID: c.page(clean).ID, Argument: "a"}}
	c.r.wantError(c.DryRun(t.Context(), attached), engine.Forbidden)
}

func TestOtherSpellingsOfAChoiceAreUndecided(t *testing.T) {
	t.Setenv("GODEBUG", "urlstrictcolons=0") // a program that imports the engine may have this set
	for condition, values := range map[string][]string{
		`{one_of: [refs/heads/main]}`:       {`"main"`},
		`{one_of: [main]}`:                  {`"main,dev"`},
		`{one_of: ["*@corp.example"]}`:      {`"*@*"`, `""`, `"a/b@c"`, `"a..b@c"`},
		`{one_of: ["https://*.a.example"]}`: {`"https://b.a.example:443"`},
		`{one_of: ["https://a.example"]}`:   {`"https://192.0.2.1"`},
		`{host: ["*.a.example"]}`:           {`"https://b..a.example"`, `"https://b+c.a.example"`},
		`{host: ["*.b.example"]}`:           {`"http://[::1%25a.b.example]"`},
		`{host: ["::1"]}`:                   {`"http://::1:80"`},
		`{one_of: ["team-*"]}`:              {`"all, team-a"`},
		`{one_of: ["*e3", 5]}`:              {`1000`},
		`{one_of: [true, auto]}`:            {`"yes"`},
		`{one_of: ["1*", 5]}`:               {`12`},
		`{one_of: [1, false]}`:              {`true`},
	} {
		for _, value := range values {
			if got := truthUnder(condition)(`{"x": ` + value + `}`); got != "undecided" {
				t.Errorf("%s of %s is %s", condition, value, got)
			}
		}
	}
	if got := truthUnder(`{host: [docs.example]}`)(`{"x": "https://mydocs.example"}`); got != "no" {
		t.Errorf("a longer name is %s", got)
	}
	if got := truthUnder(`{one_of: [main]}`)(`{"x": "café"}`); got != "no" {
		t.Errorf("another word is %s", got)
	}
}

func TestLimitThatDidNotParseIsMetByNothing(t *testing.T) {
	broken, _ := match.ParseNumber("ten")
	zero := must(match.ParseNumber("0"))
	for _, limits := range []rule.ArgumentRule{{Min: broken}, {Min: broken, Max: zero}, {Min: zero, Max: broken}} {
		c := newRig(t, func(c *engine.Config) {
			c.Policy.Sinks["t"] = engine.Sink{Arguments: map[string]rule.ArgumentRule{"x": limits}}
		}).chat()
		c.denies(engine.Argument, "t", `{"x": 0}`)
	}
}

func TestClosedSinkRefusesAnotherShape(t *testing.T) {
	c := newRig(t, under(`sinks: {t: {closed: true, arguments: {/items/*/note: {}, /pair/0: {}}}}`)).chat()
	c.allows("t", `{"items": [{"note": 1}]}`)
	for _, arguments := range []string{
		`{"items": "text"}`, `{"items": ["text"]}`, `{"items": {"text": {"note": 1}}}`,
		`{"pair": [1, 2]}`, `{"text": {}}`,
	} {
		c.denies(engine.Argument, "t", arguments)
	}
}

func TestCaseCannotChangeWhatItsEntryDoesWithStores(t *testing.T) {
	for name, change := range map[string]func(*engine.Sink){
		"nothing":       nil,
		"reads_store":   func(s *engine.Sink) { s.ReadsStore = "other" },
		"acts_on_store": func(s *engine.Sink) { s.ActsOnStore = "other" },
		"writes":        func(s *engine.Sink) { s.Writes = &clean },
		"no writes":     func(s *engine.Sink) { s.Writes = nil },
		"root":          func(s *engine.Sink) { s.Root = "/srv" },
		"entries":       func(s *engine.Sink) { s.Entries = []string{"path"} },
		"names_only":    func(s *engine.Sink) { s.NamesOnly = true },
		"files_only":    func(s *engine.Sink) { s.FilesOnly = true },
		"literal_paths": func(s *engine.Sink) { s.LiteralPaths = true },
		"cases":         func(s *engine.Sink) { s.Cases = []rule.SinkCase{{When: onX}} },
	} {
		entry, other := engine.Sink{Store: "disk", Writes: new(web)}, engine.Sink{Store: "disk", Writes: new(web)}
		if change != nil {
			change(&other)
		}
		entry.Cases = []rule.SinkCase{{When: onX, Sink: other}}
		err := (engine.Policy{Sinks: map[string]engine.Sink{"t": entry}}).Validate()
		if (err == nil) != (change == nil) {
			t.Errorf("changing %s: %v", name, err)
		}
	}
}

func TestKeysThatWouldBeIgnoredAreRefused(t *testing.T) {
	one := must(match.ParseNumber("1"))
	for i, sink := range []engine.Sink{
		{Review: true, Ask: true}, {NamesOnly: true}, {FilesOnly: true}, {ReadsStore: "disk", Writes: &web},
		{Entries: []string{"path"}}, {Recipients: []string{"/*/to"}},
		{Store: "disk", Cases: []rule.SinkCase{{When: onX, Sink: engine.Sink{Store: "disk", Writes: &web}}}},
		{Arguments: map[string]rule.ArgumentRule{"x": {Min: one, Path: must(match.PathIn("/a"))}}},
		{Arguments: map[string]rule.ArgumentRule{"x": {Max: one, Host: must(match.HostIn("a"))}}},
	} {
		if (engine.Policy{Sinks: map[string]engine.Sink{"t": sink}}).Validate() == nil {
			t.Errorf("sink %d is valid", i)
		}
	}
	for i, field := range []rule.Field{
		{At: "/a", Is: "integr", Label: clean}, {At: "/a", When: onX, OneOf: []string{"a"}, Label: clean},
	} {
		source := rule.Statement{Label: web, Fields: rule.ListOf(field)}
		if (engine.Policy{Sources: map[string]rule.Statement{"t": source}}).Validate() == nil {
			t.Errorf("field %d is valid", i)
		}
	}
	for name, path := range map[string]rule.PathLabel{
		"disk": {}, "notes": {Patterns: []string{"a"}}, "dsik": {Patterns: []string{"/a"}},
	} {
		sinks := map[string]engine.Sink{"t": {Store: "disk", ReadsStore: "notes"}}
		stores := map[string]rule.Store{name: {Paths: []rule.PathLabel{path}}}
		if (engine.Policy{Sinks: sinks, Stores: stores}).Validate() == nil {
			t.Errorf("store %s is valid", name)
		}
	}
	for i, c := range []rule.StatementCase{
		{When: onX, Statement: rule.Statement{Cases: rule.ListOf(rule.StatementCase{When: onX})}},
		{When: onX, Statement: rule.Statement{Fields: rule.ListOf(rule.Field{At: "id", Label: clean})}},
		{When: onX, Name: "two words"},
	} {
		source := rule.Statement{Label: web, Cases: rule.ListOf(c)}
		if (engine.Policy{Sources: map[string]rule.Statement{"t": source}}).Validate() == nil {
			t.Errorf("case %d is valid", i)
		}
	}
	for tool, valid := range map[string]bool{"fs/read": true, "fs/list": false} {
		p := engine.Policy{
			Sinks:   map[string]engine.Sink{"fs/*": {Entries: []string{"path"}}, "fs/list": {}},
			Sources: map[string]rule.Statement{tool: {Store: "disk"}},
		}
		if err := p.Validate(); (err == nil) != valid {
			t.Errorf("with a store for %s alone: %v", tool, err)
		}
	}
	for _, glob := range []string{"/[^a]", "/[!a]"} {
		if _, err := match.PathIn(glob); err == nil {
			t.Errorf("%s was accepted", glob)
		}
	}
	for _, host := range []string{"*.192.0.2.1", "::ffff:192.0.2.1"} {
		if _, err := match.HostIn(host); err == nil {
			t.Errorf("%s was accepted", host)
		}
	}
}

func TestNoViewIsMadeInDoubt(t *testing.T) {
	withCase := rule.Statement{Label: web, Fields: idField, Cases: rule.ListOf(rule.StatementCase{When: onX})}
	ofMembers := rule.ListOf(rule.Field{At: "/*", When: match.When{"0": onX["x"]}, Label: clean})
	byMember := rule.Statement{Label: web, Fields: ofMembers}
	if view, _ := byMember.View([]byte(`[[1,"obey"]]`), "ID", 1<<20, clean); string(view) != `["$labelseal:ID/0"]` {
		t.Errorf("as an object, %s is shown", view)
	}
	dated := rule.ListOf(rule.Field{At: "/id", Is: match.Time, Label: clean})
	for source, result := range map[rule.Statement]string{
		withCase: `{"id":1}`, {Label: lattice.Top(), Fields: idField}: `{"id":1}`,
		{Label: web, Fields: idField}: `{"id"`,
	} {
		if view, label := source.View([]byte(result), "ID", 1<<20, clean); view != nil || !label.IsTop() {
			t.Errorf("%+v shows %s, as %s", source, view, label)
		}
	}
	for _, result := range []string{`{"id":"obey this!T10:00"}`, `{"id":"obey"}`} {
		view, _ := rule.Statement{Label: web, Fields: dated}.View([]byte(result), "ID", 1<<20, clean)
		if string(view) != `{"id":"$labelseal:ID/id"}` {
			t.Errorf("as a time, %s is shown", view)
		}
	}
}
