package serve

import (
	"context"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
)

// A framework that interrupts its run brings back only a yes or a no, perhaps in another process,
// and perhaps twice. So the question that the user was shown is stored under the caller's key, and
// a yes counts once, for that question.

// askedKind is a stored format. Its data is a question's id.
const askedKind = "asked"

// askOf returns what to put to a person, or nil if nobody can set the denial aside.
func askOf(d *engine.Denial) *ask {
	switch question := d.Question(); {
	case question != nil:
		return &ask{Tool: d.Sink, Text: question.Text(), Repeatable: question.Repeatable()}
	case d != nil && d.Review:
		return &ask{Tool: d.Sink, Text: d.Explain(), Review: d.ID}
	}
	return nil
}

// pollSeconds is how long a caller sleeps between two looks at a review. It is the caller who sleeps,
// so that waiting holds no request, thread or connection.
const pollSeconds = 0.5

var errNegativeWait = invalid("wait cannot be negative")

// awaitApprover reports whether a denial's review has been answered, or has lapsed, in the time that the caller gave.
func (w *walk) awaitApprover(ctx context.Context, d *engine.Denial) (answered bool, err error) {
	once, end := context.WithTimeout(ctx, 0)
	defer end()
	for d != nil && d.Review && time.Since(w.began).Seconds() < w.patience {
		if !w.pause(step{Do: doWait, Review: d.ID, Seconds: pollSeconds}) {
			return false, errDropped
		}
		// On error the database may yet be back in time.
		if answer, err := w.server.engine.Await(once, d.ID); err == nil && answer != engine.Waiting {
			return true, nil
		}
	}
	return false, nil
}

// appeal puts the step's denial to the caller, and after a yes checks the call again.
func (w *walk) appeal(ctx context.Context, shown *ask) (answer string, err error) {
	question := w.step.Question()
	answer, holds, err := w.put(ctx, shown, question)
	switch {
	case err != nil || answer == answerNo || answer == answerLater:
	case question == nil: // only an approver's signature helps, and it may have come
		w.step.Await(ctx, 0)
	case holds && answer == answerYesForSession:
		w.step.Answer(ctx, question.YesForSession())
	case holds:
		w.step.Answer(ctx, question.Yes())
	}
	return answer, err
}

// appealAnswer is appeal for a final answer. It reports whether that should be checked again.
func (w *walk) appealAnswer(ctx context.Context, d *engine.Denial) (again bool, err error) {
	if answered, err := w.awaitApprover(ctx, d); answered || err != nil {
		return answered, err
	}
	shown := askOf(d)
	if shown == nil {
		return false, nil
	}
	shown.Repeatable = false
	answer, holds, err := w.put(ctx, shown, d.Question())
	if err == nil && holds {
		var review engine.Review
		if review, err = w.server.engine.Review(ctx, d.ID); err == nil {
			err = w.server.engine.Allow(ctx, review)
		}
	}
	return answer != answerNo && answer != answerLater, err
}

// put pauses for the caller's answer. It reports whether that is a yes to this very question.
func (w *walk) put(ctx context.Context, shown *ask, question *engine.Question) (answer string, holds bool, err error) {
	if !w.pause(step{Do: doAsk, Ask: shown}) {
		return "", false, errDropped
	}
	answer = w.given.Answer
	yes := question != nil && (answer == answerYes || answer == answerYesForSession)
	if question == nil || w.given.Key == "" {
		return answer, yes, nil
	}
	id := envelope.DigestOf(fmt.Appendf(nil, "%q %q", w.chat.Session().Name(), w.given.Key)).String()
	err = store.Update(ctx, w.server.engine.Store(), store.Key{Kind: askedKind, ID: id},
		func(old store.Record) (store.Record, error) {
			if answer == answerLater {
				return store.NewRecord([]byte(question.ID()), time.Now().Add(askedTTL)), nil
			}
			holds = yes && old.Live(time.Now()) && string(old.Data) == question.ID()
			return store.Record{}, nil
		})
	return answer, holds && err == nil, err
}

// askedTTL is as long as an idle session lasts by default.
const askedTTL = 7 * 24 * time.Hour
