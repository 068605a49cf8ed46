// Package oidc tells who a caller is from a JWT that an OpenID Connect issuer has signed.
//
// The rule: a token counts only if it names this issuer and this audience, has not expired, and is
// signed by a key that the issuer publishes now. Its subject is the user.
//
//	v, err := oidc.New(ctx, oidc.Config{Issuer: "https://id.example", Audience: "https://agent.example/mcp"})
//	...
//	user, err := v.Verify(ctx, token)
package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/names"
)

const maxTokenBytes = 32 << 10

// Every error of [Verifier.Verify] is one of these.
var (
	// ErrRefused reports a token that does not count. Its text may be shown to the caller.
	ErrRefused = errors.New("the token is refused")
	// ErrUnavailable reports that a token could not be judged. The log has the cause.
	ErrUnavailable = errors.New("the issuer of tokens cannot be reached")
)

// algorithms has none that uses a shared secret. Discovery lists only those of ID tokens, so it is not asked.
var algorithms = []string{
	gooidc.RS256, gooidc.RS384, gooidc.RS512, gooidc.PS256, gooidc.PS384, gooidc.PS512,
	gooidc.ES256, gooidc.ES384, gooidc.ES512, gooidc.EdDSA,
}

// Config says whose tokens count.
type Config struct {
	// Issuer is spelled as in a token's "iss". It needs HTTPS, except on loopback.
	Issuer string
	// Audience must be in a token's "aud".
	Audience string
	// GroupsClaim names the claim that lists the user's groups. Without it, nobody has any.
	GroupsClaim string
	// Log is told when the issuer cannot be reached.
	Log *slog.Logger
}

// A Verifier checks tokens. It is safe for concurrent use.
type Verifier struct {
	config Config
	now    func() time.Time
	flight singleflight.Group
	last   atomic.Pointer[attempt]
}

// New asks the issuer for its keys. If the issuer is down, it logs that, and [Verifier.Verify] asks
// again. An issuer that answers wrongly is an error.
func New(ctx context.Context, config Config) (*Verifier, error) {
	if address, err := url.Parse(config.Issuer); err != nil || !names.IsSecureURL(address) {
		return nil, fmt.Errorf("the issuer %s must be a URL with https, or with http on loopback",
			names.Quote(config.Issuer))
	}
	if strings.TrimSpace(config.Audience) == "" {
		return nil, errors.New("an audience is needed, or tokens that are meant for other services would count")
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	v := &Verifier{config: config, now: time.Now}
	keys, err := fetch(ctx, config.Issuer)
	if err != nil && !errors.Is(err, ErrUnavailable) {
		return nil, fmt.Errorf("the issuer %s: %w", config.Issuer, err)
	}
	v.last.Store(&attempt{})
	v.record(keys, err)
	return v, nil
}

// Config returns what v was made with.
func (v *Verifier) Config() Config { return v.config }

// Verify returns the user whom a token names.
func (v *Verifier) Verify(ctx context.Context, token string) (engine.User, error) {
	proof, err := v.prove(ctx, token)
	return proof.user, err
}

// Admit verifies a token, and returns a context for [engine.CallerOf] and [TokenOf].
func (v *Verifier) Admit(ctx context.Context, token string) (context.Context, error) {
	proof, err := v.prove(ctx, token)
	if err != nil {
		return nil, err
	}
	borne := Token{Expires: proof.expires, text: func() string { return token }}
	return context.WithValue(engine.WithCaller(ctx, proof.user), tokenKey{}, borne), nil
}

// A proof is what a good token says.
type proof struct {
	user    engine.User
	expires time.Time
}

func (v *Verifier) prove(ctx context.Context, token string) (proof, error) {
	if len(token) > maxTokenBytes {
		return proof{}, fmt.Errorf("%w: it is longer than %d bytes", ErrRefused, maxTokenBytes)
	}
	keys, err := v.keys(ctx)
	if err != nil {
		return proof{}, err
	}
	p, known := keys.recall(token)
	if !known || !v.now().Before(p.expires) {
		check := &signatureCheck{verifier: v, keys: keys}
		settings := &gooidc.Config{ClientID: v.config.Audience, SupportedSigningAlgs: algorithms, Now: v.now}
		verified, err := gooidc.NewVerifier(v.config.Issuer, check, settings).Verify(ctx, token)
		if check.err != nil {
			return proof{}, check.err
		}
		if err == nil {
			p, err = v.read(verified)
		}
		if err != nil {
			return proof{}, fmt.Errorf("%w: %s", ErrRefused, strings.TrimPrefix(err.Error(), "oidc: "))
		}
		check.keys.remember(token, p)
	}
	p.user.Groups = slices.Clone(p.user.Groups)
	return p, nil
}

func (v *Verifier) read(token *gooidc.IDToken) (proof, error) {
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return proof{}, err
	}
	// The library also takes "SUB" for "sub".
	subject, _ := claims["sub"].(string)
	user := engine.User{Name: subject}
	if claim := claims[v.config.GroupsClaim]; claim != nil && v.config.GroupsClaim != "" {
		listed, isList := claim.([]any)
		if !isList {
			listed = []any{claim}
		}
		for _, one := range listed {
			group, isText := one.(string)
			if !isText {
				return proof{}, fmt.Errorf("its claim %q is not a list of names", v.config.GroupsClaim)
			}
			user.Groups = append(user.Groups, group)
		}
	}
	return proof{user, token.Expiry}, user.Check()
}

type tokenKey struct{}

// A Token is the JWT that a caller sent. It does not print.
type Token struct {
	// Expires is its "exp".
	Expires time.Time
	text    func() string
}

// RevealToIssuer returns the JWT, to exchange it for another (RFC 8693). Never send it to a tool's server.
func (t Token) RevealToIssuer() string { return t.text() }

// TokenOf returns the token with which [Verifier.Admit] made ctx.
func TokenOf(ctx context.Context) (Token, bool) {
	token, found := ctx.Value(tokenKey{}).(Token)
	return token, found
}
