package eino

import (
	"context"
	"fmt"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/schema"

	"github.com/labelseal/labelseal/guard"
)

// An Approval is a call that waits for a person. It is the Info of an interrupt.
type Approval struct {
	// ID is the interrupt's, and so the key of its [Answer] among the targets of
	// a resumption. [Approvals] sets it.
	ID string
	// Tool is the tool's name in the policy.
	Tool string
	// Text says why the call was stopped and, for a question, what it would send.
	// It can hold what the model has not read, so show it only to a person.
	Text string
	// Repeatable says that the user can be offered [YesForSession].
	Repeatable bool
	// Review is set at a sink with on_deny: review. It names the review that an
	// approver must sign before the run is resumed. No Answer can stand in for that.
	Review string
}

// An Answer is the data with which an [Approval] is resumed. With any other data,
// or none, the user is asked again.
type Answer string

// The answers.
const (
	No            Answer = "no"
	Yes           Answer = "yes"
	YesForSession Answer = "yes-for-session"
)

// waiting is what a checkpoint keeps of a call that waits.
type waiting struct {
	// Question is the id of what the user was asked.
	Question string
	Ticket   string
}

func init() {
	schema.RegisterName[Approval]("labelseal_approval")
	schema.RegisterName[waiting]("labelseal_waiting")
}

// Approvals returns the calls that an event says are waiting, if any.
func Approvals(event *adk.AgentEvent) (all []Approval) {
	if event == nil || event.Action == nil || event.Action.Interrupted == nil {
		return nil
	}
	for _, interrupt := range event.Action.Interrupted.InterruptContexts {
		if approval, ours := interrupt.Info.(Approval); ours {
			approval.ID = interrupt.ID
			all = append(all, approval)
		}
	}
	return all
}

// A resumption says how a call came back after an interrupt. It is zero for a new call.
type resumption struct {
	question string
	answer   Answer
	// byTool says that the tool itself interrupted.
	byTool bool
}

// resumption fails if the checkpoint has been resumed before, in any process.
func (r *run) resumption(ctx context.Context) (resumption, error) {
	interrupted, ours, state := tool.GetInterruptState[waiting](ctx)
	if !ours {
		return resumption{byTool: interrupted}, nil
	}
	if err := r.chat.Session().Redeem(ctx, state.Ticket); err != nil {
		return resumption{}, fmt.Errorf("labelseal: this checkpoint cannot be resumed: %w", err)
	}
	_, _, answer := tool.GetResumeContext[Answer](ctx)
	return resumption{question: state.Question, answer: answer}, nil
}

// consent passes on a yes, if the question is still the one that the user saw.
func (r resumption) consent(ctx context.Context, step *guard.Step) {
	switch question := step.Question(); {
	case question == nil || question.ID() != r.question:
	case r.answer == Yes:
		step.Answer(ctx, question.Yes())
	case r.answer == YesForSession:
		step.Answer(ctx, question.YesForSession())
	}
}

// interrupt returns nil unless the call must wait for a person.
func (r *run) interrupt(ctx context.Context, c call, step *guard.Step, resumed resumption) (err error) {
	approval, state := Approval{Tool: guard.PolicyName(c.name)}, waiting{}
	switch denial, question := step.Denial(), step.Question(); {
	case resumed.byTool:
		return nil // our state would replace the tool's, which would then start over for ever
	case question != nil && r.interrupts:
		approval.Text, approval.Repeatable, state.Question = question.Text(), question.Repeatable(), question.ID()
	case denial != nil && denial.Review && !r.waits:
		approval.Text, approval.Review = denial.Explain(), denial.ID
	default:
		return nil
	}
	if state.Ticket, err = r.chat.Session().Ticket(ctx); err != nil {
		return fmt.Errorf("labelseal: the call cannot wait for a person: %w", err)
	}
	return tool.StatefulInterrupt(ctx, approval, state)
}
