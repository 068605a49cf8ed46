// Package storetest is the suite that every [store.Store] must pass.
//
// The rule: a store gives all its users one answer. Of racing writers one
// wins, everyone sees that write at once, and nothing is lost before it expires.
//
//	func TestConformance(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) (one, other store.Store) {
//			address := emptyDatabase(t)
//			return connect(t, address), connect(t, address)
//		})
//	}
//
// The suite cannot crash a database. Test for yourself that a write outlives a
// crash, and that an outage is an error.
package storetest

import (
	"bytes"
	"slices"
	"testing"

	"github.com/labelseal/labelseal/engine/store"
)

// Run runs the suite as subtests of t. For each, open must return two handles
// on one new, empty store, as two replicas would hold. They may be the same.
func Run(t *testing.T, open func(t *testing.T) (one, other store.Store)) {
	for _, test := range []struct {
		name string
		run  func(pair)
	}{
		{"RecordsComeBackWhole", recordsComeBackWhole},
		{"KeysAreExact", keysAreExact},
		{"SwapNeedsTheCurrentVersion", swapNeedsTheCurrentVersion},
		{"NoAnswerIsAnError", noAnswerIsAnError},
		{"OneRacerWins", oneRacerWins},
		{"NoUpdateIsLost", noUpdateIsLost},
		{"OnlyExpiredRecordsAreDeleted", onlyExpiredRecordsAreDeleted},
		{"LargeExpiredRecordsAreDeletedSoon", largeExpiredRecordsAreDeletedSoon},
		{"EnginesShareSessions", enginesShareSessions},
	} {
		t.Run(test.name, func(t *testing.T) {
			one, other := open(t)
			test.run(pair{t, one, other})
		})
	}
}

// A pair writes through one handle, and looks through the other.
type pair struct {
	*testing.T
	one, other store.Store
}

func (p pair) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p pair) either(n int) store.Store { return []store.Store{p.one, p.other}[n%2] }

func (p pair) swap(key store.Key, old int64, next store.Record, want bool) {
	p.Helper()
	if swapped, err := p.one.Swap(p.Context(), key, old, next); swapped != want || err != nil {
		p.Fatalf("Swap of %q from version %d to %d gave %t, %v; want %t", key, old, next.Version, swapped, err, want)
	}
}

func (p pair) put(key store.Key, record store.Record) store.Record {
	p.Helper()
	p.swap(key, 0, record, true)
	return record
}

func (p pair) holds(key store.Key, want store.Record) {
	p.Helper()
	got, err := p.other.Get(p.Context(), key)
	p.must(err)
	if got.Version != want.Version || !bytes.Equal(got.Data, want.Data) || !got.Expires.Equal(want.Expires) {
		p.Fatalf("%q holds version %d, %.40q, until %v; want %d, %.40q, until %v",
			key, got.Version, got.Data, got.Expires, want.Version, want.Data, want.Expires)
	}
}

func (p pair) list(kind string) []string {
	p.Helper()
	ids, err := p.other.List(p.Context(), kind)
	p.must(err)
	return slices.Sorted(slices.Values(ids))
}
