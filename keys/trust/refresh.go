package trust

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// An edition is a trust file and what it parses to.
type edition struct {
	file   []byte
	bundle *Bundle
}

// Refresh fetches the trust file now, whatever the cooldown. It returns nil
// only if the published file is the one in use, and has not expired.
func (w *Watcher) Refresh(ctx context.Context) error {
	if w == nil || w.origin == nil {
		return errNotWatching
	}
	return w.refreshWithin(ctx, w.config.Timeout)
}

// refreshWithin waits at most patience for the host to begin its answer.
func (w *Watcher) refreshWithin(ctx context.Context, patience time.Duration) error {
	w.refreshing.Lock()
	defer w.refreshing.Unlock()
	err := w.refresh(ctx, patience)
	w.lastErr.Store(&err)
	ctx, cancel := context.WithTimeout(ctx, w.config.Timeout)
	defer cancel()
	w.listening.Lock()
	defer w.listening.Unlock()
	w.listeners = slices.DeleteFunc(w.listeners, func(tell func(context.Context) bool) bool { return !tell(ctx) })
	return err
}

// AfterRefresh has listener called at the end of each refresh, until it returns false.
// It must not call the Watcher, apart from [Watcher.Bundle].
func (w *Watcher) AfterRefresh(listener func(context.Context) (again bool)) {
	if w != nil {
		w.listening.Lock()
		defer w.listening.Unlock()
		w.listeners = append(w.listeners, listener)
	}
}

func (w *Watcher) refresh(ctx context.Context, patience time.Duration) error {
	if !w.Bundle().Fresh(time.Now().Add(etagLife)) {
		w.origin.forget() // a renewal must not be missed now
	}
	offered, problem := w.fetch(ctx, patience)
	// Even with nothing offered, another process may have kept a newer file.
	newest, err := w.remember(ctx, offered)
	if err != nil {
		w.current.Store(nil)
		// It may hold a revocation, and the host may not offer it again.
		if offered.bundle.Follows(w.accepted.bundle) == nil && offered.bundle.Follows(w.unsaved.bundle) == nil {
			w.unsaved = offered
		}
		return errors.Join(problem, fmt.Errorf("%w: %w", ErrMemory, err))
	}
	w.accepted, w.unsaved = newest, edition{}
	w.current.Store(newest.bundle)
	if problem == nil {
		if err := offered.bundle.Follows(newest.bundle); err != nil {
			problem = fmt.Errorf("%s: %w", w.origin.name, err)
		} else if !newest.bundle.Fresh(time.Now()) {
			expired := newest.bundle.Expires().UTC().Format(time.RFC3339)
			problem = fmt.Errorf("%s: %w at %s", w.origin.name, ErrExpired, expired)
		}
	}
	if problem != nil {
		w.origin.forget()
	}
	return problem
}

func (w *Watcher) fetch(ctx context.Context, patience time.Duration) (edition, error) {
	ctx, cancel := context.WithTimeout(ctx, w.config.Timeout)
	defer cancel()
	file, err := w.origin.read(ctx, patience)
	if err != nil {
		return edition{}, err
	}
	offered, err := w.parse(file)
	if err != nil {
		return edition{}, fmt.Errorf("%s: %w", w.origin.name, err)
	}
	w.published = offered
	return offered, nil
}

// parse spares the work when nothing has changed, which is most of the time.
func (w *Watcher) parse(file []byte) (edition, error) {
	for _, known := range []edition{w.accepted, w.published} {
		if known.bundle != nil && bytes.Equal(file, known.file) {
			return known, nil
		}
	}
	bundle, err := Parse(file, w.config.Pin)
	return edition{file: bundle.File(), bundle: bundle}, err
}

// remember leaves in the Memory, and returns, the newest of these files: the
// one kept there, the one in use, and those fetched since that may follow them.
func (w *Watcher) remember(ctx context.Context, offered edition) (newest edition, err error) {
	// One caller's impatience must not look like a failing Memory to all the others.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.config.Timeout)
	defer cancel()
	asked := false
	err = w.config.Memory.UpdateTrust(ctx, w.config.Pin, func(kept []byte) (_ []byte, err error) {
		if newest, err = w.reconcile(kept); err != nil {
			return nil, err
		}
		asked = true
		for _, fetched := range []edition{w.unsaved, offered} {
			if fetched.bundle.Follows(newest.bundle) == nil {
				newest = fetched
			}
		}
		if bytes.Equal(newest.file, kept) {
			return nil, nil
		}
		return newest.file, nil
	})
	if err == nil && !asked {
		err = errors.New("it did not say what it holds")
	}
	return newest, err
}

// reconcile returns the newer of the kept file and the one in use. The latter
// is ahead if the Memory was wiped, or restored from a backup.
func (w *Watcher) reconcile(file []byte) (edition, error) {
	if file == nil {
		return w.accepted, nil
	}
	kept, err := w.parse(file)
	if err != nil {
		return edition{}, err
	}
	if kept.bundle.Follows(w.accepted.bundle) == nil {
		return kept, nil
	}
	return w.accepted, w.accepted.bundle.Follows(kept.bundle)
}
