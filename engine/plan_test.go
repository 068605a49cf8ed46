package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

const planRules = `
version: 1
sinks:
  web/*: {tolerates: top}
  chat/post:
    plannable: true
    recipients: [channel]
    arguments:
      body: {tolerates: [web], required: true}
      anything: {tolerates: top}
      quote: {tolerates: [mail]}
      source: {tolerates: [web], links: true}
      card: {tolerates: [web]}
      /card/url: {host: [docs.corp.example]}
      cc: {tolerates: [web], is: email}
      bcc: {tolerates: [web], one_of: ["*@corp.example"]}
      at: {tolerates: [web], is: time}
      tone: {tolerates: [web], one_of: [calm]}
  chat/pay:
    plannable: true
    arguments: {amount: {tolerates: [web]}}
    cases: [{when: {amount: {min: 100}}, plannable: false}]
  chat/plain: {}
  chat/listed:
    plannable: true
    on_deny: ask
    cases: [{when: {channel: {one_of: [general]}}, arguments: {channel: {tolerates: [web]}, body: {tolerates: [web]}}}]
  chat/any: {plannable: true, tolerates: ["*"]}
  disk/save: {tolerates: ["*"], store: disk, writes: []}
  disk/note: {plannable: true, store: disk, writes: []}
  disk/run: {plannable: true, acts_on_store: disk}
sources:
  disk/*: {label: []}
`

func withRules(text string) func(*engine.Config) {
	return func(c *engine.Config) { c.Policy = must(policy.Parse([]byte(text))) }
}

func (c chat) tryPlan(tool, arguments string, open ...string) error {
	return c.Plan(c.r.Context(), engine.PlannedCall{Tool: tool, Arguments: []byte(arguments), Open: open})
}

func (c chat) plan(tool, arguments string, open ...string) chat {
	c.r.Helper()
	c.r.fleet.Must(c.tryPlan(tool, arguments, open...))
	return c
}

func (c chat) planPost() chat { return c.plan("chat/post", `{"channel": "general"}`, "body") }

func (c chat) after(label lattice.Label) chat {
	c.read(c.page(label))
	return c
}

const post = `{"body": "a summary", "channel": "general"}`

func TestPlannedCallPassesOnceAfterATaint(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat().planPost().after(web)
	r.fleet.Must(c.DryRun(t.Context(), request("chat/post", post))) // which spends nothing
	if call := c.allows("chat/post", post); call.Label() != web || call.Overridden() != nil {
		t.Errorf("the call has the label %v, and overrode %v", call.Label(), call.Overridden())
	}
	if decisions := r.eventsOf(engine.DecisionEvent); decisions[len(decisions)-1].Outcome != engine.OutcomePlanned {
		t.Errorf("the decision was %+v", decisions[len(decisions)-1])
	}
	c.denies(engine.Tainted, "chat/post", post)
}

func TestPlanCoversOnlyItsOwnCall(t *testing.T) {
	c := newRig(t, withRules(planRules)).chat().planPost().after(web)
	for _, arguments := range []string{
		`{"body": "x", "channel": "random"}`, `{"body": "x"}`, `{"body": "x", "channel": ["general"]}`,
		`{"body": "x", "channel": "general", "cc": "eve"}`, `{"body": "x", "channel": "general", "Body": "y"}`,
	} {
		c.denies(engine.Tainted, "chat/post", arguments)
	}
	c.denies(engine.Tainted, "chat/pay", post)
	c.fork().denies(engine.Tainted, "chat/post", post)
	attached := request("chat/post", post)
	attached.Attachments = []engine.Attachment{{ID: c.page(clean).ID, Argument: "file"}}
	c.r.wantError(c.DryRun(t.Context(), attached), engine.Tainted)
	c.allows("chat/post", `{"channel":"\u0067eneral","body":"x"}`) // none of those spent it
}

func TestPlanComparesReferencesAsWritten(t *testing.T) {
	c := newRig(t, withRules(planRules)).chat().plan("chat/post", `{"channel": "text"}`, "body").after(web)
	c.denies(engine.Tainted, "chat/post", args{"body": "x", "channel": c.page(clean)}) // which holds "text"
}

func TestPlanWaivesOnlyTaintsThatEachOpenArgumentTolerates(t *testing.T) {
	r, mail := newRig(t, withRules(planRules)), testfleet.Tainted("mail")
	r.chat().planPost().after(mail).denies(engine.Tainted, "chat/post", post)
	r.chat().plan("chat/post", `{}`, "body", "anything").after(mail).denies(engine.Tainted, "chat/post", `{"body": "x"}`)
	r.chat().plan("chat/post", post).after(mail).allows("chat/post", post)
}

func TestPlanWaivesNothingElse(t *testing.T) {
	r := newRig(t, withRules(planRules))
	r.chat().planPost().after(must(web.OnlyFor("alice"))).denies(engine.Reader, "chat/post", post)
	r.chat().plan("chat/post", post).after(lattice.Top()).denies(engine.Top, "chat/post", post)
	r.chat().plan("chat/post", post, "anything").after(lattice.Top()).denies(engine.Top, "chat/post", post)
	r.chat().plan("chat/post", post, "anything").after(onlyFor("alice")).denies(engine.Reader, "chat/post", post)
	r.chat().plan("chat/post", `{"body": "x"}`, "tone").after(web).denies(engine.Argument, "chat/post",
		`{"body": "x", "tone": "loud"}`)

	c := r.chat().planPost().after(web)
	c.denies(engine.Tainted, "chat/post", args{"channel": "general", "body": c.page(testfleet.Tainted("mail"))})

	c = r.chat().plan("disk/run", `{}`).after(web)
	c.hold("disk/save", nil, bare)
	if denial := c.denial(engine.Tainted, "disk/run", nil); !denial.Offenders[0].ActedOn {
		t.Errorf("the denial blames %+v", denial.Offenders)
	}
}

func TestEarlierSourcesAreJudgedAgainAtUse(t *testing.T) {
	const raised = "  wiki/*: {label: [web]}\n"
	rules := strings.Replace(planRules, "sinks:\n", "sinks:\n  wiki/*: {}\n", 1)
	r := newRig(t, withRules(rules+"  wiki/*: {label: []}\n"))
	c := r.chat()
	c.read(c.hold("wiki/read", nil, bare))
	c.planPost().after(web)
	r.fleet.Must(r.engine.SetPolicy(t.Context(), must(policy.Parse([]byte(rules+raised)))))
	denial := c.denial(engine.Tainted, "chat/post", post)
	if len(denial.Offenders) != 1 || denial.Offenders[0].Tool != "wiki/read" {
		t.Errorf("the denial blames %+v", denial.Offenders)
	}
}

func TestPlannedWriteCarriesThePresentContext(t *testing.T) {
	r := newRig(t, withRules(planRules))
	r.chat().plan("disk/note", `{}`).after(web).hold("disk/note", nil, bare)
	if got := must(r.engine.DescribeStore(t.Context(), "disk", "")).Label; got != web {
		t.Errorf("the store is %v", got)
	}
}

func TestWhatCannotBePlanned(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat()
	for _, err := range []error{
		c.tryPlan("chat/plain", `{}`), c.tryPlan("chat/unlisted", `{}`), c.tryPlan("chat/post", `[]`),
		c.tryPlan("chat/post", post, "body"), c.tryPlan("chat/post", `{}`, "/body"),
		c.tryPlan("chat/pay", `{}`, "amount"), // the case might hold
		c.tryPlan("chat/post", fmt.Sprintf(`{"body": %q}`, strings.Repeat("x", 64<<10))),
	} {
		r.wantError(err, engine.ErrNotPlannable)
	}
	r.wantError(c.tryPlan("chat/post", `{}`), engine.Argument) // the body is neither given nor open
	for range 64 {
		c.planPost()
	}
	r.wantError(c.tryPlan("chat/post", post), engine.ErrNotPlannable)

	late := r.chat().after(web)
	r.wantError(late.tryPlan("chat/post", post), engine.Tainted)
	late.denies(engine.Tainted, "chat/post", post)
}

func TestRefusedPlanIsNotKeptInAuditMode(t *testing.T) {
	r := newRig(t, withRules(planRules), auditMode)
	c := r.chat().after(web).planPost()
	r.fleet.Must(r.engine.SetPolicy(t.Context(), must(policy.Parse([]byte(planRules)))))
	c.denies(engine.Tainted, "chat/post", post)
	if plans := r.eventsOf(engine.PlanEvent); len(plans) != 1 || plans[0].Outcome != engine.OutcomeAudited {
		t.Errorf("the events are %+v", plans)
	}
}

func TestCallThatNeedsNoPlanStillSpendsIt(t *testing.T) {
	c := newRig(t, withRules(planRules)).chat().planPost()
	c.allows("chat/post", post)
	c.after(web).denies(engine.Tainted, "chat/post", post)
}

func TestPlanExpiresWithHeldValues(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat().planPost()
	r.fleet.Advance(59 * time.Minute)
	c.plan("chat/pay", `{"amount": 1}`).after(web) // which keeps the record alive
	r.fleet.Advance(time.Minute)
	c.denies(engine.Tainted, "chat/post", post)
	c.allows("chat/pay", `{"amount": 1}`)
}

func TestOneOfFiftyRacingUsesOfAPlanWins(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat().planPost().after(web)
	var wins atomic.Int32
	var racers sync.WaitGroup
	for range 50 {
		replica := must(engine.New(r.config)).Session(c.Name())
		racers.Go(func() {
			if _, err := replica.Egress(t.Context(), request("chat/post", post)); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, engine.Tainted) {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); wins.Load() != 1 {
		t.Errorf("%d calls passed", wins.Load())
	}
}

func TestPlanThatCannotBeSpentDenies(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat().planPost().after(web)
	r.store.failSwap.Store(new("plans"))
	c.denies(engine.StoreFailed, "chat/post", post)
}

func TestStoredPlans(t *testing.T) {
	const stored = `{"plans":[{"id":"d1","tool":"chat/post","arguments":{"channel":"general"},"open":["body"],` +
		`"mark":1,"expires":"2200-01-01T00:00:00Z"}]}`
	for record, want := range map[string]error{
		stored: nil, strings.Replace(stored, `"mark":1,`, "", 1): engine.Tainted,
	} {
		r := newRig(t, withRules(planRules))
		c := r.chat().planPost().after(web)
		key := store.Key{Kind: "plans", ID: must(r.store.List(t.Context(), "plans"))[0]}
		r.overwrite(key, func([]byte) []byte { return []byte(record) })
		r.wantError(c.DryRun(t.Context(), request("chat/post", post)), want)
		r.fleet.Must(c.End(t.Context()))
		if left := must(r.store.List(t.Context(), "plans")); len(left) != 0 {
			t.Errorf("an ended session left plans: %q", left)
		}
	}
}
