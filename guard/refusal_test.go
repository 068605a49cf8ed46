package guard_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/internal/outage"
	"github.com/labelseal/labelseal/lattice"
)

func listOf(count int, item string) string {
	return "[" + strings.Join(slices.Repeat([]string{item}, count), ",") + "]"
}

func TestOwnToolsRefuseBadArguments(t *testing.T) {
	d := newDesk(t, guard.Config{Reader: func(context.Context, string, []string) (string, error) {
		t.Error("the reader was asked")
		return "", nil
	}})
	const plan = `{"tool": "mail__send", "arguments": {"to": "bob"}, "open": ["body"]}`
	page := `"` + d.heldPage() + `"`
	for name, all := range map[string][]string{
		guard.ReadTool: {`{"id": ` + page + `, "id": 1}`},
		guard.HoldTool: {`{}`, `{"tools": ["web__fetch", 1]}`, `{"tools": ` + listOf(65, `"web__fetch"`) + `}`},
		guard.PlanTool: {`{}`, `{"calls": [` + plan + `], "other": 1}`, `{"calls": ` + listOf(65, plan) + `}`},
		guard.ConsultTool: {
			`{}`, `{"values": [` + page + `], "other": 1}`, `{"values": ` + listOf(65, page) + `}`,
			`{"values": [` + page + `], "through": "shell__exec"}`, `{"values": [` + page + `], "through": "no__such"}`,
		},
	} {
		for _, arguments := range all {
			if reply := d.try(name, "%s", arguments); !reply.Failed || !strings.Contains(reply.Text, "do not fit") {
				t.Errorf("%s %.70s: got %.100q", name, arguments, reply.Text)
			}
		}
	}
}

func TestOwnToolsRefuseToolsThatTheyCannotServe(t *testing.T) {
	d := newDesk(t, guard.Config{})
	d.fails(guard.ErrUnknownTool, guard.HoldTool, `{"tools": ["no__such"]}`)
	d.fails(nil, guard.HoldTool, `{"tools": ["shell__exec"]}`)
	d.fails(guard.ErrUnknownTool, guard.PlanTool,
		`{"calls": [{"tool": "no__such"}, {"tool": "mail__send", "arguments": null, "open": ["to", "body"]}]}`)
}

func TestHoldCoversTheCallsOfItsOwnTurn(t *testing.T) {
	d := newDesk(t, guard.Config{})
	d.reference(d.Turn(t.Context(), call("web__fetch", `{}`), call(guard.HoldTool, `{"tools": ["web__fetch"]}`))[0])
	d.do("shell__exec", `{}`)
}

func TestWithoutAskOrAReaderTheirCallsFail(t *testing.T) {
	d := newDesk(t, guard.Config{})
	page := d.heldPage()
	d.fails(guard.ErrUnknownTool, guard.ConsultTool, `{"question": "What?", "values": [%q]}`, page)
	d.fails(engine.Tainted, "shell__asked", `{"text": %q}`, page)
	d.did("web/fetch")
}

func TestStepThatHasRunTakesNoAnswer(t *testing.T) {
	d := newDesk(t, guard.Config{})
	step := d.Check(t.Context(), call("web__fetch", `{}`))[0]
	step.Run(t.Context())
	step.Answer(t.Context(), d.Check(t.Context(), call("shell__asked", `{}`))[0].Question().Yes())
	step.Run(t.Context())
	d.did("web/fetch")
}

func TestToolThatFailsWithADenialOfItsOwnWasStillCalled(t *testing.T) {
	d := newDesk(t, guard.Config{})
	nested := guard.Tool{Name: "shell/exec", Run: func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{}, &engine.Denial{Reason: engine.Tainted, Sink: injected}
	}}
	outer := must(guard.New(d.engine, guard.Config{Tools: []guard.Tool{nested}}))
	d.Conversation = must(outer.Start(t.Context(), "outer"))
	reply := d.fails(engine.ErrToolFailed, "shell__exec", `{}`)
	if !strings.Contains(reply.Text, "may have had its effect") {
		t.Errorf("got %q", reply.Text)
	}
}

func TestGuardRefusesWhatItCouldNotRun(t *testing.T) {
	d := newDesk(t, guard.Config{})
	_, noEngine := guard.New(nil, guard.Config{})
	_, noFunction := guard.New(d.engine, guard.Config{Tools: []guard.Tool{guard.Func[text, string]("t", "", nil)}})
	if noEngine == nil || noFunction == nil {
		t.Errorf("got %v and %v", noEngine, noFunction)
	}
	unwritable := guard.Func("shell/exec", "", func(context.Context, text) (chan int, error) { return nil, nil })
	other := must(guard.New(d.engine, guard.Config{Tools: []guard.Tool{unwritable}}))
	d.Conversation = must(other.Start(t.Context(), "other"))
	d.fails(nil, "shell__exec", `{}`)
}

// A failingDatabase fails one read: the first after it has served left more.
type failingDatabase struct {
	store.Store
	mutex sync.Mutex
	left  int
	// restored makes each read fail as after a rollback.
	restored bool
}

func (s *failingDatabase) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.restored {
		return store.Record{}, outage.ErrRolledBack
	}
	if ctx.Done() != nil { // this spares the ending of a reader's fork, which may fail
		if s.left--; s.left == -1 {
			return store.Record{}, errors.New("the database is down")
		}
	}
	return s.Store.Get(ctx, key)
}

func TestNoFaultOfTheDatabaseIsLost(t *testing.T) {
	reader := func(context.Context, string, []string) (string, error) { return "urgent", nil }
	for name, step := range map[string]func(d *desk, page string) error{
		"start":  func(d *desk, page string) error { _, err := d.guard.Start(t.Context(), page[1:]); return err },
		"admit":  func(d *desk, _ string) error { return d.Admit(t.Context(), "user", lattice.Bottom(), "hello") },
		"answer": func(d *desk, page string) error { _, err := d.Answer(t.Context(), page+" "+page); return err },
		"hold":   func(d *desk, _ string) error { return d.try(guard.HoldTool, `{"tools": ["web__fetch"]}`).Err },
		"consult": func(d *desk, page string) error {
			return d.try(guard.ConsultTool, `{"question": "?", "values": [%q], "through": "text__priority"}`, page).Err
		},
	} {
		for nth, tripped := 0, true; tripped; nth++ {
			d := newDesk(t, guard.Config{Reader: reader})
			page := d.heldPage()
			d.database.left = nth
			err := step(d, page)
			if tripped = d.database.left < 0; tripped != errors.Is(err, engine.StoreFailed) || !tripped && err != nil {
				t.Fatalf("%s, with read %d failing: got %v", name, nth, err)
			}
		}
	}
}
