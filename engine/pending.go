package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// reviewTTL is how long a denial waits for a person.
const reviewTTL = 24 * time.Hour

const (
	// reviewLinkKind is followed by the session's epoch. Its ids are those of denials.
	reviewLinkKind = "review-link/"
	// A record of rejectionKind has the same id as the review that was rejected.
	rejectionKind = "rejection"
)

// A pending is a denial that waits for a person. It is deleted to spend their yes. An approval names the
// denial's id, which is never used again, so it cannot be submitted twice.
type pending struct {
	Denial     *Denial           `json:"denial"`
	Epoch      string            `json:"epoch"`
	Arguments  []byte            `json:"arguments"`
	Parts      []Part            `json:"parts"`
	AttachedAs []string          `json:"attached_as,omitempty"`
	Approval   []byte            `json:"approval,omitempty"`
	ProblemIDs map[string]string `json:"problem_ids,omitempty"`
	// Scope is as in [Review]. Scoped is false in what earlier releases stored, which have none.
	Scope  string `json:"scope,omitempty"`
	Scoped bool   `json:"scoped,omitzero"`
	// Watched is what the call acts on, if anything, and Version its version.
	Watched *rule.Place `json:"watched,omitempty"`
	Version int64       `json:"version,omitzero"`
	// Asks says that a plain yes will do, and Allowed that one was given.
	Asks    bool `json:"asks,omitzero"`
	Allowed bool `json:"allowed,omitzero"`
	// By is the caller who said yes. It stands beside the signature, since verifiers refuse a claim
	// that they do not know.
	By string `json:"by,omitempty"`
	// Access is nil in what earlier releases stored.
	Access   *access    `json:"access,omitempty"`
	Evidence []Evidence `json:"evidence,omitempty"`
	// AsWritten is only in what earlier releases stored.
	AsWritten string `json:"as_written,omitempty"`

	// values holds the ids of those that the call refers to.
	values []string
}

// A reviewLink leads from a denial and its session to the review, whose own
// key is a digest of the call.
type reviewLink struct {
	Review string `json:"review"`
	// Denial is the id of the review's own denial, if an earlier release linked a different one to it.
	Denial string `json:"denial,omitempty"`
	// These outlast the review. Answer is set when a yes is used, or on a rejection.
	Access *access `json:"access,omitempty"`
	Answer Answer  `json:"answer,omitempty"`
}

// A rejection keeps a call from being queued again.
type rejection struct {
	By string `json:"by,omitempty"`
}

func reviewLinkKey(epoch, denial string) store.Key {
	return store.Key{Kind: reviewLinkKind + epoch, ID: denial}
}

func rejectionKey(review store.Key) store.Key { return store.Key{Kind: rejectionKind, ID: review.ID} }

func newPending(denial *Denial, epoch string, sent resolved) *pending {
	r := &pending{
		Denial: denial, Epoch: epoch, ProblemIDs: denial.problemIDs, Scoped: true,
		Arguments: sent.json, Parts: sent.attached, AttachedAs: sent.attachedAs,
	}
	for _, ref := range sent.references {
		r.values = append(r.values, ref.value.id)
	}
	return r
}

func (r *pending) review() Review {
	review := Review{
		Denial: cmp.Or(r.Denial, &Denial{}), Epoch: r.Epoch, ProblemIDs: r.ProblemIDs, Scope: r.Scope,
		Arguments: r.Arguments, Parts: r.Parts, AttachedAs: r.AttachedAs,
		User: r.access().User, Evidence: r.Evidence,
	}
	if review.Evidence == nil {
		review.Evidence = review.Denial.noEvidence()
	}
	return review
}

func (r *pending) access() *access {
	if r.Access != nil {
		return r.Access
	}
	return &access{Asks: r.Asks, Private: []lattice.Label{cmp.Or(r.Denial, &Denial{}).Label}}
}

func (r *pending) key() store.Key { return reviewKey(r.review().Subject()) }

// checked returns the review, and says whether it is approved.
func (r *pending) checked(m moment) Review {
	review := r.review()
	_, signed := r.approval(m)
	if review.Approved = signed || r.Allowed; review.Approved {
		review.Evidence = nil
	}
	return review
}

// approval returns the one that was submitted, if it still holds.
func (r *pending) approval(m moment) (capability.Approval, bool) {
	approval, err := capability.VerifyApproval(r.Approval, m.Bundle(), m.Now)
	return approval, err == nil && approval.Subject() == r.review().Subject()
}

// queue records a denial, and makes it wait for a person. If the same one already waits, the
// denial takes its id, so that a model that retries does not flood anyone. It does not wait if
// it was rejected, the session is lost, or the session's quota has no room for it.
func (e *Engine) queue(ctx context.Context, call *pending) (refusal *rejection, err error) {
	denial, id := call.Denial, call.Denial.ID
	if refusal, err = record.Get[rejection](ctx, e.db, rejectionKey(call.key())); err != nil {
		return nil, err
	}
	denial.Rejected = refusal != nil
	epoch, err := e.liveEpoch(ctx, denial.Session)
	if err == nil && refusal == nil && epoch == call.Epoch {
		err = e.enqueue(ctx, call)
	}
	if err != nil && !errors.Is(err, ErrQuotaExceeded) {
		return nil, err
	}
	if denial.ID != id {
		return nil, nil
	}
	return refusal, e.keep(ctx, denial)
}

func (e *Engine) enqueue(ctx context.Context, call *pending) error {
	denial, key, id := call.Denial, call.key(), call.Denial.ID
	expires := denial.Time.Add(reviewTTL)
	if denial.Review, denial.Asks = !call.Asks, call.Asks; call.Asks {
		expires = denial.Time.Add(e.config.ValueTTL)
	}
	var full error
	err := e.db.Update(ctx, key, func(stored store.Record) (store.Record, error) {
		waiting, err := record.DecodeLive[pending](stored, denial.Time)
		if denial.ID = id; err != nil {
			return stored, err
		} else if waiting != nil && waiting.Asks == call.Asks {
			denial.ID, expires = waiting.review().Denial.ID, stored.Expires
			return stored, nil
		}
		var next store.Record
		if next, full = e.charged(ctx, *call, expires); full != nil {
			denial.Review, denial.Asks = false, false
			return stored, nil //nolint:nilerr // a full quota is no fault of the database, so it is returned apart
		}
		link := &reviewLink{Review: key.ID, Access: call.Access}
		return next, record.Put(ctx, e.db, reviewLinkKey(call.Epoch, id), link, denial.Time.Add(historyTTL))
	})
	if err = cmp.Or(err, full); err != nil || call.Asks {
		return err
	}
	return e.keepValuesUntil(ctx, call.Epoch, call.values, expires)
}

// charged returns a review's record, once the quota has room. If need be it leaves out the evidence's text.
func (e *Engine) charged(ctx context.Context, call pending, expires time.Time) (store.Record, error) {
	stored, err := record.New(&call, expires)
	if err == nil {
		err = e.quota.Charge(ctx, call.Epoch, stored)
	}
	if errors.Is(err, ErrQuotaExceeded) && call.Evidence != nil {
		call.Evidence = nil
		return e.charged(ctx, call, expires)
	}
	return stored, err
}

// noteAnswer says how a review ends. Call it before the review is deleted, or one who waits could
// take it to have lapsed. A rejection stands, since a call that meets one has lost the race for its yes.
func (e *Engine) noteAnswer(ctx context.Context, ended *pending, answer Answer) error {
	denial := ended.review().Denial
	link := &reviewLink{Review: ended.key().ID, Access: ended.Access, Answer: answer}
	return e.db.Update(ctx, reviewLinkKey(ended.Epoch, denial.ID), func(old store.Record) (store.Record, error) {
		noted, err := record.DecodeLive[reviewLink](old, e.config.Now())
		if err != nil || noted != nil && noted.Answer == Rejected {
			return old, err
		}
		return record.New(link, denial.Time.Add(historyTTL))
	})
}

// changeReview replaces the review that has exactly this subject, and returns it. To a caller who
// may not see it, there is none.
func (e *Engine) changeReview(
	ctx context.Context, subject capability.Subject, epoch string,
	change func(waiting *pending, expires time.Time) (store.Record, error),
) (waiting *pending, err error) {
	var refusal error // no fault of the database, so it is returned apart
	err = e.db.Update(ctx, reviewKey(subject), func(stored store.Record) (_ store.Record, err error) {
		waiting, err = record.DecodeLive[pending](stored, e.config.Now())
		if err != nil || waiting == nil || waiting.Epoch != epoch || waiting.review().Subject() != subject {
			waiting = nil
			return stored, err
		}
		var shown bool
		if shown, refusal = e.shownToCaller(ctx, waiting.access()); !shown {
			waiting = nil
			return stored, nil
		}
		return change(waiting, stored.Expires)
	})
	if err == nil && waiting == nil {
		err = cmp.Or(refusal, notWaiting(subject.Denial))
	}
	return waiting, err
}

// A foundReview is what is left of a review. Its pending is nil if it no longer waits, and its
// access too once the session has ended.
type foundReview struct {
	*pending
	link   store.Key
	access *access
}

// lookUpReview reads only the one review, unless the first release queued it, which wrote no link.
func (e *Engine) lookUpReview(ctx context.Context, id string) (found foundReview, err error) {
	denial, err := record.Get[Denial](ctx, e.db, denialKey(id))
	if err != nil || denial == nil || !denial.Review && !denial.Asks {
		return found, cmp.Or(err, notWaiting(id))
	}
	epoch, err := e.liveEpoch(ctx, denial.Session)
	if found.link = reviewLinkKey(epoch, id); err != nil || epoch == "" {
		return found, err
	}
	link, err := record.Get[reviewLink](ctx, e.db, found.link)
	if err != nil {
		return found, err
	}
	wanted := id
	consider := func(stored *pending) error {
		if stored != nil && stored.Epoch == epoch && stored.review().Denial.ID == wanted {
			found.pending, found.access = stored, stored.access()
		}
		return nil
	}
	if link == nil {
		err = record.Each(ctx, e.db, reviewKind, consider)
		return found, err
	}
	wanted, found.access = cmp.Or(link.Denial, id), link.Access
	linked, err := record.Get[pending](ctx, e.db, store.Key{Kind: reviewKind, ID: link.Review})
	_ = consider(linked)
	return found, err
}

// findReview returns a review that waits, and that the caller may see.
func (e *Engine) findReview(ctx context.Context, id string) (*pending, error) {
	found, err := e.lookUpReview(ctx, id)
	if err != nil || found.pending == nil {
		return nil, cmp.Or(err, notWaiting(id))
	}
	if shown, err := e.shownToCaller(ctx, found.access); !shown {
		return nil, cmp.Or(err, notWaiting(id))
	}
	if void, err := e.isVoid(ctx, found.pending); err != nil || void {
		return nil, cmp.Or(err, fmt.Errorf("%w: what %s would run or send has been written since; "+
			"have the call made again", ErrUnknownDenial, names.Quote(id)))
	}
	return found.pending, nil
}

// isVoid reports whether no yes could hold any more, so that nobody is asked for one in vain.
func (e *Engine) isVoid(ctx context.Context, waiting *pending) (bool, error) {
	if waiting.Watched == nil {
		return false, nil
	}
	version, err := e.ledger.Watch(ctx, e.moment().Moment, *waiting.Watched)
	return version.Number != waiting.Version, err
}

func notWaiting(id string) error {
	return fmt.Errorf("%w: %s does not wait for a person; it was used or rejected, it or its session has ended, "+
		"or its sink has no on_deny", ErrUnknownDenial, names.Quote(id))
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
