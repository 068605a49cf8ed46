package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine/store"
)

// queue keeps the turn until each write has joined the group, and then runs meanwhile.
func queue(t *testing.T, s *Store, writes int, write func(n int), meanwhile func()) {
	var all sync.WaitGroup
	check(s.turn.with(t.Context(), func() error {
		for n := range writes {
			all.Go(func() { write(n) })
			for joined := 0; joined <= n; time.Sleep(100 * time.Microsecond) {
				s.sqliteWrites.mutex.Lock()
				joined = len(s.sqliteWrites.waiting)
				s.sqliteWrites.mutex.Unlock()
			}
		}
		meanwhile()
		return nil
	}))
	all.Wait()
}

func TestWaitingWritersShareOneCommitAndGetTheirOwnAnswers(t *testing.T) {
	s := newSQLite(t).open(t)
	var made atomic.Int64
	queue(t, s, 128, func(n int) { // two race for each record
		key, record := store.Key{Kind: "kind", ID: fmt.Sprint(n / 2)}, store.NewRecord(nil, time.Time{})
		swapped := must(s.Swap(t.Context(), key, 0, record))
		if swapped != (must(s.Get(t.Context(), key)).Version == record.Version) {
			t.Errorf("writer %d was told %t", n, swapped)
		} else if swapped {
			made.Add(1)
		}
	}, func() {})
	commits := query[int64](s, `SELECT version FROM labelseal_records WHERE kind = 'writes/file'`)
	if saved, _, _ := s.savedMark(); made.Load() != 64 || commits != 1 || saved.Counts["0"] != commits {
		t.Errorf("%d writes were made in %d commits, and the mark is %v", made.Load(), commits, saved)
	}
}

func TestAWriterThatGivesUpTakesNoOtherWithIt(t *testing.T) {
	s := newSQLite(t).open(t)
	hasty, giveUp := context.WithCancel(t.Context())
	var gone sync.WaitGroup
	gone.Add(2)
	queue(t, s, 4, func(n int) {
		key := store.Key{Kind: "kind", ID: fmt.Sprint(n)}
		if n%2 == 1 {
			check(put(t.Context(), s, key, "text"))
			return
		}
		defer gone.Done()
		if err := put(hasty, s, key, "text"); !errors.Is(err, context.Canceled) { // the first of these leads
			t.Errorf("got %v", err)
		}
	}, func() {
		giveUp()
		gone.Wait()
	})
	if ids := must(s.List(t.Context(), "kind")); strings.Join(ids, " ") != "1 3" {
		t.Errorf("the records are %q", ids)
	}
}

func TestNoWriterOfACommitThatFailsIsToldItWasMade(t *testing.T) {
	s := newSQLite(t).open(t)
	must(s.writer.Exec(`PRAGMA max_page_count = 16`))
	queue(t, s, 8, func(n int) {
		record := store.NewRecord(make([]byte, 16<<10), time.Time{})
		if made, err := s.Swap(t.Context(), store.Key{Kind: "kind", ID: fmt.Sprint(n)}, 0, record); made || err == nil {
			t.Errorf("writer %d got %t, %v", n, made, err)
		}
	}, func() {})
}
