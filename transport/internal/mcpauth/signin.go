package mcpauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/labelseal/labelseal/internal/names"
)

// anyPort is where the browser returns to, unless the entry says otherwise.
const anyPort = "http://127.0.0.1:0/callback"

// SignIn gives show the link at which the user signs in, waits until the browser returns, and stores the login.
func (d *Desktop) SignIn(ctx context.Context, show func(link string)) error {
	a := d.authority
	found, err := a.discover(ctx)
	if err != nil {
		return err
	}
	if page, err := url.Parse(found.AuthorizationEndpoint); err != nil || !a.secure.allows(page) {
		return errors.New("the authorization server has no page to sign in at, or not one with https")
	}
	if a.settings.TokenURL == "" && !slices.Contains(found.CodeChallengeMethodsSupported, "S256") {
		return errors.New("the authorization server does not offer PKCE with S256")
	}
	listener, redirect, err := listenAt(ctx, cmp.Or(a.settings.RedirectURI, anyPort))
	if err != nil {
		return fmt.Errorf("listening for the browser: %w", err)
	}
	defer listener.Close()
	l := login{Entry: a.settings, Client: a.clientAt(found), RevokeURL: found.RevocationEndpoint}
	if l.Scopes = d.scopes(found); l.Client.ID == "" {
		if err := a.register(ctx, found, redirect, &l); err != nil {
			return err
		}
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	options := []oauth2.AuthCodeOption{
		oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", found.resource),
	}
	if audiences := a.settings.Audiences; len(audiences) != 0 {
		options = append(options, oauth2.SetAuthURLParam("audience", strings.Join(audiences, " ")))
	}
	config := oauth2.Config{
		ClientID: l.Client.ID, RedirectURL: redirect, Scopes: l.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: found.AuthorizationEndpoint},
	}
	show(config.AuthCodeURL(state, options...))
	return awaitBrowser(ctx, listener, state, func(answer url.Values) error {
		// RFC 9207: the answer of one authorization server must not be taken to another.
		if (answer.Has("iss") && found.Issuer != "" || found.AuthorizationResponseIssParameterSupported) &&
			answer.Get("iss") != found.Issuer {
			return errors.New("the answer is not from the authorization server that was asked")
		}
		if answer.Has("error") {
			return fmt.Errorf("the authorization server answered: %w", errorCode(answer.Get("error")))
		}
		l.Token, err = a.request(ctx, l.Client, url.Values{
			"grant_type": {"authorization_code"}, "code": {answer.Get("code")},
			"code_verifier": {verifier}, "redirect_uri": {redirect},
		})
		if err != nil {
			return err
		}
		return d.locked(ctx, func() error { return d.write(l) })
	})
}

func (d *Desktop) scopes(found metadata) []string {
	if scopes := d.authority.settings.Scopes; len(scopes) != 0 {
		return scopes
	}
	last, _ := d.read() // a damaged one is about to be replaced
	scopes := slices.Concat(found.scopes, last.Scopes)
	// Alone, this scope would take the place of the authorization server's default ones.
	if len(scopes) != 0 && slices.Contains(found.ScopesSupported, "offline_access") {
		scopes = append(scopes, "offline_access")
	}
	return names.Distinct(scopes...)
}

// register makes a client for one login, by RFC 7591.
func (a *Authority) register(ctx context.Context, found metadata, redirect string, l *login) error {
	const advice = `register a client there yourself, and give the entry its "clientId"`
	if found.RegistrationEndpoint == "" {
		return errors.New("the authorization server takes no new clients; " + advice)
	}
	made, err := oauthex.RegisterClient(ctx, found.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "labelseal", ApplicationType: "native", RedirectURIs: []string{redirect},
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		TokenEndpointAuthMethod: "none", Scope: strings.Join(l.Scopes, " "),
	}, a.http)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "{") // the rest would be the body, which may hold a secret
		return fmt.Errorf("the authorization server made no client: %.200q; %s", cause, advice)
	}
	if l.Client.ID, l.Client.Secret = made.ClientID, made.ClientSecret; made.TokenEndpointAuthMethod != "" {
		l.Client.Methods = []string{made.TokenEndpointAuthMethod}
	}
	return nil
}

// listenAt returns the redirect URI with the port that it got.
func listenAt(ctx context.Context, redirect string) (net.Listener, string, error) {
	address, _ := url.Parse(redirect) // it has been checked
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp",
		net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "0")))
	if err != nil {
		return nil, "", err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	address.Host = net.JoinHostPort(address.Hostname(), port)
	return listener, address.String(), nil
}

// awaitBrowser gives finish the first answer that has our state. Any page can send a request
// here, so the others change nothing.
func awaitBrowser(ctx context.Context, listener net.Listener, state string, finish func(url.Values) error) error {
	var answered atomic.Bool
	outcome := make(chan error, 1)
	answer := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state || answered.Swap(true) {
			http.Error(w, "This is not the sign-in that labelseal waits for.", http.StatusBadRequest)
			return
		}
		err, text := finish(r.URL.Query()), "You are signed in, and can close this page."
		if err != nil {
			text = "You are not signed in. The terminal says why."
		}
		// The page must be complete before the server closes.
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
		fmt.Fprint(w, text)
		_ = http.NewResponseController(w).Flush() // the browser may have gone
		outcome <- err
	}
	server := &http.Server{Handler: http.HandlerFunc(answer), ReadHeaderTimeout: requestTimeout}
	go func() { _ = server.Serve(listener) }() // it ends with the listener
	defer server.Close()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the browser did not return: %w", context.Cause(ctx))
	}
}
