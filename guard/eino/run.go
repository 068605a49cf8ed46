package eino

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/schema"

	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/lattice"
)

// A run is one run of an agent, from its start or its resumption until it ends
// or is interrupted.
type run struct {
	chat *guard.Conversation
	// descriptions has every tool that is guarded, by the name that the model knows.
	descriptions map[string]string
	// interrupts says that questions are asked by interrupting the run.
	interrupts bool
	// waits says that a call waits for its approver, and so does not interrupt.
	waits bool
	// direct has the tools whose results go to the user, who needs no notice.
	direct map[string]bool

	mutex sync.Mutex
	turn  turn
	// Calls that were checked together hold running for reading. A call that is checked alone holds
	// it exclusively, so that no write comes between its check and its run.
	running sync.RWMutex
}

// A turn is the calls that the model wrote at once.
type turn struct {
	calls []call
	// taken marks those that Eino has brought to the guard.
	taken []bool
	// steps is made when the first arrives, as checking spends plans and approvals.
	steps []guard.Step
}

// A call is identified by its name and arguments, since some models give several calls the same id.
type call struct{ name, arguments string }

// openTurn refuses a turn that names an unknown tool, since Eino would give that
// call to the UnknownToolsHandler, which no handler can wrap.
func (r *run) openTurn(ctx context.Context, written []schema.ToolCall) error {
	calls, names := make([]call, len(written)), make([]string, len(written))
	for i, c := range written {
		calls[i], names[i] = call{c.Function.Name, c.Function.Arguments}, c.Function.Name
		if err := r.requireGuarded(names[i]); err != nil {
			return err
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.turn = turn{calls: calls, taken: make([]bool, len(calls))}
	return adk.SetRunLocalValue(ctx, unansweredKey, names)
}

func (r *run) requireGuarded(name string) error {
	if _, known := r.descriptions[name]; !known {
		return fmt.Errorf("%w: the model called %.80q, which does not exist, is an alias, "+
			"or was added by a handler that comes after the guard", ErrUnguarded, name)
	}
	return nil
}

// unansweredKey names the tools whose calls in this turn the guard has not
// answered. Eino keeps the list, so that it outlives an interrupt.
const unansweredKey = "labelseal_unanswered"

func unanswered(ctx context.Context) ([]string, error) {
	value, _, err := adk.GetRunLocalValue(ctx, unansweredKey)
	names, _ := value.([]string)
	return slices.Clone(names), err
}

func (r *run) markAnswered(ctx context.Context, name string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	names, err := unanswered(ctx)
	if i := slices.Index(names, name); i >= 0 {
		return adk.SetRunLocalValue(ctx, unansweredKey, slices.Delete(names, i, i+1))
	}
	return err
}

// closeTurn makes the context TOP if something else answered a call of the turn,
// as a cache would. The model is about to read a result that has no label.
func (r *run) closeTurn(ctx context.Context) error {
	names, err := unanswered(ctx)
	if err != nil || len(names) == 0 {
		return err
	}
	return r.chat.Admit(ctx, guard.PolicyName(names[0]), lattice.Top(), "Another handler answered this call.")
}

// stepOfTurn returns the step for a call, checked together with the rest of its
// turn. It is nil if the call is not as the model wrote it, or has come before.
func (r *run) stepOfTurn(ctx context.Context, c call) *guard.Step {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	t := &r.turn
	for i, written := range t.calls {
		if written != c || t.taken[i] {
			continue
		}
		if t.steps == nil {
			t.steps = r.check(ctx, t.calls...)
		}
		t.taken[i] = true
		return &t.steps[i]
	}
	return nil
}

func (r *run) check(ctx context.Context, calls ...call) []guard.Step {
	converted := make([]guard.Call, len(calls))
	for i, c := range calls {
		converted[i] = guard.Call{Name: c.name, Arguments: []byte(c.arguments)}
	}
	return r.chat.Check(ctx, converted...)
}

// serve answers one call, in which send is the tool. The error is an interrupt,
// or one of ours that ends the run.
func (r *run) serve(ctx context.Context, c call, send sender) (guard.Reply, error) {
	if err := r.requireGuarded(c.name); err != nil {
		return guard.Reply{}, err
	}
	resumed, err := r.resumption(ctx)
	if err != nil {
		return guard.Reply{}, err
	}
	if resumed.answer == No {
		return guard.Reply{Text: guard.Declined, Failed: true}, r.markAnswered(ctx, c.name)
	}
	step := r.stepOfTurn(ctx, c)
	if step != nil {
		r.running.RLock()
		defer r.running.RUnlock()
	} else {
		r.running.Lock()
		defer r.running.Unlock()
		step = &r.check(ctx, c)[0]
	}
	resumed.consent(ctx, step)
	if err := r.interrupt(ctx, c, step, resumed); err != nil {
		return guard.Reply{}, err
	}
	sending := &sending{send: send}
	reply := step.Run(context.WithValue(ctx, sendingKey{}, sending))
	if sending.interrupt != nil {
		return guard.Reply{}, sending.interrupt
	}
	// Running can deny a call that was allowed, if its store has been written since.
	if err := r.interrupt(ctx, c, step, resumed); err != nil {
		return guard.Reply{}, err
	}
	if r.direct[c.name] {
		reply.Text, reply.Notice = strings.TrimSuffix(reply.Text, reply.Notice), ""
	}
	return reply, r.markAnswered(ctx, c.name)
}
