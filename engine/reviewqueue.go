package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
)

// reviewTTL is how long a denial waits for a person.
const reviewTTL = 24 * time.Hour

const (
	// reviewLinkKind is followed by the session's epoch. Its ids are those of denials.
	reviewLinkKind = "review-link/"
	// A record of rejectionKind has the same id as the review that was rejected.
	rejectionKind = "rejection"
)

// A reviewRecord is deleted to spend its approval. The approval names the
// denial's id, which is never used again, so it cannot be submitted twice.
type reviewRecord struct {
	Denial     *Denial           `json:"denial"`
	Epoch      string            `json:"epoch"`
	Arguments  []byte            `json:"arguments"`
	Parts      []Part            `json:"parts"`
	AttachedAs []string          `json:"attached_as,omitempty"`
	Approval   []byte            `json:"approval,omitempty"`
	ProblemIDs map[string]string `json:"problem_ids,omitempty"`
	// AsWritten is from [decision.asWritten].
	AsWritten string `json:"as_written,omitempty"`

	// values holds the ids of those that the call refers to.
	values []string
}

// A reviewLink leads from a denial and its session to the review, whose own
// key is a digest of the call.
type reviewLink struct {
	Review string `json:"review"`
	// Denial is the id of the review's own denial, if this link leads from a different one. See [Engine.join].
	Denial string `json:"denial,omitempty"`
}

// A rejection keeps a call from being queued again.
type rejection struct{}

func reviewLinkKey(epoch, denial string) store.Key {
	return store.Key{Kind: reviewLinkKind + epoch, ID: denial}
}

func rejectionKey(review store.Key) store.Key { return store.Key{Kind: rejectionKind, ID: review.ID} }

func newReviewRecord(denial *Denial, epoch string, sent resolved) *reviewRecord {
	r := &reviewRecord{
		Denial: denial, Epoch: epoch, ProblemIDs: denial.problemIDs,
		Arguments: sent.json, Parts: sent.attached, AttachedAs: sent.attachedAs,
	}
	for _, ref := range sent.references {
		r.values = append(r.values, ref.value.id)
	}
	return r
}

func (r *reviewRecord) review() Review {
	return Review{
		Denial: cmp.Or(r.Denial, &Denial{}), Epoch: r.Epoch, ProblemIDs: r.ProblemIDs,
		Arguments: r.Arguments, Parts: r.Parts, AttachedAs: r.AttachedAs,
	}
}

// checked returns the review, and says whether it is approved.
func (r *reviewRecord) checked(m moment) Review {
	review := r.review()
	_, review.Approved = r.approval(m)
	return review
}

// approval returns the one that was submitted, if it still holds.
func (r *reviewRecord) approval(m moment) (capability.Approval, bool) {
	approval, err := capability.VerifyApproval(r.Approval, m.Bundle(), m.Now)
	return approval, err == nil && approval.Subject() == r.review().Subject()
}

// queue records a denial, and puts it up for review. If the same one already
// waits, the denial takes its id, so that a model that retries does not flood
// the reviewer. It leaves denial.Review unset if the call was rejected, the
// session is lost, or the session's quota has no room for the review.
func (e *Engine) queue(ctx context.Context, denial *Denial, review *reviewRecord) error {
	id := denial.ID
	expires, err := e.enqueue(ctx, denial, review)
	if err == nil && !expires.IsZero() {
		err = e.keepValuesUntil(ctx, review.Epoch, review.values, expires)
	}
	if err != nil && !errors.Is(err, ErrQuotaExceeded) {
		return err
	}
	if denial.Review = !expires.IsZero(); denial.ID != id {
		return nil
	}
	return e.keep(ctx, denial)
}

// enqueue returns when the review expires, or the zero time if there is none.
func (e *Engine) enqueue(ctx context.Context, denial *Denial, review *reviewRecord) (time.Time, error) {
	key := reviewKey(review.review().Subject())
	if rejected, err := record.Get[rejection](ctx, e.db, rejectionKey(key)); err != nil || rejected != nil {
		return time.Time{}, err
	}
	if epoch, err := e.liveEpoch(ctx, denial.Session); err != nil || epoch != review.Epoch {
		return time.Time{}, err
	}
	denial.Review = true
	for ctx.Err() == nil {
		old, err := e.db.Get(ctx, key)
		if err != nil {
			return time.Time{}, databaseFailure(err)
		}
		if waiting, err := record.DecodeLive[reviewRecord](old, denial.Time); err != nil {
			return time.Time{}, databaseFailure(err)
		} else if waiting != nil {
			return old.Expires, e.join(ctx, denial, review, waiting, key)
		}
		stored, err := record.New(review, denial.Time.Add(reviewTTL))
		if err == nil {
			err = e.charge(ctx, review.Epoch, stored)
		}
		if err == nil {
			err = e.link(ctx, denial, review.Epoch, reviewLink{Review: key.ID})
		}
		if err != nil {
			return time.Time{}, err
		}
		if swapped, err := e.db.Swap(ctx, key, old.Version, stored); swapped || err != nil {
			return stored.Expires, databaseFailure(err)
		}
	}
	return time.Time{}, databaseFailure(ctx.Err())
}

// join gives a denial the id of the review that waits for the same call. If the two
// were written differently, that id would tell the model what a reference holds.
// The denial then gets one of its own, which is the same at each retry.
func (e *Engine) join(ctx context.Context, denial *Denial, review, waiting *reviewRecord, key store.Key) error {
	first := waiting.review().Denial.ID
	if denial.ID = first; review.AsWritten == waiting.AsWritten {
		return nil
	}
	denial.ID = "d" + record.Hash(review.Epoch + first + review.AsWritten)[:2*record.IDBytes] // no model knows the epoch
	if known, err := record.Get[Denial](ctx, e.db, denialKey(denial.ID)); err != nil || known != nil {
		return err
	}
	if err := e.link(ctx, denial, review.Epoch, reviewLink{Review: key.ID, Denial: first}); err != nil {
		return err
	}
	return e.keep(ctx, denial)
}

func (e *Engine) link(ctx context.Context, denial *Denial, epoch string, to reviewLink) error {
	return e.db.Update(ctx, reviewLinkKey(epoch, denial.ID), func(store.Record) (store.Record, error) {
		return record.New(&to, denial.Time.Add(historyTTL))
	})
}

// spend uses up the approval for a call, if there is one that still holds. Of
// any number of callers, on any replica, one succeeds.
func (e *Engine) spend(
	ctx context.Context, call *reviewRecord, m moment,
) (approval capability.Approval, spent bool, err error) {
	err = e.db.Update(ctx, reviewKey(call.review().Subject()), func(stored store.Record) (store.Record, error) {
		spent = false
		waiting, err := record.DecodeLive[reviewRecord](stored, m.Now)
		if err != nil || waiting == nil {
			return stored, err
		}
		if approval, spent = waiting.approval(m); spent {
			return store.Record{}, nil
		}
		return stored, nil
	})
	return approval, spent && err == nil, err
}

// changeReview replaces the review that has exactly this subject, and returns it.
func (e *Engine) changeReview(
	ctx context.Context, subject capability.Subject, epoch string,
	change func(waiting *reviewRecord, expires time.Time) (store.Record, error),
) (waiting *reviewRecord, err error) {
	err = e.db.Update(ctx, reviewKey(subject), func(stored store.Record) (_ store.Record, err error) {
		waiting, err = record.DecodeLive[reviewRecord](stored, e.config.Now())
		if err != nil || waiting == nil || waiting.Epoch != epoch || waiting.review().Subject() != subject {
			waiting = nil
			return stored, err
		}
		return change(waiting, stored.Expires)
	})
	if err == nil && waiting == nil {
		err = notWaiting(subject.Denial)
	}
	return waiting, err
}

// findReview reads only the one review, unless the first release queued it,
// which wrote no link.
func (e *Engine) findReview(ctx context.Context, id string) (found *reviewRecord, err error) {
	denial, err := record.Get[Denial](ctx, e.db, denialKey(id))
	if err != nil || denial == nil || !denial.Review {
		return nil, cmp.Or(err, notWaiting(id))
	}
	epoch, err := e.liveEpoch(ctx, denial.Session)
	if err != nil || epoch == "" {
		return nil, cmp.Or(err, notWaiting(id))
	}
	link, err := record.Get[reviewLink](ctx, e.db, reviewLinkKey(epoch, id))
	if err != nil {
		return nil, err
	}
	wanted := cmp.Or(cmp.Or(link, &reviewLink{}).Denial, id)
	consider := func(stored *reviewRecord) error {
		if stored != nil && stored.Epoch == epoch && stored.review().Denial.ID == wanted {
			found = stored
		}
		return nil
	}
	if link == nil {
		err = record.Each(ctx, e.db, reviewKind, consider)
	} else {
		linked, getErr := record.Get[reviewRecord](ctx, e.db, store.Key{Kind: reviewKind, ID: link.Review})
		err = cmp.Or(getErr, consider(linked))
	}
	if err != nil || found == nil {
		return nil, cmp.Or(err, notWaiting(id))
	}
	return found, nil
}

func notWaiting(id string) error {
	return fmt.Errorf("%w: %s does not wait for review; it was used or rejected, it or its session has ended, "+
		"or its sink has no review", ErrUnknownDenial, names.Quote(id))
}

// liveEpoch returns the epoch of the session that now has this name, if any.
func (e *Engine) liveEpoch(ctx context.Context, name string) (string, error) {
	if names.CheckSession(name) != nil {
		return "", nil //nolint:nilerr // such a name is no session's
	}
	stored, err := e.db.Get(ctx, sessionKey(name))
	if err != nil || !stored.Live(e.config.Now()) {
		return "", databaseFailure(err)
	}
	session, err := decodeSession(stored.Data)
	if err != nil {
		return "", databaseFailure(err)
	}
	return session.Epoch, nil
}

func (e *Engine) discardReviews(ctx context.Context, epoch string) error {
	err := record.Each(ctx, e.db, reviewLinkKind+epoch, func(link *reviewLink) error {
		return e.db.Remove(ctx, store.Key{Kind: reviewKind, ID: link.Review})
	})
	if err != nil {
		return err
	}
	return e.db.RemoveAll(ctx, reviewLinkKind+epoch)
}
