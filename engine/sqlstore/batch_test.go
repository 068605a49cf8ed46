package sqlstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine/store"
)

var otherKey = store.Key{Kind: someKey.Kind, ID: "other"}

func TestABatchKeepsItsWritesEvenIfItsWorkFails(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		s, denied := db.open(t), errors.New("denied")
		err := s.Batch(t.Context(), func(ctx context.Context) error {
			check(put(ctx, s, someKey, "first"))
			check(s.Batch(ctx, func(ctx context.Context) error { return put(ctx, s, otherKey, "second") }))
			if put(ctx, s, someKey, "again") == nil || string(must(s.Get(ctx, someKey)).Data) != "first" ||
				len(must(s.List(ctx, someKey.Kind))) != 2 {
				t.Error("the batch does not see its own writes")
			}
			return denied
		})
		ids := must(db.open(t).List(t.Context(), someKey.Kind))
		if slices.Sort(ids); !errors.Is(err, denied) || !slices.Equal(ids, []string{"id", "other"}) {
			t.Errorf("got %v, and the records %q", err, ids)
		}
	})
}

func TestABatchIsOneCountedCommit(t *testing.T) {
	db := newSQLite(t)
	s, other := db.open(t), db.open(t)
	var kept context.Context
	check(s.Batch(t.Context(), func(ctx context.Context) error {
		kept = context.WithoutCancel(ctx) //nolint:fatcontext // it is used after its time
		check(errors.Join(put(ctx, s, someKey, "first"), put(ctx, s, otherKey, "second")))
		if count := query[int](other, `SELECT count(*) FROM labelseal_records WHERE kind = 'kind'`); count != 0 {
			t.Errorf("%d records were committed early", count)
		}
		return nil
	}))
	if saved, _, _ := s.savedMark(); saved.Counts["0"] != 1 {
		t.Errorf("the mark is %v", saved)
	}
	if _, err := s.Get(kept, someKey); err == nil || put(kept, s, store.Key{Kind: "late", ID: "id"}, "") == nil {
		t.Error("a batch that has ended was used")
	}
}

func TestNothingOfABatchIsKeptAfterAFailedWrite(t *testing.T) {
	s := newSQLite(t).open(t)
	must(s.writer.Exec(`PRAGMA max_page_count = 64`))
	err := s.Batch(t.Context(), func(ctx context.Context) error {
		check(put(ctx, s, someKey, "first"))
		if put(ctx, s, store.Key{Kind: "large", ID: "id"}, strings.Repeat("x", 1<<20)) == nil {
			t.Error("the database is not full")
		}
		if _, err := s.Get(ctx, someKey); err == nil || put(ctx, s, otherKey, "second") == nil {
			t.Error("the batch went on")
		}
		return nil
	})
	if ids := must(s.List(t.Context(), someKey.Kind)); err == nil || len(ids) != 0 {
		t.Errorf("got %v, and the records %q", err, ids)
	}
}

func TestABatchDoesNotBeginOnADatabaseThatLostWrites(t *testing.T) {
	s := newSQLite(t).open(t)
	check(put(t.Context(), s, someKey, "lost"))
	must(s.writer.Exec(`DELETE FROM labelseal_records WHERE kind <> 'database'`))
	wantRolledBack(t, s.Batch(t.Context(), func(context.Context) error {
		t.Error("the work ran")
		return nil
	}), "writes are missing")
}

func TestABatchThatFindsTheDiskFullMakesRoomAndDoesNotRunTwice(t *testing.T) {
	s := newSQLite(t).open(t)
	must(s.writer.Exec(`PRAGMA max_page_count = 200`))
	fill(t, s, "expired")
	runs := 0
	work := func(ctx context.Context) error {
		runs++
		return put(ctx, s, someKey, strings.Repeat("x", 128<<10))
	}
	if err := s.Batch(t.Context(), work); err == nil || runs != 1 {
		t.Errorf("got %v, after %d runs", err, runs)
	}
	check(s.Batch(t.Context(), work))
}

func TestNothingOfABatchIsKeptIfItPanicsOrRunsOutOfTime(t *testing.T) {
	s := newSQLite(t).open(t)
	func() {
		defer func() { _ = recover() }()
		_ = s.Batch(t.Context(), func(ctx context.Context) error { panic(put(ctx, s, someKey, "panicked")) })
	}()
	ctx, cancel := context.WithCancel(t.Context())
	err := s.Batch(ctx, func(ctx context.Context) error {
		defer cancel()
		return put(ctx, s, someKey, "late")
	})
	check(put(t.Context(), s, otherKey, "text"))
	if ids := must(s.List(t.Context(), someKey.Kind)); !errors.Is(err, context.Canceled) || len(ids) != 1 {
		t.Errorf("got %v, and the records %q", err, ids)
	}
}
