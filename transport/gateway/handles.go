package gateway

import (
	"sync"

	"github.com/labelseal/labelseal/engine"
)

const rememberedSessions = 10_000

// handles keeps the sessions that HTTP requests named most recently. A handle
// stays TOP once its session is lost, where a new one would find a clean
// successor of the same name.
type handles struct {
	mutex         sync.Mutex
	recent, older map[string]*engine.Session
}

func (h *handles) of(eng *engine.Engine, name string) *engine.Session {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if session := h.recent[name]; session != nil {
		return session
	}
	session := h.older[name]
	if session == nil {
		session = eng.Session(name)
	}
	if h.recent == nil || len(h.recent) == rememberedSessions {
		h.recent, h.older = map[string]*engine.Session{}, h.recent
	}
	h.recent[name] = session
	return session
}
