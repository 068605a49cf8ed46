package trust

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// recheckPatience is how long a caller of Recheck waits for a fetch to end,
// beyond the wait for it to be permitted.
const recheckPatience = 3 * time.Second

// startPatience is how long Watch waits for a host to answer, if a fresh file is kept.
const startPatience = 2 * time.Second

// Config says what a [Watcher] watches. The first three fields are required.
type Config struct {
	// Location is a path, or an HTTPS URL. Plain HTTP is for loopback only.
	Location string
	Pin      Pin
	// Memory keeps the newest file across restarts. See the statedir package,
	// and [ForgetOnRestart].
	Memory Memory

	// Interval is the time between refreshes. Zero means a minute.
	Interval time.Duration
	// Cooldown is the least time between the fetches that an unknown key or an
	// expired bundle causes. Zero means three seconds.
	Cooldown time.Duration
	// Timeout bounds a fetch, and each use of Memory. Zero means 30 seconds.
	Timeout time.Duration
	// Client supplies a transport, for a private CA or a proxy.
	Client *http.Client
	// OnError hears of each background refresh that fails. It must be quick.
	OnError func(error)
}

// A Watcher is a [Source] that keeps up with a published trust file. It is
// safe for concurrent use. A nil or zero Watcher trusts nobody.
//
// When a fetch fails, or brings a file that is invalid or a rollback, the
// newest bundle so far stays in use until it expires. While the [Memory]
// fails, nobody is trusted.
type Watcher struct {
	config  Config
	current atomic.Pointer[Bundle]
	lastErr atomic.Pointer[error]

	// nextFetch is closed at the end of the next background fetch to begin.
	nextFetch atomic.Pointer[chan struct{}]
	wanted    chan struct{}
	stop      context.CancelFunc
	stopped   chan struct{}

	listening sync.Mutex
	listeners []func(context.Context) bool

	refreshing          sync.Mutex // guards what follows
	origin              *origin
	published, accepted edition
	unsaved             edition // the newest fetched while the Memory fails
}

var errNotWatching = errors.New("the Watcher was not made by Watch")

// Watch fetches the trust file, and refreshes it in the background until
// [Watcher.Close]. The context bounds only this first fetch. If that fails but
// the Memory holds a file, Watch succeeds and [Watcher.Err] says what failed.
// While that file is fresh, Watch waits only two seconds for the host to answer.
func Watch(ctx context.Context, config Config) (*Watcher, error) {
	switch {
	case config.Location == "" || config.Pin == Pin{}:
		return nil, errors.New("watching a trust file needs its location and a pin")
	case config.Memory == nil:
		return nil, errors.New("watching a trust file needs a Memory; to go without one, say trust.ForgetOnRestart()")
	case min(config.Interval, config.Cooldown, config.Timeout) < 0:
		return nil, errors.New("the interval, cooldown and time-out cannot be negative")
	}
	config.Interval = cmp.Or(config.Interval, time.Minute)
	config.Cooldown = min(cmp.Or(config.Cooldown, 3*time.Second), config.Interval)
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	origin, err := newOrigin(config.Location, config.Client)
	if err != nil {
		return nil, err
	}
	w := &Watcher{config: config, origin: origin, wanted: make(chan struct{}, 1), stopped: make(chan struct{})}
	if err := w.refreshWithin(ctx, w.firstPatience(ctx)); w.Bundle() == nil {
		return nil, err
	} else if errors.Is(err, context.DeadlineExceeded) {
		w.wanted <- struct{}{}
	}
	w.nextFetch.Store(new(make(chan struct{})))
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	go w.run(ctx)
	return w, nil
}

func (w *Watcher) firstPatience(ctx context.Context) time.Duration {
	if w.origin.url == nil {
		return w.config.Timeout
	}
	kept, err := w.remember(ctx, edition{})
	if err != nil || !kept.bundle.Fresh(time.Now()) {
		return w.config.Timeout
	}
	w.accepted = kept
	return startPatience
}

// Bundle returns the bundle in use. It takes no lock.
func (w *Watcher) Bundle() *Bundle {
	if w == nil {
		return nil
	}
	return w.current.Load()
}

// Err returns what was wrong at the last refresh, for a health check.
func (w *Watcher) Err() error {
	if w == nil || w.origin == nil {
		return errNotWatching
	}
	return *w.lastErr.Load()
}

// Recheck waits for the next fetch that the cooldown permits, and returns the
// bundle then in use. A verifier calls it on meeting an unknown key or an
// expired bundle, so neither an early switch of keys nor a late renewal loses a
// call. All callers share one fetch, and none waits past its context, or more
// than three seconds past the cooldown.
func (w *Watcher) Recheck(ctx context.Context) *Bundle {
	if w == nil || w.origin == nil {
		return nil
	}
	// A fetch already under way may have left before the key was published.
	fetched := *w.nextFetch.Load()
	select {
	case w.wanted <- struct{}{}:
	default:
	}
	select {
	case <-fetched:
	case <-w.stopped:
	case <-ctx.Done():
	case <-time.After(w.config.Cooldown + recheckPatience):
	}
	return w.Bundle()
}

// Close ends the refreshing. The last bundle stays in use until it expires.
func (w *Watcher) Close() {
	if w != nil && w.stop != nil {
		w.stop()
		<-w.stopped
	}
}

func (w *Watcher) run(ctx context.Context) {
	defer close(w.stopped)
	for w.awaitTurn(ctx) {
		select {
		case <-w.wanted: // this fetch answers it
		default:
		}
		fetched := w.nextFetch.Swap(new(make(chan struct{})))
		err := w.Refresh(ctx)
		close(*fetched)
		if err != nil && ctx.Err() == nil && w.config.OnError != nil {
			w.config.OnError(err)
		}
	}
}

// awaitTurn waits out the cooldown, and then the rest of the interval, unless a
// fetch is wanted sooner or the bundle is about to expire. With no bundle or an
// expired one every call is failing, so only the cooldown is waited for.
func (w *Watcher) awaitTurn(ctx context.Context) (watching bool) {
	due := time.After(min(w.config.Interval, time.Until(w.Bundle().Expires().Add(-w.config.Cooldown))))
	select {
	case <-time.After(w.config.Cooldown):
	case <-ctx.Done():
	}
	select {
	case <-due:
	case <-w.wanted:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
