package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/labelseal/labelseal/internal/names"
)

// A decision is the work of answering one request. It may end with both a call
// and a denial, if audit mode or an approval overrode the denial.
type decision struct {
	session *Session
	current *view
	request Request
	// open is set if the request is a plan that leaves these arguments open.
	open []string

	moment    moment
	arguments resolved
	// sendable is false if the arguments could not be resolved.
	sendable  bool
	rule      *rule
	judgement *judgement
	// glimpse is what the verdict tells the model of values that it has not read.
	glimpse sources
	// actedOn is what the call would run or send from a store.
	actedOn sources
	plans   []matchedPlan

	event  Event
	denial *Denial
}

func (s *Session) newDecision(current *view, request Request) *decision {
	d := &decision{session: s, current: current, request: request, event: Event{Kind: DecisionEvent, ID: newID("d")}}
	if s != nil {
		d.event.Session = s.name
	}
	if names.CheckTool(request.Tool) == nil {
		d.event.Tool = request.Tool // otherwise it could be any text
	}
	return d
}

// decide gives the verdict, and records it. loadErr is from loading the session.
func (d *decision) decide(ctx context.Context, loadErr error) Verdict {
	var call *Call
	err := loadErr
	if err == nil {
		call, err = d.clear(ctx)
	}
	if err != nil {
		d.fail(ctx, err)
	}
	d.report(ctx)
	if call == nil {
		return Verdict{Denial: d.denial}
	}
	call.intake.Call = d.event.ID
	for i, id := range d.judgement.released {
		if !slices.Contains(d.judgement.released[:i], id) {
			d.session.engine.emit(ctx, Event{
				Kind: ReleaseEvent, Session: d.event.Session, ID: d.event.ID, Tool: d.request.Tool, Claim: id,
			})
		}
	}
	return Verdict{Call: call}
}

func (d *decision) report(ctx context.Context) {
	if d.denial != nil {
		d.event.ID, d.event.Reason = d.denial.ID, string(d.denial.Reason)
	}
	if d.session != nil && d.session.engine != nil {
		d.session.engine.emit(ctx, d.event)
	}
}

// clear judges the request, and returns the call if it may go out. It returns nil if it is denied.
func (d *decision) clear(ctx context.Context) (*Call, error) {
	if err := d.judgeAndTell(ctx); err != nil {
		return nil, err
	}
	if passed, err := d.pass(ctx); err != nil || !passed {
		return nil, err
	}
	call := d.newCall()
	if err := d.session.engine.noteClears(ctx, call.intake.Rule.Stores.Reads); err != nil {
		return nil, err
	}
	if err := call.intake.beginWrites(ctx, d.current.Context, d.moment, call.expires); err != nil {
		return nil, err
	}
	return call, nil
}

// pass reports whether the call goes out, and sets the outcome.
func (d *decision) pass(ctx context.Context) (passed bool, err error) {
	d.event.Outcome = OutcomeAllowed
	if d.denial != nil {
		planned, err := d.spendPlan(ctx, true)
		if err != nil {
			return false, err
		}
		if planned != nil {
			d.judgement, d.denial, d.event.Outcome = planned, nil, OutcomePlanned
			return true, nil
		}
		if overridden, err := d.appeal(ctx); err != nil || !overridden {
			return false, err
		}
	}
	// The call needed no plan. A matching plan is spent anyway, or the model could make the call
	// again after a taint.
	_, err = d.spendPlan(ctx, false)
	return err == nil, err
}

// judgeAndTell is judge for a verdict that the model will see. If the verdict depends on unread
// values, their readers join the context.
func (d *decision) judgeAndTell(ctx context.Context) error {
	err := d.judge(ctx)
	if d.glimpse != nil {
		err = errors.Join(err, d.session.raise(ctx, d.glimpse))
	}
	return err
}

// judge resolves the rule and applies it. It writes nothing.
func (d *decision) judge(ctx context.Context) error {
	if err := d.resolve(ctx); err != nil {
		return err
	}
	if err := d.matchPlans(ctx); err != nil {
		return err
	}
	j := d.weighAll(ctx, d.current, nil)
	switch appealable := d.rule.sink.Review || d.rule.sink.Ask; {
	case j.reason() == "":
	case appealable && d.glimpse != nil:
		// By the time that the call is approved and made again, the glimpse will be in the context.
		// Judge it that way now, so that the approval still matches.
		j = d.weighAll(ctx, &view{sessionRecord: d.current.with(d.glimpse...)}, nil)
	case !appealable && len(d.plans) != 0 && !d.isPlanned():
		j = d.plans[0].judgement // it names only what the plan does not waive
	}
	d.judgement = j
	if reason := j.reason(); reason != "" {
		d.denial = d.newDenial(reason)
		d.denial.Label, d.denial.Offenders, d.denial.cause = j.label, j.offenders, d.rule.refusal
		d.denial.setProblems(j.problems)
		d.denial.Audited = d.sendable && d.rule.auditOnly
	}
	return j.groups.err
}

// resolve finds the arguments, the rule, and what the call acts on.
func (d *decision) resolve(ctx context.Context) (err error) {
	e := d.session.engine
	d.arguments, err = e.resolve(ctx, d.current.Epoch, d.request)
	fault, unresolved := errors.AsType[unresolvable](err)
	if err != nil && !unresolved {
		return err
	}
	d.moment, d.sendable = e.moment(), !unresolved
	d.rule = d.moment.policy.ruleFor(d.request.Tool, &d.arguments)
	d.event.Policy = d.moment.policy.digest
	if d.open != nil {
		d.rule.withoutOpen(d.open)
	}
	if d.sessionHolds() {
		d.rule.result.Hold = max(d.rule.result.Hold, holdNewTaints)
	}
	if unresolved {
		d.rule.problems = append(d.rule.problems, fault.problem())
	} else {
		err = d.rule.consult(ctx, e.config.Directory, d.arguments.json)
	}
	if d.glimpse = d.rule.glimpse(d.arguments.references, d.sendable, d.moment); d.sendable && err != nil {
		return err
	}
	d.actedOn, err = e.actedOn(ctx, d.rule, d.moment)
	return err
}

// appeal records a denial, and sets the outcome. Audit mode, an approver or the
// user may override the denial, but only if there are arguments to send.
func (d *decision) appeal(ctx context.Context) (overridden bool, err error) {
	switch {
	case d.denial.Audited:
		d.event.Outcome = OutcomeAudited
	case d.goesToApprover():
		return d.appealToApprover(ctx)
	case d.goesToUser():
		return d.appealToUser(ctx)
	default:
		d.event.Outcome = OutcomeDenied
	}
	return d.denial.Audited, d.session.engine.keep(ctx, d.denial)
}

func (d *decision) goesToApprover() bool {
	return d.sendable && d.rule.sink.Review && !d.current.lost()
}

func (d *decision) goesToUser() bool { return d.sendable && d.rule.sink.Ask }

func (d *decision) newReview() *reviewRecord {
	review := newReviewRecord(d.denial, d.current.Epoch, d.arguments)
	review.AsWritten = d.asWritten()
	return review
}

func (d *decision) queueReview(ctx context.Context, review *reviewRecord) error {
	err := d.session.engine.queue(ctx, d.denial, review)
	if d.event.Outcome = OutcomeDenied; d.denial.Review {
		d.event.Outcome = OutcomeReview
	}
	return err
}

func (d *decision) appealToApprover(ctx context.Context) (approved bool, err error) {
	review := d.newReview()
	approval, spent, err := d.session.engine.spend(ctx, review, d.moment)
	if err != nil {
		return false, err
	}
	if !spent {
		return false, d.queueReview(ctx, review)
	}
	d.event.Outcome, d.event.Claim, d.event.Signer = OutcomeApproved, approval.ID(), approval.Approver()
	d.denial.ID = approval.Subject().Denial
	return true, nil
}

func (d *decision) newCall() *Call {
	call := &Call{
		intake:    intake{session: d.session, Epoch: d.current.Epoch, Tool: d.request.Tool, Rule: d.rule.result},
		arguments: d.arguments.json, label: d.judgement.label, overridden: d.denial,
		expires: d.moment.now.Add(d.session.engine.config.ValueTTL),
	}
	for _, ref := range d.arguments.references {
		call.inputs = append(call.inputs, ref.value)
		call.intake.addInput(ref.value)
	}
	call.handoff = d.handoff(call)
	if d.rule.sink.ActsOnStore != "" && !d.rule.auditOnly {
		call.acting = d
	}
	return call
}

// asWritten returns a digest of the request with its references unresolved, if it passes a value
// that not everyone may read. Review ids and questions cover it. Otherwise a model could send a
// guess at the value, and see whether the two calls count as the same.
func (d *decision) asWritten() string {
	secret := func(ref reference) bool { return len(d.moment.glimpseOf(ref.value)) != 0 }
	if !slices.ContainsFunc(d.arguments.references, secret) {
		return ""
	}
	return hashed(fmt.Sprintf("%x %q", argumentsDigest(d.request.Arguments, nil, nil), d.request.Attachments))
}

// fail denies a call for which no verdict could be reached or recorded.
func (d *decision) fail(ctx context.Context, cause error) {
	d.denial = d.newDenial(StoreFailed)
	if errors.Is(cause, LookupFailed) {
		d.denial.Reason = LookupFailed
	}
	if ctx.Err() != nil {
		d.denial.Reason, cause = Canceled, ctx.Err()
	}
	d.denial.cause, d.event.Outcome, d.event.Cause = cause, OutcomeDenied, cause.Error()
}

func (d *decision) newDenial(reason Reason) *Denial {
	denial := &Denial{ID: d.event.ID, Session: d.event.Session, Sink: clip(d.request.Tool), Reason: reason}
	if d.session != nil && d.session.engine != nil {
		denial.Time = d.session.engine.config.Now().UTC()
	}
	return denial
}
