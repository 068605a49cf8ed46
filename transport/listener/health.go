package listener

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	healthPatience = 5 * time.Second
	// A verdict stands this long, since anyone may ask, and a check writes to the database.
	healthLifetime = time.Second
)

// health answers 200 or 503. The cause goes to the log, since it may name hosts and paths.
type health struct {
	check func(ctx context.Context) error
	log   *slog.Logger

	mutex   sync.Mutex
	checked time.Time
	err     error
}

func (h *health) mount(mux *http.ServeMux) {
	mux.Handle("GET /readyz", h)
	mux.Handle("GET /healthz", h)
	mux.Handle("GET /livez", &health{}) // a restart mends neither a database nor a trust file
}

// Starting holds an address for a program that cannot serve yet. Until stop is called, /livez
// answers 200, and all else 503.
func Starting(address string) (stop func(), err error) {
	resolved, err := resolve(address)
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /livez", &health{})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "starting: the log says what it waits for", http.StatusServiceUnavailable)
	})
	server := &http.Server{Handler: mux, ReadTimeout: healthPatience}
	go server.Serve(socket) //nolint:errcheck // it ends when it is stopped
	return func() { server.Close(); socket.Close() }, nil
}

func (h *health) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if h.check != nil && h.verdict(r.Context()) != nil {
		http.Error(w, "unhealthy: the log has the cause", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n")) // the caller may have gone
}

func (h *health) verdict(ctx context.Context) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if time.Since(h.checked) < healthLifetime {
		return h.err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), healthPatience)
	defer cancel()
	err := h.check(ctx)
	if err != nil && h.err == nil {
		h.log.Warn("unhealthy", "error", err)
	}
	h.checked, h.err = time.Now(), err
	return err
}
