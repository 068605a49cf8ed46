package approvals

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/oidc"
)

const (
	// signInLife bounds how long someone whom the issuer has removed can still approve.
	signInLife  = time.Hour
	attemptLife = 10 * time.Minute

	signInCookie, attemptCookie = "labelseal-sign-in", "labelseal-attempt"
)

// OIDC says who may sign in, and which of them are approvers.
type OIDC struct {
	// Verifier checks the API's bearer tokens. The page signs in at the same issuer.
	Verifier *oidc.Verifier
	// Approvers lists users, and groups as "group:NAME". It must not be empty.
	Approvers []string
	// ClientID is the page's at the issuer, with URL/auth/back as its redirect URI. Without it, only the API works.
	ClientID string
	// ClientSecret is nil for a public client.
	ClientSecret func() string
	// Scopes are asked for besides "openid".
	Scopes []string
}

// An oidcDoor admits the bearers of JWTs, and browsers that have signed in. A sign-in is a record in
// the store, so it holds on every replica, and signing out ends it for any copy of the cookie too.
type oidcDoor struct {
	Config
	idTokens *oidc.Verifier
	provider atomic.Pointer[gooidc.Provider]
}

func newOIDCDoor(ctx context.Context, mux *http.ServeMux, config Config) (_ *oidcDoor, err error) {
	if config.OIDC.Verifier == nil || len(config.OIDC.Approvers) == 0 {
		return nil, errors.New("OIDC needs a verifier and approvers, since not all who can sign in may approve")
	}
	for _, approver := range config.OIDC.Approvers {
		name := strings.TrimPrefix(approver, names.GroupPrefix)
		if err := (engine.User{Name: name}).Check(); err != nil || name == "*" {
			return nil, fmt.Errorf("the approver %s is neither a user nor group:NAME", names.Quote(approver))
		}
	}
	d := &oidcDoor{Config: config}
	if page := config.OIDC.Verifier.Config(); config.OIDC.ClientID != "" {
		page.Audience = config.OIDC.ClientID
		if d.idTokens, err = oidc.New(ctx, page); err != nil {
			return nil, err
		}
	}
	mux.Handle("GET /auth/in", d.redirecting(d.begin))
	mux.Handle("GET /auth/back", d.redirecting(d.finish))
	mux.HandleFunc("POST /auth/out", func(w http.ResponseWriter, r *http.Request) {
		answering(d.Log, func(r *http.Request) (none, error) { return none{}, d.signOut(w, r) })(w, r)
	})
	return d, nil
}

func (d *oidcDoor) enter(r *http.Request) (context.Context, string, error) {
	user, err := d.user(r)
	return engine.WithCaller(r.Context(), user), user.Name, err
}

func (d *oidcDoor) user(r *http.Request) (user engine.User, _ error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return d.OIDC.Verifier.Verify(r.Context(), strings.TrimSpace(token))
	}
	secret := d.cookie(r, signInCookie)
	if secret == "" {
		return user, errSignIn
	}
	stored, err := d.Engine.Store().Get(r.Context(), d.signInKey(secret))
	if err != nil {
		return user, err
	} else if !stored.Live(time.Now()) {
		return user, errSignIn
	}
	err = json.Unmarshal(stored.Data, &user)
	return user, err
}

func (d *oidcDoor) approves(ctx context.Context) bool {
	user, _ := engine.CallerOf(ctx)
	return slices.ContainsFunc(d.OIDC.Approvers, func(approver string) bool {
		if group, isGroup := strings.CutPrefix(approver, names.GroupPrefix); isGroup {
			return slices.Contains(user.Groups, group)
		}
		return approver == user.Name
	})
}

func (d *oidcDoor) redirecting(step func(http.ResponseWriter, *http.Request) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		to, err := step(w, r.WithContext(gooidc.ClientContext(r.Context(), peers)))
		if err != nil {
			d.Log.Warn("signing in failed", "error", err)
			to = "/#!failed"
		}
		http.Redirect(w, r, to, http.StatusSeeOther)
	}
}

// client asks for the issuer's endpoints when they are first needed, so that the service starts while it is down.
func (d *oidcDoor) client(ctx context.Context) (*oauth2.Config, error) {
	if d.idTokens == nil {
		return nil, errors.New("the page has no client id")
	}
	if d.provider.Load() == nil {
		provider, err := gooidc.NewProvider(ctx, d.idTokens.Config().Issuer)
		if err != nil {
			return nil, err
		}
		for _, endpoint := range []string{provider.Endpoint().AuthURL, provider.Endpoint().TokenURL} {
			if address, err := url.Parse(endpoint); err != nil || !names.IsSecureURL(address) {
				return nil, fmt.Errorf("the issuer's endpoint %s needs https", names.Quote(endpoint))
			}
		}
		d.provider.Store(provider)
	}
	client := &oauth2.Config{
		ClientID: d.OIDC.ClientID, Endpoint: d.provider.Load().Endpoint(), RedirectURL: d.URL + "/auth/back",
		Scopes: append([]string{gooidc.ScopeOpenID}, d.OIDC.Scopes...),
	}
	if d.OIDC.ClientSecret != nil {
		client.ClientSecret = d.OIDC.ClientSecret()
	}
	return client, nil
}

// begin keeps the PKCE verifier in a cookie, and derives the state and the nonce from it. So a stranger's
// attempt costs no write, and only this browser can finish it.
func (d *oidcDoor) begin(w http.ResponseWriter, r *http.Request) (string, error) {
	client, err := d.client(r.Context())
	if err != nil {
		return "", err
	}
	verifier := oauth2.GenerateVerifier()
	d.setCookie(w, attemptCookie, verifier+"."+url.QueryEscape(r.FormValue("review")), attemptLife)
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier), gooidc.Nonce(digest("nonce", verifier))}
	if r.FormValue("again") != "" { // after signing out, the issuer would take the same person for granted
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"))
	}
	return client.AuthCodeURL(digest("state", verifier), options...), nil
}

func (d *oidcDoor) finish(w http.ResponseWriter, r *http.Request) (string, error) {
	ctx := r.Context()
	verifier, review, _ := strings.Cut(d.cookie(r, attemptCookie), ".")
	if verifier == "" || r.FormValue("state") != digest("state", verifier) {
		return "", fmt.Errorf("the browser did not begin it at %s in the last %s", d.URL, attemptLife)
	}
	d.setCookie(w, attemptCookie, "", -time.Second)
	if refusal := r.FormValue("error"); refusal != "" {
		return "", fmt.Errorf("the issuer says %s", names.Quote(refusal))
	}
	client, err := d.client(ctx)
	if err != nil {
		return "", err
	}
	tokens, err := client.Exchange(ctx, r.FormValue("code"), oauth2.VerifierOption(verifier))
	if err != nil {
		return "", err
	}
	raw, _ := tokens.Extra("id_token").(string)
	user, err := d.idTokens.Verify(ctx, raw)
	if err != nil {
		return "", err
	}
	token, err := d.provider.Load().Verifier(&gooidc.Config{ClientID: d.OIDC.ClientID}).Verify(ctx, raw)
	if err != nil {
		return "", err
	} else if token.Nonce != digest("nonce", verifier) {
		return "", errors.New("the ID token's nonce is not this attempt's")
	}
	data, err := json.Marshal(user)
	if err != nil {
		return "", err
	}
	secret := rand.Text()
	signIn := store.NewRecord(data, time.Now().Add(signInLife))
	if _, err := d.Engine.Store().Swap(ctx, d.signInKey(secret), 0, signIn); err != nil {
		return "", err
	}
	d.setCookie(w, signInCookie, secret, signInLife)
	return "/#" + review, nil
}

func (d *oidcDoor) signOut(w http.ResponseWriter, r *http.Request) error {
	err := store.Update(r.Context(), d.Engine.Store(), d.signInKey(d.cookie(r, signInCookie)),
		func(store.Record) (store.Record, error) { return store.Record{}, nil })
	if err == nil {
		d.setCookie(w, signInCookie, "", -time.Second)
	}
	return err
}

// signInKey does not give the cookie away, and keeps apart services with other issuers on the same store.
func (d *oidcDoor) signInKey(secret string) store.Key {
	return store.Key{Kind: "sign-in", ID: digest(d.OIDC.Verifier.Config().Issuer, d.OIDC.ClientID, secret)}
}

// cookieName has, over HTTPS, the prefix with which no sibling domain can set the cookie.
func (d *oidcDoor) cookieName(name string) (_ string, secure bool) {
	if strings.HasPrefix(d.URL, "https:") {
		return "__Host-" + name, true
	}
	return name, false
}

func (d *oidcDoor) cookie(r *http.Request, name string) string {
	name, _ = d.cookieName(name)
	if cookie, err := r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (d *oidcDoor) setCookie(w http.ResponseWriter, name, value string, life time.Duration) {
	cookie := &http.Cookie{
		Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}
	if name == attemptCookie { // it must come back with the issuer's redirect
		cookie.SameSite = http.SameSiteLaxMode
	}
	cookie.Name, cookie.Secure = d.cookieName(name)
	http.SetCookie(w, cookie)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:])
}
