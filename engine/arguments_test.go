package engine_test

import (
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
)

func parsed(text string) engine.Policy { return must(policy.Parse([]byte("version: 1\n" + text))) }

// under gives a rig this policy.
func under(text string) func(*engine.Config) {
	return func(c *engine.Config) { c.Policy = parsed(text) }
}

func answering(body string) engine.Tool { return responding(engine.Response{Body: []byte(body)}) }

// shown runs a call, and returns what the model is given.
func (c chat) shown(tool string, arguments any, run engine.Tool) engine.Content {
	c.r.Helper()
	content, err := c.allows(tool, arguments).RunAndRead(c.r.Context(), run)
	c.r.fleet.Must(err)
	return content
}

func TestNestedRecipientsAreChecked(t *testing.T) {
	for _, name := range []string{"/message/to", "message.to", "message/to", "$.message.to"} {
		c := newRig(t, under(`sinks:
  web/*: {tolerates: top}
  mail/send: {audience: [alice], recipients: ["`+name+`"]}
  mail/fixed: {audience: [alice], arguments: {"`+name+`": {one_of: [alice]}}}`)).chat()
		c.read(c.page(onlyFor("alice")))
		c.allows("mail/send", `{"message": {"to": "alice"}}`)
		c.allows("mail/fixed", `{"message": {"to": "alice"}}`)
		for _, arguments := range []string{
			`{"message": {"to": "eve"}}`, `{"message": {"To": "eve"}}`, `{"Message": {"to": "eve"}}`,
			`{"message": [{"to": "eve"}]}`, `{"message": "{\"to\": \"eve\"}"}`,
		} {
			c.denies(engine.Reader, "mail/send", arguments)
			c.denies(engine.Argument, "mail/fixed", arguments)
		}
	}
}

func TestNullAndBlankRecipientsNameNobody(t *testing.T) {
	c := newRig(t).chat()
	c.read(c.page(onlyFor("alice")))
	for _, bcc := range []string{`null`, `""`, `[""]`} {
		c.allows("mail/send", `{"to": "alice", "bcc": `+bcc+`}`)
		c.denies(engine.Reader, "mail/send", `{"bcc": `+bcc+`}`) // with no recipient, it is public
	}
}

func TestOneOfTakesNumbersAndBooleans(t *testing.T) {
	c := newRig(t, under(`sinks: {a: {arguments: {n: {one_of: [10, 20]}, b: {one_of: [False]}}}}`)).chat()
	for _, arguments := range []string{
		`{"n": 10}`, `{"n": "10"}`, `{"n": [2e1, 10.0]}`, `{"b": false}`, `{"n": null}`,
	} {
		c.allows("a", arguments)
	}
	for _, arguments := range []string{
		`{"n": 11}`, `{"n": 10.000000000000000000001}`, `{"n": true}`, `{"b": true}`, `{"b": 0}`,
	} {
		c.denies(engine.Argument, "a", arguments)
	}
}

func TestRunAndReadHonoursHold(t *testing.T) {
	c := newRig(t, under("sinks: {shell/exec: {}, a: {hold: true}, b: {}}\n"+
		"sources: {a: {label: [web]}, b: {label: [web], hold: true}}")).chat()
	for _, tool := range []string{"a", "b"} {
		reference := string(c.shown(tool, nil, answering("a page")).Parts[0].Content)
		if !strings.HasPrefix(reference, "$labelseal:v") {
			t.Fatalf("the model was given %q", reference)
		}
		c.allows("shell/exec", nil)
	}
}

func TestReferenceInQuotesIsResolved(t *testing.T) {
	c := newRig(t).chat()
	id := c.page(web).ID
	for _, text := range []string{"$labelseal:" + id, `{"$labelseal": "` + id + `"}`} {
		if sent := string(c.allows("any/taint", args{"x": []string{text}}).Arguments()); sent != `{"x":["text"]}` {
			t.Errorf("sent %s", sent)
		}
		c.denies(engine.Tainted, "shell/exec", args{"x": text})
	}
	c.denies(engine.Argument, "any/taint", args{"x": "See $labelseal:" + id + "."})
	c.denies(engine.Argument, "web/post", args{"x": "$labelseal:v1"})
	c.allows("shell/exec", args{"x": "A reference looks like $labelseal:v00000000000000000000."})
}

func TestRaisingASourceReachesWhatWasRead(t *testing.T) {
	const rules = "sinks: {shell/exec: {}, wiki/*: {}}\nsources: {wiki/*: {label: LABEL}}"
	r := newRig(t, under(strings.Replace(rules, "LABEL", "[]", 1)))
	c := r.chat()
	c.shown("wiki/get", nil, answering("text"))
	for label, reason := range map[string]engine.Reason{"[web]": engine.Tainted, "TOP": engine.Top} {
		r.config.Policy = parsed(strings.Replace(rules, "LABEL", label, 1))
		chat{must(engine.New(r.config)).Session(c.Name()), r}.denies(reason, "shell/exec", nil)
	}
	c.allows("shell/exec", nil)
	r.fleet.Must(r.engine.SetPolicy(t.Context(), parsed(strings.Replace(rules, "LABEL", "[web]", 1))))
	c.denies(engine.Tainted, "shell/exec", nil)
}
