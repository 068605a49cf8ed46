package gateway

import (
	"context"
	"sync"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/caller"
)

const rememberedSessions = 10_000

// handles keeps the sessions that HTTP requests named most recently. A handle
// stays TOP once its session is lost, where a new one would find a clean
// successor of the same name.
type handles struct {
	mutex         sync.Mutex
	recent, older map[handleKey]*engine.Session
}

// A handleKey has the caller, so that one who names a session too early loses it only for themselves.
type handleKey struct{ caller, name string }

func (h *handles) of(ctx context.Context, eng *engine.Engine, name string) *engine.Session {
	key := handleKey{caller.SignedIn(ctx), name}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if session := h.recent[key]; session != nil {
		return session
	}
	session := h.older[key]
	if session == nil {
		session = eng.Session(name)
	}
	if h.recent == nil || len(h.recent) == rememberedSessions {
		h.recent, h.older = map[handleKey]*engine.Session{}, h.recent
	}
	h.recent[key] = session
	return session
}
