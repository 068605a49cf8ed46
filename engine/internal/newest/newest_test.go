package newest_test

import (
	"context"
	"crypto"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/internal/newest"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/lattice"
)

// The file changes while the call is out, so only verifying can have shared it.
func TestASourceIsJudgedUnderTheFileThatVerifiedIt(t *testing.T) {
	fleet, db, ctx := testfleet.New(t), store.NewMemory(), t.Context()
	rules, err := policy.Parse([]byte(`{version: 1, sinks: {web/fetch: {}}}`))
	fleet.Must(err)
	ahead, err := engine.New(engine.Config{Store: db, Trust: fleet, Policy: rules})
	fleet.Must(err)
	behind, err := engine.New(engine.Config{Store: db, Trust: fleet.Bundle(), Policy: rules})
	fleet.Must(err)
	session, err := ahead.NewSession(ctx, "chat")
	fleet.Must(err)
	call, err := session.Egress(ctx, engine.Request{Tool: "web/fetch"})
	fleet.Must(err)
	_, err = call.RunAndRead(ctx, func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		header := envelope.Header{Tool: "web/fetch", Nonce: attempt.Nonce}
		sealer := fleet.Adapter("web", lattice.Bottom(), "web/*")
		return engine.Response{Body: fleet.Seal(sealer, header, lattice.Bottom(), "page")}, nil
	})
	fleet.Must(err)
	if _, err := behind.Session("chat").Egress(ctx, engine.Request{Tool: "web/fetch"}); err != nil {
		t.Error(err)
	}
}

type counting struct {
	store.Store
	bytes atomic.Int64
}

func (c *counting) Get(ctx context.Context, key store.Key) (store.Record, error) {
	record, err := c.Store.Get(ctx, key)
	c.bytes.Add(int64(len(record.Data)))
	return record, err
}

func synced(t *testing.T, own trust.Source, db store.Store) *newest.Trust {
	t.Helper()
	shared := newest.New(own, db)
	if err := shared.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	return shared
}

func TestAnEngineThatIsUpToDateDoesNotReadTheFile(t *testing.T) {
	fleet, db := testfleet.New(t), &counting{Store: store.NewMemory()}
	synced(t, fleet, db)
	fleet.Must(synced(t, fleet, db).Sync(t.Context()))
	if read := db.bytes.Load(); read >= int64(len(fleet.File())) {
		t.Errorf("%d bytes were read", read)
	}
}

func TestAFileThatDropsARevocationIsNotBelieved(t *testing.T) {
	root, publisher, db := testfleet.Key(t), testfleet.Key(t), store.NewMemory()
	fleet := testfleet.New(t) // for its Must
	ours, err := operator.New(operator.Setup{RootSigners: []crypto.Signer{root}, Publisher: publisher})
	fleet.Must(err)
	restored, err := operator.Resume(ours.File(), ours.Pin(), publisher)
	fleet.Must(errors.Join(err, ours.RevokeClaim(trust.ClaimID{1}, "bad"), restored.Renew(), restored.Renew()))

	first, second := synced(t, ours, db), synced(t, restored, db)
	fleet.Must(first.Sync(t.Context()))
	if first.Bundle() != ours.Bundle() || second.Bundle() != nil || !errors.Is(second.Conflict(), trust.ErrRollback) {
		t.Errorf("the second engine has %v", second.Conflict())
	}
	fleet.Must(errors.Join(restored.RevokeClaim(trust.ClaimID{1}, "again"), second.Sync(t.Context())))
	if second.Bundle() != restored.Bundle() {
		t.Error("a mended file is refused:", second.Conflict())
	}
}

func TestADamagedFileIsReplacedOnlyByOneAsNew(t *testing.T) {
	fleet, db := testfleet.New(t), store.NewMemory()
	old := fleet.Bundle()
	fleet.Must(fleet.Renew())
	synced(t, fleet, db)
	fleet.Must(store.Update(t.Context(), db, store.Key{Kind: "trust", ID: fleet.Pin().String()},
		func(store.Record) (store.Record, error) { return store.NewRecord([]byte("{"), time.Time{}), nil }))
	behind := synced(t, old, db)
	if behind.Bundle() != nil {
		t.Error("an older file is trusted")
	}
	fleet.Must(fleet.Renew())
	synced(t, fleet, db)
	if fleet.Must(behind.Sync(t.Context())); behind.Bundle().Digest() != fleet.Bundle().Digest() {
		t.Error("the newest file was not taken:", behind.Conflict())
	}
}
