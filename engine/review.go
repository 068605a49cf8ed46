package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
)

// RejectionEvent records that a person rejected a review.
const RejectionEvent EventKind = "rejection"

// A Review is a denied call, or a quarantined result, that waits for a person.
// It holds content that no model has been cleared to read. It can be sent as
// JSON to an approver, who signs its [Review.Subject].
//
// Under [WithCaller], a review exists only for a person who may read all that the call carries, and
// a question only for its own user. What is TOP needs the [QuarantineGroup].
type Review struct {
	Denial *Denial
	// Arguments is the resolved JSON that the call would send.
	Arguments []byte
	// Parts holds the call's attachments, or the quarantined result.
	Parts []Part
	// AttachedAs holds the [Attachment.Argument] of each attached part.
	AttachedAs []string
	// Approved says that an approval has been submitted, holds, and is not yet used.
	Approved bool
	// User is the name of the session's user, if it has one.
	User string `json:",omitempty"`
	// Readers says who may see it: a caller must be in each list. Only [Engine.Review] sets it.
	Readers [][]string `json:",omitempty"`
	// Evidence holds the text of the results that offend. It is deleted when the review is answered.
	Evidence []Evidence `json:",omitempty"`

	// Epoch distinguishes the session from any other that has had the same name.
	Epoch string `json:",omitempty"`
	// ProblemIDs gives what is signed in place of each of the denial's Problems,
	// so that a release that rewords one does not void the approval.
	ProblemIDs map[string]string `json:",omitempty"`
	// Scope is what else a yes depends on, such as the version of the store that the call acts on.
	Scope string `json:",omitempty"`
}

// Subject returns what an approver must sign. It is worked out from the
// review's own fields, so the signature covers exactly what was shown.
func (r Review) Subject() capability.Subject {
	return capability.Subject{
		Denial: r.Denial.ID, Session: r.Denial.Session, Sink: r.Denial.Sink, Reason: string(r.Denial.Reason),
		Arguments: argumentsDigest(r.Arguments, r.Parts, r.AttachedAs),
		Sources:   sourcesDigest(r.Denial, r.Epoch, r.ProblemIDs, r.Scope),
	}
}

// A PendingReview is a [Review] without its content.
type PendingReview struct {
	Denial   *Denial
	Approved bool
	User     string
}

// PendingReviews lists what waits for a person, oldest first. A review waits
// for a day and a question for [Config.ValueTTL], or until the session ends.
func (e *Engine) PendingReviews(ctx context.Context) ([]PendingReview, error) {
	var all []PendingReview
	m := e.moment()
	err := record.Each(ctx, e.db, reviewKind, func(waiting *pending) error {
		if shown, err := e.shownToCaller(ctx, waiting.access()); !shown {
			return err
		}
		review := waiting.checked(m)
		epoch, err := e.liveEpoch(ctx, review.Denial.Session)
		if err != nil || epoch != waiting.Epoch {
			return err
		}
		void, err := e.isVoid(ctx, waiting)
		if !void {
			all = append(all, PendingReview{review.Denial, review.Approved, review.User})
		}
		return err
	})
	slices.SortFunc(all, func(a, b PendingReview) int {
		return cmp.Or(a.Denial.Time.Compare(b.Denial.Time), cmp.Compare(a.Denial.ID, b.Denial.ID))
	})
	return all, err
}

// Review returns the review of one denial, or [ErrUnknownDenial] if it does
// not wait for one.
func (e *Engine) Review(ctx context.Context, id string) (Review, error) {
	stored, err := e.findReview(ctx, id)
	if err != nil {
		return Review{}, err
	}
	review := stored.checked(e.moment())
	review.Readers = stored.access().readers()
	return review, nil
}

// ErrNeedsApprover reports a plain yes to a call whose sink wants an approver's signature.
var ErrNeedsApprover = errors.New("only an approver can let this through")

// Allow gives the user's yes to a call whose sink asks, from any process. The call
// then passes once, if it is made again within [Config.ValueTTL].
func (e *Engine) Allow(ctx context.Context, review Review) error {
	if review.Denial == nil {
		return ErrUnknownDenial
	}
	subject, epoch := review.Subject(), review.Epoch
	caller := answerer(ctx)
	waiting, err := e.changeReview(ctx, subject, epoch, func(r *pending, expires time.Time) (store.Record, error) {
		if r.Allowed = r.Asks; r.Asks {
			expires, r.By, r.Evidence = e.config.Now().Add(e.config.ValueTTL), caller.Name, nil
		}
		return record.New(r, expires)
	})
	if err != nil {
		return err
	} else if !waiting.Asks {
		return ErrNeedsApprover
	}
	e.reportAnswer(ctx, waiting, answerEvent{Kind: ApprovalEvent, By: caller.Name})
	return nil
}

// Approve signs an approval of review that is good for ttl, and submits it.
func (e *Engine) Approve(
	ctx context.Context, review Review, approver crypto.Signer, ttl time.Duration,
) (trust.ClaimID, error) {
	if review.Denial == nil {
		return trust.ClaimID{}, ErrUnknownDenial
	}
	m := e.moment()
	if !m.Bundle().Fresh(m.Now) {
		return trust.ClaimID{}, capability.StaleTrust
	}
	grant := capability.Grant{Subject: review.Subject(), Pin: m.Bundle().Pin(), Issued: m.Now, Expires: m.Now.Add(ttl)}
	signed, id, err := capability.Approve(approver, grant)
	if err == nil {
		err = e.Submit(ctx, signed)
	}
	if err != nil {
		return trust.ClaimID{}, err
	}
	return id, nil
}

// Submit takes an approval that was signed elsewhere. The denied call then
// passes once, when it is next made; the approval is checked again at that
// moment. A quarantined result becomes usable at once, and is still TOP.
// The error is [ErrOwnCall] if the caller, or the name of the key, is the session's user.
func (e *Engine) Submit(ctx context.Context, signed []byte) error {
	if err := e.syncTrust(ctx); err != nil {
		return err
	}
	m := e.moment()
	approval, err := capability.VerifyApproval(signed, m.Bundle(), m.Now)
	if err != nil {
		return fmt.Errorf("the approval does not hold: %w", err)
	}
	subject := approval.Subject()
	epoch, err := e.liveEpoch(ctx, subject.Session)
	if err != nil {
		return err
	}
	caller := answerer(ctx)
	by, own := cmp.Or(caller.Name, approval.Approver()), false
	waiting, err := e.changeReview(ctx, subject, epoch, func(r *pending, expires time.Time) (store.Record, error) {
		if own = !r.Asks && (r.access().User == by || r.access().User == approval.Approver()); !own {
			r.Approval, r.By, r.Evidence = bytes.Clone(signed), by, nil
		}
		return record.New(r, expires)
	})
	if err != nil {
		return err
	} else if own {
		return ErrOwnCall
	}
	e.reportAnswer(ctx, waiting,
		answerEvent{Kind: ApprovalEvent, By: by, Signer: approval.Approver(), Claim: approval.ID()})
	if waiting.Denial.Value == "" {
		return nil
	}
	if err := e.makeUsable(ctx, valueKey(epoch, waiting.Denial.Value)); err != nil {
		return err
	}
	if err := e.noteAnswer(ctx, waiting, Approved); err != nil {
		return err
	}
	return e.db.Remove(ctx, reviewKey(subject))
}

// Reject ends a review, with any approval that is not yet used, and discards a
// quarantined result. For a day, the same call from that session is denied
// without a new review. Rejecting lets nothing through, so it needs no key.
func (e *Engine) Reject(ctx context.Context, id string) error {
	waiting, err := e.findReview(ctx, id)
	if err != nil {
		return err
	}
	caller := answerer(ctx)
	subject, value := waiting.review().Subject(), waiting.Denial.Value
	// Take back any yes first. If a call spends it sooner, the caller is told, and no rejection is left behind.
	_, err = e.changeReview(ctx, subject, waiting.Epoch, func(r *pending, expires time.Time) (store.Record, error) {
		r.Approval, r.Allowed = nil, false
		return record.New(r, expires)
	})
	if err != nil {
		return err
	}
	_, err = e.changeReview(ctx, subject, waiting.Epoch, func(*pending, time.Time) (_ store.Record, err error) {
		if value == "" { // before the review goes, or a retry could queue the call again
			refusal := &rejection{By: caller.Name}
			err = record.Put(ctx, e.db, rejectionKey(waiting.key()), refusal, e.config.Now().Add(reviewTTL))
		}
		return store.Record{}, cmp.Or(err, e.noteAnswer(ctx, waiting, Rejected))
	})
	if err != nil {
		return err
	}
	if e.reportAnswer(ctx, waiting, answerEvent{Kind: RejectionEvent, By: caller.Name}); value == "" {
		return nil
	}
	return e.db.Remove(ctx, valueKey(waiting.Epoch, value))
}
