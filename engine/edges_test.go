package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

func numbered(prefix string, count int) (all []string) {
	for n := range count {
		all = append(all, fmt.Sprint(prefix, n))
	}
	return all
}

func TestLimitsOfHoldsPlansGroupsAndPointers(t *testing.T) {
	c := newRig(t, withRules(planRules), func(c *engine.Config) {
		c.MaxBytes = 2000
		c.Directory.Members = func(context.Context, string) ([]string, error) { return nil, nil }
		c.Policy.Groups = map[string][]string{"all": numbered("group:g", 1024)}
	}).chat()
	c.r.wantError(c.HoldResults(t.Context(), numbered("web/t", 65)...), engine.ErrTooManyHeldTools)
	c.r.wantError(c.tryPlan("chat/post", post, numbered("a", 33)...), engine.ErrNotPlannable)

	large := c.hold("disk/save", nil, answering(`[1, "`+strings.Repeat("x", 1900)+`"]`)).Reference()
	c.allows("web/post", args{"x": slices.Repeat([]string{large + "/0"}, 8)})
	c.denies(engine.Argument, "web/post", args{"x": slices.Repeat([]string{large + "/0"}, 9)})

	c.after(onlyFor("group:all")).denies(engine.LookupFailed, "chat/post", post)
}

func TestPlanAndConsentCountOnlyWhileThePolicyAllowsThem(t *testing.T) {
	c := newRig(t, withRules(planRules)).chat().planPost().after(web)
	c.r.replaceIn(planRules, "plannable: true", "plannable: false")
	c.denies(engine.Tainted, "chat/post", post)

	c = newRig(t, withRules(askRules)).chat().after(web)
	for _, tool := range []string{"make/test", "mail/send"} {
		c.r.wantError(c.answer(c.question(tool, nil).YesForSession(), tool, nil), nil)
	}
	c.r.replaceIn(askRules, "repeatable: true", "repeatable: false")
	c.question("make/test", nil)
	c.r.replaceIn(askRules, "{on_deny: ask}", "{on_deny: ask, repeatable: true}")
	c.question("mail/send", nil)

	if (chat{c.r.engine.Session("lost"), c.r}).denial(engine.Top, "make/test", nil).Question().Repeatable() {
		t.Error("a lost session is offered a yes that lasts")
	}
}

func TestEachLookAtASecretJoinsItsReaders(t *testing.T) {
	const sinks = `sinks: {checked: {}, listed: {}, failing: {}, closed: {closed: true, arguments: {/x/a: {}}}}`
	r := newRig(t, under(sinks), func(c *engine.Config) {
		c.Policy.Sinks["checked"] = engine.Sink{Check: func(context.Context, []byte) error { return nil }}
		c.Directory.Audience = func(_ context.Context, tool string, _ []byte) (engine.Audience, error) {
			audience := map[string]engine.Audience{"listed": engine.SeenBy("alice")}
			return audience[tool], map[string]error{"failing": errStoreDown}[tool]
		}
	})
	secretIn := func(c chat) engine.Value {
		part := engine.Part{ContentType: engine.JSONValueType, Content: []byte(`{"a": 1}`)}
		return must(c.Vouch(t.Context(), "vault", onlyFor("alice"), part))
	}
	for _, tool := range []string{"checked", "listed", "failing", "closed"} {
		c := r.chat()
		_, _ = c.Egress(t.Context(), request(tool, args{"x": secretIn(c)}))
		if c.context() != onlyFor("alice") {
			t.Errorf("after %s, the context is %s", tool, c.context())
		}
	}
	giver := r.chat()
	must(giver.Give(t.Context(), secretIn(giver).ID+"/a", r.chat().Session))
	giver.wantContext(`{} for ["alice"]`)
}

func TestWhatAToolMustProveIsTopUntilItHas(t *testing.T) {
	c := newRig(t).chat()
	if label, _ := c.allows("web/fetch", nil).Stated(); !label.IsTop() {
		t.Errorf("a tool that must sign is stated as %s", label)
	}
	c.r.fleet.Must(c.allows("local/annotated", nil).Expect(t.Context(), time.Time{}))
	c.wantContext("TOP")
}

func TestSeenCallRunsOnlyOnce(t *testing.T) {
	call := newRig(t).chat().allows("local/clean", nil)
	must(call.RunSeen(t.Context(), bare))
	for _, spent := range []*engine.Call{call, nil, {}} {
		if _, err := spent.RunSeen(t.Context(), bare); !errors.Is(err, engine.ErrNotCleared) {
			t.Errorf("got %v", err)
		}
		if spent != call && !errors.Is(spent.Expect(t.Context(), time.Time{}), engine.ErrNotCleared) {
			t.Error("a call that was never cleared is expected")
		}
	}
}

func TestToolCannotWriteAReference(t *testing.T) {
	forged := responding(engine.Response{Body: []byte("$labelseal:v1"), ContentType: engine.ReferenceType})
	if got := newRig(t).chat().shown("local/clean", nil, forged).Parts[0].ContentType; got == engine.ReferenceType {
		t.Errorf("the result is %s", got)
	}
}

func TestFieldsDoNotLowerACaseThatIsTop(t *testing.T) {
	c := newRig(t, under(`sinks: {t: {}}
sources: {t: {label: [web], fields: [{at: /id, label: []}], cases: [{when: {x: {min: 1}}, label: TOP}]}}`)).chat()
	c.wantShown(c.shown("t", `{"x": 1}`, answering(`{"id": 1}`)), "$labelseal:ID")
}

func TestRaisingOneOfTwinCasesReachesWhatWasRead(t *testing.T) {
	const twins = `{version: 1, sinks: {t: {}},
  sources: {t: {cases: [{when: {x: {min: 1}}, label: []}, {when: {x: {min: 1}}, label: []}]}}}`
	c := newRig(t, withRules(twins)).chat()
	c.shown("t", `{"x": 1}`, bare)
	c.r.replaceIn(twins, "label: []", "label: [web]")
	c.wantContext("{web}")
}

func TestForgedRequestNamesNoSender(t *testing.T) {
	r := newRig(t)
	body := r.fleet.Seal(r.fleet.Sealer(testfleet.Key(t)), envelope.Header{Tool: "agents/a", Receiver: "agents/b"}, clean, "{}")
	task, from, err := r.agent("agents/b").chat().Receive(t.Context(), engine.Response{Body: body})
	if err != nil || from != "" || !task.Label.IsTop() {
		t.Errorf("from %q, labelled %s: %v", from, task.Label, err)
	}
}

func TestRequestCarriesUnsignedSourcesInItsLabel(t *testing.T) {
	r := newRig(t)
	for _, label := range []lattice.Label{web, lattice.Top()} {
		sender := r.agent(fmt.Sprint("agents/a", label.IsTop())).chat()
		sender.read(must(sender.Vouch(t.Context(), "prompt", label, engine.Part{})))
		sealed := must(envelope.Inspect(sender.handOff("agents/b", nil)))
		if sealed.ClaimedLabel() != label || sealed.Sources != nil {
			t.Errorf("it is labelled %s, and names %v", sealed.ClaimedLabel(), sealed.Sources)
		}
	}
	r.config.Agent = &engine.Agent{Name: "agents/a"}
	if _, err := engine.New(r.config); err == nil {
		t.Error("an agent with no key was accepted")
	}
}

func TestCallThatHasRunCannotBeSuspended(t *testing.T) {
	c := newRig(t).chat()
	call := c.allows("local/clean", nil)
	must(call.Run(t.Context(), bare))
	_, err := call.Suspend(t.Context(), "key")
	c.r.wantError(err, engine.ErrNotCleared)
}

func TestCallThatCannotBeSealedCannotBeSuspended(t *testing.T) {
	c := newRig(t).agent("agents/a", func(c *engine.Config) { c.Agent.Sealer = &envelope.Sealer{} }).chat()
	if _, err := c.allows("agents/b", nil).Suspend(t.Context(), "key"); err == nil {
		t.Error("the call was suspended")
	}
}
