package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/internal/weblink"
)

// ErrNotPlannable reports a plan that cannot be kept. Its text is safe to show to a model.
var ErrNotPlannable = errors.New("the call cannot be planned")

// Limits on the plans that wait in one session.
const (
	maxPlans     = 64
	maxPlanBytes = 64 << 10
	maxOpen      = 32
)

// A PlannedCall is a call that a model decides on now, and will make later.
type PlannedCall struct {
	Tool string
	// Arguments is a JSON object of those that are fixed now, or empty.
	Arguments []byte
	// Open names the top-level arguments that are filled in later.
	Open []string
	// Links lists the URLs, domain names and email addresses that the open arguments may hold.
	Links []string
}

// plansRecord holds the plans of one session.
type plansRecord struct {
	Plans []plan `json:"plans"`
}

type plan struct {
	ID        string         `json:"id"`
	Tool      string         `json:"tool"`
	Arguments pointer.Object `json:"arguments"`
	Open      []string       `json:"open"`
	Links     []string       `json:"links,omitempty"`
	// Choice is shared by the plans of one [Session.PlanChoice], of which Left more may be used.
	Choice string `json:"choice,omitempty"`
	Left   int    `json:"left,omitzero"`
	// Mark is as in [flow.Waiver].
	Mark    int       `json:"mark"`
	Expires time.Time `json:"expires"`
}

func plansKey(epoch string) store.Key { return store.Key{Kind: plansKind, ID: epoch} }

// Plan judges a call now, and lets it be made once later, within
// [Config.ValueTTL], even if the context has gained taints by then. Those
// taints must fit the rule of each open argument, which may hold no link that
// the plan does not list. Nothing else is waived: not TOP, readers, conditions,
// references or stores.
//
// The error is a [*Denial] if the call could not be made now, and
// [ErrNotPlannable] if its sink is not Plannable, or the plan would waive nothing.
func (s *Session) Plan(ctx context.Context, call PlannedCall) error {
	return s.PlanChoice(ctx, 1, call)
}

// PlanChoice plans the calls as [Session.Plan] does, but once choose of them have been made,
// the rest are void. If one cannot be planned, none is.
func (s *Session) PlanChoice(ctx context.Context, choose int, calls ...PlannedCall) error {
	if choose < 1 || choose > len(calls) || len(calls) > maxPlans {
		return fmt.Errorf("%w: choose must be from 1 to the number of calls, which is at most %d",
			ErrNotPlannable, maxPlans)
	}
	var made []plan
	var events []Event
	epoch, choice := "", record.NewID("c")
	for i, call := range calls {
		p, d, err := s.judgePlan(ctx, call)
		switch {
		case err != nil && len(calls) > 1:
			return fmt.Errorf("call %d: %w", i+1, err)
		case err != nil:
			return err
		case d.denial != nil:
			continue // in audit mode the call will go through with no plan
		}
		if epoch = cmp.Or(epoch, d.current.Epoch); choose < len(calls) {
			p.Choice, p.Left = choice, choose
		}
		made, events = append(made, p), append(events, d.event)
	}
	if made == nil {
		return nil
	}
	kept, err := s.engine.changePlans(ctx, epoch, func(plans []plan) ([]plan, bool) {
		return append(plans, made...), len(plans)+len(made) <= maxPlans
	})
	if err != nil {
		return err
	}
	if !kept {
		return fmt.Errorf("%w: at most %d plans can wait", ErrNotPlannable, maxPlans)
	}
	for _, event := range events {
		s.engine.emit(ctx, event)
	}
	return nil
}

func (s *Session) judgePlan(ctx context.Context, call PlannedCall) (plan, *decision, error) {
	current, err := s.load(ctx)
	if err != nil {
		return plan{}, nil, err
	}
	made, err := newPlan(call)
	if err != nil {
		return plan{}, nil, err
	}
	d := s.newDecision(current, Request{Tool: call.Tool, Arguments: call.Arguments})
	d.open, d.event.Kind, d.event.Outcome = made.Open, PlanEvent, OutcomeAllowed
	switch err = d.judgeAndTell(ctx); {
	case err != nil:
	case !d.rule.Sink.Plannable:
		err = fmt.Errorf("%w: the policy does not mark it plannable", ErrNotPlannable)
	case d.denial != nil:
		err = d.refusePlan(ctx)
	case !d.rule.CanLeaveOpen(made.Open...):
		err = d.waivesNothing()
	}
	made.ID, made.Mark = d.event.ID, len(current.Context)+1
	made.Expires = d.moment.Now.Add(s.engine.config.ValueTTL).UTC()
	return made, d, err
}

func (d *decision) waivesNothing() error {
	for _, name := range d.open {
		if !d.rule.CanLeaveOpen(name) {
			return fmt.Errorf("%w: the policy does not let argument %s be left open. Give its value now, "+
				"or a reference if it takes one. If only reading can tell the value, no plan can cover this call: "+
				"read it, and tell the user what you would send",
				ErrNotPlannable, names.Quote(name))
		}
	}
	return fmt.Errorf("%w: no taint is tolerated by all of its open arguments, so leave fewer open", ErrNotPlannable)
}

func newPlan(call PlannedCall) (plan, error) {
	made := plan{Tool: call.Tool, Open: names.Distinct(slices.Clone(call.Open)...)}
	links := strings.Join(call.Links, " ")
	var fault string
	switch {
	case len(call.Arguments)+len(strings.Join(call.Open, ""))+len(links) > maxPlanBytes || len(call.Open) > maxOpen:
		fault = fmt.Sprintf("a plan may have %d bytes of arguments, and %d open ones", maxPlanBytes, maxOpen)
	case len(call.Arguments) != 0 && json.Unmarshal(call.Arguments, &made.Arguments) != nil:
		fault = string(errNotObject)
	case slices.ContainsFunc(made.Open, func(name string) bool { return strings.HasPrefix(name, "/") }):
		fault = "an open argument is a top-level name, not a pointer"
	case slices.ContainsFunc(made.Open, func(name string) bool { return made.Arguments[name] != nil }):
		fault = "an argument is either given or open, not both"
	default:
		made.Links = weblink.Listed(links)
		return made, nil
	}
	return plan{}, fmt.Errorf("%w: %s", ErrNotPlannable, fault)
}

// refusePlan keeps no plan. It returns nil in audit mode.
func (d *decision) refusePlan(ctx context.Context) error {
	d.event.Outcome, d.event.Reason = OutcomeDenied, string(d.denial.Reason)
	if d.denial.Audited {
		d.event.Outcome = OutcomeAudited
	}
	d.session.engine.emit(ctx, d.event)
	if d.denial.Audited {
		return nil
	}
	return cmp.Or(d.session.engine.keep(ctx, d.denial), error(d.denial))
}

// changePlans gives change the plans that have not expired, and stores what it
// returns if it reports a change.
func (e *Engine) changePlans(
	ctx context.Context,
	epoch string,
	change func([]plan) ([]plan, bool),
) (changed bool, err error) {
	now := e.config.Now()
	err = e.db.Update(ctx, plansKey(epoch), func(stored store.Record) (store.Record, error) {
		waiting, err := record.DecodeLive[plansRecord](stored, now)
		if err != nil {
			return stored, err
		}
		plans := slices.DeleteFunc(cmp.Or(waiting, &plansRecord{}).Plans,
			func(p plan) bool { return !now.Before(p.Expires) })
		if plans, changed = change(plans); !changed {
			return stored, nil
		}
		if len(plans) == 0 {
			return store.Record{}, nil
		}
		return record.New(&plansRecord{Plans: plans}, now.Add(e.config.ValueTTL))
	})
	return changed && err == nil, err
}

// plansFor returns the session's plans for a tool, the least open first.
func (e *Engine) plansFor(ctx context.Context, epoch, tool string) (found []plan, err error) {
	_, err = e.changePlans(ctx, epoch, func(plans []plan) ([]plan, bool) {
		found = slices.DeleteFunc(plans, func(p plan) bool { return p.Tool != tool })
		return nil, false
	})
	slices.SortStableFunc(found, func(a, b plan) int { return len(a.Open) - len(b.Open) })
	return found, err
}
