package engine_test

import (
	"slices"
	"testing"

	"github.com/labelseal/labelseal/engine"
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
      kind: {one_of: [plain, 7]}
      size: {max: 10}
  web/fetch: {tolerates: top}
`

func TestWaysOnAreThoseThatWouldWork(t *testing.T) {
	r := newRig(t, withRules(adviceRules))
	fresh, tainted := r.chat(), r.chat().plan("mail/send", `{"to": "bob"}`, "body").after(web)
	private := r.chat().after(onlyFor("bob"))
	page, secret := fresh.page(web), fresh.page(must(web.OnlyFor("bob")))
	for name, c := range map[string]struct {
		chat      chat
		tool      string
		arguments any
		want      []string
	}{
		"an allowed value": {
			fresh, "mail/send", `{"kind": "fancy"}`, []string{`give argument "kind" as "plain" or 7`},
		},
		"a limit":    {fresh, "mail/send", `{"size": 11}`, []string{`give argument "size" as 10`}},
		"two faults": {fresh, "mail/send", `{"size": 11, "kind": "fancy"}`, nil},
		"a case": {tainted, "web/get", `{"url": "https://evil.example"}`, []string{
			`give argument "url" as a URL on "docs.corp.example"`,
		}},
		"no help for a tainted context": {r.chat().after(web), "mail/send", `{"kind": "fancy"}`, nil},
		"a plan": {tainted, "mail/send", `{"to": "eve", "body": "x"}`,
			[]string{"make the call with exactly the arguments that you planned, and no others but the open ones"}},
		"a recipient too many": {private, "mail/send", `{"to": "bob", "cc": "eve"}`, []string{
			`leave out argument "cc", if the tool can do without it`,
		}},
		"another argument": {fresh, "mail/send", args{"to": "bob", "subject": page},
			[]string{`pass the reference as argument "body" instead`, `pass the reference as argument "code" instead`}},
		"no hint of a secret's content": {fresh, "mail/send", args{"to": "bob", "subject": secret},
			[]string{`pass the reference as argument "body" instead`}},
		"a reference inside text": {fresh, "mail/send", args{"body": "See " + page.Reference() + "."},
			[]string{"give the reference as the whole argument, with no other text around it"}},
		"an allowed call": {fresh, "mail/send", `{}`, nil},
	} {
		if got := c.chat.WaysOn(t.Context(), request(c.tool, c.arguments)); !slices.Equal(got, c.want) {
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
