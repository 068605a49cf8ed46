package guard_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
)

// answering returns a conversation whose every answer is denied, and a text that refers to a held page.
func answering(t *testing.T, fleet *testfleet.Fleet, onDeny string, config guard.Config) (d *desk, answer string) {
	rules := must(policy.Parse([]byte(`{version: 1, sinks: {answer: {deny: true, on_deny: ` + onDeny + `}}}`)))
	d = &desk{T: t}
	d.engine = must(engine.New(engine.Config{Store: store.NewMemory(), Trust: fleet, Now: fleet.Now, Policy: rules}))
	d.Conversation = must(must(guard.New(d.engine, config)).Start(t.Context(), "chat"))
	held := must(d.Session().Output(t.Context(), engine.Part{Content: []byte("4,200")}))
	return d, "You earn " + held.Reference() + " a month."
}

func TestApprovalOfAnAnswerCoversOnlyItsText(t *testing.T) {
	fleet, ctx := testfleet.New(t), t.Context()
	approver := fleet.Add(trust.Key{Name: "ann", Role: trust.Approver, Tools: []string{"*"}})
	d, answer := answering(t, fleet, "review", guard.Config{})
	_, err := d.Answer(ctx, answer, "bob")
	denial, _ := errors.AsType[*engine.Denial](err)
	review := must(d.engine.Review(ctx, denial.ID))
	if shown := string(review.Arguments); !strings.Contains(shown, `["You earn ","4,200"," a month."]`) {
		t.Errorf("the approver is shown %s", shown)
	}
	must(d.engine.Approve(ctx, review, approver, time.Hour))
	if got, err := d.Answer(ctx, answer+" So does Alice.", "bob"); !errors.Is(err, engine.Forbidden) {
		t.Fatalf("another text gives %q, %v", got, err)
	}
	if got := must(d.Answer(ctx, answer, "bob")); got != "You earn 4,200 a month." {
		t.Errorf("got %q", got)
	}
}

func TestACallWaitsForItsApprover(t *testing.T) {
	fleet, ctx := testfleet.New(t), t.Context()
	approver := fleet.Add(trust.Key{Name: "ann", Role: trust.Approver, Tools: []string{"*"}})
	pay := guard.Func("answer", "", func(context.Context, struct{ Sum int }) (string, error) { return "paid", nil })
	d, answer := answering(t, fleet, "review", guard.Config{Tools: []guard.Tool{pay}, Wait: time.Minute})
	go func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			pending, _ := d.engine.PendingReviews(ctx)
			for _, one := range pending {
				if review, _ := d.engine.Review(ctx, one.Denial.ID); strings.Contains(string(review.Arguments), "999") {
					_ = d.engine.Reject(ctx, one.Denial.ID)
				} else {
					_, _ = d.engine.Approve(ctx, review, approver, time.Hour)
				}
			}
		}
	}()
	if got := must(d.Answer(ctx, answer, "bob")); got != "You earn 4,200 a month." {
		t.Errorf("got %q", got)
	}
	calls := []guard.Call{{Name: "answer", Arguments: []byte(`{"Sum":1}`)}, {Name: "answer", Arguments: []byte(`{"Sum":999}`)}}
	replies := d.Turn(ctx, calls...)
	if !strings.HasPrefix(replies[0].Text, "paid") || !strings.Contains(replies[1].Text, "a person has refused it") ||
		!strings.Contains(replies[1].Text, "Do not repeat it") || replies[1].Review != "" {
		t.Errorf("got %+v", replies)
	}

	d, _ = answering(t, fleet, "review", guard.Config{Tools: []guard.Tool{pay}, Wait: time.Millisecond})
	must(d.engine.Review(ctx, d.Turn(ctx, calls[0])[0].Review))
}

func TestUserIsAskedAboutAnAnswer(t *testing.T) {
	var shown string
	agrees := false
	d, answer := answering(t, testfleet.New(t), "ask", guard.Config{
		Ask: func(_ context.Context, q *engine.Question) (consent engine.Consent) {
			if shown = q.Text(); agrees {
				consent = q.Yes()
			}
			return consent
		},
	})
	if got, err := d.Answer(t.Context(), answer); !errors.Is(err, engine.Forbidden) || got != "" {
		t.Errorf("a no gives %q, %v", got, err)
	}
	if !strings.Contains(shown, `"You earn ","4,200"`) {
		t.Errorf("the user is shown %q", shown)
	}
	agrees = true
	if got, err := d.Answer(t.Context(), answer+"\xff"); got != "You earn 4,200 a month.\uFFFD" {
		t.Errorf("a yes gives %q, %v", got, err)
	}
}
