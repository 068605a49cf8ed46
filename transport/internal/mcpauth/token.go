package mcpauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

// The faults.
const (
	NoToken    mcpclient.Fault = "the gateway could not get an OAuth token for the server"
	BadToken   mcpclient.Fault = `the server refused the OAuth token; check the entry's "oauth"`
	NeedsScope mcpclient.Fault = `the server wants a scope that the OAuth token lacks; see the entry's "scopes"`
	NoCaller   mcpclient.Fault = "the server acts for a user, and this request has no token of one that is still good"
)

// renewalLead is how long before its end a token is renewed, unless that is more than half of its life.
const renewalLead = time.Minute

// errInvalidGrant means that a refresh token, a code or a caller's token is no good.
var errInvalidGrant = errors.New("invalid_grant")

// A token has no times if the authorization server gave it no life. Its JSON is a stored format.
type token struct {
	Access  string    `json:"access"`
	Refresh string    `json:"refresh,omitempty"`
	Renew   time.Time `json:"renew,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

func (t token) isDue(refused string) bool {
	return t.Access == "" || t.Access == refused || !t.Renew.IsZero() && time.Now().After(t.Renew)
}

// renew replaces the token. If that fails while the token is still good, the next try is put off.
func (t *token) renew(refused string, fetch func() (token, error)) error {
	next, err := fetch()
	switch left := time.Until(t.Expires); {
	case err == nil:
		*t = next
	case t.Access != refused && left > 0:
		t.Renew = time.Now().Add(left / 2)
	default:
		return err
	}
	return nil
}

// A client is the gateway as one authorization server knows it. Its JSON is a stored format.
type client struct {
	ID     string `json:"id"`
	Secret string `json:"secret,omitempty"`
	// Methods lists the ways to send the secret.
	Methods  []string `json:"methods,omitempty"`
	TokenURL string   `json:"token_url"`
	Resource string   `json:"resource"`
}

func (a *Authority) clientAt(found metadata) client {
	return client{
		ID: a.settings.ClientID, Methods: found.TokenEndpointAuthMethodsSupported,
		TokenURL: found.TokenEndpoint, Resource: found.resource,
	}
}

func (c client) style() oauth2.AuthStyle {
	switch {
	case c.Secret == "" || slices.Contains(c.Methods, "client_secret_post"):
		return oauth2.AuthStyleInParams
	case c.Methods != nil:
		return oauth2.AuthStyleInHeader
	}
	return oauth2.AuthStyleAutoDetect
}

// withSecret adds the entry's secret, which is never stored.
func (a *Authority) withSecret(c client) client {
	if a.settings.ClientID != "" {
		c.Secret = a.settings.ClientSecret
	}
	return c
}

// request asks for a token, by any grant. Of the library's forms, only this one can name the resource in each.
func (a *Authority) request(ctx context.Context, c client, form url.Values) (token, error) {
	c = a.withSecret(c)
	form["resource"], form["audience"] = []string{c.Resource}, a.settings.Audiences
	config := clientcredentials.Config{
		ClientID: c.ID, ClientSecret: c.Secret, TokenURL: c.TokenURL, AuthStyle: c.style(), EndpointParams: form,
	}
	got, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, a.http))
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		return token{}, fmt.Errorf("the authorization server answered %d: %w",
			refusal.Response.StatusCode, errorCode(refusal.ErrorCode))
	} else if err != nil {
		return token{}, err
	}
	if got.Type() != "Bearer" || got.AccessToken == form.Get("subject_token") {
		return token{}, errors.New("the authorization server gave no new bearer token")
	}
	t := token{Access: got.AccessToken, Refresh: got.RefreshToken, Expires: got.Expiry.Round(0)}
	if !t.Expires.IsZero() {
		t.Renew = t.Expires.Add(-min(renewalLead, time.Until(t.Expires)/2))
	}
	return t, nil
}

// errorCode passes on only a standard code, since an error's own words may repeat a secret.
func errorCode(code string) error {
	known := strings.Fields(`invalid_request invalid_client unauthorized_client unsupported_grant_type invalid_scope
		invalid_target access_denied unsupported_response_type server_error temporarily_unavailable`)
	switch {
	case code == errInvalidGrant.Error():
		return errInvalidGrant
	case slices.Contains(known, code):
		return errors.New(code)
	}
	return errors.New("an error that OAuth does not define")
}

// missingScopes returns what a 403 asks for, and whether it is about scopes.
func missingScopes(response *http.Response) (scopes []string, missing bool) {
	challenge := challengeIn(response)
	return strings.Fields(challenge["scope"]), challenge["error"] == "insufficient_scope"
}

func refusal(response *http.Response) error {
	if scopes, missing := missingScopes(response); missing {
		return fmt.Errorf("%w: it asks for %.200q", NeedsScope, strings.Join(scopes, " "))
	} else if response.StatusCode == http.StatusUnauthorized {
		return BadToken
	}
	return nil
}
