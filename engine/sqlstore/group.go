package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// A group lets one caller do, in one turn, the work of all who are waiting.
// So a crowd shares the cost of the locks, the mark and the disk's sync.
type group[T any] struct {
	// leading is held by the caller who waits for the turn, or has it.
	leading chan struct{}
	mutex   sync.Mutex
	waiting []*member[T]
}

type member[T any] struct {
	item T
	done chan error
}

func newGroup[T any]() *group[T] { return &group[T]{leading: make(chan struct{}, 1)} }

// join returns the error of the run that took item. If ctx ends first, a run may still be using item.
func (g *group[T]) join(ctx context.Context, turn turnstile, item T, run func([]T) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	me := &member[T]{item: item, done: make(chan error, 1)}
	g.mutex.Lock()
	g.waiting = append(g.waiting, me)
	g.mutex.Unlock()
	select {
	case err := <-me.done:
		return err
	case <-ctx.Done():
		g.leave(me)
		return fmt.Errorf("waiting for a turn: %w", ctx.Err())
	case g.leading <- struct{}{}:
		defer func() { <-g.leading }()
	}
	if len(me.done) == 0 { // or else the last leader took it
		if err := turn.with(ctx, func() error { g.serve(run); return nil }); err != nil {
			g.leave(me)
			return err
		}
	}
	return <-me.done
}

func (g *group[T]) leave(me *member[T]) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.waiting = slices.DeleteFunc(g.waiting, func(m *member[T]) bool { return m == me })
}

func (g *group[T]) serve(run func([]T) error) {
	g.mutex.Lock()
	members := g.waiting
	g.waiting = nil
	g.mutex.Unlock()
	items := make([]T, len(members))
	for i, m := range members {
		items[i] = m.item
	}
	err := run(items)
	for _, m := range members {
		m.done <- err
	}
}
