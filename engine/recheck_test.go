package engine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/labelseal/labelseal/engine"
)

const actingRules = `
version: 1
sinks:
  web/*: {tolerates: top}
  fs/download: {tolerates: top, store: disk, writes: [web], entries: [path]}
  fs/write: {tolerates: top, store: disk, writes: [], entries: [path]}
  fs/run: {acts_on_store: disk, entries: [path], on_deny: ask}
  fs/deploy: {acts_on_store: disk, store: disk, writes: [], entries: [path], on_deny: review}
  fs/install: {acts_on_store: disk, store: disk, writes: [web], entries: [path]}
  fs/build: {acts_on_store: disk, store: disk, writes: [], entries: [path], plannable: true}
sources:
  fs/*: {label: []}
`

func (r *rig) wantStopped(call *engine.Call) *engine.Denial {
	r.Helper()
	_, err := call.Run(r.Context(), func(context.Context, engine.Attempt) (engine.Response, error) {
		r.Error("the call was made")
		return engine.Response{}, nil
	})
	denial, _ := errors.AsType[*engine.Denial](err)
	if !errors.Is(err, engine.Tainted) || !must(r.engine.Denial(r.Context(), denial.ID)).Offenders[0].ActedOn {
		r.Fatalf("got %v, want a denial for what the store holds", err)
	}
	return denial
}

func TestCallDoesNotActOnWhatWasWrittenAfterItsCheck(t *testing.T) {
	t.Run("by another session", func(t *testing.T) {
		r := newRig(t, withRules(actingRules))
		run := r.chat().allows("fs/run", at("/a"))
		r.download("/a")
		_ = r.wantStopped(run)
	})
	t.Run("by a call of its turn that also acts", func(t *testing.T) {
		r := newRig(t, withRules(actingRules))
		verdicts := r.chat().EgressTurn(t.Context(), request("fs/run", at("/a")), request("fs/install", at("/a")))
		must(verdicts[1].Call.Run(t.Context(), bare))
		_ = r.wantStopped(verdicts[0].Call)
	})
	t.Run("by the context that a plan waived", func(t *testing.T) {
		r := newRig(t, withRules(actingRules))
		c := r.chat().plan("fs/build", `{"path": "/a"}`).after(web)
		build := c.allows("fs/build", at("/a"))
		c.hold("fs/write", at("/a"), bare)
		_ = r.wantStopped(build)
	})
	t.Run("or could have been", func(t *testing.T) {
		r := newRig(t, withRules(actingRules))
		run := r.chat().allows("fs/run", at("/a"))
		r.store.failGet.Store(new("store"))
		_, err := run.Run(t.Context(), failingTool)
		r.wantError(err, engine.StoreFailed)
	})
}

func TestDenialForALateWriteCanBeAppealed(t *testing.T) {
	r := newRig(t, withRules(actingRules))
	c := r.chat()
	run, deploy := c.allows("fs/run", at("/a")), c.allows("fs/deploy", at("/a"))
	r.download("/a")

	reviewed := r.wantStopped(deploy)
	if !reviewed.Review {
		t.Fatalf("there is no review of %v", reviewed)
	}
	question := r.wantStopped(run).Question()
	if question == nil {
		t.Fatal("there is no question")
	}
	r.wantError(c.answer(question.Yes(), "fs/run", at("/a")), nil)
	r.approve(reviewed.ID)
	must(c.allows("fs/deploy", at("/a")).Run(t.Context(), bare))
}

func TestHarmlessWriteAfterTheCheckStopsNothing(t *testing.T) {
	r := newRig(t, withRules(actingRules))
	run, install := r.chat().allows("fs/run", at("/a")), r.chat().allows("fs/install", at("/b"))
	r.download("/elsewhere")
	r.save("/a", clean)
	r.save("/b", clean) // this copies the label that the install has listed
	planned := r.chat().plan("fs/build", `{"path": "/c"}`).after(web).allows("fs/build", at("/c"))

	c, agreed := r.chat(), request("fs/run", at("/elsewhere"))
	agreed.Consent = c.question("fs/run", at("/elsewhere")).Yes()
	for _, call := range []*engine.Call{run, install, planned, must(c.Egress(t.Context(), agreed))} {
		_, err := call.Run(t.Context(), bare)
		r.wantError(err, nil)
	}

	r = newRig(t, withRules(actingRules), auditMode)
	run = r.chat().allows("fs/run", at("/a"))
	r.download("/a")
	must(run.Run(t.Context(), bare))
}
