// Package quota bounds the bytes that one session keeps in the database, across all replicas.
package quota

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
)

// ErrExceeded reports a session that holds its quota already.
var ErrExceeded = errors.New("the session holds too much")

const (
	// quotaKind is a session's usage, under its epoch.
	quotaKind = "quota"
	// A process counts in memory until it has 1/quotaBatches of the quota to
	// report, so holding a small value costs no second write.
	quotaBatches = 256
	// Expiries are rounded up to 1/quotaSlots of the usual time to live, to keep usage small.
	quotaSlots = 16
	// Spare records are taken only while the session holds less than 1/spareShare of its quota.
	spareShare = 16
)

// usage maps a time, in Unix milliseconds, to the bytes that expire by then.
type usage map[int64]int64

// live drops what has expired, and returns the sum of the rest and its last expiry.
func (u usage) live(now time.Time) (bytes int64, until time.Time) {
	maps.DeleteFunc(u, func(expires, _ int64) bool { return expires <= now.UnixMilli() })
	var last int64
	for expires, size := range u {
		bytes, last = bytes+size, max(last, expires)
	}
	return bytes, time.UnixMilli(last)
}

func (u usage) add(more usage) {
	for expires, size := range more {
		u[expires] += size
	}
}

// unreportedUsage is what this process has held and not yet told the database, by epoch.
type unreportedUsage struct {
	mutex   sync.Mutex
	byEpoch map[string]usage
	sweepAt int
}

// admit counts added if the batch still has room. Otherwise it hands over the
// batch so far, which the caller must report or restore.
func (u *unreportedUsage) admit(epoch string, added usage, room int64, now time.Time) (batch usage, admitted bool) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	batch = u.of(epoch, now)
	before, _ := batch.live(now)
	if size, _ := added.live(now); before+size <= room {
		batch.add(added)
		return nil, true
	}
	delete(u.byEpoch, epoch)
	return batch, false
}

func (u *unreportedUsage) restore(epoch string, batch usage, now time.Time) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.of(epoch, now).add(batch)
}

// of returns a session's unreported usage. The caller holds the mutex. Each time the map doubles,
// idle sessions are dropped from it.
func (u *unreportedUsage) of(epoch string, now time.Time) usage {
	if batch := u.byEpoch[epoch]; batch != nil {
		return batch
	}
	if u.byEpoch == nil {
		u.byEpoch = map[string]usage{}
	}
	if len(u.byEpoch) >= u.sweepAt {
		maps.DeleteFunc(u.byEpoch, func(_ string, batch usage) bool { bytes, _ := batch.live(now); return bytes == 0 })
		u.sweepAt = 2*len(u.byEpoch) + 1
	}
	u.byEpoch[epoch] = usage{}
	return u.byEpoch[epoch]
}

func quotaKey(epoch string) store.Key { return store.Key{Kind: quotaKind, ID: epoch} }

// A Meter counts what sessions hold.
type Meter struct {
	db    record.DB
	quota int64
	// ttl is how long most records last.
	ttl        time.Duration
	unreported unreportedUsage
}

// New returns a meter that allows each session a quota of bytes.
func New(db record.DB, quota int64, ttl time.Duration) *Meter {
	return &Meter{db: db, quota: quota, ttl: ttl}
}

// Charge counts a record against its session's quota, before it is written.
func (m *Meter) Charge(ctx context.Context, epoch string, stored store.Record) error {
	return m.charge(ctx, epoch, stored, m.quota)
}

// ChargeSpare is Charge for a record that the session can do without. It fails long before the
// quota is full, so that such records cannot crowd out the others.
func (m *Meter) ChargeSpare(ctx context.Context, epoch string, stored store.Record) error {
	return m.charge(ctx, epoch, stored, m.quota/spareShare)
}

func (m *Meter) charge(ctx context.Context, epoch string, stored store.Record, quota int64) error {
	now, slot := m.db.Now(), max(m.ttl/quotaSlots, time.Millisecond)
	added := usage{stored.Expires.Truncate(slot).Add(slot).UnixMilli(): int64(len(stored.Data))}
	batch, admitted := m.unreported.admit(epoch, added, m.quota/quotaBatches, now)
	if admitted {
		return nil
	}
	err := m.db.Update(ctx, quotaKey(epoch), func(old store.Record) (store.Record, error) {
		total := usage{}
		if reported, err := record.DecodeLive[usage](old, now); err != nil {
			return old, err
		} else if reported != nil {
			total.add(*reported)
		}
		total.add(batch)
		total.add(added)
		bytes, until := total.live(now)
		if admitted = bytes <= quota; !admitted {
			return old, nil
		}
		return record.New(&total, until)
	})
	if err == nil && !admitted {
		err = fmt.Errorf("%w: its quota is %d bytes, and room returns as its values expire, after %v",
			ErrExceeded, quota, m.ttl)
	}
	if err != nil {
		m.unreported.restore(epoch, batch, now)
	}
	return err
}
