package engine_test

import (
	"testing"

	"github.com/labelseal/labelseal/engine"
)

// Each way to say yes to a denial, which returns the request to make again.
var answers = map[string]func(c chat, denied engine.Request, denial *engine.Denial) engine.Request{
	"a consent": func(_ chat, denied engine.Request, denial *engine.Denial) engine.Request {
		denied.Consent = denial.Question().Yes()
		return denied
	},
	"another process's yes": func(c chat, denied engine.Request, denial *engine.Denial) engine.Request {
		other := must(engine.New(c.r.config))
		c.r.fleet.Must(other.Allow(c.r.Context(), must(other.Review(c.r.Context(), denial.ID))))
		return denied
	},
	"a signature": func(c chat, denied engine.Request, denial *engine.Denial) engine.Request {
		c.r.approve(denial.ID)
		return denied
	},
}

func TestYesIsVoidOnceWhatItWasGivenForHasChanged(t *testing.T) {
	for way, answer := range answers {
		for change, c := range map[string]struct {
			do     func(chat)
			passes bool
		}{
			"nothing":              {func(chat) {}, true},
			"another file":         {func(c chat) { c.r.download("/other") }, true},
			"the script":           {func(c chat) { c.r.download("/script") }, false},
			"the script, cleanly":  {func(c chat) { c.r.chat().hold("fs/write", at("/script"), bare) }, false},
			"the folder above":     {func(c chat) { c.r.chat().hold("fs/write", at("/"), bare) }, false},
			"a source of its kind": {func(c chat) { c.shown("web/other", nil, c.r.signed(web)) }, false},
		} {
			t.Run(way+"/"+change, func(t *testing.T) {
				r := newRig(t, withRules(actingRules))
				r.download("/script")
				asker := r.chat().after(web)
				again := answer(asker, request("fs/run", at("/script")), asker.denial(engine.Tainted, "fs/run", at("/script")))
				c.do(asker)
				if _, err := asker.Egress(t.Context(), again); (err == nil) != c.passes {
					t.Errorf("got %v", err)
				}
				if _, err := asker.Egress(t.Context(), again); err == nil {
					t.Error("the yes was used twice")
				}
			})
		}
	}
}

func TestApprovalDoesNotSurviveARewriteBeforeOrAfterTheCheck(t *testing.T) {
	r := newRig(t, withRules(actingRules))
	r.download("/script")
	c := r.chat()
	r.approve(c.denial(engine.Tainted, "fs/deploy", at("/script")).ID)
	r.download("/script")
	r.approve(c.denial(engine.Tainted, "fs/deploy", at("/script")).ID)
	allowed := c.allows("fs/deploy", at("/script"))
	r.download("/script")
	r.approve(r.wantStopped(allowed).ID)
	must(c.allows("fs/deploy", at("/script")).Run(t.Context(), bare))
}

func TestPlainYesDoesNotStandForAnApprover(t *testing.T) {
	r := newRig(t, withRules(askRules))
	c := r.chat().after(web)
	reviewed := must(r.engine.Review(t.Context(), c.denial(engine.Tainted, "pay/refund", `{"amount": 100}`).ID))
	reviewed.Denial.Asks = true
	r.wantError(r.engine.Allow(t.Context(), reviewed), engine.ErrNeedsApprover)
	c.denies(engine.Tainted, "pay/refund", `{"amount": 100}`)

	asked := c.denial(engine.Tainted, "mail/send", nil)
	r.fleet.Must(r.engine.Allow(t.Context(), must(r.engine.Review(t.Context(), asked.ID))))
	r.replaceIn(askRules, "mail/send: {on_deny: ask}", "mail/send: {on_deny: review}")
	r.wantError(c.answer(asked.Question().Yes(), "mail/send", nil), engine.Tainted)
}

func TestRejectionEndsAQuestion(t *testing.T) {
	r := newRig(t, withRules(askRules))
	c := r.chat().after(web)
	asked := c.denial(engine.Tainted, "mail/send", nil)
	r.fleet.Must(r.engine.Reject(t.Context(), asked.ID))
	r.wantError(c.answer(asked.Question().Yes(), "mail/send", nil), engine.Tainted)
	if c.denial(engine.Tainted, "mail/send", nil).Question() != nil {
		t.Error("it is asked again")
	}
}

func TestRewriteAtAnyStepOfAnApprovedCallStopsIt(t *testing.T) {
	atEveryStep(t, func(r *rig, interrupt func(first, other func())) {
		r.restart(withRules(actingRules))
		r.download("/script")
		c := r.chat()
		r.approve(c.denial(engine.Tainted, "fs/deploy", at("/script")).ID)
		var call *engine.Call
		interrupt(func() { call, _ = c.Egress(t.Context(), request("fs/deploy", at("/script"))) },
			func() { r.download("/script") })
		if _, err := call.Run(t.Context(), bare); err == nil {
			t.Error("the new script was run")
		}
	})
}

func TestQuestionEndsOnceAnythingThatItsCallMayRunIsWritten(t *testing.T) {
	r := newRig(t, withRules(actingRules))
	r.download("/work/a")
	failing, command := r.chat().allows("fs/write", at("/tmp/script")), request("fs/run", at("/work"))
	command.Program.Reads = []string{"/tmp"}
	denial := r.chat().EgressTurn(t.Context(), command)[0].Denial
	must(r.engine.Review(t.Context(), denial.ID))
	_, _ = failing.Run(t.Context(), failingTool) // though it may have written
	_, err := r.engine.Review(t.Context(), denial.ID)
	if r.wantError(err, engine.ErrUnknownDenial); len(must(r.engine.PendingReviews(t.Context()))) != 0 {
		t.Error("it is still listed")
	}
}
