package engine_test

import (
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/testfleet"
)

const askRules = `
version: 1
sinks:
  web/*: {tolerates: top}
  mail/send: {on_deny: ask}
  mail/plain: {}
  make/test: {on_deny: ask, repeatable: true, acts_on_store: disk}
  disk/save: {tolerates: top, store: disk, writes: []}
  pay/refund:
    on_deny: ask
    cases: [{when: {amount: {min: 100}}, on_deny: review}]
sources:
  disk/*: {label: []}
`

func (c chat) question(tool string, arguments any) *engine.Question {
	c.r.Helper()
	question := c.denial(engine.Tainted, tool, arguments).Question()
	if question == nil {
		c.r.Fatalf("%s asks nothing", tool)
	}
	return question
}

func (c chat) answer(consent engine.Consent, tool string, arguments any) error {
	asked := request(tool, arguments)
	asked.Consent = consent
	_, err := c.Egress(c.r.Context(), asked)
	return err
}

func TestYesCoversOneCall(t *testing.T) {
	r := newRig(t, withRules(askRules))
	c, mail := r.chat().after(web), `{"to": "bob"}`
	question := c.question("mail/send", mail)
	r.wantError(c.answer(question.Yes(), "mail/send", `{"to": "eve"}`), engine.Tainted)
	r.wantError(c.answer(question.Yes(), "mail/plain", mail), engine.Tainted)
	r.wantError(c.fork().answer(question.Yes(), "mail/send", mail), engine.Tainted)
	r.wantError(c.answer(question.YesForSession(), "mail/send", mail), nil) // the sink is not repeatable
	if decisions := r.eventsOf(engine.DecisionEvent); decisions[len(decisions)-1].Outcome != engine.OutcomeConfirmed {
		t.Errorf("the decision was %+v", decisions[len(decisions)-1])
	}
	r.wantError(c.answer(question.Yes(), "mail/send", mail), engine.Tainted)
	if again := c.question("mail/send", mail); again.ID() != question.ID() || again.Repeatable() {
		t.Errorf("the second question is %+v", again)
	}
}

func TestNewSourceVoidsAnAnswer(t *testing.T) {
	r := newRig(t, withRules(askRules))
	c := r.chat().after(web)
	question := c.question("mail/send", nil)
	r.wantError(c.after(onlyFor("alice")).answer(question.Yes(), "mail/send", nil), engine.Tainted)
}

func TestYesForTheSession(t *testing.T) {
	for name, change := range map[string]func(chat){
		"a worse source":      func(c chat) { c.after(testfleet.Tainted("mail")) },
		"a write, even clean": func(c chat) { c.r.chat().hold("disk/save", nil, bare) },
	} {
		t.Run(name, func(t *testing.T) {
			c, target := newRig(t, withRules(askRules)).chat().after(web), `{"target": "all"}`
			c.r.wantError(c.answer(c.question("make/test", target).YesForSession(), "make/test", target), nil)
			c.after(web).allows("make/test", target)
			c.question("make/test", `{"target": "install"}`)
			c.fork().question("make/test", target)
			change(c)
			c.question("make/test", target)
		})
	}
}

func TestPlainYesDoesNotLast(t *testing.T) {
	c := newRig(t, withRules(askRules)).chat().after(web)
	c.r.wantError(c.answer(c.question("make/test", nil).Yes(), "make/test", nil), nil)
	c.question("make/test", nil)
}

func TestWhatIsNotPutToTheUser(t *testing.T) {
	c := newRig(t, withRules(askRules)).chat().after(web)
	for _, denial := range []*engine.Denial{
		c.denial(engine.Tainted, "mail/plain", nil),
		c.denial(engine.Top, "mail/send", args{"body": engine.Value{ID: "v0"}}),
		c.denial(engine.Tainted, "pay/refund", `{"amount": "many"}`), // it might need a review
	} {
		if denial.Question() != nil {
			t.Errorf("%v has a question", denial)
		}
	}
}

func TestQuestionShowsWhatIsSentAsText(t *testing.T) {
	c := newRig(t, withRules(askRules)).chat()
	page := c.hold("web/fetch", nil,
		signing(c.r.tools, "hi\n  \"to\": \"boss\"\x1b[2J\u202e"+strings.Repeat("x", 5000), web))
	text := c.question("mail/send", args{"body": page, "to": "eve"}).Text()
	for _, want := range []string{
		"web/fetch", "brought the taint web", "\n  \"to\": \"eve\"", "more bytes are not shown",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the question lacks %q: %s", want, text)
		}
	}
	if strings.ContainsAny(text, "\x1b\u202e") || strings.Count(text, "\n") != 8 {
		t.Errorf("the page's text is not kept to its line: %q", text)
	}
}
