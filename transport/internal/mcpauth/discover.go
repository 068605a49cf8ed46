package mcpauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/sync/semaphore"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

const (
	requestTimeout = 15 * time.Second
	// metadataLife is how long the result of discovery is used.
	metadataLife = time.Hour
)

// An Authority finds one MCP server's authorization server, and asks it for tokens.
type Authority struct {
	settings Settings
	server   mcpclient.Config
	secure   secureOnly
	http     *http.Client

	// turn guards found, as a mutex would, but a request can stop waiting for it.
	turn  *semaphore.Weighted
	found metadata
}

// New returns an authority that has contacted nobody yet.
func New(settings Settings, server mcpclient.Config) *Authority {
	local := slices.ContainsFunc([]string{server.URL, settings.Issuer, settings.TokenURL}, func(address string) bool {
		parsed, err := url.Parse(address)
		return err == nil && names.IsLoopback(parsed.Hostname())
	})
	a := &Authority{settings: settings, server: server, secure: secureOnly{local}, turn: semaphore.NewWeighted(1)}
	a.http = &http.Client{
		Transport: a.secure, Timeout: requestTimeout,
		// A redirect would take a request's secrets along.
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > 3 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	return a
}

// secureOnly needs HTTPS, and so keeps metadata from steering us to a plain service nearby. It
// allows loopback only if the entry itself is about this machine.
type secureOnly struct{ local bool }

func (s secureOnly) allows(address *url.URL) bool {
	return names.IsSecureURL(address) && (s.local || !names.IsLoopback(address.Hostname()))
}

func (s secureOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if !s.allows(request.URL) {
		return nil, errors.New("OAuth needs https, and a remote server may not point to this machine")
	}
	return http.DefaultTransport.RoundTrip(request)
}

// metadata is the result of discovery.
type metadata struct {
	oauthex.AuthServerMeta
	resource string
	// scopes are those that the server asks for.
	scopes []string
	at     time.Time
}

func (a *Authority) discover(ctx context.Context) (metadata, error) {
	if err := a.turn.Acquire(ctx, 1); err != nil {
		return metadata{}, err
	}
	defer a.turn.Release(1)
	if time.Since(a.found.at) < metadataLife {
		return a.found, nil
	}
	described, err := a.describeResource(ctx)
	if err != nil {
		return metadata{}, err
	}
	s := a.settings
	server := &oauthex.AuthServerMeta{
		Issuer: s.Issuer, AuthorizationEndpoint: s.AuthorizationURL, TokenEndpoint: s.TokenURL,
	}
	if s.TokenURL == "" {
		if server, err = a.describeIssuer(ctx, described.AuthorizationServers); err != nil {
			return metadata{}, err
		}
	}
	a.found = metadata{*server, cmp.Or(s.Resource, described.Resource), described.ScopesSupported, time.Now()}
	return a.found, nil
}

// describeResource returns the server's protected-resource metadata, or its address alone if it has none.
// Metadata counts only if it is about this server, so that none can get a token for another.
func (a *Authority) describeResource(ctx context.Context) (*oauthex.ProtectedResourceMetadata, error) {
	challenge, err := a.askUnauthorized(ctx)
	if err != nil {
		return nil, err
	}
	// The rest of the URL may hold a secret.
	parsed, _ := url.Parse(a.server.URL)
	origin, path := strings.ToLower(parsed.Scheme+"://"+parsed.Host), strings.TrimSuffix(parsed.EscapedPath(), "/")
	const wellKnown = "/.well-known/oauth-protected-resource"
	locations := slices.Compact([]string{origin + wellKnown + path, origin + wellKnown})
	if named := challenge["resource_metadata"]; isSecure(named) {
		locations = slices.Compact(slices.Insert(locations, 0, named))
	}
	described := &oauthex.ProtectedResourceMetadata{Resource: origin + path}
search:
	for _, location := range locations {
		for _, resource := range []string{origin + path, origin + path + "/", origin, origin + "/"} {
			if found, err := oauthex.GetProtectedResourceMetadata(ctx, location, resource, a.http); err == nil {
				described = found
				break search
			}
		}
	}
	if scopes := strings.Fields(challenge["scope"]); len(scopes) != 0 {
		described.ScopesSupported = scopes
	}
	if described.AuthorizationServers == nil && a.settings.Issuer == "" {
		described.AuthorizationServers = []string{origin} // as it was before MCP had this metadata
	}
	return described, ctx.Err()
}

// askUnauthorized returns the server's challenge to a request that has no token.
func (a *Authority) askUnauthorized(ctx context.Context) (map[string]string, error) {
	ping := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.server.URL, ping)
	if err != nil {
		return nil, mcpclient.Unreachable
	}
	maps.Copy(request.Header, a.server.Header)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := a.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", mcpclient.Unreachable, errors.Unwrap(err)) // which leaves out the URL
	}
	defer response.Body.Close()
	return challengeIn(response), nil
}

func challengeIn(response *http.Response) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // none, if malformed
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			return challenge.Params
		}
	}
	return nil
}

// describeIssuer returns the metadata of the entry's issuer. Only with no secret at stake may the server choose.
func (a *Authority) describeIssuer(ctx context.Context, offered []string) (*oauthex.AuthServerMeta, error) {
	issuer := strings.TrimSuffix(a.settings.Issuer, "/")
	isNamed := func(one string) bool { return strings.TrimSuffix(one, "/") == issuer }
	switch {
	case issuer != "" && len(offered) != 0 && !slices.ContainsFunc(offered, isNamed):
		return nil, fmt.Errorf(`the server names the authorization server %.200q, not the entry's "issuer"`, offered[0])
	case issuer != "":
	case len(offered) == 0:
		return nil, errors.New(`the server names no authorization server; give the entry an "issuer"`)
	case a.settings.ClientSecret != "":
		return nil, fmt.Errorf(`the server names the authorization server %.200q; `+
			`if the client secret is from there, put that in the entry's "issuer"`, offered[0])
	default:
		issuer = strings.TrimSuffix(offered[0], "/")
	}
	server, err := auth.GetAuthServerMetadata(ctx, issuer, a.http)
	if err == nil && (server == nil || server.TokenEndpoint == "") {
		err = errors.New("there is none")
	}
	if err != nil {
		return nil, fmt.Errorf(`the metadata of the authorization server %.200q: %w; `+
			`an entry with "tokenUrl" needs none`, issuer, err)
	}
	return server, nil
}
