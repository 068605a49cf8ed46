package gateway

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/sidecar"
)

const readTool, token = "labelseal__read", "s3cret"

func TestMain(m *testing.M) { mcptest.Main(m) }

// Whatever web returns is tainted, and disk/write takes only what is clean.
const webAndDisk = `
sinks:
  web/*: {tolerates: top}
  disk/*: {}
sources:
  web/*: {label: [web]}
  disk/*: {label: []}
`

// signedWeb is webAndDisk, with web expected to sign.
var signedWeb = strings.Replace(webAndDisk, "  web/*: {label: [web]}\n", "", 1)

type rig struct {
	t       *testing.T
	fleet   *testfleet.Fleet
	config  Config
	log     mcptest.Log
	gateway *Gateway
	// database is by default a new one at each start.
	database store.Store
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{t: t, fleet: testfleet.New(t)}
}

func (r *rig) rules(text string) engine.Policy {
	rules, err := policy.Parse([]byte("version: 1\n" + text))
	r.fleet.Must(err)
	return rules
}

func mock(name string, variables ...string) mcpclient.Config {
	command, env := mcptest.Command(variables...)
	return mcpclient.Config{Name: name, Command: mcpclient.Command{Args: command, Env: env}}
}

// webBehindSidecar is reached over HTTP.
func (r *rig) webBehindSidecar(sources string) mcpclient.Config {
	const name = "web"
	command, env := mcptest.Command()
	s, err := sidecar.New(sidecar.Config{
		Name: name, Sealer: r.fleet.Adapter(name, lattice.Bottom(), name+"/*"), Policy: r.rules("sources: " + sources),
		Command: command, Env: env,
	})
	r.fleet.Must(err)
	endpoint := httptest.NewServer(s.Handler(token))
	r.t.Cleanup(func() { s.Close(); endpoint.Close() })
	return mcpclient.Config{Name: name, URL: endpoint.URL, Header: http.Header{"Authorization": {"Bearer " + token}}}
}

func (r *rig) pin(servers ...mcpclient.Config) *rig {
	r.t.Helper()
	var err error
	r.config.Servers = Servers{list: servers}
	r.config.Lock, err = Pin(r.t.Context(), Config{Servers: r.config.Servers})
	r.fleet.Must(err)
	return r
}

// start serves the servers that were pinned, or these in their place, and
// returns a host in the new session "chat".
func (r *rig) start(rules string, servers ...mcpclient.Config) *mcptest.Client {
	r.t.Helper()
	if servers != nil {
		r.config.Servers = Servers{list: servers}
	}
	var err error
	r.config.Log, r.config.Stderr = slog.New(slog.NewTextHandler(&r.log, nil)), &r.log
	r.config.Engine, err = engine.New(engine.Config{
		Store: cmp.Or[store.Store](r.database, store.NewMemory()), Trust: r.fleet, Policy: r.rules(rules),
		RenderParts: RenderParts,
	})
	r.fleet.Must(err)
	r.gateway, err = New(r.config)
	r.fleet.Must(err)
	r.t.Cleanup(r.gateway.Close)
	return r.host("chat")
}

func (r *rig) host(name string) *mcptest.Client {
	session, err := r.config.Engine.NewSession(r.t.Context(), name)
	r.fleet.Must(err)
	return mcptest.Connect(r.t, func(in io.Reader, out io.Writer) error {
		return r.gateway.ServeStdio(r.t.Context(), session, in, out)
	})
}

func (r *rig) wantContext(session, want string) {
	r.t.Helper()
	info, err := r.config.Engine.Describe(r.t.Context(), session)
	if err != nil || info.Label.String() != want {
		r.t.Fatalf("the context of %s is %s (%v), want %s", session, info.Label, err, want)
	}
}

func (r *rig) wantLogged(pattern string) {
	r.t.Helper()
	if !regexp.MustCompile(pattern).MatchString(r.log.String()) {
		r.t.Fatalf("no %s in the log:\n%s", pattern, r.log.String())
	}
}

func find(t *testing.T, pattern string, reply mcptest.Reply) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(reply.Text())
	if match == nil {
		t.Fatalf("no %s in %s", pattern, reply)
	}
	return match[1]
}
