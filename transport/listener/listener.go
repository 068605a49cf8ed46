// Package listener serves a gateway or a sidecar over HTTP. It is what
// "--listen" runs.
//
// The rule: every caller bears a token or a JWT, on loopback too, where other users and web tools can reach it.
//
//	token, err := listener.KeepToken("gateway.token")
//	...
//	l, err := listener.Listen(listener.Config{Address: "8930", Token: token})
//	...
//	err = l.Serve(ctx, listener.Routes{MCP: g.Handler, Sessions: g.SessionsHandler, Health: eng.Health})
//
// It has no TLS, so put a proxy that does in front of any address but loopback.
package listener

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/oidc"
)

// DefaultDrain is within the 30 seconds that Kubernetes allows by default.
const DefaultDrain = 20 * time.Second

const (
	idleTimeout = 2 * time.Minute
	// After this long with no traffic, memory that a burst needed goes back to the system.
	quiet = 2 * time.Second
)

// Config says where to listen, and for whom.
type Config struct {
	// Address is [HOST:]PORT. HOST defaults to 127.0.0.1.
	Address string
	// Token admits a runtime, which may use any session. It is required unless there are Callers.
	Token Token
	// Callers admits users who bear a JWT, each to their own sessions.
	Callers *oidc.Verifier
	// Origins lists the web origins that may call, such as https://app.example.
	Origins []string
	// Drain is how long calls may run on once serving is to end. The default is [DefaultDrain].
	Drain time.Duration
	// Log gets warnings.
	Log *slog.Logger
}

// A GuardedHandler returns a handler that admits only the bearers of token, and no web origin but these.
type GuardedHandler func(token string, origins ...string) http.Handler

// Routes says what to serve. Any may be left out.
type Routes struct {
	// MCP is served at /mcp and at /.
	MCP GuardedHandler
	// Sessions is served at /sessions and below.
	Sessions GuardedHandler
	// API is served below /v1/.
	API GuardedHandler
	// Site is served at / and below, in place of MCP. It needs no token, and so must check its own callers.
	Site http.Handler
	// Health decides /readyz and /healthz. They need no token, and nor does /livez, which is always 200.
	Health func(ctx context.Context) error
}

// A Listener has its port, and serves nothing yet.
type Listener struct {
	config Config
	socket net.Listener
}

// Listen checks config, and binds. Call [Listener.Serve], which closes the port when it returns.
func Listen(config Config) (*Listener, error) {
	for _, origin := range config.Origins {
		parsed, err := url.Parse(strings.TrimSuffix(origin, "/"))
		if origin != "null" && (err != nil || parsed.Host == "" || parsed.Path != "" || strings.Contains(origin, "*")) {
			return nil, fmt.Errorf("%s is not an origin: give a scheme and a host, as in https://app.example",
				names.Quote(origin))
		}
	}
	address, err := resolve(config.Address)
	if err != nil {
		return nil, err
	}
	if config.Token.current == nil && config.Callers == nil {
		return nil, ErrNeedsToken
	}
	socket, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	config.Drain, config.Log = cmp.Or(config.Drain, DefaultDrain), cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	return &Listener{config: config, socket: socket}, nil
}

func resolve(typed string) (*net.TCPAddr, error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(typed))
	if err != nil {
		host, port = "", strings.TrimSpace(typed)
	}
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("the address must be [HOST:]PORT: %w", err)
	}
	return address, nil
}

// URL returns the address of the MCP endpoint.
func (l *Listener) URL() string { return "http://" + l.socket.Addr().String() + "/mcp" }

// Serve serves until ctx ends. It then takes no new request, and returns once
// those under way have their answers or [Config.Drain] has passed.
func (l *Listener) Serve(ctx context.Context, routes Routes) error {
	release := time.AfterFunc(quiet, debug.FreeOSMemory)
	defer release.Stop()
	// The MCP endpoint replaces these deadlines with its own, for each piece of a body.
	server := &http.Server{
		Handler: l.mux(routes), ReadTimeout: mcpserve.Patience, WriteTimeout: 3 * mcpserve.Patience,
		IdleTimeout: idleTimeout, ConnState: func(net.Conn, http.ConnState) { release.Reset(quiet) },
		BaseContext: func(net.Listener) context.Context {
			return mcpserve.WithStopping(context.Background(), ctx.Done())
		},
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l.socket) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.config.Drain)
	defer cancel()
	if server.Shutdown(draining) != nil {
		l.config.Log.Warn("calls that had not finished were cut off", "drain", l.config.Drain)
	}
	return nil
}

func (l *Listener) mux(routes Routes) *http.ServeMux {
	mux := http.NewServeMux()
	mount := func(guarded GuardedHandler, patterns ...string) {
		if guarded == nil {
			return
		}
		handler := l.admit(guarded)
		for _, pattern := range patterns {
			mux.Handle(pattern, handler)
		}
	}
	mount(routes.MCP, "/mcp", "/mcp/{$}", "/{$}")
	mount(routes.Sessions, "/sessions", "/sessions/")
	mount(routes.API, "/v1/")
	if routes.Site != nil {
		mux.Handle("/", routes.Site)
	}
	(&health{check: routes.Health, log: l.config.Log}).mount(mux)
	if l.config.Callers != nil {
		mux.HandleFunc(metadataPath, l.metadata)
		mux.HandleFunc(metadataPath+"/", l.metadata)
	}
	return mux
}
