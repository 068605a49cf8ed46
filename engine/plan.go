package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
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
	// Mark is as in [flow.Waiver].
	Mark    int       `json:"mark"`
	Expires time.Time `json:"expires"`
}

func plansKey(epoch string) store.Key { return store.Key{Kind: plansKind, ID: epoch} }

// Plan judges a call now, and lets it be made once later, within
// [Config.ValueTTL], even if the context has gained taints by then. Those
// taints must fit the rule of each open argument. Nothing else is waived: not
// TOP, readers, conditions, references or stores.
//
// The error is a [*Denial] if the call could not be made now, and
// [ErrNotPlannable] if its sink is not Plannable.
func (s *Session) Plan(ctx context.Context, call PlannedCall) error {
	current, err := s.load(ctx)
	if err != nil {
		return err
	}
	made, err := newPlan(call)
	if err != nil {
		return err
	}
	d := s.newDecision(current, Request{Tool: call.Tool, Arguments: call.Arguments})
	d.open, d.event.Kind, d.event.Outcome = made.Open, PlanEvent, OutcomeAllowed
	if err := d.judgeAndTell(ctx); err != nil {
		return err
	}
	if !d.rule.Sink.Plannable {
		return fmt.Errorf("%w: the policy does not mark it plannable", ErrNotPlannable)
	}
	if d.denial != nil {
		return d.refusePlan(ctx)
	}
	made.ID, made.Mark = d.event.ID, len(current.Context)+1
	made.Expires = d.moment.Now.Add(s.engine.config.ValueTTL).UTC()
	kept, err := s.engine.changePlans(ctx, current.Epoch, func(plans []plan) ([]plan, bool) {
		return append(plans, made), len(plans) < maxPlans
	})
	if err != nil {
		return err
	}
	if !kept {
		return fmt.Errorf("%w: %d plans wait already", ErrNotPlannable, maxPlans)
	}
	s.engine.emit(ctx, d.event)
	return nil
}

func newPlan(call PlannedCall) (plan, error) {
	made := plan{Tool: call.Tool, Open: names.Distinct(slices.Clone(call.Open)...)}
	var fault string
	switch {
	case len(call.Arguments)+len(strings.Join(call.Open, "")) > maxPlanBytes || len(call.Open) > maxOpen:
		fault = fmt.Sprintf("a plan may have %d bytes of arguments, and %d open ones", maxPlanBytes, maxOpen)
	case len(call.Arguments) != 0 && json.Unmarshal(call.Arguments, &made.Arguments) != nil:
		fault = string(errNotObject)
	case slices.ContainsFunc(made.Open, func(name string) bool { return strings.HasPrefix(name, "/") }):
		fault = "an open argument is a top-level name, not a pointer"
	case slices.ContainsFunc(made.Open, func(name string) bool { return made.Arguments[name] != nil }):
		fault = "an argument is either given or open, not both"
	default:
		return made, nil
	}
	return plan{}, fmt.Errorf("%w: %s", ErrNotPlannable, fault)
}

// refusePlan keeps no plan. In audit mode the call will go through without one.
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

// matches compares the arguments as the model wrote them. Comparing what a
// reference stands for would let the model guess at unread content.
func (p *plan) matches(given pointer.Object, attachments []Attachment) bool {
	fixed := maps.Clone(given)
	maps.DeleteFunc(fixed, func(name string, _ jsontext.Value) bool { return slices.Contains(p.Open, name) })
	same := func(a, b jsontext.Value) bool { return argumentsDigest(a, nil, nil) == argumentsDigest(b, nil, nil) }
	return maps.EqualFunc(fixed, p.Arguments, same) &&
		!slices.ContainsFunc(attachments, func(a Attachment) bool { return !slices.Contains(p.Open, a.Argument) })
}

// A matchedPlan is a plan for the call at hand, and the judgement under it.
type matchedPlan struct {
	id        string
	judgement rule.Judgement
}

func (m matchedPlan) passes() bool { return m.judgement.Reason == "" }

// matchPlans finds the plans that a call would use up, those that let it pass first.
func (d *decision) matchPlans(ctx context.Context) error {
	if !d.rule.Sink.Plannable || !d.sendable || d.event.Kind == PlanEvent {
		return nil
	}
	plans, err := d.session.engine.plansFor(ctx, d.current.Epoch, d.request.Tool)
	if err != nil || len(plans) == 0 {
		return err
	}
	var given pointer.Object
	_ = json.Unmarshal(d.request.Arguments, &given) // they have been resolved, or there are none
	var failing []matchedPlan
	for i := range plans {
		if !plans[i].matches(given, d.request.Attachments) {
			continue
		}
		cargo, matched := d.cargo(d.current), matchedPlan{id: plans[i].ID}
		cargo.Mark, cargo.Open = plans[i].Mark, plans[i].Open
		if matched.judgement, err = d.weigh(ctx, cargo); err != nil {
			return err
		}
		if matched.passes() {
			d.plans = append(d.plans, matched)
		} else {
			failing = append(failing, matched)
		}
	}
	d.plans = append(d.plans, failing...)
	return nil
}

// isPlanned reports whether a plan would let the call pass.
func (d *decision) isPlanned() bool { return len(d.plans) != 0 && d.plans[0].passes() }

// spendPlan uses up one plan, and returns it. Of any number
// of callers, on any replica, one gets each plan.
func (d *decision) spendPlan(ctx context.Context, onlyPassing bool) (*matchedPlan, error) {
	for _, matched := range d.plans {
		if onlyPassing && !matched.passes() {
			break
		}
		spent, err := d.session.engine.changePlans(ctx, d.current.Epoch, func(plans []plan) ([]plan, bool) {
			kept := slices.DeleteFunc(plans, func(p plan) bool { return p.ID == matched.id })
			return kept, len(kept) != len(plans)
		})
		if err != nil {
			return nil, err
		}
		if spent {
			return &matched, nil
		}
	}
	return nil, nil
}
