package approvals

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/labelseal/labelseal/engine"
)

// longestWait is within the time that proxies allow, and that a listener drains for.
const longestWait = 15

type status struct {
	State engine.Answer `json:"state"`
}

// A summary is a review without its content.
type summary struct {
	ID      string        `json:"id"`
	Time    time.Time     `json:"time"`
	State   engine.Answer `json:"state"`
	Kind    string        `json:"kind"`
	Tool    string        `json:"tool"`
	Session string        `json:"session"`
	User    string        `json:"user,omitempty"`
}

type listing struct {
	Reviews  []summary `json:"reviews"`
	Approver bool      `json:"approver"`
	// Hidden counts those that an approver may not read, which could otherwise wait with nobody knowing.
	Hidden int `json:"hidden"`
}

type detail struct {
	summary
	Reasons []string `json:"reasons"`
	// Arguments is JSON in a string, so that no reader rounds a number in it.
	Arguments     string            `json:"arguments,omitempty"`
	Parts         []part            `json:"parts"`
	Evidence      []engine.Evidence `json:"evidence"`
	Digest        string            `json:"digest"`
	CannotApprove string            `json:"cannot_approve,omitempty"`
}

type part struct {
	Argument    string `json:"argument,omitempty"`
	ContentType string `json:"content_type"`
	Content     []byte `json:"content"`
}

// A request is one that the door has admitted.
type request struct {
	*http.Request
	user, id string
}

func (s *Service) mountAPI(mux *http.ServeMux) {
	mux.Handle("GET /v1/me", forAnyone(s, func(_ context.Context, r request) (map[string]string, error) {
		return map[string]string{"user": r.user}, nil
	}))
	mux.Handle("GET /v1/reviews", forAnyone(s, s.list))
	mux.Handle("GET /v1/reviews/{id}", forAnswerers(s, s.show))
	mux.Handle("POST /v1/reviews/{id}/approve", forAnswerers(s, s.approve))
	mux.Handle("POST /v1/reviews/{id}/reject", forAnswerers(s, s.reject))
	mux.Handle("GET /v1/reviews/{id}/wait", forAnyone(s, s.wait))
}

func forAnyone[T any](s *Service, handle func(context.Context, request) (T, error)) http.Handler {
	return answering(s.config.Log, func(r *http.Request) (zero T, _ error) {
		ctx, user, err := s.door.enter(r)
		if err != nil {
			return zero, err
		}
		return handle(ctx, request{r, user, r.PathValue("id")})
	})
}

// forAnswerers admits approvers, and anyone to a question of their own.
func forAnswerers[T any](s *Service, handle func(context.Context, request) (T, error)) http.Handler {
	return forAnyone(s, func(ctx context.Context, r request) (zero T, _ error) {
		if !s.door.approves(ctx) {
			own, err := s.config.Engine.Denial(ctx, r.id)
			if errors.Is(err, engine.ErrUnknownDenial) || err == nil && !own.Asks {
				return zero, errNotApprover
			} else if err != nil {
				return zero, err
			}
		}
		return handle(ctx, r)
	})
}

func summarize(d *engine.Denial, user string, approved bool) summary {
	s := summary{
		ID: d.ID, Time: d.Time.UTC(), State: engine.Waiting, Kind: "call", Tool: d.Sink, Session: d.Session, User: user,
	}
	if approved {
		s.State = engine.Approved
	}
	if d.Value != "" {
		s.Kind = "result"
	}
	return s
}

func (s *Service) list(ctx context.Context, _ request) (listing, error) {
	l, listed := listing{Approver: s.door.approves(ctx)}, map[string]bool{}
	var all []engine.PendingReview
	var err error
	if l.Approver && s.config.OIDC != nil { // first, so that one which comes meanwhile is not taken for hidden
		if all, err = s.config.Engine.PendingReviews(engine.WithoutUser(ctx)); err != nil {
			return l, err
		}
	}
	reviews, err := s.config.Engine.PendingReviews(ctx)
	for _, review := range reviews {
		if listed[review.Denial.ID] = true; l.Approver || review.Denial.Asks {
			l.Reviews = append(l.Reviews, summarize(review.Denial, review.User, review.Approved))
		}
	}
	for _, review := range all {
		if !listed[review.Denial.ID] && !review.Denial.Asks && !review.Approved {
			l.Hidden++
		}
	}
	return l, err
}

func digestOf(review engine.Review) string {
	s := review.Subject()
	return digest(s.Denial, s.Session, s.Sink, s.Reason, string(s.Arguments[:]), string(s.Sources[:]))
}

func (s *Service) show(ctx context.Context, r request) (detail, error) {
	review, err := s.config.Engine.Review(ctx, r.id)
	if err != nil {
		return detail{}, err
	}
	d := detail{
		summary: summarize(review.Denial, review.User, review.Approved), Reasons: reasons(review.Denial),
		Arguments: string(review.Arguments), Evidence: review.Evidence, Digest: digestOf(review),
	}
	for i, one := range review.Parts {
		d.Parts = append(d.Parts, part{ContentType: one.ContentType, Content: one.Content})
		if i < len(review.AttachedAs) {
			d.Parts[i].Argument = review.AttachedAs[i]
		}
	}
	switch {
	case review.Denial.Asks:
	case review.User == r.user:
		d.CannotApprove = errOwnCall.Message
	case s.config.Key == nil:
		d.CannotApprove = errNoKey.Message
	}
	return d, nil
}

func (s *Service) approve(ctx context.Context, r request) (status, error) {
	body, err := readBody[struct {
		Digest string `json:"digest"`
	}](r.Request)
	if err != nil {
		return status{}, err
	}
	review, err := s.config.Engine.Review(ctx, r.id)
	switch {
	case err != nil:
	case body.Digest != digestOf(review):
		err = errChanged
	case review.Denial.Asks:
		err = s.config.Engine.Allow(ctx, review)
	case s.config.Key == nil:
		err = errNoKey
	default:
		_, err = s.config.Engine.Approve(ctx, review, s.config.Key, s.config.TTL)
	}
	return status{engine.Approved}, err
}

func (s *Service) reject(ctx context.Context, r request) (status, error) {
	return status{engine.Rejected}, s.config.Engine.Reject(ctx, r.id)
}

func (s *Service) wait(ctx context.Context, r request) (status, error) {
	seconds, err := longestWait, error(nil)
	if query := r.URL.Query(); query.Has("seconds") {
		seconds, err = strconv.Atoi(query.Get("seconds"))
	}
	if err != nil || seconds < 0 || seconds > longestWait {
		return status{}, badRequest(fmt.Sprintf("seconds must be a whole number from 0 to %d.", longestWait))
	}
	if !s.door.approves(ctx) {
		if _, err := s.config.Engine.Denial(ctx, r.id); err != nil { // it is not the caller's
			return status{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	answer, err := s.config.Engine.Await(ctx, r.id)
	return status{answer}, err
}
