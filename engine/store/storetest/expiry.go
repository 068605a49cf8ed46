package storetest

import (
	"fmt"
	"time"

	"github.com/labelseal/labelseal/engine/store"
)

// untilDeleted writes expired records until the store has deleted most of them.
func (p pair) untilDeleted(size, maxWrites int) {
	p.Helper()
	data := make([]byte, size)
	for written := 1; written <= maxWrites; written++ {
		p.put(store.Key{Kind: "expired", ID: fmt.Sprint(written)}, store.NewRecord(data, time.Now().Add(-time.Hour)))
		// A store may sweep at its first write, and must not stop there.
		if written%8 == 0 && len(p.list("expired")) < written/2 {
			return
		}
	}
	// Or it may delete by a timer.
	deadline := time.Now().Add(time.Minute)
	for ; len(p.list("expired")) >= maxWrites/2; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("a minute after %d writes of %d bytes, most expired records remain", maxWrites, size)
		}
	}
}

func onlyExpiredRecordsAreDeleted(p pair) {
	later := time.Now().Add(time.Hour).Truncate(time.Second)
	kept := map[string]store.Record{"lasting": forever("lasting"), "live": store.NewRecord([]byte("live"), later)}
	for id, record := range kept {
		p.put(store.Key{Kind: "kept", ID: id}, record)
	}
	// What counts is a record's latest expiry, not its first.
	for id, expires := range map[string]time.Time{"renewed": later, "made lasting": {}} {
		key := store.Key{Kind: "kept", ID: id}
		p.put(key, store.NewRecord(nil, time.Now().Add(-time.Hour)))
		kept[id] = store.NewRecord([]byte(id), expires)
		p.must(store.Update(p.Context(), p.one, key, func(store.Record) (store.Record, error) { return kept[id], nil }))
	}
	p.untilDeleted(1, 2048)
	for id, record := range kept {
		p.holds(store.Key{Kind: "kept", ID: id}, record)
	}
}

func largeExpiredRecordsAreDeletedSoon(p pair) { p.untilDeleted(1<<20, 128) }
