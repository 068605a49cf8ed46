package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/verify"
)

// maxRefetches bounds the calls that follow the first.
const maxRefetches = 2

// ErrQuarantined reports a result that is kept from the model because it is TOP,
// or because the session's user may not read it.
var ErrQuarantined = errors.New("quarantined")

// Quarantined is the error for a result that was dropped, or is held for a
// person. It wraps [ErrQuarantined] and its Reason. Its text is safe to show
// to a model.
type Quarantined struct {
	Tool   string
	Reason verify.Reason
	// Review is the id to approve, and Value the id to read after that. Both
	// are empty if the result was dropped.
	Review, Value string
}

func (q *Quarantined) Error() string {
	if q.Reason == Unreadable {
		return fmt.Sprintf("the result of %s was dropped, since the user may not read it", q.Tool)
	}
	if q.Review == "" {
		return fmt.Sprintf("the result of %s is TOP (%s), and was dropped", q.Tool, q.Reason)
	}
	return fmt.Sprintf("the result of %s is TOP (%s), and is held as %s until a person approves %s", q.Tool, q.Reason,
		q.Value, q.Review)
}

// Unwrap returns [ErrQuarantined] and the reason.
func (q *Quarantined) Unwrap() []error { return []error{ErrQuarantined, q.Reason} }

// shouldRefetch reports whether the tool is to be called again.
func (in *intake) shouldRefetch(a arrival) bool {
	return a.top != "" && in.Rule.Unlabeled == rule.Refetch && a.event.Attempt <= maxRefetches
}

// settle records a result that will not be fetched again, and returns nil if
// it may be taken in.
func (in *intake) settle(ctx context.Context, a arrival) error {
	var hidden error
	if !in.seen {
		hidden = in.session.mayRead(ctx, a.sources, a.top != "" && in.Rule.Unlabeled == rule.HoldForReview)
	}
	switch {
	case hidden != nil && !errors.Is(hidden, Unreadable):
		return hidden
	case hidden != nil:
		a.event.Reason = string(Unreadable)
	case a.top == "" && a.LeftOut:
		if a.event.Reason = string(Unreadable); a.lacking {
			a.top = NoReaders // so that it counts as an incident
		}
		return in.record(ctx, a, OutcomeSifted)
	case a.top == "":
		return in.record(ctx, a, a.event.Outcome)
	case in.Rule.Unlabeled == rule.Admit:
		return in.record(ctx, a, OutcomeAdmitted)
	case in.Rule.Unlabeled == rule.HoldForReview:
		if err := in.record(ctx, a, OutcomeReview); err != nil {
			return err
		}
		return in.holdForReview(ctx, a)
	}
	dropped := &Quarantined{Tool: in.Tool, Reason: cmp.Or(a.top, Unreadable)}
	return cmp.Or(in.record(ctx, a, OutcomeDropped), error(dropped))
}

// record notes each attempt by itself. If a retry that worked erased the first
// failure, a replica that strips labels would pass for a flake.
func (in *intake) record(ctx context.Context, a arrival, outcome Outcome) error {
	a.event.Outcome, a.event.Reason = outcome, cmp.Or(string(a.top), a.event.Reason)
	in.session.emit(ctx, a.event)
	if a.top == "" {
		return nil
	}
	return in.session.engine.countIncident(ctx, a.event)
}

func (in *intake) holdForReview(ctx context.Context, a arrival) error {
	e := in.session.engine
	a.Usable = false
	value, err := e.hold(ctx, in.Epoch, a.Origin.Result, a.held)
	if err != nil {
		return err
	}
	denial := &Denial{
		ID:        record.NewID("d"),
		Time:      e.config.Now().UTC(),
		Session:   in.session.name,
		User:      nameOf(in.session.reader(ctx)),
		Sink:      in.Tool,
		Reason:    Top,
		Value:     value.ID,
		Offenders: []flow.Offender{{Influence: flow.Influence{Origin: a.Origin, Why: a.top}, Reason: Top}},
	}
	result := newPending(denial, in.Epoch, resolved{attached: a.parts()})
	result.Access = &access{User: denial.User}
	result.Access.add(e.moment(), a.sources())
	if _, err := e.queue(ctx, result); err != nil {
		return err
	}
	if !denial.Review {
		return cmp.Or(e.db.Remove(ctx, valueKey(in.Epoch, value.ID)), error(&Quarantined{Tool: in.Tool, Reason: a.top}))
	}
	return &Quarantined{Tool: in.Tool, Reason: a.top, Review: denial.ID, Value: value.ID}
}
