package eino_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudwego/eino/components/tool"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/sqlstore"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/guard/eino"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

var (
	fetch = calls("web__fetch", "{}")
	ask   = calls("act__ask", `{"to":"ann"}`)
)

const fetched, asked = "web__fetch{}", `act__ask{"to":"ann"}`

func isTop(source flow.Influence) bool { return source.Label.IsTop() }

func TestOnlyAYesMakesTheCall(t *testing.T) {
	r := newRig(t, fetch, ask, ask)
	e := r.waits(1, r.run())
	if got := e.waiting[0]; got.Tool != "act/ask" || !got.Repeatable || !strings.Contains(got.Text, `"ann"`) {
		t.Errorf("it asks %+v", got)
	}
	for _, unclear := range []any{nil, true, "yes", eino.Answer("")} {
		e = r.waits(1, r.resume(e.answer(unclear)))
	}
	e = r.waits(1, r.resume(nil))
	r.wantRan(fetched)

	e = r.waits(1, r.resume(e.answer(eino.Yes)))
	r.waits(0, r.resume(e.answer(eino.No)))
	if r.wantRan(fetched, asked); !strings.Contains(r.model.results()[2], "declined") {
		t.Errorf("the model was told %q", r.model.results())
	}
	if read := must(r.engine.Describe(r.ctx, "chat")).Context; slices.ContainsFunc(read, isTop) {
		t.Errorf("the interrupts left %+v", read)
	}
}

func TestYesForSession(t *testing.T) {
	r := newRig(t, fetch, ask, ask)
	r.waits(0, r.resume(r.waits(1, r.run()).answer(eino.YesForSession)))
	r.wantRan(fetched, asked, asked)
}

func TestCallsAreAnsweredOneByOne(t *testing.T) {
	r := newRig(t, fetch, calls("act__ask", `{"n":1}`, "act__ask", `{"n":2}`))
	e := r.waits(2, r.run())
	e = r.waits(1, r.resume(map[string]any{e.waiting[1].ID: eino.Yes}))
	r.wantRan(fetched, `act__ask{"n":2}`)
	r.waits(0, r.resume(e.answer(eino.Yes)))
	r.wantRan(fetched, `act__ask{"n":2}`, `act__ask{"n":1}`)
}

func TestUserIsAskedAboutWhatWasWrittenAfterTheCheck(t *testing.T) {
	r := newRig(t, calls("act__free", "{}", "act__run", "{}"))
	other := must(r.engine.NewSession(r.ctx, "other"))
	r.agent.ToolsConfig.ExecuteSequentially = true
	r.add(r.recording("act__run", "Done."))
	r.add(plainTool{named("act__free"), func(context.Context, string) (string, error) {
		_, err := other.Egress(r.ctx, engine.Request{Tool: "act/download"})
		return "", err
	}})
	e := r.waits(1, r.run())
	r.wantRan()
	r.waits(0, r.resume(e.answer(eino.Yes)))
	r.wantRan("act__run{}")
}

func TestYesDoesNotCoverANewCause(t *testing.T) {
	r := newRig(t, fetch, calls("inbox", "{}", "act__ask", `{"to":"ann"}`))
	e := r.waits(1, r.resume(r.waits(1, r.run()).answer(eino.Yes)))
	if r.wantRan(fetched, "inbox{}"); !strings.Contains(e.waiting[0].Text, "inbox") {
		t.Errorf("it asks %q", e.waiting[0].Text)
	}
	r.waits(0, r.resume(e.answer(eino.Yes)))
	r.wantRan(fetched, "inbox{}", asked)
}

func TestCheckpointIsResumedOnceInItsConversation(t *testing.T) {
	r := newRig(t, fetch, ask)
	yes, own := r.waits(1, r.run()).answer(eino.Yes), r.ctx
	r.ctx = eino.WithConversation(own, must(r.guard.Start(own, "clean")))
	if err := r.resume(yes).err; !errors.Is(err, engine.ErrTicketSpent) {
		t.Errorf("in another conversation: %v", err)
	}
	r.ctx = own
	saved, _, _ := r.saved.Get(own, "saved")
	r.waits(0, r.resume(yes))
	if err := errors.Join(r.saved.Set(own, "saved", saved), r.resume(yes).err); !errors.Is(err, engine.ErrTicketSpent) {
		t.Errorf("the second time: %v", err)
	}
	r.wantRan(fetched, asked)
}

func TestReviewNeedsASignature(t *testing.T) {
	fleet, approver := testfleet.New(t), must(keys.Generate())
	key := trust.Key{Name: "ann", Public: approver.PublicKey(), Role: trust.Approver, Tools: []string{"*"}}
	fleet.Must(fleet.Enroll(key))
	config := engine.Config{Store: store.NewMemory(), Trust: fleet, Now: fleet.Now}
	r := rigOn(t, config, fetch, calls("act__review", "{}"))
	r.start()
	e := r.waits(1, r.resume(r.waits(1, r.run()).answer(eino.Yes)))
	r.wantRan(fetched)

	must(r.engine.Approve(r.ctx, must(r.engine.Review(r.ctx, e.waiting[0].Review)), approver, time.Hour))
	r.waits(0, r.resume(nil))
	r.wantRan(fetched, "act__review{}")
}

func TestAskTakesThePlaceOfInterrupts(t *testing.T) {
	r, questions := newRig(t, fetch, ask, ask), 0
	r.configure(guard.Config{Ask: func(_ context.Context, q *engine.Question) (consent engine.Consent) {
		if questions++; questions == 1 {
			return q.Yes()
		}
		return consent
	}})
	r.waits(0, r.run())
	r.wantRan(fetched, asked)
}

func TestToolsOwnInterruptPassesThrough(t *testing.T) {
	r := newRig(t, calls("web__form", "{}"), calls("act__send", "{}"))
	r.add(plainTool{"web__form", func(ctx context.Context, _ string) (string, error) {
		_, saved, state := tool.GetInterruptState[string](ctx)
		if !saved {
			return "", tool.StatefulInterrupt(ctx, "Which?", "You chose ")
		}
		_, _, choice := tool.GetResumeContext[string](ctx)
		return state + choice, nil
	}})
	e := r.waits(0, r.run())
	r.waits(0, r.resume(map[string]any{e.interrupts[0].ID: "this."}))
	if r.wantRan(); r.model.results()[0] != "You chose this." {
		t.Errorf("the model was told %q", r.model.results())
	}
}

// The test runs itself again as the process that gets the answer.
func TestAnswerInAnotherProcess(t *testing.T) {
	path, interrupt := os.Getenv("TEST_FOLDER"), os.Getenv("TEST_INTERRUPT")
	if interrupt == "" {
		path = t.TempDir()
	}
	database := must(sqlstore.OpenSQLite(t.Context(), filepath.Join(path, "sessions.db")))
	defer database.Close()
	turn := append(calls("act__free", "{}"), ask...)
	r := rigOn(t, engine.Config{Store: database}, fetch, turn, calls("act__send", "{}"))
	r.saved = folder(path)
	r.add(r.recording("act__free", "Done."))
	if interrupt != "" {
		r.waits(0, r.resume(map[string]any{interrupt: eino.Yes}))
		r.wantRan(asked)
		return
	}
	r.start()
	e := r.waits(1, r.run())
	second := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	second.Env = append(os.Environ(), "TEST_FOLDER="+path, "TEST_INTERRUPT="+e.waiting[0].ID)
	if output, err := second.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := r.resume(e.answer(eino.Yes)).err; !errors.Is(err, engine.ErrTicketSpent) {
		t.Errorf("here too: %v", err)
	}
	r.wantRan(fetched, "act__free{}")
}
