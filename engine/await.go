package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/labelseal/labelseal/engine/internal/record"
)

// An Answer says where a review stands.
type Answer string

// The answers.
const (
	Waiting  Answer = "waiting"
	Approved Answer = "approved" // the yes may since have been used
	Rejected Answer = "rejected"
	Lapsed   Answer = "lapsed" // it or its session has ended, or what it acts on has been written
)

// The database is asked again after a pause that grows from firstPoll to longestPoll.
const firstPoll, longestPoll = 200 * time.Millisecond, time.Second

// Await blocks until a review is answered or lapses, in whichever process. If ctx ends first, it
// returns [Waiting] and no error. It always looks once, even if ctx has ended. The error is
// [ErrUnknownDenial] if id never waited for a person, or if the caller is not its user and may not see it.
func (e *Engine) Await(ctx context.Context, id string) (Answer, error) {
	for poll := firstPoll; ; poll = min(poll+poll/2, longestPoll) {
		if answer, err := e.answerTo(context.WithoutCancel(ctx), id); err != nil || answer != Waiting {
			return answer, err
		}
		if !pause(ctx, poll) {
			return Waiting, nil
		}
	}
}

// pause reports whether the time has passed before ctx has ended.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// ReviewOf returns the id of the review that a [*Denial] or a [*Quarantined] waits for, if any.
func ReviewOf(err error) string {
	if held, ok := errors.AsType[*Quarantined](err); ok {
		return held.Review
	} else if denial, ok := errors.AsType[*Denial](err); ok && (denial.Review || denial.Asks) {
		return denial.ID
	}
	return ""
}

func (e *Engine) answerTo(ctx context.Context, id string) (Answer, error) {
	if err := e.syncTrust(ctx); err != nil {
		return "", err
	}
	found, err := e.lookUpReview(ctx, id)
	if err != nil {
		return "", err
	}
	if caller, _ := CallerOf(ctx); found.access != nil && (caller.Name == "" || caller.Name != found.access.User) {
		if shown, err := e.shownToCaller(ctx, found.access); !shown {
			return "", cmp.Or(err, notWaiting(id))
		}
	}
	if found.pending == nil {
		// The link is written before the review goes, so read it again.
		link, err := record.Get[reviewLink](ctx, e.db, found.link)
		return cmp.Or(cmp.Or(link, &reviewLink{}).Answer, Lapsed), err
	}
	if void, err := e.isVoid(ctx, found.pending); err != nil || void {
		return Lapsed, err
	} else if found.checked(e.moment()).Approved {
		return Approved, nil
	}
	return Waiting, nil
}

// Await waits for an approver to answer a denial that [Session.Egress] gave, and returns the call's
// next verdict: the call, or a denial that says Rejected. If patience runs out or ctx ends, or the
// denial waits for no approver, the verdict is a denial as before. With no patience, it looks once.
//
// The call is checked against the context in which the model wrote it, so what the session reads
// meanwhile does not void the approval.
func (d *Denial) Await(ctx context.Context, patience time.Duration) Verdict {
	waiting, stop := context.WithTimeout(ctx, patience)
	defer stop()
	for d.Review && d.decision != nil {
		s, asked := d.decision.session, d.ID
		answer, err := s.engine.Await(waiting, asked)
		if errors.Is(err, StoreFailed) && pause(waiting, longestPoll) { // the database may be back in time
			continue
		}
		if err != nil || answer == Waiting || ctx.Err() != nil {
			break
		}
		current, err := s.load(ctx)
		if err == nil && !current.lost() && !current.rolledBack() { // a rollback can bring back a yes that was used
			current = d.decision.current
		}
		verdict := s.newDecision(current, d.decision.request).decide(ctx, time.Now(), err)
		if d = verdict.Denial; d == nil || d.ID == asked {
			return verdict
		}
	}
	return Verdict{Denial: d}
}
