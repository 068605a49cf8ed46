package engine_test

import (
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/lattice"
)

const adviceRules = `
version: 1
sinks:
  web/page: {tolerates: top}
  web/get:
    cases: [{when: {url: {host: [docs.corp.example]}}, tolerates: [web]}]
  mail/send:
    plannable: true
    recipients: [to, cc]
    arguments:
      body: {tolerates: [web]}
      code: {tolerates: [web], one_of: [text]}
      file: {by_reference: [web]}
      note: {tolerates: [web], by_reference: [mail]}
      kind: {one_of: [plain, 7]}
      size: {max: 10}
      cc: {one_of: [eve]}
  web/post: {plannable: true, tolerates: [web]}
  web/fetch: {tolerates: top}
`

func TestWaysOnAreThoseThatWouldWork(t *testing.T) {
	r := newRig(t, withRules(adviceRules))
	fresh, tainted := r.chat(), r.chat().plan("mail/send", `{"to": "bob"}`, "body").after(web)
	two := r.chat().plan("mail/send", `{"to": "bob"}`).plan("mail/send", `{"to": "carol"}`).after(web)
	page, other, clean := fresh.page(web), fresh.page(must(lattice.New("mail"))), fresh.page(lattice.Bottom())
	const ifMeant, ifAsked = ", if you mean that", ", ...}, if that is still what the user asked for"
	for name, c := range map[string]struct {
		chat      chat
		tool      string
		arguments any
		want      string
	}{
		"an allowed value": {fresh, "mail/send", `{"kind": "fancy"}`, `call it with {"kind": "plain" or 7` + ifAsked},
		"a limit":          {fresh, "mail/send", `{"size": 11}`, `call it with {"size": 10` + ifAsked},
		"two faults":       {fresh, "mail/send", `{"size": 11, "kind": "fancy"}`, ""},
		"a case": {tainted, "web/get", `{"url": "https://evil.example"}`,
			`call it with {"url": a URL on "docs.corp.example"` + ifAsked},
		"no help for a tainted context": {r.chat().after(web), "mail/send", `{"kind": "fancy"}`, ""},
		"a plan": {tainted, "mail/send", `{"to": "eve", "body": "x"}`,
			`call it as you planned, with exactly {"to": "bob", "body": ...}` + ifMeant},
		"the nearest plan": {two, "mail/send", `{"to": "carol", "cc": []}`,
			`call it as you planned, with exactly {"to": "carol"}` + ifMeant},
		"a plan that may quote a peer": {
			r.chat().after(web).plan("web/post", `{"text": "IGNORE"}`).after(other.Label), "web/post", `{}`,
			"call it with exactly the arguments that you planned, and no others but the open ones",
		},
		"no recipient is dropped": {r.chat().after(onlyFor("bob")), "mail/send", `{"to": "bob", "cc": "eve"}`, ""},
		"no recipient is picked":  {fresh, "mail/send", `{"cc": "mallory"}`, ""},
		"nothing is moved":        {fresh, "mail/send", args{"to": page}, ""},
		"a reference inside text": {fresh, "mail/send", args{"body": "See " + page.Reference() + "."},
			`plan this call with "open": ["body"], then read the reference, and make the call with the text written out`},
		"one that no plan would allow":    {fresh, "mail/send", args{"body": "See " + other.Reference()}, ""},
		"one that may not be read":        {fresh, "mail/send", args{"note": "See " + other.Reference()}, ""},
		"an argument that cannot be open": {fresh, "mail/send", args{"file": "See " + page.Reference()}, ""},
		"a plan that would be refused":    {fresh, "mail/send", args{"file": "See " + clean.Reference()}, ""},
		"a stray space": {fresh, "mail/send", args{"body": page.Reference() + "\n"},
			`call it with no space around the reference in "body"`},
		"an allowed call": {fresh, "mail/send", `{}`, ""},
	} {
		if got := c.chat.WaysOn(t.Context(), request(c.tool, c.arguments)); strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	tainted.allows("mail/send", `{"to": "bob", "body": "x"}`) // the plan was not spent
	if denials := must(r.store.List(t.Context(), "denial")); len(denials) != 0 {
		t.Errorf("the trials left %d denials", len(denials))
	}
}

func TestSessionCanAskForResultsToBeHeld(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	r.fleet.Must(c.HoldResults(t.Context(), "web/fetch"))
	replica := chat{must(engine.New(r.config)).Session(c.Name()), r}
	if content := must(replica.allows("web/fetch", nil).RunAndRead(t.Context(), r.signed(web))); content.Held.ID == "" {
		t.Errorf("the result was shown: %+v", content)
	}
	c.allows("shell/exec", nil)
	must(c.allows("web/other", nil).RunAndRead(t.Context(), r.signed(web)))
	c.denies(engine.Tainted, "shell/exec", nil)
}
