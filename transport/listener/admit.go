package listener

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/oidc"
)

// metadataPath is where RFC 9728 has a client look for the issuer. A resource's own path follows it.
const metadataPath = "/.well-known/oauth-protected-resource"

// admit serves the bearers of a current token or of a JWT. A handler keeps one token for life, and
// its sessions with it. So it gets one that never leaves this process, in place of the caller's.
func (l *Listener) admit(guarded GuardedHandler) http.Handler {
	inner, config := rand.Text(), l.config
	handler := guarded(inner, config.Origins...)
	var failing atomic.Bool
	isRuntime := func(r *http.Request) bool {
		if config.Token.current == nil {
			return false
		}
		tokens, err := config.Token.current()
		if !failing.Swap(err != nil) && err != nil {
			config.Log.Warn("no bearer of the token is served until its file is mended", "error", err)
		}
		return slices.ContainsFunc(tokens, func(token string) bool { return mcpserve.Bears(r, token) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		if !isRuntime(r) {
			if config.Callers == nil {
				handler.ServeHTTP(w, r) // it refuses
				return
			}
			var err error
			if ctx, err = config.Callers.Admit(ctx, mcpserve.Borne(r)); err != nil {
				l.refuse(w, r, err)
				return
			}
		}
		r = r.Clone(ctx)
		r.Header.Set("Authorization", "Bearer "+inner)
		handler.ServeHTTP(w, r)
	})
}

// refuse answers as MCP's authorization spec says, so that a client can find where to sign in.
func (l *Listener) refuse(w http.ResponseWriter, r *http.Request, err error) {
	guard := mcpserve.Guard{Origins: l.config.Origins}
	path := ""
	if strings.HasPrefix(r.URL.Path, "/mcp") {
		path = r.URL.Path
	}
	resource := l.resource(r, path)
	resource.Path, resource.RawQuery = metadataPath+strings.TrimSuffix(resource.Path, "/"), ""
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", resource)
	switch {
	case mcpserve.Borne(r) == "":
		err = errors.New(`send the header "Authorization: Bearer JWT"`)
	case errors.Is(err, oidc.ErrUnavailable): // a 401 would have the client throw a good token away
		w.Header().Set("Retry-After", "1")
		guard.Refuse(w, r, http.StatusServiceUnavailable, err)
		return
	default:
		challenge += `, error="invalid_token"`
	}
	w.Header().Set("WWW-Authenticate", challenge)
	guard.Refuse(w, r, http.StatusUnauthorized, err)
}

// resource is the address by which clients know us. In MCP that is the audience. If the audience
// is only a name, it is the address that the request was sent to.
func (l *Listener) resource(r *http.Request, path string) *url.URL {
	if audience, err := url.Parse(l.config.Callers.Config().Audience); err == nil && names.IsSecureURL(audience) {
		return audience
	}
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		return &url.URL{Scheme: "https", Host: r.Host, Path: path}
	}
	return &url.URL{Scheme: "http", Host: r.Host, Path: path}
}

// metadata needs no token, and any page may read it.
func (l *Listener) metadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Access-Control-Allow-Headers", "*")
	_ = json.MarshalWrite(w, struct { // the caller may have gone
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
		Methods  []string `json:"bearer_methods_supported"`
	}{
		l.resource(r, strings.TrimPrefix(r.URL.Path, metadataPath)).String(),
		[]string{l.config.Callers.Config().Issuer},
		[]string{"header"},
	})
}
