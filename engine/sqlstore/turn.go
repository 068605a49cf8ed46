package sqlstore

import (
	"context"
	"fmt"

	"github.com/gofrs/flock"
)

// A turnstile lets one caller at a time through, from this process and, if it
// has a path, from all others. SQLite's own lock is polled, so a busy process
// takes it again and again while the others time out. These locks block.
type turnstile struct {
	path   string
	inside chan struct{}
}

func newTurnstile(path string) turnstile {
	return turnstile{path: path, inside: make(chan struct{}, 1)}
}

func (t turnstile) with(ctx context.Context, run func() error) error {
	select {
	case t.inside <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("waiting for a turn: %w", ctx.Err())
	}
	if t.path == "" {
		defer t.leaveInProcess()
		return run()
	}
	lock, locked := flock.New(t.path+".lock"), make(chan error, 1)
	leave := func() {
		lock.Close()
		t.leaveInProcess()
	}
	if t.enterAtOnce(lock) {
		defer leave()
		return run()
	}
	go func() { locked <- t.queueFor(lock) }()
	select {
	case err := <-locked:
		defer leave()
		if err != nil {
			return err
		}
		return run()
	case <-ctx.Done():
		go func() { // the wait for a lock cannot be cancelled
			<-locked //nolint:errcheck // the caller has gone
			leave()
		}()
		return fmt.Errorf("another process holds %s: %w", lock.Path(), ctx.Err())
	}
}

// tryInProcess keeps out this process's other callers, if none is inside, until leaveInProcess.
func (t turnstile) tryInProcess() bool {
	select {
	case t.inside <- struct{}{}:
		return true
	default:
		return false
	}
}

func (t turnstile) leaveInProcess() { <-t.inside }

// enterAtOnce takes the lock if nobody holds it or waits for it, which spares a goroutine.
func (t turnstile) enterAtOnce(lock *flock.Flock) (entered bool) {
	queue := flock.New(t.path + ".queue")
	defer queue.Close()
	if first, _ := queue.TryLock(); first { // queueFor would meet any error again
		entered, _ = lock.TryLock()
	}
	return entered
}

// queueFor holds a second lock while it waits, so that a process which has just
// had its turn cannot take the next one too.
func (t turnstile) queueFor(lock *flock.Flock) error {
	queue := flock.New(t.path + ".queue")
	defer queue.Close()
	if err := queue.Lock(); err != nil {
		return err
	}
	return lock.Lock()
}
