package mcpserve

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
)

// A Guard says who may use an endpoint. The zero Guard admits only programs on
// this machine, and no web page.
type Guard struct {
	// Token, if set, must come as a bearer token.
	Token string
	// Origins lists the web origins that may call.
	Origins []string
}

// refusal returns the status and reason for turning a request away, or 0.
func (g Guard) refusal(r *http.Request) (status int, reason string) {
	for _, origin := range r.Header.Values("Origin") {
		if !slices.ContainsFunc(g.Origins, func(allowed string) bool { return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin) }) {
			return http.StatusForbidden, "this Origin is not allowed"
		}
	}
	if g.Token == "" {
		// The name is checked too, since a page can rebind its own to 127.0.0.1.
		peer, _, _ := net.SplitHostPort(r.RemoteAddr)
		if !names.IsLoopback(peer) || !names.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			return http.StatusForbidden, "without a token, only localhost is served"
		}
		return 0, ""
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(g.Token))
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
		return http.StatusUnauthorized, "a bearer token is required"
	}
	return 0, ""
}
