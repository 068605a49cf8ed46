package serve

import (
	"context"
	"errors"
	"slices"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/transport/internal/caller"
)

const maxCalls = 1024

var errDropped = errors.New("the caller dropped the step")

func (s *Server) check(ctx context.Context, request checkRequest) (response checkResponse, err error) {
	if len(request.Calls) > maxCalls {
		return response, invalid("a turn may have %d calls", maxCalls)
	} else if request.Wait < 0 {
		return response, errNegativeWait
	}
	if err := s.walks.makeRoom(caller.SignedIn(ctx), len(request.Calls)); err != nil {
		return response, err
	}
	chat, err := s.handle(ctx, request.Conversation, request.Reader)
	if !request.Forget || request.History != nil {
		chat, err = s.enter(ctx, request.Conversation, request.History, request.Reader)
	}
	if err != nil {
		return response, err
	}
	if request.Forget {
		chat.life = ""
	}
	calls := make([]guard.Call, len(request.Calls))
	for i, c := range request.Calls {
		calls[i] = guard.Call{Name: c.Name, Arguments: []byte(c.Arguments)}
	}
	for i, checked := range chat.Check(ctx, calls...) {
		if d := checked.Denial(); d != nil && errors.Is(d, engine.ErrOtherUser) {
			return response, d // with forget, nothing has looked at the session before
		}
		w := &walk{server: s, chat: chat, call: calls[i], step: checked, patience: request.Wait}
		first, failure := s.walks.begin(ctx, w, func(ctx context.Context) (*reply, error) {
			return w.make(ctx, request.Calls[i].Now)
		})
		response.Steps, err = append(response.Steps, first), errors.Join(err, failure)
	}
	if err != nil {
		for _, begun := range response.Steps {
			s.walks.drop(caller.SignedIn(ctx), begun.ID)
		}
	}
	return response, err
}

func (s *Server) next(ctx context.Context, request nextRequest) (step, error) {
	w := s.walks.lock(caller.SignedIn(ctx), request.Step)
	if w == nil {
		return step{}, errNoStep
	}
	defer w.mutex.Unlock()
	if err := request.fits(w.at); err != nil {
		return step{}, err
	}
	w.given = request
	next, err := w.advance()
	if next.ID == "" {
		s.walks.remove(w)
	}
	return next, err
}

// fits checks that a request brings what its step was waiting for, and nothing else.
func (r nextRequest) fits(at string) error {
	answers := []string{answerNo, answerYes, answerYesForSession, answerLater}
	switch {
	case (r.Result != nil) != (at == doRun || at == doConsult):
		return invalid("a result is for a step that said run or consult, and this one said %s", at)
	case at == doAsk && !slices.Contains(answers, r.Answer):
		return invalid("the answer must be one of %q", answers)
	case at != doAsk && r.Answer+r.Key != "":
		return invalid("an answer is for a step that said ask, and this one said %s", at)
	case at == doConsult && r.Result.Text == nil:
		return invalid("the second model's answer must be text")
	case r.Result != nil:
		return r.Result.check()
	}
	return nil
}

func (s *Server) drop(ctx context.Context, request dropRequest) (nothing, error) {
	for _, id := range request.Steps {
		s.walks.drop(caller.SignedIn(ctx), id)
	}
	return nothing{}, nil
}

// make takes a checked call to its reply. Unless the caller is ready now, it waits before running,
// since that is when the engine looks again at the stores and at the age of the check.
func (w *walk) make(ctx context.Context, now bool) (*reply, error) {
	for {
		if answered, err := w.awaitApprover(ctx, w.step.Denial()); err != nil {
			return nil, err
		} else if answered {
			w.step.Await(ctx, 0)
			continue
		}
		if question := askOf(w.step.Denial()); question != nil {
			switch answer, err := w.appeal(ctx, question); {
			case err != nil:
				return nil, err
			case answer == answerNo:
				return w.replyOf(ctx, guard.Reply{Text: guard.Declined, Failed: true, Err: w.step.Denial()})
			case answer == answerLater:
				return w.replyOf(ctx, w.step.Run(ctx))
			}
			continue
		}
		if !now && w.step.Denial() == nil && !w.pause(step{Do: doWait}) {
			_ = w.step.Allowed().Withdraw(ctx) // on error its writes stay listed, which lowers no label
			return nil, errDropped
		}
		now = true
		// Running denies a call after all if its store has been written since the check.
		if outcome := w.step.Run(ctx); askOf(w.step.Denial()) == nil {
			return w.replyOf(ctx, outcome)
		}
	}
}

// answer checks the model's final text. Its reply is for the user, so it is not remembered as a result.
func (s *Server) answer(ctx context.Context, request answerRequest) (step, error) {
	if request.Wait < 0 {
		return step{}, errNegativeWait
	}
	if err := s.walks.makeRoom(caller.SignedIn(ctx), 1); err != nil {
		return step{}, err
	}
	chat, err := s.find(ctx, request.Conversation, false)
	if err != nil {
		return step{}, err
	}
	w := &walk{server: s, chat: chat, call: guard.Call{Name: "answer"}, patience: request.Wait}
	return s.walks.begin(ctx, w, func(ctx context.Context) (*reply, error) {
		for {
			text, err := chat.Answer(ctx, request.Text, request.To...)
			stopped, denied := errors.AsType[*engine.Denial](err)
			if !denied && err != nil {
				return &reply{Text: guard.ExplainError(err), Failed: true}, nil
			} else if !denied {
				return &reply{Text: text}, nil
			}
			if again, err := w.appealAnswer(ctx, stopped); err != nil || !again {
				return &reply{Text: stopped.Error(), Failed: true, Denial: denialOf(stopped)}, err
			}
		}
	})
}

func denialOf(d *engine.Denial) *denial {
	described := &denial{ID: d.ID, Tool: d.Sink, Reason: d.Reason, Explanation: d.Explain()}
	described.Review, described.Rejected = engine.ReviewOf(d), d.Rejected
	for _, o := range d.Offenders {
		described.Causes = append(described.Causes, cause{Tool: o.Tool, Label: o.Label, Why: o.Why})
	}
	return described
}
