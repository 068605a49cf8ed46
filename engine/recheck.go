package engine

import (
	"context"
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
)

// recheck looks once more at the store that a call acts on, since another call may have written
// there after the check. It returns a [*Denial] if the store has gained something that does not
// fit the sink, or if a person let the call through and the store has been written at all.
func (d *decision) recheck(ctx context.Context, in *intake) error {
	again := d.session.newDecision(d.current, d.request)
	again.rule, again.moment = d.rule, d.session.engine.moment()
	again.event.Policy, again.event.Outcome = d.event.Policy, OutcomeDenied
	j, err := d.judgeAgain(ctx, in, again)
	if err == nil && j.Reason == "" {
		return nil
	}
	_ = in.withdrawWrites(ctx) // on error it stays listed, which lowers no label
	if err == nil {
		again.deny(j)
		err = again.recordLateDenial(ctx)
	}
	if err != nil {
		again.fail(ctx, err)
	}
	again.report(ctx)
	return again.denial
}

func (d *decision) judgeAgain(ctx context.Context, in *intake, again *decision) (j rule.Judgement, err error) {
	if d.version != nil {
		if now, err := again.watch(ctx); err != nil || *now != *d.version {
			return d.judgement, err
		}
	}
	held, err := d.session.engine.actedOn(ctx, again.moment, d.rule, in)
	if err == nil {
		err = d.session.engine.catchUp(ctx, &again.moment)
	}
	if err != nil {
		return j, err
	}
	// Another write that finishes meanwhile may copy this call's own label into the store. That is
	// not news, so it must not deny the call.
	known := d.actedOn
	if in.Write.ID != "" {
		known = slices.Concat(known, in.brought(d.moment))
	}
	if d.denial != nil { // a person let this context through
		known = slices.Concat(known, d.current.Context)
	}
	gained := slices.DeleteFunc(held, func(s flow.Source) bool { return known.Covers(&s) })
	j, err = again.weigh(ctx, rule.Cargo{Label: lattice.Bottom(), ActedOn: gained})
	j.Label, j.Reason = j.Label.Join(d.judgement.Label), j.Verdict.Reason()
	return j, err
}

// recordLateDenial puts the denial to a person, if the sink does that. A yes must match
// the call when it is next made, so the whole call is judged anew. Nothing is spent:
// this call is over in any case.
func (d *decision) recordLateDenial(ctx context.Context) error {
	if d.rule.Sink.Review || d.rule.Sink.Ask {
		current, err := d.session.load(ctx)
		if err != nil {
			return err
		}
		retry := d.session.newDecision(current, d.request)
		retry.event = d.event
		if err := retry.judgeAndTell(ctx); err != nil {
			return err
		}
		if retry.denial != nil && !retry.denial.Audited {
			*d = *retry
		}
	}
	if !d.appealable() {
		return d.session.engine.keep(ctx, d.denial)
	}
	call, err := d.newPending(ctx)
	if err != nil {
		return err
	}
	return d.putToPerson(ctx, call)
}
