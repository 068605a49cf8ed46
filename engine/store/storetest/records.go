package storetest

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/store"
)

var (
	someKey = store.Key{Kind: "kind", ID: "id"}
	none    store.Record
)

func forever(text string) store.Record { return store.NewRecord([]byte(text), time.Time{}) }

func recordsComeBackWhole(p pair) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	for i, record := range []store.Record{
		{Version: 1},
		{Version: math.MaxInt64, Data: []byte{}},
		{Version: 2, Data: everyByte, Expires: time.Now().Add(time.Hour).Truncate(time.Microsecond)},
		{Version: 3, Data: []byte("007"), Expires: time.Date(2400, 1, 1, 0, 0, 0, 1000, time.FixedZone("", 3600))},
		{Version: 4, Data: bytes.Repeat(everyByte, 8<<10)},
	} {
		key := store.Key{Kind: "kind", ID: fmt.Sprint(i)}
		p.holds(key, none)
		p.holds(key, p.put(key, record))
	}
}

func keysAreExact(p pair) {
	// Each of these is another to some collation, pattern, number parser or path.
	texts := []string{
		"a", "A", "a ", "a/", "/a", "a/a", "%", "_", "*", "1", "01", "a' OR 'a'='a", `\`,
		strings.Repeat("a", 255), strings.Repeat("a", 256),
	}
	slices.Sort(texts)
	records := map[store.Key]store.Record{}
	for _, kind := range texts {
		if ids := p.list(kind); len(ids) != 0 {
			p.Fatalf("the unused kind %q lists %q", kind, ids)
		}
		for _, id := range texts {
			key := store.Key{Kind: kind, ID: id}
			records[key] = p.put(key, forever(kind+id))
		}
	}
	for key, record := range records {
		p.holds(key, record)
	}
	for _, kind := range texts {
		if ids := p.list(kind); !slices.Equal(ids, texts) {
			p.Errorf("kind %q lists %q, want %q", kind, ids, texts)
		}
	}
}

func swapNeedsTheCurrentVersion(p pair) {
	refuses := func(held store.Record, versions ...int64) {
		p.Helper()
		for _, old := range versions {
			p.swap(someKey, old, forever("intruder"), false)
			p.swap(someKey, old, none, false)
			p.holds(someKey, held)
		}
	}
	refuses(none, 1)
	p.swap(someKey, 0, none, true)

	first := p.put(someKey, store.NewRecord([]byte("first"), time.Now().Add(time.Hour).Truncate(time.Second)))
	// Only the key tells these from the record under test.
	neighbours := []store.Key{{Kind: someKey.Kind, ID: "other"}, {Kind: "other", ID: someKey.ID}}
	for _, key := range neighbours {
		p.put(key, first)
	}
	refuses(first, 0, first.Version+1)

	second := forever("second")
	p.swap(someKey, first.Version, second, true)
	refuses(second, 0, first.Version)
	p.swap(someKey, second.Version, first, true)

	p.swap(someKey, first.Version, none, true)
	refuses(none, first.Version, second.Version)
	if ids := p.list(someKey.Kind); slices.Contains(ids, someKey.ID) {
		p.Errorf("a deleted record is among %q", ids)
	}
	for _, key := range neighbours {
		p.holds(key, first)
	}
	p.holds(someKey, p.put(someKey, forever("third")))
}

func noAnswerIsAnError(p pair) {
	record := p.put(someKey, forever("kept"))
	ctx, cancel := context.WithCancel(p.Context())
	cancel()
	if _, err := p.one.Get(ctx, someKey); err == nil {
		p.Error("a cancelled Get gave no error")
	}
	if _, err := p.one.List(ctx, someKey.Kind); err == nil {
		p.Error("a cancelled List gave no error")
	}
	for _, old := range []int64{0, record.Version} {
		if swapped, err := p.one.Swap(ctx, someKey, old, none); swapped || err == nil {
			p.Errorf("a cancelled Swap gave %t, %v", swapped, err)
		}
	}
	p.holds(someKey, record)
}
