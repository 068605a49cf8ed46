package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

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

func (c chat) holdJSON(label lattice.Label, text string) engine.Value {
	return must(c.Vouch(c.r.Context(), "vault", label, engine.Part{
		ContentType: engine.JSONValueType, Content: []byte(text),
	}))
}

func TestEachLookAtASecretJoinsItsReaders(t *testing.T) {
	const sinks = `sinks: {checked: {}, listed: {}, failing: {}, closed: {closed: true, arguments: {/x/a: {}}}}`
	r := newRig(t, under(sinks), func(c *engine.Config) {
		c.Policy.Sinks["checked"] = engine.Sink{Check: func(context.Context, []byte) error { return nil }}
		c.Directory.Audience = func(_ context.Context, tool string, _ []byte) (rule.Audience, error) {
			audience := map[string]rule.Audience{"listed": engine.SeenBy("alice")}
			return audience[tool], map[string]error{"failing": errStoreDown}[tool]
		}
	})
	for _, tool := range []string{"checked", "listed", "failing", "closed"} {
		for _, secret := range []string{`{"a": 1}`, `[1]`} {
			c := r.chat()
			_, _ = c.Egress(t.Context(), request(tool, args{"x": c.holdJSON(onlyFor("alice"), secret)}))
			if c.context() != onlyFor("alice") {
				t.Errorf("after %s of %s, the context is %s", tool, secret, c.context())
			}
		}
	}
	giver := r.chat()
	must(giver.Give(t.Context(), giver.holdJSON(onlyFor("alice"), `{"a": 1}`).ID+"/a", r.chat().Session))
	giver.wantContext(`{} for ["alice"]`)
}

func TestWhatAToolMustProveIsTopUntilItHas(t *testing.T) {
	c := newRig(t).chat()
	if label := c.allows("web/fetch", nil).Stated().Label; !label.IsTop() {
		t.Errorf("a tool that must sign is stated as %s", label)
	}
	c.r.fleet.Must(c.allows("local/annotated", nil).Expect(t.Context()))
	c.wantContext("TOP")
}

func TestSeenCallRunsOnlyOnce(t *testing.T) {
	call := newRig(t).chat().allows("local/clean", nil)
	must(call.RunSeen(t.Context(), bare))
	for _, spent := range []*engine.Call{call, nil, {}} {
		if _, err := spent.RunSeen(t.Context(), bare); !errors.Is(err, engine.ErrNotAllowed) {
			t.Errorf("got %v", err)
		}
		if spent != call && !errors.Is(spent.Expect(t.Context()), engine.ErrNotAllowed) {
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
	body := r.fleet.Seal(r.fleet.Sealer(testfleet.Key(t)),
		envelope.Header{Tool: "agents/a", Receiver: "agents/b"}, clean, "{}")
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
	for _, r.config.Agent = range []*engine.Agent{{Name: "agents/a"}, {Sealer: r.tools}} {
		if _, err := engine.New(r.config); err == nil {
			t.Error("an agent with no key, or with no name, was accepted")
		}
	}
}

func TestCallThatHasRunCannotBeSuspended(t *testing.T) {
	c := newRig(t).chat()
	call := c.allows("local/clean", nil)
	must(call.Run(t.Context(), bare))
	_, err := call.Suspend(t.Context(), "key")
	c.r.wantError(err, engine.ErrNotAllowed)
}

func TestCallThatCannotBeSealedIsNeitherSuspendedNorMade(t *testing.T) {
	c := newRig(t).agent("agents/a", func(c *engine.Config) { c.Agent.Sealer = &envelope.Sealer{} }).chat()
	if _, err := c.allows("agents/b", nil).Suspend(t.Context(), "key"); err == nil {
		t.Error("the call was suspended")
	}
	if _, err := c.allows("agents/b", nil).Run(t.Context(), bare); err == nil {
		t.Error("the call was made")
	}
}

func TestCallThatTheUserAllowsUsesUpItsPlan(t *testing.T) {
	c := newRig(t, withRules(strings.Replace(planRules, "plannable: true",
		"plannable: true\n    on_deny: ask", 1))).chat()
	c.plan("chat/post", post, "tone").after(web)
	angry := strings.Replace(post, "{", `{"tone": "angry", `, 1)
	calm := strings.Replace(post, "{", `{"tone": "calm", `, 1)
	c.r.wantError(c.answer(c.question("chat/post", angry).Yes(), "chat/post", angry), nil)
	c.denies(engine.Tainted, "chat/post", calm)
}

func TestPlanDoesNotCoverAnotherToolThatCanBePlanned(t *testing.T) {
	c := newRig(t, withRules(planRules)).chat().plan("disk/note", "{}").after(web)
	c.denies(engine.Tainted, "disk/run", "{}")
}

func TestCallDoesNotActOnALateWriteThatHasNotFinished(t *testing.T) {
	r := newRig(t, withRules(strings.Replace(actingRules, "entries: [path], on_deny: ask", "reads_store: cache", 1)))
	run := r.chat().allows("fs/run", nil)
	r.chat().allows("fs/download", at("/a"))
	_ = r.wantStopped(run)
}

func TestReaderWithTheNameOfAGroupIsNoGroup(t *testing.T) {
	newRig(t, under(withGroups)).chatThatRead("support").mayMail()
}

func TestEngineKeepsItsOwnCopyOfThePolicy(t *testing.T) {
	r := newRig(t, files, func(c *engine.Config) {
		c.Policy.Groups = map[string][]string{"all": {"ann"}}
		c.Policy.Sinks["t"] = engine.Sink{Cases: []rule.SinkCase{{When: maps.Clone(onX)}}}
	})
	given, before := r.config.Policy, r.engine.Policy().Digest()
	*given.Sinks["fs/download"].Writes = clean
	given.Groups["all"][0], given.Stores["disk"].Paths[0].Patterns[0] = "eve", "/other"
	clear(given.Sinks["t"].Cases[0].When)
	clear(given.Stores)
	if r.engine.Policy().Digest() != before {
		t.Errorf("it is now %+v", r.engine.Policy())
	}
}

func TestQuestionShowsAnAttachment(t *testing.T) {
	c, asked := newRig(t, withRules(askRules)).chat(), request("mail/send", nil)
	asked.Attachments = []engine.Attachment{{ID: c.holdJSON(web, "1234").ID}}
	if text := c.EgressTurn(t.Context(), asked)[0].Denial.Question().Text(); !strings.Contains(text, `"1234"`) {
		t.Errorf("the question is %s", text)
	}
}

func TestViewHasTheLabelsOfItsFields(t *testing.T) {
	source := rule.Statement{Label: web.Join(mail), Fields: rule.ListOf(rule.Field{At: "/id", Label: web})}
	if _, label := source.View([]byte(`{"id": 1}`), "ID", 1<<20, web); label != web {
		t.Errorf("it is %s", label)
	}
}

func TestResumedCallIsNotMadeAgain(t *testing.T) {
	c := newRig(t, quarantine(rule.Refetch)).chat()
	must(c.allows("web/fetch", nil).Suspend(t.Context(), "key"))
	_, err := must(c.Resume(t.Context(), "key")).Run(t.Context(), bare)
	if attempts := c.r.eventsOf(engine.IngestEvent); len(attempts) != 1 {
		t.Errorf("it took %d attempts: %v", len(attempts), err)
	}
}

func TestListedToolsEnvelopeFromAFileHasItsSignersFloor(t *testing.T) {
	r := newRig(t)
	sealed := r.fleet.Seal(r.fleet.Adapter("floored", mail, "*"), envelope.Header{Tool: "local/clean"}, clean, "x")
	if got := must(r.chat().Ingest(t.Context(), "local/clean", engine.Response{Body: sealed})).Label; got != mail {
		t.Errorf("it is %s", got)
	}
}

func TestWhatIsNotThereIsAnError(t *testing.T) {
	r := newRig(t)
	_, err := r.chat().Read(t.Context(), "v0/a")
	r.wantError(err, engine.UnknownValue)
	_, err = r.engine.Review(t.Context(), "d0")
	r.wantError(err, engine.ErrUnknownDenial)
	if _, listed := r.config.Policy.StatementFor("web/fetch", nil); listed {
		t.Error("a tool that must sign is listed")
	}
}

func TestValueIsPassedWholeOrNotAtAll(t *testing.T) {
	c := newRig(t).chat()
	parts := []envelope.Part{{Label: clean, Content: []byte("\xff")}}
	twoParts := c.hold("local/clean", nil, responding(engine.Response{Body: []byte("text"), Parts: parts}))
	for name, value := range map[string]any{
		"a part that is no text":    twoParts,
		"a member that is repeated": c.hold("local/clean", nil, answering(`{"a": 1, "a": 2}`)).Reference() + "/a",
		"a value nested too deeply": []any{c.holdJSON(clean, strings.Repeat("[", 9999)+strings.Repeat("]", 9999))},
	} {
		if err := c.DryRun(t.Context(), request("shell/exec", args{"x": value})); !errors.Is(err, engine.Argument) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if len(twoParts.Parts) != 2 {
		t.Errorf("a body and a part are %d parts", len(twoParts.Parts))
	}
	for _, text := range []string{`{"$labelseal": "%s", "more": "text"}`, `{"$labelseal": "%s"} and more`} {
		asked := request("shell/exec", args{"x": fmt.Sprintf(text, twoParts.Parts[0].ID)})
		if got := must(c.Egress(t.Context(), asked)).Arguments(); string(got) != string(asked.Arguments) {
			t.Errorf("%s is sent as %s", asked.Arguments, got)
		}
	}
}

func TestListedToolKeepsTheLabelOfAnAnswerThatIsAmiss(t *testing.T) {
	r := newRig(t)
	for name, seal := range map[string]func(nonce []byte) []byte{
		"another tool's name": func(nonce []byte) []byte {
			return r.fleet.Seal(r.tools, envelope.Header{Tool: "web/fetch", Nonce: nonce}, web, "x")
		},
		"a part too many": func(nonce []byte) []byte {
			sealed := r.fleet.Seal(r.tools, envelope.Header{Tool: "local/clean", Nonce: nonce}, web, "x")
			return append(sealed[:len(sealed)-3], "\x82\x41x\x41y"...) // in CBOR, the list of x and y
		},
	} {
		got := r.chat().hold("local/clean", nil,
			func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
				return engine.Response{Body: seal(attempt.Nonce)}, nil
			})
		if got.Label != web {
			t.Errorf("with %s, it is %s", name, got.Label)
		}
	}
}

func TestLateWriteStopsACallUnderTheRuleThatClearedIt(t *testing.T) {
	for old, replacement := range map[string]string{
		"on_deny: ask": "tolerates: [web]", "sinks:": "mode: audit\nsinks:",
	} {
		r := newRig(t, withRules(actingRules))
		run := r.chat().allows("fs/run", at("/a"))
		r.download("/a")
		r.replaceIn(actingRules, old, replacement)
		if r.wantStopped(run).Audited {
			t.Error("a call that was stopped is recorded as one that went out")
		}
	}
}
