package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// A small store is swept after sweepEvery writes. A large write counts as one
// more for each sweepUnit of its bytes.
const (
	sweepEvery = 1024
	sweepUnit  = 64 << 10
)

type memory struct {
	mutex sync.RWMutex
	kinds map[string]map[string]Record
	// untilSweep grows with the store, so sweeping costs a constant per write.
	untilSweep int
}

// NewMemory returns a Store that lives in this process. When the process ends
// its sessions are unknown, and so TOP; but what tools wrote to a shared store
// loses its taint, so use a durable Store with a policy that has one.
func NewMemory() Store {
	return &memory{kinds: map[string]map[string]Record{}, untilSweep: sweepEvery}
}

func (m *memory) Get(ctx context.Context, key Key) (Record, error) {
	if err := ctx.Err(); err != nil {
		return Record{}, err
	}
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return m.kinds[key.Kind][key.ID], nil
}

func (m *memory) Swap(ctx context.Context, key Key, old int64, next Record) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	switch records := m.kinds[key.Kind]; {
	case records[key.ID].Version != old:
		return false, nil
	case next.Version == 0:
		delete(records, key.ID)
	case records == nil:
		m.kinds[key.Kind] = map[string]Record{key.ID: next}
	default:
		records[key.ID] = next
	}
	if m.untilSweep -= 1 + len(next.Data)/sweepUnit; m.untilSweep <= 0 {
		m.sweep(time.Now())
	}
	return true, nil
}

func (m *memory) sweep(now time.Time) {
	m.untilSweep = sweepEvery
	for kind, records := range m.kinds {
		maps.DeleteFunc(records, func(_ string, record Record) bool { return !record.Live(now) })
		if len(records) == 0 {
			delete(m.kinds, kind)
		}
		m.untilSweep += len(records)
	}
}

func (m *memory) List(ctx context.Context, kind string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return slices.Collect(maps.Keys(m.kinds[kind])), nil
}
