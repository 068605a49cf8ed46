package sqlstore

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/engine/store/storetest"
)

func TestConformance(t *testing.T) {
	for _, kind := range databases {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			storetest.Run(t, func(t *testing.T) (one, other store.Store) {
				db := kind.empty(t)
				return db.open(t), db.open(t)
			})
		})
	}
}

func TestAStoreThatCannotAnswerSaysSo(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		closed, dropped := db.open(t), db.open(t)
		check(closed.Close())
		must(dropped.writer.Exec(`DROP TABLE labelseal_records`))
		for _, s := range []*Store{closed, dropped} {
			_, getErr := s.Get(t.Context(), someKey)
			_, listErr := s.List(t.Context(), someKey.Kind)
			swapped, swapErr := s.Swap(t.Context(), someKey, 0, store.Record{})
			if getErr == nil || listErr == nil || swapErr == nil || swapped ||
				put(t.Context(), s, someKey, "text") == nil {
				t.Errorf("Get: %v; List: %v; Swap: %t, %v", getErr, listErr, swapped, swapErr)
			}
		}
	})
}

func TestAReadThatCannotBeRecordedInTimeReturnsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		ctx, blocker := t.Context(), db.open(t)
		session := must(must(engine.New(engine.Config{Store: blocker})).NewSession(ctx, "chat"))
		page := must(session.Ingest(ctx, "web/fetch", engine.Response{Body: []byte("page")}))
		hasty, err := db.try(ctx, WithTimeout(300*time.Millisecond))
		for tries := 0; err != nil && tries < 100; tries++ { // on a busy machine, opening may take longer
			hasty, err = db.try(ctx, WithTimeout(300*time.Millisecond))
		}
		defer must(hasty, err).Close()

		tx := must(blocker.writer.BeginTx(ctx, nil))
		defer tx.Rollback() //nolint:errcheck // the test is over
		must(tx.Exec(`UPDATE labelseal_records SET version = version`))
		content, err := must(engine.New(engine.Config{Store: hasty})).Session("chat").Read(ctx, page.ID)
		if err == nil || len(content.Parts) != 0 {
			t.Errorf("got %v, %v", content, err)
		}
	})
}

// A connection left inside a cancelled query would go on seeing the past.
func TestACancelledCallLeavesNoStaleView(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		reader, writer := db.open(t), db.open(t)
		var latest store.Record
		for round := range 10 {
			next := store.NewRecord([]byte("text"), time.Time{})
			must(writer.Swap(t.Context(), someKey, latest.Version, next))
			latest = next
			for wait := range 20 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(wait*10+round)*time.Microsecond)
				hasty, err := reader.Get(ctx, someKey)
				cancel()
				if err == nil && hasty.Version != latest.Version ||
					must(reader.Get(t.Context(), someKey)).Version != latest.Version {
					t.Fatal("a read missed the latest write")
				}
			}
		}
	})
}

func TestATimeOutMustBePositive(t *testing.T) {
	if _, err := newSQLite(t).try(t.Context(), WithTimeout(0)); err == nil {
		t.Error("a time-out of zero was accepted")
	}
}

// Every kind of record that an engine leaves behind must expire, and be swept.
func TestAbandonedSessionsLeaveNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		ctx, s := t.Context(), db.open(t)
		lastMonth := func() time.Time { return time.Now().AddDate(0, -1, 0) }
		eng := must(engine.New(engine.Config{Store: s, Policy: rules, Now: lastMonth}))
		s.untilSweep.Store(1 << 30)
		for i := range 60 {
			session := must(eng.NewSession(ctx, fmt.Sprint("chat-", i)))
			must(session.Read(ctx, must(session.Ingest(ctx, "web/fetch", engine.Response{Peer: fmt.Sprint(i)})).ID))
			outcome(ctx, session, "mail/send")
		}
		const count = `SELECT count(*) FROM labelseal_records WHERE kind <> 'database' AND kind NOT LIKE 'writes/%'`
		if rows := query[int](s, count); rows < 5*60 {
			t.Fatalf("%d rows; want a session, a value, an incident, a denial and a review for each of 60", rows)
		}
		// As commands do, each opens the store and writes once.
		for i := range 2 {
			check(put(ctx, db.open(t), store.Key{Kind: "kept", ID: fmt.Sprint(i)}, "text"))
		}
		if rows := query[int](s, count); rows != 2 {
			t.Errorf("%d rows are left, want 2", rows)
		}
	})
}

func TestASweepIsBoundedInBytes(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		ctx, s := t.Context(), db.open(t)
		s.untilSweep.Store(1 << 30)
		for i, size := range []int{sweepBytes + 1, 1} {
			must(s.Swap(ctx, store.Key{Kind: "expired", ID: fmt.Sprint(i)}, 0,
				store.NewRecord(make([]byte, size), time.Unix(int64(1+i), 0))))
		}
		for _, want := range []int{1, 0} {
			s.untilSweep.Store(0)
			s.sweepIfDue(ctx, 1, 0)
			if left := must(s.List(ctx, "expired")); len(left) != want {
				t.Fatalf("%q are left, want %d", left, want)
			}
		}
	})
}
