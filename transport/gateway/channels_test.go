package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/transport/internal/hostconfig"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

func (r *rig) hostOf(user string) *mcptest.Client {
	ctx := engine.WithCaller(r.t.Context(), engine.User{Name: user})
	session, err := r.config.Engine.NewSession(ctx, user)
	r.fleet.Must(err)
	return mcptest.Connect(r.t, func(in io.Reader, out io.Writer) error {
		return r.gateway.ServeStdio(ctx, session, in, out)
	})
}

func TestUsersShareNoProcessAndNoList(t *testing.T) {
	r := newRig(t).pin(mock("disk"))
	r.start(openPolicy)
	alice, bob := r.hostOf("alice"), r.hostOf("bob")
	alice.Call("disk__drift", "").Succeeds()
	alice.Call("disk__fickle", "").Has("withheld").Lacks("envelope-tool")
	alice.Ask("tools/list", "{}").Lacks("disk__fickle")
	bob.Ask("tools/list", "{}").Has("disk__fickle")
	if r.gateway.servers[0].channels.find(party{known: true, user: "bob"}) != nil {
		t.Error("a list started a user's process, which may push out another's")
	}
	bob.Call("disk__fickle", "").Succeeds()

	// With the shared token there is no caller, and the session says whose the request is.
	call := strings.Replace(writeCall, "disk__write", "disk__fickle", 1)
	ask := func(body, session, want string) {
		t.Helper()
		response := send(r.gateway.Handler(token), http.MethodPost, "/", body, SessionHeader+": "+session)
		if wantResponse(t, response, 200, want); strings.Contains(response.Body.String(), "envelope-tool") {
			t.Errorf("%s was told %s", session, response.Body)
		}
	}
	const list, ran = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, `\"name\":\"fickle\"`
	ask(call, "alice", "withheld")
	ask(call, "bob", ran)

	// A session that has gone keeps its user's process. One that is not known reaches nobody's.
	ask(writeCall, "alice", "result")
	r.fleet.Must(r.config.Engine.Session("alice").End(t.Context()))
	ask(call, "alice", "withheld")
	for _, unknown := range []string{"", "expired"} {
		ask(call, unknown, "could not tell whose")
		ask(list, unknown, "disk__fickle")
	}
	ask(list, "carol", "disk__fickle")
	r.hostOf("carol")
	ask(call, "carol", ran)
}

type countingStore struct {
	store.Store
	sessionReads atomic.Int64
}

func (c *countingStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if key.Kind == "session" {
		c.sessionReads.Add(1)
	}
	return c.Store.Get(ctx, key)
}

func TestFindingASessionsUserCostsACallNoRead(t *testing.T) {
	r := newRig(t).pin(mock("disk"))
	database := &countingStore{Store: store.NewMemory()}
	r.database = database
	host := r.start(openPolicy)
	readsOf := func(call func()) int64 {
		call()
		database.sessionReads.Store(0)
		call()
		return database.sessionReads.Load()
	}
	onStdio := readsOf(func() { host.Call("disk__write", "").Succeeds() })
	overHTTP := readsOf(func() { send(r.gateway.Handler(token), http.MethodPost, "/", writeCall, SessionHeader+": chat") })
	if overHTTP != onStdio {
		t.Errorf("a call read its session %d times over HTTP, and %d on stdio", overHTTP, onStdio)
	}
}

func TestACrowdIsServedInTurnHoweverLongItWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(Config{}.access(mock("disk")))
		defer p.close()
		start := time.Now()
		var crowd sync.WaitGroup
		for i := range 200 {
			crowd.Go(func() {
				err := p.use(t.Context(), party{known: true, user: fmt.Sprint(i)}, func(context.Context, *channel) error {
					if waited := time.Since(start); waited != time.Duration(i/maxProcesses)*time.Minute {
						t.Errorf("user %d waited %s", i, waited)
					}
					time.Sleep(time.Minute)
					return nil
				})
				if err != nil {
					t.Errorf("user %d: %v", i, err)
				}
			})
			synctest.Wait()
		}
		crowd.Wait()
	})
}

func TestUsersShareAServerWhoseEntrySaysSo(t *testing.T) {
	r := newRig(t).pin(mock("disk"))
	r.config.Servers.file.Servers = []hostconfig.Server{{Config: mock("disk"), Shared: true}}
	r.start(openPolicy)
	r.hostOf("alice").Call("disk__drift", "").Succeeds()
	r.hostOf("bob").Call("disk__fickle", "").Has("withheld")
}

func TestABridgeWithALoginServesOnlyTheDesktop(t *testing.T) {
	bridge := mock("disk")
	bridge.Command.Args = append(bridge.Command.Args, "mcp-remote@0.15.1")
	r := newRig(t).pin(bridge)
	r.start(openPolicy).Call("disk__write", "").Succeeds()
	wantResponse(t, send(r.gateway.Handler(token), http.MethodPost, "/", writeCall,
		SessionHeader+": chat"), 200, "one person's login")
	servers := loadText(t, `{"mcpServers": {"s": {"command": "npx -y mcp-remote https://crm.example", "shared": true}}}`)
	if servers.CheckCallers(true, true) == nil || servers.CheckCallers(false, false) != nil {
		t.Error("it must be refused at the start, and only over HTTP")
	}
}

func TestChannelsAreBoundedAndExpire(t *testing.T) {
	t.Parallel()
	p := newPool(Config{}.access(mock("disk")))
	defer p.close()
	p.limit, p.busy = 1, semaphore.NewWeighted(1)
	of := func(user string) party { return party{known: true, user: user} }
	nothing := func(context.Context, *channel) error { return nil }
	if err := p.use(t.Context(), party{}, nothing); !errors.Is(err, errUnknownParty) {
		t.Errorf("an unknown party got %v", err)
	}
	var alices *channel
	waited := make(chan error)
	_ = p.use(t.Context(), of("alice"), func(ctx context.Context, ch *channel) error {
		alices = ch
		go func() { waited <- p.use(ctx, of("bob"), nothing) }()
		brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		if err := p.use(brief, of("eve"), nothing); !errors.Is(err, mcpclient.Cancelled) || p.find(of("alice")) != ch {
			t.Errorf("a channel in use was given up: %v", err)
		}
		return nil
	})
	if err := <-waited; err != nil || p.find(of("alice")) != nil || p.find(of("bob")) == nil {
		t.Fatalf("an idle channel did not make room: %v", err)
	}
	p.closing.Wait()
	if _, err := alices.client.Describe(t.Context()); !errors.Is(err, mcpclient.Gone) {
		t.Errorf("the dropped channel is not closed: %v", err)
	}
	p.life = time.Millisecond
	_ = p.use(t.Context(), of("bob"), nothing)
	mcptest.Eventually(t, "the idle channel has expired", func() bool { return p.find(of("bob")) == nil })
}
