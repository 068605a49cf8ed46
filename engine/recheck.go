package engine

import (
	"context"
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
)

// A call that acts on a store is judged by what the store held then. Before the
// call runs, another session may write there, or a call of its own turn that the
// user has since agreed to. So Run looks at the store once more.

// recheck returns a [*Denial] if the store has gained something that does not fit the sink.
func (d *decision) recheck(ctx context.Context, in *intake) error {
	again := d.session.newDecision(d.current, d.request)
	again.rule, again.moment = d.rule, d.session.engine.moment()
	again.event.Policy, again.event.Outcome = d.event.Policy, OutcomeDenied
	var j rule.Judgement
	gained, err := d.gainedInStore(ctx, in, again.moment)
	if err == nil {
		j, err = again.weigh(ctx, rule.Cargo{Label: lattice.Bottom(), ActedOn: gained})
		j.Label, j.Reason = j.Label.Join(d.judgement.Label), j.Verdict.Reason()
	}
	if err == nil && len(j.Offenders) == 0 {
		return nil
	}
	_ = in.finishWrites(ctx, nil) // on error the write stays listed until it expires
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

// recordLateDenial gives the denial a review or a question, if the sink has one.
// A yes must match the call when it is next made, so the whole call is judged
// anew for that. Nothing is spent: this call is over in any case.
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
	switch {
	case d.goesToApprover():
		return d.queueReview(ctx, d.newReview())
	case d.goesToUser():
		question, err := d.newQuestion(ctx)
		if err != nil {
			return err
		}
		d.denial.question = question
	}
	return d.session.engine.keep(ctx, d.denial)
}

// gainedInStore returns what the call would act on now, and was not judged with.
func (d *decision) gainedInStore(ctx context.Context, in *intake, m moment) (gained flow.Sources, err error) {
	e, places := d.session.engine, in.Rule.Stores.Reads
	place := places[slices.IndexFunc(places, func(p rule.Place) bool { return p.Store == d.rule.Sink.ActsOnStore })]
	head, err := e.loadHead(ctx, place.Store)
	if err != nil {
		return nil, err
	}
	head.Unfinished = slices.DeleteFunc(head.Unfinished, func(w storeWrite) bool { return w.ID == in.Write.ID })
	reader := e.newStoreReader(m, "")
	reader.heads[place.Store], place.Clears = head, head.Clears
	found, err := reader.findAll(ctx, []rule.Place{place})

	// Another write that finishes meanwhile may copy this call's own label into the store. That is
	// not news, so it must not deny the call.
	known := d.actedOn
	if in.Write.ID != "" {
		known = slices.Concat(known, in.brought(d.moment))
	}
	if d.denial != nil { // a person let this context through
		known = slices.Concat(known, d.current.Context)
	}
	for _, f := range found {
		gained = append(gained, slices.DeleteFunc(f.read(), func(s flow.Source) bool { return known.Covers(&s) })...)
	}
	return gained, err
}
