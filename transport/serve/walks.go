package serve

import (
	"context"
	"crypto/rand"
	"iter"
	"sync"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/transport/internal/caller"
)

const (
	// abandonAfter is how long a step waits for its caller.
	abandonAfter = 24 * time.Hour
	// maxWalks bounds the memory that callers who never come back can take.
	maxWalks = 1 << 16
	// maxWalksEach keeps one signed-in user from taking all of that.
	maxWalksEach = 2 * maxCalls
)

var errNoStep = &failure{codeUnknown, "there is no such step: it has ended, or another process began it"}

// A walk is one call on its way through the guard. The guard calls its tools, but ours run in the
// caller. So the guard runs as a coroutine, which pauses wherever the caller has something to do.
type walk struct {
	server *Server
	chat   conversation
	call   guard.Call
	step   guard.Step
	// patience is for how many seconds from its beginning it may wait for an approver.
	patience float64
	// owner is the signed-in user who began it, or "" for the runtime. Nobody else can find it.
	owner string

	mutex sync.Mutex
	id    string
	began time.Time
	pull  func() (step, bool)
	stop  func()
	// pause has the caller do something. It reports false if the caller has dropped the step.
	pause func(step) bool
	// at is what the caller was last told to do, and given is what it came back with.
	at    string
	given nextRequest
	// text is the tool's last result, if that was plain text.
	text *string
	// forks holds its subagents' sessions.
	forks []*engine.Session
	err   error
}

// walks holds those that wait for their callers.
type walks struct {
	mutex sync.Mutex
	byID  map[string]*walk
	// counts has how many each owner has.
	counts map[string]int
	swept  time.Time
}

type walkKey struct{}

// begin runs body up to its first pause.
func (all *walks) begin(ctx context.Context, w *walk, body func(context.Context) (*reply, error)) (step, error) {
	w.id, w.began, w.owner = rand.Text(), time.Now(), caller.SignedIn(ctx)
	w.pull, w.stop = iter.Pull(func(yield func(step) bool) {
		growStack(0)
		w.pause = yield
		var last *reply
		if last, w.err = body(context.WithValue(ctx, walkKey{}, w)); w.err == nil {
			yield(step{Do: doReply, Reply: last})
		}
	})
	next, err := w.advance()
	if next.ID != "" {
		all.mutex.Lock()
		defer all.mutex.Unlock()
		if all.byID == nil {
			all.byID, all.counts = map[string]*walk{}, map[string]int{}
		}
		all.byID[w.id] = w
		all.counts[w.owner]++
	}
	return next, err
}

// advance returns a step with no ID once the walk has ended.
func (w *walk) advance() (step, error) {
	next, ok := w.pull()
	if w.at = next.Do; ok && next.Do != doReply {
		next.ID = w.id
		return next, nil
	}
	w.stop()
	return next, w.err
}

// lock returns a walk of this owner's that has not ended, with its mutex held, or nil.
func (all *walks) lock(owner, id string) *walk {
	all.mutex.Lock()
	w := all.byID[id]
	all.mutex.Unlock()
	if w == nil || w.owner != owner {
		return nil
	}
	if w.mutex.Lock(); w.id == "" {
		w.mutex.Unlock()
		return nil
	}
	return w
}

// remove ends a walk whose mutex is held.
func (all *walks) remove(w *walk) {
	w.stop()
	all.mutex.Lock()
	defer all.mutex.Unlock()
	delete(all.byID, w.id)
	if all.counts[w.owner]--; all.counts[w.owner] == 0 {
		delete(all.counts, w.owner)
	}
	w.id = ""
}

func (all *walks) drop(owner, id string) {
	if w := all.lock(owner, id); w != nil {
		defer w.mutex.Unlock()
		all.remove(w)
	}
}

// dropBefore drops the walks that began before a time.
func (all *walks) dropBefore(limit time.Time) {
	owners := map[string]string{}
	all.mutex.Lock()
	for id, w := range all.byID {
		if !w.began.After(limit) {
			owners[id] = w.owner
		}
	}
	all.mutex.Unlock()
	for id, owner := range owners {
		all.drop(owner, id)
	}
}

// makeRoom drops what has been abandoned, and fails if there is still no room for more.
func (all *walks) makeRoom(owner string, more int) error {
	all.mutex.Lock()
	due, full := time.Since(all.swept) > time.Minute, len(all.byID)+more > maxWalks
	full = full || owner != "" && all.counts[owner]+more > maxWalksEach
	if due {
		all.swept = time.Now()
	}
	all.mutex.Unlock()
	if due {
		all.dropBefore(time.Now().Add(-abandonAfter))
	}
	if full {
		return &failure{codeUnavailable, "too many steps are unfinished; finish or drop each one"}
	}
	return nil
}

// growStack gives a new goroutine, in one cheap step, the stack that SQLite will need. To grow it
// by doubling, with ever more frames to move, took a sixth of a call's CPU.
//
//go:noinline
func growStack(i int) byte {
	var room [12 << 10]byte
	return room[i]
}
