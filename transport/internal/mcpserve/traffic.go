package mcpserve

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

const (
	// A body moves a piece at a time. One that fits in a piece never waits for room.
	piece = 64 << 10
	// room is how much memory the larger bodies share while they move.
	room = jsonrpc.MaxBytes
	// Patience is how long a client gets for each piece. While memory is short, hurry applies instead.
	Patience = 10 * time.Second
	hurry    = time.Second
)

var errNoRoom = errors.New("too many large requests are arriving; this one was not read, so send it again")

// traffic keeps clients that stall from holding memory, or a connection, for long.
type traffic struct {
	uploads         *semaphore.Weighted
	patience, hurry time.Duration
	// wanted counts the bytes of large bodies that are moving, or wait to.
	wanted atomic.Int64
}

func newTraffic() *traffic {
	return &traffic{uploads: semaphore.NewWeighted(room), patience: Patience, hurry: hurry}
}

// read returns a request's body. One that is large is read only once there is room for all of it.
func (t *traffic) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > jsonrpc.MaxBytes {
		return nil, jsonrpc.ErrTooLarge
	}
	moving := t.watch(http.NewResponseController(w).SetReadDeadline)
	defer moving.end()
	var body bytes.Buffer
	for size := r.ContentLength; ; moving.advance() {
		switch n, err := body.ReadFrom(io.LimitReader(r.Body, piece)); {
		case err != nil:
			if body.Len() > room/4 {
				// Collect it now, or it would stay resident beside the body that takes its room.
				body = bytes.Buffer{}
				runtime.GC()
			}
			return nil, err
		case body.Len() > jsonrpc.MaxBytes:
			return nil, jsonrpc.ErrTooLarge
		case n < piece:
			return body.Bytes(), nil
		case body.Len() == piece:
			if size < 0 {
				size = room
			}
			if moving.hold(size); t.awaitRoom(r.Context(), size, moving) != nil {
				return nil, errNoRoom
			}
			defer t.uploads.Release(size)
			body.Grow(int(max(0, r.ContentLength-piece)) + bytes.MinRead)
		}
	}
}

// awaitRoom does not count the wait against the client.
func (t *traffic) awaitRoom(ctx context.Context, size int64, moving *transfer) error {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	moving.moved.Store(new(time.Now().Add(t.patience)))
	return t.uploads.Acquire(ctx, size)
}

// write sends data at once. A client that has gone, or is cut off, has its request cancelled.
func (t *traffic) write(w http.ResponseWriter, data []byte) {
	controller := http.NewResponseController(w)
	moving := t.watch(controller.SetWriteDeadline)
	defer moving.end()
	if len(data) > piece {
		moving.hold(int64(len(data)))
	}
	for chunk := range slices.Chunk(data, piece) {
		if _, err := w.Write(chunk); err != nil {
			return
		}
		moving.advance()
	}
	_ = controller.Flush() // as for Write
}

// A transfer is a body on its way in or out. It is cut off if it stalls.
type transfer struct {
	traffic     *traffic
	setDeadline func(time.Time) error
	held        int64
	moved       atomic.Pointer[time.Time]

	mutex sync.Mutex
	// timer is nil once the transfer has ended.
	timer *time.Timer
}

func (t *traffic) watch(setDeadline func(time.Time) error) *transfer {
	m := &transfer{traffic: t, setDeadline: setDeadline}
	m.advance()
	_ = setDeadline(time.Time{}) // the server's own would not allow for a large body
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.timer = time.AfterFunc(t.hurry, m.check)
	return m
}

func (m *transfer) advance() { m.moved.Store(new(time.Now())) }

func (m *transfer) hold(size int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.held = size
	m.traffic.wanted.Add(size)
}

func (m *transfer) check() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	patience := m.traffic.patience
	if m.held != 0 && m.traffic.wanted.Load() > room {
		patience = m.traffic.hurry
	}
	switch {
	case m.timer == nil:
	case time.Since(*m.moved.Load()) >= patience:
		_ = m.setDeadline(time.Now()) // only a writer that is no connection lacks deadlines
	default:
		m.timer.Reset(m.traffic.hurry / 4)
	}
}

func (m *transfer) end() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.timer.Stop()
	m.timer = nil
	m.traffic.wanted.Add(-m.held)
}
