package engine_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
)

// A trippingStore spoils one operation: it fails or, if garble is set, reads a
// damaged record.
type trippingStore struct {
	store.Store
	garble bool
	left   int
	// deleted says that the damaged record was read only to be deleted.
	deleted bool
}

// trips spares the records that nothing depends on: their faults are not reported.
func (s *trippingStore) trips(kind string) bool {
	if strings.HasPrefix(kind, "read/") || kind == "unrecorded-answer" {
		return false
	}
	s.left--
	return s.left == -1
}

func (s *trippingStore) tripped() bool { return s.left < 0 }

func (s *trippingStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	record, err := s.Store.Get(ctx, key)
	if s.garble && strings.HasPrefix(key.Kind, "trust") {
		return record, err // these are mended, not reported: see package newest
	}
	switch {
	case s.garble && record.Version != 0 && s.trips(key.Kind):
		record.Data, record.Version = []byte("{"), record.Version+1
	case !s.garble && s.trips(key.Kind):
		return store.Record{}, errStoreDown
	}
	return record, err
}

func (s *trippingStore) List(ctx context.Context, kind string) ([]string, error) {
	if !s.garble && s.trips(kind) {
		return nil, errStoreDown
	}
	return s.Store.List(ctx, kind)
}

func (s *trippingStore) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if !s.garble && s.trips(key.Kind) {
		return false, errStoreDown
	}
	s.deleted = s.deleted || s.garble && s.left == -1 && next.Version == 0
	return s.Store.Swap(ctx, key, old, next)
}

// workday is steps that between them use every kind of record.
func workday(r *rig) []func() error {
	var (
		ctx     = r.Context()
		session *engine.Session
		call    *engine.Call
		value   engine.Value
		review  engine.Review
		waiting string
	)
	egress := func(tool string, passed bool) func() error {
		return func() (err error) {
			arguments := args{}
			if passed {
				arguments["x"] = value
			}
			call, err = session.Egress(ctx, request(tool, arguments))
			if denial, ok := errors.AsType[*engine.Denial](err); ok && denial.Review {
				waiting = denial.ID
				return nil
			}
			return err
		}
	}
	run := func(tool engine.Tool) func() error {
		return func() (err error) {
			value, err = call.Run(ctx, tool)
			if quarantined, ok := errors.AsType[*engine.Quarantined](err); ok {
				waiting, value.ID = quarantined.Review, quarantined.Value
				return nil
			}
			return err
		}
	}
	read := func() error { _, err := session.Read(ctx, value.ID); return err }
	look := func() (err error) { review, err = r.engine.Review(ctx, waiting); return err }
	approve := func() error { _, err := r.engine.Approve(ctx, review, r.approver, time.Minute); return err }
	return []func() error{
		func() (err error) { session, err = r.engine.NewSession(ctx, "chat"); return err },
		egress("web/fetch", false), run(r.signed(web)),
		egress("memory/write", true), egress("memory/write", true), egress("memory/read", false),
		run(r.signed(clean)), read,
		egress("shell/reviewed", false), egress("shell/reviewed", false), look, approve,
		egress("shell/reviewed", false),
		egress("web/fetch", false), run(r.stripping(1, map[string]bool{})), look, approve, read,
		func() error {
			_, err := session.Ingest(ctx, "local/clean", engine.Response{}, value.ID)
			return err
		},
		func() error { return session.End(ctx) },
	}
}

func TestNoFaultOfTheStoreGoesUnreported(t *testing.T) {
	for _, garble := range []bool{false, true} {
		spoiling := &trippingStore{}
		r := newRig(t, func(c *engine.Config) { c.Store, c.Policy.Unlabeled = spoiling, rule.HoldForReview })
		r.spoilEach(spoiling, garble, func() []func() error { return workday(r) })
	}
}

func TestRetryThatCannotBeRecordedIsNotMade(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.Policy.Unlabeled = rule.Refetch })
	call := r.chat().allows("web/fetch", nil)
	r.store.failSwap.Store(new("incident"))
	_, err := call.Run(t.Context(), r.stripping(1, map[string]bool{}))
	r.wantError(err, engine.StoreFailed)
}

func TestSessionWithNoEpochDenies(t *testing.T) {
	r := newRig(t)
	name := r.chat().Name()
	r.overwrite(store.Key{Kind: "session", ID: name}, func([]byte) []byte { return []byte(`{"context":[]}`) })
	chat{r.engine.Session(name), r}.denies(engine.StoreFailed, "shell/exec", nil)
	_, err := new(engine.Session).Read(t.Context(), "v1")
	r.wantError(err, engine.StoreFailed)
}

func TestNamesThatWeCouldNotHaveMadeNeverReachTheStore(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	r.store.failGet.Store(new("value"))
	_, err := c.Read(t.Context(), "nul\x00")
	r.wantError(err, engine.UnknownValue)
	r.store.failGet.Store(new(""))
	_, err = r.engine.Describe(t.Context(), "nul\x00")
	r.wantError(err, engine.UnknownSession)
	r.store.failGet.Store(new("session"))
	chat{r.engine.Session("nul\x00"), r}.denies(engine.Top, "shell/exec", nil)
}

func TestStoredApprovalOfAnotherDenialDoesNotCount(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	c.read(c.page(web))
	id := c.denial(engine.Tainted, "shell/reviewed", nil).ID
	r.approve(id)
	key := store.Key{Kind: "review", ID: must(r.store.List(t.Context(), "review"))[0]}
	r.overwrite(key, func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(id), []byte("d0")) })
	c.denies(engine.Tainted, "shell/reviewed", nil)
}

func TestApprovingNeedsAReviewAndFreshTrust(t *testing.T) {
	r := newRig(t)
	_, err := r.engine.Approve(t.Context(), engine.Review{}, r.approver, time.Minute)
	r.wantError(err, engine.ErrUnknownDenial)

	r = newRig(t, func(c *engine.Config) { c.Trust = nil })
	c := r.chat()
	c.read(c.page(web))
	review := must(r.engine.Review(t.Context(), c.denial(engine.Top, "shell/reviewed", nil).ID))
	_, err = r.engine.Approve(t.Context(), review, r.approver, time.Minute)
	r.wantError(err, capability.StaleTrust)
}

func TestApprovingAResultOfAnEndedSessionBringsNothingBack(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.Policy.Unlabeled = rule.HoldForReview })
	c := r.chat()
	waiting := c.quarantined("web/fetch", bare)
	review := must(r.engine.Review(t.Context(), waiting.Review))
	r.fleet.Must(c.End(t.Context()))
	_, err := r.engine.Approve(t.Context(), review, r.approver, time.Minute)
	r.wantError(err, engine.ErrUnknownDenial)
	_, err = c.Read(t.Context(), waiting.Value)
	r.wantError(err, engine.UnknownValue)
}

func TestLostSessionStillHoldsItsOwnValues(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	page := c.page(web)
	key := store.Key{Kind: "session", ID: c.Name()}
	must(r.store.Swap(t.Context(), key, must(r.store.Get(t.Context(), key)).Version, store.Record{}))
	c.read(page)
	c.denies(engine.Top, "any/taint", nil)
}
