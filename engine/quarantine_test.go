package engine_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/verify"
)

func quarantine(way rule.Quarantine) func(*engine.Config) {
	return func(c *engine.Config) { c.Policy.Unlabeled = way }
}

func (c chat) wantQuarantine(tool string, run engine.Tool) {
	c.r.Helper()
	_ = c.quarantined(tool, run)
}

func (c chat) quarantined(tool string, run engine.Tool) *engine.Quarantined {
	c.r.Helper()
	content, err := c.allows(tool, nil).RunAndRead(c.r.Context(), run)
	quarantined, _ := errors.AsType[*engine.Quarantined](err)
	if len(content.Parts) != 0 || !errors.Is(err, engine.ErrQuarantined) || !errors.Is(err, quarantined.Reason) {
		c.r.Fatalf("got %+v and %v", content, err)
	}
	c.allows("shell/exec", nil)
	return quarantined
}

// stripping loses the envelope of its first few answers, and notes each nonce.
func (r *rig) stripping(times int, nonces map[string]bool) engine.Tool {
	return func(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
		nonces[string(attempt.Nonce)] = true
		if times--; times >= 0 {
			return bare(ctx, attempt)
		}
		return r.signed(clean)(ctx, attempt)
	}
}

func TestDrop(t *testing.T) {
	r := newRig(t, quarantine(rule.Drop))
	c := r.chat()
	c.wantQuarantine("web/fetch", r.stripping(1, map[string]bool{}))
	c.wantQuarantine("local/top", bare)
	c.wantQuarantine("local/annotated", bare)
	_, err := c.Ingest(t.Context(), "web/fetch", engine.Response{})
	r.wantError(err, engine.ErrQuarantined)
	c.read(c.page(web))
}

func TestRefetchKeepsTheFirstFailure(t *testing.T) {
	r := newRig(t, quarantine(rule.Refetch))
	c, nonces := r.chat(), map[string]bool{}
	c.read(c.hold("web/fetch", nil, r.stripping(2, nonces)))
	c.allows("shell/exec", nil)

	var got []string
	for _, event := range r.eventsOf(engine.IngestEvent) {
		got = append(got, string(event.Outcome)+" "+event.Peer+" "+event.Reason)
	}
	attempts := []string{"refetched replica-2 absent", "refetched replica-2 absent", "verified replica-1 "}
	if !slices.Equal(got, attempts) || len(nonces) != 3 {
		t.Errorf("events %q, with %d nonces", got, len(nonces))
	}
	now := r.fleet.Now().UTC()
	want := engine.Incident{
		Tool: "web/fetch", Peer: "replica-2", Reason: verify.Absent, Count: 2, Refetched: 2, First: now, Last: now,
	}
	if incidents := must(r.engine.Incidents(t.Context())); len(incidents) != 1 || incidents[0] != want {
		t.Errorf("incidents: %+v", incidents)
	}
}

func TestRefetchIsBoundedAndOnlyForRepeatableTools(t *testing.T) {
	r := newRig(t, quarantine(rule.Refetch))
	for tool, attempts := range map[string]int{"web/fetch": 3, "web/post": 1} {
		nonces := map[string]bool{}
		if r.chat().wantQuarantine(tool, r.stripping(9, nonces)); len(nonces) != attempts {
			t.Errorf("%s was called %d times, want %d", tool, len(nonces), attempts)
		}
	}
	nonces := map[string]bool{}
	if r.chat().hold("web/fetch", nil, r.stripping(0, nonces)); len(nonces) != 1 {
		t.Errorf("a good result took %d calls", len(nonces))
	}
}

func TestIncidentsAreGroupedByRevision(t *testing.T) {
	r := newRig(t)
	c, stranger := r.chat(), testfleet.Key(t)
	for _, revision := range []string{"1", "2", "2"} {
		c.hold("web/fetch", nil, signing(r.fleet.Sealer(stranger, envelope.WithRevision(revision)), "text", clean))
	}
	incidents := must(r.engine.Incidents(t.Context()))
	if len(incidents) != 2 || incidents[0].Revision != "2" || incidents[0].Count != 2 ||
		incidents[0].Reason != verify.UnknownKey {
		t.Errorf("incidents: %+v", incidents)
	}
	r.fleet.Advance(7 * 24 * time.Hour)
	if incidents := must(r.engine.Incidents(t.Context())); len(incidents) != 0 {
		t.Errorf("a week later: %+v", incidents)
	}
}

func TestReviewHoldsAResultForAPerson(t *testing.T) {
	r := newRig(t, quarantine(rule.HoldForReview))
	c := r.chat()
	first, second := c.quarantined("web/fetch", bare), c.quarantined("web/fetch", bare)
	wantWithheld := func(id string) {
		t.Helper()
		_, err := c.Read(t.Context(), id)
		r.wantError(err, engine.ErrQuarantined)
		_, err = c.Give(t.Context(), id, r.chat().Session)
		r.wantError(err, engine.ErrQuarantined)
		c.denies(engine.Argument, "web/fetch", args{"x": engine.Value{ID: id + ".1"}})
	}
	wantWithheld(first.Value)
	if review := must(r.engine.Review(t.Context(), first.Review)); string(review.Parts[0].Content) != "bare" {
		t.Errorf("review: %+v", review)
	}

	r.fleet.Advance(2 * time.Hour) // a person can take longer than a value lasts
	r.approve(first.Review)
	wantWithheld(second.Value)
	if reviews := must(r.engine.PendingReviews(t.Context())); len(reviews) != 1 {
		t.Errorf("%d reviews wait", len(reviews))
	}
	c.read(engine.Value{ID: first.Value})
	c.denies(engine.Top, "shell/exec", nil)
}

func TestResultWithAGarbledTypeCanBeApproved(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.Policy.Unlabeled = rule.HoldForReview })
	c := r.chat()
	waiting := c.quarantined("web/fetch", responding(engine.Response{Body: []byte("page"), ContentType: "text/\xff"}))
	r.approve(waiting.Review)
	c.read(engine.Value{ID: waiting.Value})
}
