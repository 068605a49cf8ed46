package mcpserve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// A Guard says who may use an endpoint. The zero Guard admits nobody.
type Guard struct {
	// Token must come as a bearer token.
	Token string
	// Origins lists the web origins that may call.
	Origins []string
}

// Protect serves those whom the guard admits, and gives the origins that it allows their CORS headers.
func (g Guard) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Add("Vary", "Origin")
		if origins := r.Header.Values("Origin"); len(origins) == 1 && g.allows(origins[0]) {
			header.Set("Access-Control-Allow-Origin", origins[0])
			header.Set("Access-Control-Expose-Headers", mcpwire.SessionHeader+", WWW-Authenticate")
			// A browser asks first, and without the token.
			if r.Method == http.MethodOptions {
				header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
				header["Access-Control-Allow-Headers"] = r.Header.Values("Access-Control-Request-Headers")
				header.Set("Access-Control-Max-Age", "600")
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		status, reason := g.refusal(r)
		if status == 0 {
			next.ServeHTTP(w, r)
			return
		}
		if status == http.StatusUnauthorized {
			header.Set("WWW-Authenticate", "Bearer")
		}
		turnAway(w, status, nil, errors.New(reason))
	})
}

func (g Guard) allows(origin string) bool {
	return slices.ContainsFunc(g.Origins, func(allowed string) bool {
		return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin)
	})
}

// refusal returns the status and reason for turning a request away, or 0.
func (g Guard) refusal(r *http.Request) (status int, reason string) {
	for _, origin := range r.Header.Values("Origin") {
		if !g.allows(origin) {
			return http.StatusForbidden, "this Origin is not allowed"
		}
	}
	if g.Token == "" {
		return http.StatusForbidden, "this endpoint was given no token, so it serves nobody"
	}
	if !Bears(r, g.Token) {
		return http.StatusUnauthorized, `send the header "Authorization: Bearer TOKEN"; ` +
			"a listener that was given no token names its token's file when it starts"
	}
	return 0, ""
}

// Bears reports whether a request has this bearer token.
func Bears(r *http.Request, token string) bool {
	scheme, borne, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(borne)), sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
