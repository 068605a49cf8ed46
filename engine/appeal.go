package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine/internal/ledger"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
)

// A denial that a person may set aside waits as one record, whose key is a digest of its
// subject. Any process can answer it: with an approver's signature or, if the sink asks its
// user, with a plain yes. The subject covers the arguments, all that offends, and the version of
// what the call acts on. So once any of those changes, the call has another subject, and no yes.

// appeal sets the outcome of a denial, and reports whether audit mode or a person overrides it.
func (d *decision) appeal(ctx context.Context) (overridden bool, err error) {
	if d.denial.Audited || !d.appealable() {
		if d.event.Outcome = OutcomeDenied; d.denial.Audited {
			d.event.Outcome = OutcomeAudited
		}
		return d.denial.Audited, d.session.engine.keep(ctx, d.denial)
	}
	call, err := d.newPending(ctx)
	if err != nil {
		return false, err
	}
	ways := []func(context.Context, *pending) (bool, error){d.spendConsent, d.spendAnswer, d.spendOldAnswer}
	for _, spend := range ways {
		if spent, err := spend(ctx, call); err != nil || spent {
			return err == nil, err
		}
	}
	return false, d.putToPerson(ctx, call)
}

func (d *decision) appealable() bool {
	return d.sendable && (d.rule.Sink.Ask || d.rule.Sink.Review && !d.current.lost())
}

func (d *decision) access() *access {
	a := &access{User: nameOf(d.current.User), Asks: d.rule.Sink.Ask}
	a.add(d.moment, slices.Concat(d.current.Context, d.actedOn))
	for _, ref := range d.arguments.references {
		a.add(d.moment, ref.value.sources())
	}
	return a
}

func (d *decision) repeatable() bool {
	return d.rule.Sink.Ask && d.rule.Sink.Repeatable && !d.current.lost()
}

func (d *decision) newPending(ctx context.Context) (_ *pending, err error) {
	call := newPending(d.denial, d.current.Epoch, d.arguments)
	call.Asks, call.Scope, call.Access = d.rule.Sink.Ask, d.asWritten(), d.access()
	if d.rule.Sink.ActsOnStore != "" {
		if d.version, err = d.watch(ctx); err != nil {
			return nil, err
		}
		call.Watched, call.Version = new(d.watched()), d.version.Number
		call.Scope += fmt.Sprint(" version ", d.version.Number)
	}
	return call, nil
}

// watched returns what a yes to the call depends on: all that it may run.
func (d *decision) watched() rule.Place {
	return d.rule.Result.Stores.In(d.rule.Sink.ActsOnStore).And(d.request.Program.Reads)
}

func (d *decision) watch(ctx context.Context) (*ledger.Version, error) {
	version, err := d.session.engine.ledger.Watch(ctx, d.moment.Moment, d.watched())
	return &version, err
}

// asWritten returns a digest of the request with its references unresolved, if it passes a value
// that not everyone may read. The subject covers it. Otherwise a model could send a
// guess at the value, and see whether the two calls count as the same.
func (d *decision) asWritten() string {
	secret := func(ref passed) bool { return len(d.moment.Glimpse(ref.value.sources())) != 0 }
	if !slices.ContainsFunc(d.arguments.references, secret) {
		return ""
	}
	return record.Hash(fmt.Sprintf("%x %q", argumentsDigest(d.request.Arguments, nil, nil), d.request.Attachments))
}

// consentRecord stands for a yes for the rest of a session.
type consentRecord struct {
	Decision string `json:"decision"`
}

func consentKey(epoch, subject string) store.Key {
	return store.Key{Kind: consentKind + epoch, ID: subject}
}

// spendConsent takes the answer that came with the request, or an earlier yes for the session.
func (d *decision) spendConsent(ctx context.Context, call *pending) (bool, error) {
	db, key, consent := d.session.engine.db, call.key(), d.request.Consent
	q := consent.question
	if !call.Asks || q == nil || q.ID() != key.ID || q.answered.Swap(true) {
		return d.hasStandingYes(ctx, key.ID)
	}
	if rejected, err := record.Get[rejection](ctx, db, rejectionKey(key)); err != nil || rejected != nil {
		return false, err
	}
	d.event.Outcome, d.denial.ID = consent.outcome, q.review.Denial.ID
	if consent.lasting && d.repeatable() {
		standing := &consentRecord{Decision: q.review.Denial.ID}
		if err := record.Put(ctx, db, consentKey(call.Epoch, key.ID), standing, d.current.expires); err != nil {
			return false, err
		}
	}
	if consent.outcome == OutcomeConfirmed {
		d.event.By = d.event.User
		if err := d.session.engine.noteAnswer(ctx, call, Approved); err != nil {
			return false, err
		}
	}
	return true, db.Remove(ctx, key)
}

func (d *decision) hasStandingYes(ctx context.Context, subject string) (bool, error) {
	if !d.repeatable() {
		return false, nil
	}
	standing, err := record.Get[consentRecord](ctx, d.session.engine.db, consentKey(d.current.Epoch, subject))
	if standing != nil {
		d.event.Outcome = OutcomeConfirmed
	}
	return standing != nil, err
}

// spendAnswer uses up the answer in the record that waits, if that still holds. Of
// any number of callers, on any replica, one succeeds.
func (d *decision) spendAnswer(ctx context.Context, call *pending) (bool, error) {
	var answered *pending
	var approval capability.Approval
	var signed bool
	err := d.session.engine.db.Update(ctx, call.key(), func(stored store.Record) (store.Record, error) {
		answered = nil
		waiting, err := record.DecodeLive[pending](stored, d.moment.Now)
		if err != nil || waiting == nil || waiting.Scoped && !call.Scoped {
			return stored, err
		}
		// A plain yes counts only while the policy still asks for no more.
		allowed := waiting.Allowed && call.Asks
		if approval, signed = waiting.approval(d.moment); !signed && !allowed {
			return stored, nil
		}
		answered = waiting
		return store.Record{}, d.session.engine.noteAnswer(ctx, waiting, Approved)
	})
	if err != nil || answered == nil {
		return false, err
	}
	d.answered, d.event.By = true, answered.By
	if d.event.Outcome, d.denial.ID = OutcomeConfirmed, answered.review().Denial.ID; signed {
		d.event.Outcome, d.event.Claim, d.event.Signer = OutcomeApproved, approval.ID(), approval.Approver()
	}
	return true, nil
}

// spendOldAnswer takes one that an earlier release stored, whose subjects had no scope. It is void
// if the store has been written since the upgrade.
func (d *decision) spendOldAnswer(ctx context.Context, call *pending) (bool, error) {
	var version string
	if d.version != nil {
		if version = strconv.FormatInt(d.version.Number, 10); !d.version.Original {
			return false, nil
		}
	}
	subject := call.review().Subject()
	subject.Sources = sourcesDigest(d.denial, call.Epoch, call.ProblemIDs, "")
	question := fmt.Sprintf("%q %q %q %x %x",
		d.request.Tool, version, d.asWritten(), subject.Arguments, subject.Sources)
	if standing, err := d.hasStandingYes(ctx, record.Hash(question)); err != nil || standing || call.Scope == "" {
		return standing, err
	}
	unscoped := *call
	unscoped.Scope, unscoped.Scoped = "", false
	return d.spendAnswer(ctx, &unscoped)
}

// putToPerson makes the denial wait, and sets the outcome.
func (d *decision) putToPerson(ctx context.Context, call *pending) error {
	call.Evidence = d.evidence(ctx)
	refusal, err := d.session.engine.queue(ctx, call)
	if d.event.Outcome = OutcomeDenied; d.denial.Review {
		d.event.Outcome, d.denial.decision = OutcomeReview, d
	}
	if refusal != nil {
		d.answered, d.event.By = true, refusal.By
	} else if call.Asks {
		d.denial.question = &Question{review: call.review(), repeatable: d.repeatable(), acts: d.version != nil}
	}
	return err
}
