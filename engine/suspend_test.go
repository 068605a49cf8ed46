package engine_test

import (
	"errors"
	"maps"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/lattice"
)

// elsewhere returns the same session, in another process.
func (c chat) elsewhere() chat { return chat{must(engine.New(c.r.config)).Session(c.Name()), c.r} }

func TestAnotherProcessFinishesASuspendedCallOnce(t *testing.T) {
	r := newRig(t, files)
	c := r.chat()
	call := c.allows("web/fetch", args{"x": c.page(mail)})
	response := must(r.signed(web)(t.Context(), must(call.Suspend(t.Context(), "toolu/1"))))
	_, err := call.Run(t.Context(), bare)
	r.wantError(err, engine.ErrNotAllowed)
	_, err = r.chat().Resume(t.Context(), "toolu/1")
	r.wantError(err, engine.ErrNotAllowed)

	resumed := must(c.elsewhere().Resume(t.Context(), "toolu/1"))
	if got := must(resumed.Run(t.Context(), responding(response))).Label; got != web.Join(mail) ||
		resumed.ID() != call.ID() {
		t.Errorf("the result of %s is %s", resumed.ID(), got)
	}
	_, err = c.Resume(t.Context(), "toolu/1")
	r.wantError(err, engine.ErrNotAllowed)

	// The seal answers the first call's nonce, and no other.
	must(c.allows("web/fetch", nil).Suspend(t.Context(), "toolu/2"))
	if got := must(must(c.Resume(t.Context(), "toolu/2")).Run(t.Context(), responding(response))).Label; !got.IsTop() {
		t.Errorf("a replayed result is %s", got)
	}
}

func TestSuspendedWriteIsTrackedUntilItFinishes(t *testing.T) {
	r := newRig(t, files)
	c := r.chat()
	for _, key := range []string{"/finishes", "/waits"} {
		must(c.allows("fs/download", at(key)).Suspend(t.Context(), key))
		r.wantFile(key, web)
	}
	if _, err := c.allows("fs/read", nil).Suspend(t.Context(), "/waits"); err == nil {
		t.Error("two calls wait under one key")
	}
	must(must(c.elsewhere().Resume(t.Context(), "/finishes")).Run(t.Context(), bare))
	must(r.engine.Stores(t.Context()))[0].Unfinished[0].Paths[0] = "/the/caller's/own"
	waiting := must(r.engine.Stores(t.Context()))[0].Unfinished
	if len(waiting) != 1 || waiting[0].Paths[0] != "/waits" {
		t.Errorf("unfinished: %+v", waiting)
	}
	r.wantFile("/waits", web)
}

func TestDryRunSpendsQueuesAndTaintsNothing(t *testing.T) {
	database := counting(store.NewMemory())
	r := newRig(t, func(c *engine.Config) { c.Store = database })
	c := r.chat()
	c.read(c.page(web))
	r.approve(c.denial(engine.Tainted, "shell/reviewed", command).ID)
	writes, events := maps.Clone(database.swaps), len(r.events)
	r.wantError(c.DryRun(t.Context(), request("shell/reviewed", command)), engine.Tainted)
	r.wantError(c.DryRun(t.Context(), request("shell/reviewed", nil)), engine.Tainted)
	r.wantError(c.DryRun(t.Context(), request("memory/write", nil)), nil)
	if !maps.Equal(writes, database.swaps) || len(r.events) != events {
		t.Errorf("the writes went from %v to %v, and the events are %+v", writes, database.swaps, r.events[events:])
	}
	c.allows("shell/reviewed", command)
}

func TestResultThatTheModelHasSeenAlwaysRaisesTheContext(t *testing.T) {
	for _, unlabeled := range []rule.Quarantine{rule.Admit, rule.Drop, rule.Refetch, rule.HoldForReview} {
		r := newRig(t, files, func(c *engine.Config) { c.Policy.Unlabeled = unlabeled })
		r.download("/a")
		for name, c := range map[string]struct {
			see  func(chat) error
			want lattice.Label
		}{
			"expected": {
				func(c chat) error { return c.allows("fs/read", at("/a")).Expect(t.Context()) }, web,
			},
			"expected, and must be signed": {func(c chat) error {
				return c.allows("web/fetch", nil).Expect(t.Context())
			}, lattice.Top()},
			"run": {
				func(c chat) error { _, err := c.allows("web/fetch", nil).RunSeen(t.Context(), bare); return err },
				lattice.Top(),
			},
			"failed": {func(c chat) error {
				_, err := c.allows("fs/read", at("/a")).RunSeen(t.Context(), failingTool)
				if !errors.Is(err, engine.ErrToolFailed) {
					return errors.New("the failure was not reported")
				}
				return nil
			}, web},
			"ingested": {
				func(c chat) error { _, err := c.IngestSeen(t.Context(), "web/fetch", engine.Response{}); return err },
				lattice.Top(),
			},
		} {
			seer := r.chat()
			if err := c.see(seer); err != nil || seer.context() != c.want {
				t.Errorf("%v, %s: the context is %s (%v)", unlabeled, name, seer.context(), err)
			}
		}
	}
}
