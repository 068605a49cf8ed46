// Package store is where an engine keeps all of its state: contexts, held
// values, what was written to shared stores, denials and approvals, and the
// newest trust file.
//
// The rule: a store that cannot answer returns an error, never "no record".
// The engine then denies.
//
//	eng, err := engine.New(engine.Config{Store: store.NewMemory(), Trust: bundle, Policy: rules})
//
// [NewMemory] is for one process, and forgets when it ends. The sqlstore
// package survives a crash and serves replicas. Any other [Store] should pass
// the suite in storetest. Only its author needs the rest of this package.
package store

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Key names a record. Both parts are printable ASCII, of at most 256 bytes.
type Key struct{ Kind, ID string }

// A Record is bytes that a store does not interpret. The zero Record stands
// for none.
type Record struct {
	// Version is positive, and chosen at random for each write, so that a
	// record that was deleted and made again does not pass for the old one.
	Version int64
	// Data must not be changed once it is given to a store, or by whoever gets it.
	Data []byte
	// Expires is when the store should delete the record, sooner or later. The
	// zero time means never. A store may round it down to the microsecond.
	Expires time.Time
}

// NewRecord returns a record with a new version.
func NewRecord(data []byte, expires time.Time) Record {
	return Record{Version: 1 + rand.Int64N(1<<62), Data: data, Expires: expires}
}

// Live reports whether there is a record, and it has not expired.
func (r Record) Live(now time.Time) bool {
	return r.Version != 0 && (r.Expires.IsZero() || now.Before(r.Expires))
}

// A Store holds records. It is safe for concurrent use, and every call sees
// each Swap that has returned, from whichever process.
type Store interface {
	// Get returns the record, which may have expired, or the zero Record.
	Get(ctx context.Context, key Key) (Record, error)
	// Swap replaces the record with next, if its version is still old, and
	// reports whether it did. An old of 0 means that there must be no record;
	// a zero next deletes. It is atomic, and durable when it returns.
	Swap(ctx context.Context, key Key, old int64, next Record) (bool, error)
	// List returns the ids of one kind, in any order.
	List(ctx context.Context, kind string) ([]string, error)
}

// Update replaces a record with what change makes of it, and tries again if
// another writer came first, after a pause that grows. To leave it alone, change returns it as it is.
func Update(ctx context.Context, s Store, key Key, change func(Record) (Record, error)) error {
	for lost := 0; ctx.Err() == nil; lost++ {
		backOff(ctx, lost)
		old, err := s.Get(ctx, key)
		if err != nil {
			return err
		}
		next, err := change(old)
		if err != nil || next.Version == old.Version {
			return err
		}
		if swapped, err := s.Swap(ctx, key, old.Version, next); swapped || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// backOff keeps writers who have lost several races for one record from spoiling each other's next try.
func backOff(ctx context.Context, lost int) {
	if lost < 2 {
		return
	}
	select {
	case <-time.After(rand.N(50 * time.Microsecond << min(lost, 10))):
	case <-ctx.Done():
	}
}
