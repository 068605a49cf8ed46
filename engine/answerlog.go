package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
)

// A person often answers from a process that has no audit trail. The event then waits in the
// database, and the next process that has one records it, before a decision of its own.

const (
	unrecordedKind = "unrecorded-answer"
	// recordEvery is how often a process looks for answers that none of its decisions has met.
	recordEvery = 10 * time.Second
)

// An answerEvent is an approval or a rejection.
type answerEvent struct {
	Kind    EventKind     `json:"kind"`
	Time    time.Time     `json:"time"`
	Session string        `json:"session"`
	ID      string        `json:"id"`
	Tool    string        `json:"tool"`
	User    string        `json:"user,omitempty"`
	By      string        `json:"by,omitempty"`
	Signer  string        `json:"signer,omitempty"`
	Claim   trust.ClaimID `json:"claim,omitzero"`
}

func (e *Engine) emitAnswer(ctx context.Context, a *answerEvent) {
	// The caller is not the session's user, so the event must not take their name for it.
	e.emit(WithCaller(ctx, User{Name: a.User}), Event{
		Kind: a.Kind, Session: a.Session, ID: a.ID, Tool: a.Tool, User: a.User,
		By: a.By, Signer: a.Signer, Claim: a.Claim,
	}, slog.Time("answered", a.Time))
}

// reportAnswer records that the review has been answered.
func (e *Engine) reportAnswer(ctx context.Context, answered *pending, a answerEvent) {
	d := answered.review().Denial
	a.Time, a.Session, a.ID, a.Tool, a.User = e.config.Now().UTC(), d.Session, d.ID, d.Sink, answered.access().User
	if e.emitAnswer(ctx, &a); e.config.Audit == nil {
		key := store.Key{Kind: unrecordedKind, ID: record.NewID(fmt.Sprintf("%016x", a.Time.UnixNano()))}
		// The answer stands in any case, and the decision that meets it names the person too.
		_ = record.Put(context.WithoutCancel(ctx), e.db, key, &a, a.Time.Add(historyTTL))
	}
}

// recordAnswers takes the events that wait. Unless the decision has met an answer, it does so only
// now and then, and never in a process as short as a hook.
func (e *Engine) recordAnswers(ctx context.Context, met bool) {
	now, last := e.config.Now().UnixNano(), e.recorded.Load()
	due := now-last > int64(recordEvery) && e.recorded.CompareAndSwap(last, now) && last != 0
	if e.config.Audit == nil || !met && !due {
		return
	}
	ids, _ := e.db.List(ctx, unrecordedKind) // on error they wait for the next time
	slices.Sort(ids)
	for _, id := range ids {
		var taken *answerEvent
		key := store.Key{Kind: unrecordedKind, ID: id}
		err := e.db.Update(ctx, key, func(stored store.Record) (_ store.Record, err error) {
			taken, err = record.DecodeLive[answerEvent](stored, e.config.Now())
			return store.Record{}, err
		})
		if err == nil && taken != nil {
			e.emitAnswer(ctx, taken)
		}
	}
}
