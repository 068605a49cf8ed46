package mcpauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

// A peer is both a server and an authorization server. Its tokens are numbered from 1.
type peer struct {
	url string
	// resource and issuer replace those in its metadata, and answer its token endpoint.
	resource, issuer string
	answer           http.HandlerFunc

	mutex sync.Mutex
	forms []url.Values
}

func newPeer(t *testing.T) *peer {
	p := &peer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		switch w.Header().Set("Content-Type", "application/json"); r.URL.Path {
		case "/mcp":
			w.Header().Set("WWW-Authenticate", `Bearer scope="admin", resource_metadata="`+p.url+`/about"`)
			w.WriteHeader(http.StatusUnauthorized)
		case "/about":
			fmt.Fprintf(w, `{"resource": %q, "authorization_servers": [%q]}`,
				cmp.Or(p.resource, p.url+"/mcp"), cmp.Or(p.issuer, p.url))
		case "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer": %q, "token_endpoint": "%[1]s/token", "code_challenge_methods_supported": ["S256"],
				"token_endpoint_auth_methods_supported": ["client_secret_post"]}`, p.url)
		case "/token":
			_ = r.ParseForm()
			if p.forms = append(p.forms, r.Form); p.answer != nil {
				p.answer(w, r)
				return
			}
			fmt.Fprintf(w, `{"access_token": "%d", "refresh_token": "r%[1]d", "expires_in": 3600}`, len(p.forms))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *peer) authority(issuer string) *Authority {
	return New(Settings{Grant: Exchange, Issuer: issuer, ClientID: "c", ClientSecret: "hunter2"},
		mcpclient.Config{Name: "s", URL: p.url + "/mcp?key=hunter2"})
}

func exchange(t *testing.T, a *Authority) (string, error) {
	user := a.ForUser()
	return user.Token(user.Present(t.Context(), "hunter2-of-alice", time.Time{}), "")
}

func wantToken(ctx context.Context, t *testing.T, from mcpclient.Credentials, refused, want string) {
	t.Helper()
	if got, err := from.Token(ctx, refused); got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestAServerChoosesNeitherIssuerNorResourceNorScopes(t *testing.T) {
	server, named, other := newPeer(t), newPeer(t), newPeer(t)
	server.issuer = other.url
	if _, err := exchange(t, server.authority(named.url)); !errors.Is(err, NoToken) || other.forms != nil {
		t.Errorf("got %v, and the other issuer got %v", err, other.forms)
	}
	for given, want := range map[string]string{other.url + "/mcp": server.url + "/mcp", server.url: server.url} {
		server.issuer, server.resource, named.forms = named.url, given, nil
		_, err := exchange(t, server.authority(named.url))
		if err != nil || named.forms[0].Get("resource") != want || named.forms[0].Has("scope") {
			t.Errorf("for %s, got %v and %v", given, err, named.forms)
		}
	}
}

func TestABadAnswerGivesNoTokenAndShowsNoSecret(t *testing.T) {
	p, other := newPeer(t), newPeer(t)
	say := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status); fmt.Fprint(w, body) }
	}
	for name, answer := range map[string]http.HandlerFunc{
		"a redirect":         http.RedirectHandler(other.url+"/token", http.StatusTemporaryRedirect).ServeHTTP,
		"the caller's token": say(200, `{"access_token": "hunter2-of-alice"}`),
		"no bearer token":    say(200, `{"access_token": "hunter2", "token_type": "N_A"}`),
		"an echo":            say(400, `{"error": "hunter2", "error_description": "hunter2"}`),
		"a page":             say(500, "hunter2"),
	} {
		p.answer = answer
		_, err := exchange(t, p.authority(p.url))
		if !errors.Is(err, NoToken) || strings.Contains(err.Error(), "hunter2") || other.forms != nil {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestARemoteServerCannotPointAtThisMachine(t *testing.T) {
	p := newPeer(t)
	a := New(Settings{}, mcpclient.Config{URL: "https://crm.example/mcp"})
	if _, err := a.describeIssuer(t.Context(), []string{p.url}); err == nil {
		t.Error("it was followed")
	}
}

func TestATokenIsRenewedEarlyAndOutlivesAnOutage(t *testing.T) {
	p, ctx := newPeer(t), t.Context()
	own := p.authority(p.url).Own().(*unattended)
	wantToken(ctx, t, own, "", "1")
	wantToken(ctx, t, own, "older", "1")
	if lead := own.held.Expires.Sub(own.held.Renew); lead != renewalLead {
		t.Errorf("it is renewed %v before its end", lead)
	}
	own.held.Renew = time.Now()
	wantToken(ctx, t, own, "", "2")
	own.held.Renew, p.answer = time.Now(), http.NotFound
	wantToken(ctx, t, own, "", "2")
	wantToken(ctx, t, own, "", "2")
	if _, err := own.Token(ctx, "2"); err == nil || len(p.forms) != 4 {
		t.Errorf("a refused token gave %v, after %d requests", err, len(p.forms))
	}
}

func TestEachOfAUsersTokensIsExchangedApart(t *testing.T) {
	p, ctx, later := newPeer(t), t.Context(), time.Now().Add(time.Hour)
	user := p.authority(p.url).ForUser()
	for _, none := range []context.Context{ctx, user.Present(ctx, "", later), user.Present(ctx, "old", time.Now())} {
		if _, err := user.Token(none, ""); !errors.Is(err, NoCaller) {
			t.Errorf("got %v", err)
		}
	}
	narrow, wide := user.Present(ctx, "narrow", later), user.Present(ctx, "wide", later)
	wantToken(wide, t, user, "", "1")
	wantToken(narrow, t, user, "", "2")
	wantToken(user.Present(ctx, "wide", later), t, user, "", "1")
	for i := range 3 * maxSubjects {
		if user.Present(ctx, fmt.Sprint(i), later); len(user.bySubject) > maxSubjects {
			t.Fatal("the tokens pile up")
		}
	}
}

func TestAStoredLoginServesOnlyItsEntryAndSurvivesACancelledRefresh(t *testing.T) {
	p, state := newPeer(t), t.TempDir()
	desktop := func(path string, scopes ...string) *Desktop {
		return New(Settings{Scopes: scopes}, mcpclient.Config{Name: "s", URL: p.url + path}).Desktop(state, "log in")
	}
	d := desktop("/mcp", "a")
	store := func(text string) {
		if err := d.locked(t.Context(), func() error { return os.WriteFile(d.path, []byte(text), 0o600) }); err != nil {
			t.Fatal(err)
		}
	}
	// This is the stored format, which later releases must read.
	store(`{"entry": {"scopes": ["a"]}, "client": {"id": "c", "token_url": "` + p.url + `/token", "resource": "urn:r"},
		"token": {"access": "0", "refresh": "r0", "renew": "2020-01-01T00:00:00Z", "expires": "2020-01-01T00:01:00Z"}}`)
	wantToken(t.Context(), t, desktop("/other", "a"), "", "")
	wantToken(t.Context(), t, desktop("/mcp", "b"), "", "")
	ctx, cancel := context.WithCancel(t.Context())
	p.answer = func(w http.ResponseWriter, _ *http.Request) {
		cancel()
		time.Sleep(20 * time.Millisecond)
		fmt.Fprint(w, `{"access_token": "1", "refresh_token": "r1"}`)
	}
	_, _ = d.Token(ctx, "")
	p.answer = func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"error": "invalid_grant"}`) }
	_, err := d.Token(t.Context(), "1")
	if !errors.Is(err, d.needsLogin) || len(p.forms) != 2 ||
		p.forms[1].Encode() != "client_id=c&grant_type=refresh_token&refresh_token=r1&resource=urn%3Ar" {
		t.Errorf("got %v, after %v", err, p.forms)
	}
	store(`{"token": "hunter2"`)
	wantToken(t.Context(), t, d, "", "")
	err = d.Refusal(t.Context(), &http.Response{StatusCode: http.StatusUnauthorized})
	if !errors.Is(err, d.needsLogin) || !strings.HasSuffix(err.Error(), "is damaged") {
		t.Errorf("a damaged file gave %v", err)
	}
}
