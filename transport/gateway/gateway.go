// Package gateway puts MCP servers behind one endpoint, and gates their calls
// with an engine. It is what "envelope-tool mcp gateway" runs.
//
// The rule: a server's text reaches the host only if it is pinned, or once its
// label has joined the session's context; the host's text reaches a server only
// after egress. Whatever can be neither pinned nor labelled is refused.
//
//	eng, err := engine.New(engine.Config{
//		Store: sessions, Trust: watcher, Policy: rules, RenderParts: gateway.RenderParts,
//	})
//	...
//	g, err := gateway.New(gateway.Config{Servers: servers, Lock: lock, Engine: eng})
//	...
//	defer g.Close()
//	err = g.ServeStdio(ctx, eng.Session("chat-42"), os.Stdin, os.Stdout)
//
// It cannot see a host's built-in tools. docs/mcp.md has the rest.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/commits"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

const (
	ownName = hostfacts.GatewayName
	// separator comes between a server's name and its tool's, for the host.
	separator = "__"
)

// Config describes a gateway.
type Config struct {
	Servers Servers
	Lock    Lock
	// Engine should have been given [RenderParts].
	Engine *engine.Engine
	// Sanitizers are served as tools, beside those of the servers.
	Sanitizers []Sanitizer
	// Amend, if set, changes each policy that [Gateway.FollowPolicy] reads.
	Amend func(engine.Policy) engine.Policy
	// State is the state folder, which has the user's logins and the strangers' commits that they have
	// accepted. It may be empty.
	State string
	// UserToken, if set, gives [Pin] and [Call] a user's token for the servers with token exchange.
	// Without it they reach those with the gateway's own credentials.
	UserToken func() string
	// Timeout is how long a call may go with neither an answer nor progress, if
	// its server's entry does not say. The default is two minutes.
	Timeout time.Duration
	// Wait is how long a call may wait for an approver. By default it is refused at once.
	Wait time.Duration
	// Log gets warnings, and Stderr what the servers print there.
	Log    *slog.Logger
	Stderr io.Writer
}

func (c Config) logger() *slog.Logger { return cmp.Or(c.Log, slog.New(slog.DiscardHandler)) }

// A Gateway is safe for concurrent use. It starts each server when it is first needed.
type Gateway struct {
	engine     *engine.Engine
	lock       Lock
	servers    []*server
	sanitizers []*servedSanitizer
	byName     map[*kind]map[string]served
	handles    handles
	amend      func(engine.Policy) engine.Policy
	commits    commits.Memory
	wait       time.Duration
	log        *slog.Logger

	// mutex guards the hosts on stdio, which are told when the policy changes.
	mutex sync.Mutex
	hosts map[*mcpserve.Service]bool
}

// New returns a gateway that has started nothing yet.
func New(config Config) (*Gateway, error) {
	if config.Engine == nil {
		return nil, errors.New("a gateway needs an Engine")
	}
	g := &Gateway{engine: config.Engine, lock: config.Lock, log: config.logger(), hosts: map[*mcpserve.Service]bool{}}
	g.amend, g.commits, g.wait = config.Amend, commits.Memory(config.State), config.Wait
	g.warnOf(g.engine.Policy())
	g.addServers(config)
	if err := g.addSanitizers(config); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close stops the servers that the gateway started.
func (g *Gateway) Close() {
	var closing sync.WaitGroup
	for _, s := range g.servers {
		closing.Go(s.channels.close)
	}
	closing.Wait()
}

// ServeStdio serves one host, in one session, until in or ctx ends. It does
// not start while the store is down.
func (g *Gateway) ServeStdio(ctx context.Context, session *engine.Session, in io.Reader, out io.Writer) error {
	// Any use ties the handle to the session as it is now, and not to a clean one
	// that replaces it before the first call.
	if _, err := session.Read(ctx, ""); errors.Is(err, engine.StoreFailed) {
		return err
	}
	host := g.stdioService(func(context.Context, *mcpserve.Request) *engine.Session { return session })
	return g.serveHost(ctx, host, in, out)
}

// serveHost serves a host on stdio, which meanwhile hears when the policy changes.
func (g *Gateway) serveHost(ctx context.Context, host *mcpserve.Service, in io.Reader, out io.Writer) error {
	g.mutex.Lock()
	g.hosts[host] = true
	g.mutex.Unlock()
	defer func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		delete(g.hosts, host)
	}()
	return host.Stdio(ctx, in, out)
}

// Handler serves streamable HTTP. Each request's session is named by its
// [SessionHeader]; without exactly one, its context is TOP. So it is once the
// session has been replaced: give each conversation a name of its own.
//
// Callers must bear token; if it is empty, nobody is served. A request
// with an Origin is refused unless that is one of origins.
func (g *Gateway) Handler(token string, origins ...string) http.Handler {
	return g.httpService().Handler(mcpserve.Guard{Token: token, Origins: origins})
}

// describe answers from the lock alone, so that starting waits for no server.
func (g *Gateway) describe(context.Context) (jsonrpc.Object, string, error) {
	capabilities := jsonrpc.Object{tools.capability: jsonrpc.Object{}.Encode()}
	var instructions []string
	if ours := g.advisor().Instructions(); ours != "" {
		instructions = append(instructions, ours)
	}
	for _, s := range g.servers {
		for _, capability := range mcpwire.Capabilities {
			if s.pins.offers(capability) {
				capabilities[capability] = jsonrpc.Object{}.Encode()
			}
		}
		if s.pins.Instructions != "" {
			heading := "Instructions of the server whose tools begin with " + s.name + separator + ":\n\n"
			instructions = append(instructions, heading+s.pins.Instructions)
		}
	}
	return capabilities, strings.Join(instructions, "\n\n"), nil
}
