package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/ledger"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
)

// A decision is the work of answering one request. It may end with both a call
// and a denial, if audit mode or an approval overrode the denial.
type decision struct {
	session *Session
	current *snapshot
	// user is nil if the session has none.
	user    *User
	request Request
	// open is set if the request is a plan that leaves these arguments open.
	open []string

	moment    moment
	arguments resolved
	// sendable is false if the arguments could not be resolved.
	sendable  bool
	rule      *rule.Rule
	judgement rule.Judgement
	// refusal is the error of the sink's Check.
	refusal error
	// glimpse is what the verdict tells the model of values that it has not read.
	glimpse flow.Sources
	// actedOn is what the call would run or send from a store.
	actedOn flow.Sources
	// version is that of the paths acted on, if the call has been put to a person.
	version *ledger.Version
	plans   []matchedPlan
	// nearMiss says why the plan that comes nearest does not let the call pass.
	nearMiss string
	// answered says that the decision has met a yes or a no from another process.
	answered bool

	event  Event
	denial *Denial
}

func (s *Session) newDecision(current *snapshot, request Request) *decision {
	d := &decision{session: s, current: current, request: request}
	d.event = Event{Kind: DecisionEvent, ID: record.NewID("d")}
	if s != nil {
		d.event.Session = s.name
	}
	if current != nil {
		d.event.User = nameOf(current.User)
	}
	if names.CheckTool(request.Tool) == nil {
		d.event.Tool = request.Tool // otherwise it could be any text
	}
	return d
}

// decide gives the verdict, and records it. loadErr is from loading the session.
func (d *decision) decide(ctx context.Context, began time.Time, loadErr error) Verdict {
	var call *Call
	err := loadErr
	if err == nil {
		call, err = d.allow(ctx)
	}
	if err != nil {
		d.fail(ctx, err)
	}
	d.event.Took = time.Since(began)
	d.report(ctx)
	if call == nil {
		return Verdict{Denial: d.denial}
	}
	call.intake.Call = d.event.ID
	for i, id := range d.judgement.Released {
		if !slices.Contains(d.judgement.Released[:i], id) {
			d.session.emit(ctx, Event{Kind: ReleaseEvent, ID: d.event.ID, Tool: d.request.Tool, Claim: id})
		}
	}
	return Verdict{Call: call}
}

func (d *decision) report(ctx context.Context) {
	if d.denial != nil {
		d.event.ID, d.event.Reason = d.denial.ID, string(d.denial.Reason)
	}
	if d.session != nil && d.session.engine != nil {
		d.session.engine.recordAnswers(ctx, d.answered)
		d.session.engine.emit(ctx, d.event, d.carried()...)
	}
}

// carried names the signers behind a call, by which it can be found after a revocation.
func (d *decision) carried() []slog.Attr {
	if d.session.engine.config.Audit == nil || d.rule == nil {
		return nil
	}
	all := slices.Concat(d.current.Context, d.actedOn)
	for _, ref := range d.arguments.references {
		all = append(all, ref.value.sources()...)
	}
	if signers := all.Signers(); signers != nil || d.moment.Bundle() != nil {
		return []slog.Attr{slog.Any("carried", append([]flow.Signer{}, signers...))}
	}
	return nil
}

// allow judges the request, and returns the call if it may go out. It returns nil if it is denied.
func (d *decision) allow(ctx context.Context) (*Call, error) {
	if err := d.judgeAndTell(ctx); err != nil {
		return nil, err
	}
	if passed, err := d.pass(ctx); err != nil || !passed {
		return nil, err
	}
	call := d.newCall()
	in, program := &call.intake, d.request.Program
	in.Rule.Stores.AlsoReads(program.Reads)
	if err := d.session.engine.ledger.Open(ctx, d.moment.Moment, in.Rule.Stores.Reads); err != nil {
		return nil, err
	}
	in.describeWrite(d.moment, d.current.Context, program.Began, call.expires)
	// The call's own write must not void the yes that let it out, so that waits until it is sent.
	call.quiet = d.version != nil
	if err := in.beginWrites(ctx, call.quiet); err != nil {
		_ = in.withdrawWrites(ctx) // on error it stays listed, which lowers no label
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
			d.judgement, d.denial, d.event.Outcome = planned.judgement, nil, OutcomePlanned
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

// judge finds the rule and applies it. It writes nothing.
func (d *decision) judge(ctx context.Context) error {
	if err := d.resolve(ctx); err != nil {
		return err
	}
	j, err := d.weigh(ctx, d.cargo(d.current))
	if err == nil {
		err = d.matchPlans(ctx, j.Reason != "")
	}
	switch appealable := d.rule.Sink.Review || d.rule.Sink.Ask; {
	case err != nil || j.Reason == "":
	case appealable && d.glimpse != nil:
		// By the time that the call is approved and made again, the glimpse will be in the context.
		// Judge it that way now, so that the approval still matches.
		j, err = d.weigh(ctx, d.cargo(&snapshot{sessionRecord: d.current.with(d.glimpse...)}))
	case !appealable && len(d.plans) != 0 && d.plans[0].judgement.Reason != "":
		j = d.plans[0].judgement // it names only what the plan does not waive
	}
	if d.judgement = j; j.Reason != "" {
		d.deny(j)
		d.denial.setProblems(d.rule.Problems)
		d.denial.Plan = d.nearMiss
		d.denial.Audited, d.denial.cause = d.sendable && d.rule.AuditOnly, d.refusal
	}
	return err
}

func (d *decision) cargo(current *snapshot) rule.Cargo {
	cargo := rule.Cargo{Context: current.Context, Label: current.label(d.moment.Moment), ActedOn: d.actedOn}
	for _, ref := range d.arguments.references {
		if ref.missing {
			continue
		}
		value := rule.Passed{Sources: ref.value.sources(), Argument: clip(ref.argument), Place: ref.place}
		cargo.Passed = append(cargo.Passed, value)
	}
	return cargo
}

func (d *decision) weigh(ctx context.Context, cargo rule.Cargo) (rule.Judgement, error) {
	return d.rule.Judge(d.moment.Moment, cargo, d.session.engine.groups(ctx, d.moment.policy, d.user))
}

func (d *decision) deny(j rule.Judgement) {
	d.denial = d.newDenial(j.Reason)
	d.denial.Label, d.denial.Offenders = j.Label, j.Offenders
	if first, found := d.denial.firstOffender(); found {
		d.denial.pattern, _ = names.BestMatch(d.moment.policy.Sinks, first.Tool)
	}
}

// resolve finds the arguments, the rule, and what the call acts on.
func (d *decision) resolve(ctx context.Context) (err error) {
	e := d.session.engine
	d.arguments, err = d.session.resolve(ctx, d.current.Epoch, d.request)
	fault, unresolved := errors.AsType[unresolvable](err)
	if err != nil && !unresolved {
		return err
	}
	d.moment, d.sendable = e.moment(), !unresolved
	call := d.arguments.call(&d.request)
	d.user = d.session.reader(ctx)
	call.User = nameOf(d.user)
	d.rule, d.event.Policy = d.moment.policy.For(call), d.moment.policy.digest
	if d.open != nil {
		d.rule.LeaveOpen(d.open)
	}
	if slices.Contains(d.current.Held, d.request.Tool) {
		d.rule.Result.Hold = max(d.rule.Result.Hold, rule.HoldNewTaints)
	}
	consulted := false
	if unresolved {
		d.rule.Problems = append(d.rule.Problems, fault.problem())
	} else {
		consulted, err = d.consult(ctx)
	}
	for _, ref := range d.arguments.references {
		looked := d.sendable && !ref.attached && (consulted || d.rule.Depends(ref.place, ref.isObject))
		if looked || ref.pointedInto {
			d.glimpse = d.glimpse.With(d.moment.Glimpse(ref.value.sources())...)
		}
	}
	if d.sendable && err != nil {
		return err
	}
	if d.actedOn, err = e.actedOn(ctx, d.moment, d.rule, nil); err != nil || len(d.actedOn) == 0 {
		return err
	}
	return e.catchUp(ctx, &d.moment)
}

var refusedByCheck = match.Problem{ID: "check", Text: "the sink's own check refused the arguments"}

// consult completes the rule with what the runtime's own functions say of the
// call. It reports whether they had a say, since they may have read any argument.
func (d *decision) consult(ctx context.Context) (consulted bool, err error) {
	for _, check := range d.rule.Checks() {
		if consulted, d.refusal = true, check(ctx, d.arguments.json); d.refusal != nil {
			d.rule.Problems = append(d.rule.Problems, refusedByCheck)
			break
		}
	}
	lookUp := d.session.engine.config.Directory.Audience
	if lookUp == nil || !d.rule.Listed || d.rule.Sink.Tolerates.ToleratesTop() {
		return consulted, nil
	}
	audience, err := lookUp(ctx, d.request.Tool, d.arguments.json)
	if err != nil {
		return true, fmt.Errorf("%w: the audience of %s: %w", LookupFailed, d.request.Tool, err)
	}
	d.rule.AlsoSeenBy(audience)
	_, stated := audience.Readers()
	return consulted || stated, nil
}

func (d *decision) newCall() *Call {
	call := &Call{
		intake:    intake{session: d.session, Epoch: d.current.Epoch, Tool: d.request.Tool, Rule: d.rule.Result},
		arguments: d.arguments.json, label: d.judgement.Label, overridden: d.denial, user: d.user,
		expires: d.moment.Now.Add(d.session.engine.config.ValueTTL),
		kept:    d.moment.Now.Add(d.session.engine.config.SessionTTL),
	}
	for _, ref := range d.arguments.references {
		call.inputs = append(call.inputs, ref.value)
		call.intake.addInput(ref.value)
	}
	call.handoff = d.handoff(call)
	if d.rule.Sink.ActsOnStore != "" && !d.rule.AuditOnly {
		call.acting = d
	}
	return call
}

// fail denies a call for which no verdict could be reached or recorded.
func (d *decision) fail(ctx context.Context, cause error) {
	d.denial = d.newDenial(StoreFailed)
	if errors.Is(cause, LookupFailed) {
		d.denial.Reason = LookupFailed
	} else if errors.Is(cause, UnknownSession) {
		caller, _ := CallerOf(ctx)
		d.denial.Reason, d.event.User = Top, caller.Name
	}
	if ctx.Err() != nil {
		d.denial.Reason, cause = Canceled, ctx.Err()
	}
	d.denial.cause, d.event.Outcome, d.event.Cause = cause, OutcomeDenied, cause.Error()
}

func (d *decision) newDenial(reason Reason) *Denial {
	denial := &Denial{ID: d.event.ID, Session: d.event.Session, Sink: clip(d.request.Tool), Reason: reason}
	denial.User = d.event.User
	if d.session != nil && d.session.engine != nil {
		denial.Time = d.session.engine.config.Now().UTC()
	}
	return denial
}
