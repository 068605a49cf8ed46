package storetest

import (
	"sync"
	"sync/atomic"

	"github.com/labelseal/labelseal/engine/store"
)

const racers = 16

// race starts the racers together, half on each handle.
func (p pair) race(run func(s store.Store) error) {
	var all sync.WaitGroup
	start := make(chan struct{})
	for n := range racers {
		all.Go(func() {
			<-start
			if err := run(p.either(n)); err != nil {
				p.Error(err)
			}
		})
	}
	close(start)
	all.Wait()
}

// oneRacerWins makes, replaces and deletes a record. The last is how an
// approval is spent.
func oneRacerWins(p pair) {
	var current store.Record
	for round := range 15 {
		var wins atomic.Int64
		var winner atomic.Pointer[store.Record]
		p.race(func(s store.Store) error {
			next := forever("racer")
			if round%3 == 2 {
				next = none
			}
			swapped, err := s.Swap(p.Context(), someKey, current.Version, next)
			if swapped {
				wins.Add(1)
				winner.Store(&next)
			}
			return err
		})
		if wins.Load() != 1 {
			p.Fatalf("in round %d, %d of %d racers won", round, wins.Load(), racers)
		}
		current = *winner.Load()
		p.holds(someKey, current)
	}
}

func noUpdateIsLost(p pair) {
	const rounds = 4
	for range rounds {
		p.race(func(s store.Store) error {
			return store.Update(p.Context(), s, someKey, func(old store.Record) (store.Record, error) {
				return forever(string(old.Data) + "."), nil
			})
		})
	}
	record, err := p.other.Get(p.Context(), someKey)
	p.must(err)
	if len(record.Data) != rounds*racers {
		p.Errorf("%d of %d updates took effect", len(record.Data), rounds*racers)
	}
}
