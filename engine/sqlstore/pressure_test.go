package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/labelseal/labelseal/engine/store"
)

func TestSilentHostsDoNotUseUpTheTime(t *testing.T) {
	t.Parallel()
	url, hosts := string(newPostgres(t)), ""
	for range 3 {
		silent := must(net.Listen("tcp", "127.0.0.1:0"))
		defer silent.Close()
		hosts += silent.Addr().String() + ","
	}
	s, err := OpenPostgres(t.Context(), strings.Replace(url, "@", "@"+hosts, 1), WithTimeout(20*time.Second))
	if err != nil {
		t.Fatal(err)
	}
	s.Close()
}

// fill writes records until one is refused, and then lets them all expire.
func fill(t *testing.T, s *Store, round string) (written int) {
	for ; written < 1000; written++ {
		record := store.NewRecord(make([]byte, 64<<10), time.Now().Add(time.Hour))
		key := store.Key{Kind: round, ID: fmt.Sprint(written)}
		if _, err := s.Swap(context.Background(), key, 0, record); err != nil {
			must(s.writer.Exec("UPDATE labelseal_records SET expires = expires - 7200000000"))
			return written
		}
	}
	t.Fatal("the database did not fill up")
	return 0
}

func TestAFullSQLiteDatabaseRecoversAsRecordsExpire(t *testing.T) {
	s := newSQLite(t).open(t)
	must(s.writer.Exec("PRAGMA max_page_count = 200"))
	if first, second := fill(t, s, "first"), fill(t, s, "second"); first < 5 || second < first-1 {
		t.Errorf("%d records fitted, and %d once they had expired", first, second)
	}
}

func TestSQLiteLeavesRoomOnItsDiskToDelete(t *testing.T) {
	const total = 4 << 20
	db := newSQLite(t)
	s := db.open(t)
	s.diskOf = func(string) disk {
		return disk{free: uint64(max(0, total-query[int](s, "PRAGMA page_count")*4096)), total: total}
	}
	first, second := fill(t, s, "first"), fill(t, s, "second")
	if size := query[int](s, "PRAGMA page_count") * 4096; first < 20 || second < first-1 || size > total/2 {
		t.Errorf("%d records fitted, and %d once they had expired, in %d bytes", first, second, size)
	}
	s.diskOf = func(string) disk { return unknownDisk }
	if err := put(t.Context(), s, someKey, strings.Repeat("x", total)); err != nil {
		t.Errorf("with space again: %v", err)
	}
}

func TestAWriterThatWaitsGoesBeforeOneThatHasJustWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	busy, other := newTurnstile(path), newTurnstile(path)
	order := make(chan string, 2)
	enter := func(turn turnstile, name string) {
		check(turn.with(t.Context(), func() error { order <- name; return nil }))
	}
	var waiting sync.WaitGroup
	check(busy.with(t.Context(), func() error {
		waiting.Go(func() { enter(other, "other") })
		for queue := flock.New(path + ".queue"); must(queue.TryLock()); time.Sleep(time.Millisecond) {
			check(queue.Unlock())
		}
		return nil
	}))
	enter(busy, "busy")
	if waiting.Wait(); <-order != "other" {
		t.Error("the busy writer went twice in a row")
	}
}

func TestATurnThatTimesOutIsGivenBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	holder, hasty, nothing := newTurnstile(path), newTurnstile(path), func() error { return nil }
	check(holder.with(t.Context(), func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if err := hasty.with(ctx, nothing); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		return nil
	}))
	check(errors.Join(holder.with(t.Context(), nothing), hasty.with(t.Context(), nothing)))
}
