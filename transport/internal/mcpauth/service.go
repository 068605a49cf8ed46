package mcpauth

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/sync/semaphore"

	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

// maxSubjects bounds how many tokens of one user have a result of exchange kept.
const maxSubjects = 8

// unattended is a token that needs no person. Nobody sees a consent screen, so the server has no say in its scopes.
type unattended struct {
	authority *Authority
	// subject is the caller's token, or empty for the gateway's own credentials.
	subject        string
	subjectExpires time.Time

	turn *semaphore.Weighted
	held token
}

// Own returns the gateway's own credentials.
func (a *Authority) Own() mcpclient.Credentials {
	return &unattended{authority: a, turn: semaphore.NewWeighted(1)}
}

func (u *unattended) Token(ctx context.Context, refused string) (string, error) {
	if err := u.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer u.turn.Release(1)
	if u.held.isDue(refused) {
		if err := u.held.renew(refused, func() (token, error) { return u.fetch(ctx) }); err != nil {
			return "", err
		}
	}
	return u.held.Access, nil
}

func (u *unattended) fetch(ctx context.Context) (t token, err error) {
	if !u.subjectExpires.IsZero() && time.Now().After(u.subjectExpires) {
		return t, NoCaller
	}
	a, form := u.authority, url.Values{}
	if scopes := a.settings.Scopes; len(scopes) != 0 {
		form.Set("scope", strings.Join(scopes, " "))
	}
	if u.subject != "" {
		const accessToken = "urn:ietf:params:oauth:token-type:access_token"
		form.Set("grant_type", oauthex.GrantTypeTokenExchange)
		form.Set("subject_token", u.subject)
		form.Set("subject_token_type", accessToken)
		form.Set("requested_token_type", accessToken)
	}
	found, err := a.discover(ctx)
	if err == nil {
		t, err = a.request(ctx, a.clientAt(found), form)
	}
	switch {
	case err == nil:
		return t, nil
	case a.settings.Grant == Exchange && u.subject == "":
		return t, fmt.Errorf("%w: %w; to reach it as a user, give --user-token", NoToken, err)
	}
	return t, fmt.Errorf("%w: %w", NoToken, err)
}

func (*unattended) Refusal(_ context.Context, response *http.Response) error {
	return refusal(response)
}

// UserTokens are one user's credentials. Each of the user's own tokens is exchanged apart from the
// others, since one may allow less than another.
type UserTokens struct {
	authority *Authority

	mutex     sync.Mutex
	bySubject map[string]*unattended
	// latest serves what no request is behind, such as a handshake or a stream.
	latest *unattended
}

// ForUser returns credentials that must serve one user only.
func (a *Authority) ForUser() *UserTokens {
	return &UserTokens{authority: a, bySubject: map[string]*unattended{}}
}

// Present takes the user's token, and returns a context whose requests get the result of its exchange.
// A zero time means that its end is not known.
func (u *UserTokens) Present(ctx context.Context, subject string, expires time.Time) context.Context {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.latest = u.bySubject[subject]; u.latest == nil && subject != "" {
		if len(u.bySubject) == maxSubjects {
			clear(u.bySubject)
		}
		u.latest = &unattended{u.authority, subject, expires, semaphore.NewWeighted(1), token{}}
		u.bySubject[subject] = u.latest
	}
	return context.WithValue(ctx, u, u.latest)
}

// Token implements [mcpclient.Credentials].
func (u *UserTokens) Token(ctx context.Context, refused string) (string, error) {
	source, presented := ctx.Value(u).(*unattended)
	if !presented {
		u.mutex.Lock()
		source = u.latest
		u.mutex.Unlock()
	}
	if source == nil {
		return "", NoCaller
	}
	return source.Token(ctx, refused)
}

// Refusal implements [mcpclient.Credentials].
func (*UserTokens) Refusal(_ context.Context, response *http.Response) error {
	return refusal(response)
}
