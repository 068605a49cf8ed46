package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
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
	alice.Call("disk__fickle", "").Has("withheld")
	alice.Ask("tools/list", "{}").Lacks("disk__fickle")
	bob.Ask("tools/list", "{}").Has("disk__fickle")
	bob.Call("disk__fickle", "").Succeeds()

	// With the shared token there is no caller, and the session says whose the request is.
	call := strings.Replace(writeCall, "disk__write", "disk__fickle", 1)
	for user, want := range map[string]string{"alice": "withheld", "bob": `\"name\":\"fickle\"`} {
		wantResponse(t, send(r.gateway.Handler(token), http.MethodPost, "/", call,
			SessionHeader+": "+user), 200, want)
	}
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
	p.limit = 1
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
		if err := p.use(brief, of("eve"), nothing); !errors.Is(err, errCrowded) || p.find(of("alice")) != ch {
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
