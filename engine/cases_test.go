package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/lattice"
)

const withCases = `sinks:
  shell/exec: {}
  web/*: {tolerates: top}
  pay/refund:
    on_deny: review
    cases:
      - {when: {amount: {min: 1000}}, deny: true, on_deny: deny}
      - {when: {amount: {min: 100}}, deny: true}
  chat/post:
    tolerates: [web, "mail/*"]
    audience: [alice]
    cases:
      - {when: {channel: {one_of: [notes]}}, tolerates: top}
      - {when: {channel: {one_of: [team]}}, tolerates: [mail/in], audience: [alice, bob], hold: true}
      - {when: {channel: {one_of: [news]}}, arguments: {body: {tolerates: [ads]}}}
sources:
  web/get:
    label: [web]
    cases: [{when: {url: {host: [docs.corp.example]}}, label: [docs]}]
`

func TestTheFirstCaseThatHoldsGivesItsKeys(t *testing.T) {
	r := newRig(t, under(withCases))
	c := r.chat()
	c.allows("pay/refund", `{"amount": 99.99}`)
	for arguments, review := range map[string]bool{
		`{"amount": 100}`: true, `{"amount": 1000}`: false, `{"amount": "5"}`: false, `{}`: false,
	} {
		if denial := c.denial(engine.Forbidden, "pay/refund", arguments); denial.Review != review {
			t.Errorf("%s: review is %t", arguments, denial.Review)
		}
	}
	r.approve(c.denial(engine.Forbidden, "pay/refund", `{"amount": 100}`).ID)
	c.denies(engine.Forbidden, "pay/refund", `{"amount": 101}`)
	c.allows("pay/refund", `{"amount": 100}`)
	c.denies(engine.Forbidden, "pay/refund", `{"amount": 100}`)
}

func TestAnUndecidedCallMustFitEveryCaseAndTheEntry(t *testing.T) {
	r := newRig(t, under(withCases))
	mail := must(lattice.New("mail/in"))
	for _, row := range []struct {
		read    lattice.Label
		channel any
		want    engine.Reason
	}{
		{lattice.Top(), "notes", ""}, {lattice.Top(), "Notes", engine.Top},
		{onlyFor("alice"), "Notes", ""}, {onlyFor("bob"), "Notes", engine.Reader},
		{web, "other", ""}, {web, "team", engine.Tainted}, {web, "Team", engine.Tainted},
		{web, []string{"other", "team"}, engine.Tainted},
		{mail, "Team", ""}, {mail, nil, ""}, {must(lattice.New("mail/out")), nil, engine.Tainted},
		{onlyFor("alice"), "other", ""}, {onlyFor("alice"), "Team", engine.Reader},
		{onlyFor("alice", "bob"), "Team", ""},
	} {
		c := r.chat()
		c.read(c.page(row.read))
		if row.want == "" {
			c.allows("chat/post", args{"channel": row.channel})
		} else {
			c.denies(row.want, "chat/post", args{"channel": row.channel})
		}
	}
	c := r.chat()
	ad := c.page(must(lattice.New("ads")))
	c.allows("chat/post", args{"channel": "news", "body": ad})
	c.denies(engine.Tainted, "chat/post", args{"channel": "News", "body": ad})
	if c.allows("chat/post", args{"channel": "news"}).Holds() ||
		!c.allows("chat/post", args{"channel": "Team"}).Holds() {
		t.Error("the strictest hold did not win")
	}
}

func TestAResultGetsTheLabelOfEachCaseThatMightHold(t *testing.T) {
	c := newRig(t, under(withCases)).chat()
	for url, want := range map[string]string{
		"https://docs.corp.example/a": "{docs}", "https://other.example": "{web}",
		"https://a@docs.corp.example": "{docs, web}",
	} {
		if got := c.hold("web/get", args{"url": url}, bare).Label.String(); got != want {
			t.Errorf("%s is %s, want %s", url, got, want)
		}
	}
	if got := must(c.Ingest(t.Context(), "web/get", engine.Response{})).Label.String(); got != "{docs, web}" {
		t.Errorf("a result with no call is %s", got)
	}
}

func (c chat) wantContext(want string) {
	c.r.Helper()
	if got := must(c.r.engine.Describe(c.r.Context(), c.Name())).Label.String(); got != want {
		c.r.Errorf("the context is %s, want %s", got, want)
	}
}

func TestAChangedCaseReachesOnlyWhatItLabelled(t *testing.T) {
	rules := func(entry, cases string) string {
		return "sinks: {get: {tolerates: top}}\nsources: {get: {label: " + entry + ", cases: [" + cases + "]}}"
	}
	const docs = "{when: {x: {one_of: [docs]}}, label: []}"
	const wiki = "{name: wiki, when: {x: {one_of: [wiki]}}, label: []}"
	r := newRig(t, under(rules("[web]", docs+","+wiki)))
	chats := []chat{r.chat(), r.chat(), r.chat()}
	for i, x := range []string{"docs", "wiki", "other"} {
		chats[i].shown("get", args{"x": x}, bare)
	}
	for text, want := range map[string][3]string{
		rules("[ads]", wiki+","+docs):                                     {"BOTTOM", "BOTTOM", "{ads, web}"},
		rules("[]", strings.Replace(docs, "[]", "[ads]", 1)+","+wiki):     {"{ads}", "BOTTOM", "{web}"},
		rules("[web]", strings.ReplaceAll(docs+","+wiki, "]}}", ",x]}}")): {"{web}", "BOTTOM", "{web}"},
		rules("TOP", ""):   {"TOP", "TOP", "TOP"},
		"sinks: {get: {}}": {"BOTTOM", "BOTTOM", "{web}"},
	} {
		r.fleet.Must(r.engine.SetPolicy(t.Context(), parsed(text)))
		for i, c := range chats {
			c.wantContext(want[i])
		}
	}
}

// Sessions and stores keep these names, so they must never change.
func TestTheNamesOfRulesAreAStoredFormat(t *testing.T) {
	r := newRig(t, under(`sinks: {"*": {tolerates: top}}
sources:
  web/*:
    label: [web]
    fields: [{at: /id, is: integer, one_of: [7], label: []}]
    cases: [{when: {a: {one_of: [x], min: 1, max: 2}, b: {path: [/x]}, c: {host: [x]}}}, {name: mine, when: {d: {min: 1}}}]`))
	c := r.chat()
	c.shown("web/get", nil, answering(`{"id": 7}`))
	record := must(r.store.Get(t.Context(), store.Key{Kind: "session", ID: c.Name()}))
	for _, name := range []string{
		"web/* entry field:30ece62bde6e84c4f0d81ee9b8ab6c6b",
		"web/* case:mine field:30ece62bde6e84c4f0d81ee9b8ab6c6b",
		"web/* case:223CB7D426CD234EAA40EB41425785C5 field:30ece62bde6e84c4f0d81ee9b8ab6c6b",
	} {
		if !strings.Contains(string(record.Data), `"rule":"default|`+name+`"`) {
			t.Errorf("no source has the rule %s: %s", name, record.Data)
		}
	}
}

func TestSetPolicy(t *testing.T) {
	open, shut := parsed("sinks: {a: {}}\nsources: {a: {label: []}}"), parsed("sinks: {a: {deny: true}}")
	r := newRig(t, func(c *engine.Config) { c.Policy = open })
	c := r.chat()
	cleared := c.allows("a", nil)
	if r.engine.SetPolicy(t.Context(), engine.Policy{Sinks: map[string]engine.Sink{"a b": {}}}) == nil {
		t.Error("a bad policy was taken")
	}
	c.allows("a", nil)
	r.fleet.Must(r.engine.SetPolicy(t.Context(), shut))
	r.fleet.Must(r.engine.SetPolicy(t.Context(), shut))
	c.denies(engine.Forbidden, "a", nil)
	if value := must(cleared.Run(t.Context(), bare)); value.Label != clean {
		t.Errorf("a call cleared before the change ended as %v", value.Label)
	}
	if changes := r.eventsOf(engine.PolicyEvent); len(changes) != 1 || changes[0].Policy != shut.Digest() {
		t.Errorf("got %+v", changes)
	}

	var all sync.WaitGroup
	for i := range 200 {
		all.Go(func() { _ = r.engine.SetPolicy(t.Context(), []engine.Policy{open, shut}[i%2]) })
		all.Go(func() { _, _ = c.Egress(t.Context(), request("a", nil)) })
	}
	all.Wait()
	for _, event := range r.eventsOf(engine.DecisionEvent) {
		if want := map[bool]engine.Policy{true: open, false: shut}[event.Reason == ""]; event.Policy != want.Digest() {
			t.Fatalf("%+v names the wrong policy", event)
		}
	}
}

func TestEveryKeyChangesTheDigest(t *testing.T) {
	var digests []string
	for _, text := range []string{
		"", "mode: audit", "groups: {a: []}", "groups: {a: [b]}", "sinks: {a: {}}", "sinks: {a: {audience: []}}",
		"sinks: {a: {audience: [b]}}", "sinks: {a: {tolerates: top}}", "sinks: {a: {tolerates: [b]}}",
		"sinks: {a: {arguments: {x: {}}}}", "sinks: {a: {arguments: {x: {one_of: []}}}}",
		"sinks: {a: {arguments: {x: {one_of: [b]}}}}",
		"sinks: {a: {arguments: {x: {path: [/b]}}}}", "sinks: {a: {arguments: {x: {host: [b]}}}}",
		"sinks: {a: {arguments: {x: {min: 0}}}}",
		"sinks: {a: {cases: [{when: {x: {min: 1}}}]}}", "sinks: {a: {cases: [{when: {x: {min: 2}}}]}}",
		"sinks: {a: {store: b}}", "sinks: {a: {store: b, writes: TOP}}", "sinks: {a: {store: b, writes: []}}",
		"sources: {a: {}}", "sources: {a: {label: []}}", "sources: {a: {label: [], fields: [{at: /x, label: []}]}}",
		"sources: {a: {cases: [{when: {x: {min: 1}}}]}}", "sources: {a: {cases: [{when: {x: {min: 1}}, label: []}]}}",
	} {
		digests = append(digests, parsed(text).Digest())
	}
	checked := engine.Sink{Check: func(context.Context, []byte) error { return nil }}
	digests = append(digests, engine.Policy{Sinks: map[string]engine.Sink{"a": checked}}.Digest())
	for i, digest := range digests {
		if len(digest) != 64 || slices.Index(digests, digest) != i {
			t.Errorf("policy %d has the digest %q, as has %d", i, digest, slices.Index(digests, digest))
		}
	}
	one := parsed("sinks: {a: {arguments: {x: {min: 0.5}}}, b: {tolerates: [X, y]}}")
	if one.Digest() != parsed("sinks: # note\n  b: {tolerates: [y, x]}\n  a: {arguments: {x: {min: 5e-1}}}").Digest() {
		t.Error("layout changed the digest")
	}
}

func TestACaseMustKeepItsEntrysStores(t *testing.T) {
	when := match.When{"x": {Min: must(match.ParseNumber("1"))}}
	for i, p := range []engine.Policy{
		{Sinks: map[string]engine.Sink{"a": {Store: "disk", Cases: []rule.SinkCase{{When: when}}}}},
		{Sinks: map[string]engine.Sink{"a": {Cases: []rule.SinkCase{{}}}}},
		{Sinks: map[string]engine.Sink{"a": {Cases: []rule.SinkCase{{When: match.When{"x": {}}}}}}},
		{Sources: map[string]rule.Statement{"a": {Store: "disk", Cases: rule.ListOf(rule.StatementCase{When: when})}}},
	} {
		if p.Validate() == nil {
			t.Errorf("policy %d is valid", i)
		}
	}
}

func ExampleSinkCase() {
	hundred, err := engine.ParseNumber("100")
	if err != nil {
		panic(err)
	}
	refund := engine.Sink{Recipients: []string{"customer"}}
	large := refund // a case begins as a copy of its entry
	large.Deny = true
	refund.Cases = []engine.SinkCase{{When: engine.When{"amount": {Min: hundred}}, Sink: large}}

	ctx, rules := context.Background(), engine.Policy{Sinks: map[string]engine.Sink{"pay/refund": refund}}
	eng := must(engine.New(engine.Config{Store: store.NewMemory(), Policy: rules}))
	session := must(eng.NewSession(ctx, "chat"))
	for _, arguments := range []string{`{"amount": 20}`, `{"amount": 500}`, `{"amount": "20"}`} {
		_, err := session.Egress(ctx, engine.Request{Tool: "pay/refund", Arguments: []byte(arguments)})
		fmt.Println(arguments, err == nil)
	}
	// Output:
	// {"amount": 20} true
	// {"amount": 500} false
	// {"amount": "20"} false
}
