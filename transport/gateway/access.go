package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/transport/internal/hostconfig"
	"github.com/labelseal/labelseal/transport/internal/mcpauth"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

const (
	giveGrant = `give its entry a "url", and "oauth" with the grant token_exchange or client_credentials`

	errBridge refusal = "mcp-remote has one person's login, which cannot serve callers over HTTP; " + giveGrant
)

// An access decides which credentials go to one server.
type access struct {
	entry     hostconfig.Server
	authority *mcpauth.Authority
	// own is set for the grant client_credentials, and login if the server may have one.
	own   mcpclient.Credentials
	login *mcpauth.Desktop
}

func (c Config) access(server mcpclient.Config) *access {
	server.Timeout, server.Log, server.Stderr = cmp.Or(server.Timeout, c.Timeout), c.Log, c.Stderr
	a := &access{entry: c.Servers.entry(server.Name)}
	a.entry.Config, a.authority = server, mcpauth.New(a.entry.OAuth, server)
	switch settings := a.entry.OAuth; {
	case settings.Grant == mcpauth.Own:
		a.own = a.authority.Own()
	case settings.Grant == mcpauth.Exchange, settings.Off, c.State == "":
	case server.URL != "" && server.Header.Get("Authorization") == "":
		a.login = a.authority.Desktop(c.State, "envelope-tool mcp login "+terminal.ShellWord(server.Name)+
			" --config "+pathWord(c.Servers.path)+" --state "+pathWord(c.State))
	}
	return a
}

func pathWord(path string) string {
	whole, _ := filepath.Abs(path)
	return terminal.ShellWord(cmp.Or(whole, path))
}

// channel returns a new channel. Only the desktop's may use a login.
func (a *access) channel(desktop bool) *channel {
	ch, config := &channel{}, a.entry.Config
	switch {
	case a.own != nil:
		config.Credentials = a.own
	case a.entry.OAuth.Grant == mcpauth.Exchange:
		ch.tokens = a.authority.ForUser()
		config.Credentials = ch.tokens
	case desktop && a.login != nil:
		config.Credentials = a.login
	}
	ch.client = mcpclient.New(config)
	return ch
}

// client returns a client for an operator's command, which has no caller.
func (c Config) client(ctx context.Context, server mcpclient.Config) *mcpclient.Client {
	a := c.access(server)
	if a.entry.OAuth.Grant == mcpauth.Exchange && c.UserToken == nil {
		a.own = a.authority.Own()
	}
	ch := a.channel(true)
	if ch.tokens != nil {
		ch.tokens.Present(ctx, c.UserToken(), time.Time{})
	}
	return ch.client
}

// isLoginBridge reports whether a command signs in by itself, and keeps that login in the home folder.
func isLoginBridge(entry hostconfig.Server) bool {
	return slices.ContainsFunc(entry.Command.Args, func(arg string) bool { return strings.Contains(arg, "mcp-remote") })
}

// CheckCallers names each server that a gateway would have to refuse, if it served HTTP or stdio,
// and did or did not know its callers by OIDC.
func (s Servers) CheckCallers(overHTTP, withOIDC bool) error {
	var errs []error
	for _, entry := range s.file.Servers {
		var why string
		switch grant := entry.OAuth.Grant; {
		case grant == mcpauth.Exchange && !withOIDC:
			why = "token exchange needs callers to send their own tokens; give --listen and --oidc-issuer"
		case grant == mcpauth.Login && overHTTP:
			why = "one person's login cannot serve callers over HTTP; " + giveGrant
		case isLoginBridge(entry) && overHTTP:
			why = string(errBridge)
		default:
			continue
		}
		errs = append(errs, fmt.Errorf("server %s: %s", entry.Name, why))
	}
	return errors.Join(errs...)
}

// Login signs the user in to a server, and keeps the tokens in [Config.State]. It gives show the
// link to open, and returns once the browser has come back from there.
func Login(ctx context.Context, config Config, server string, show func(link string)) error {
	login, err := config.login(server)
	if err != nil {
		return err
	}
	return login.SignIn(ctx, show)
}

// Logout removes a login, and asks that its tokens be revoked. It reports whether it removed one,
// which may be so in spite of an error.
func Logout(ctx context.Context, config Config, server string) (removed bool, err error) {
	login, err := config.login(server)
	if err != nil {
		return false, err
	}
	return login.SignOut(ctx)
}

func (c Config) login(name string) (*mcpauth.Desktop, error) {
	server, err := c.Servers.named(name)
	if err != nil {
		return nil, err
	}
	if login := c.access(server).login; login != nil {
		return login, nil
	}
	return nil, fmt.Errorf(`server %s takes no login: that needs a state folder, and an entry with a "url" `+
		`but no Authorization header, other grant or "oauth": false`, name)
}
