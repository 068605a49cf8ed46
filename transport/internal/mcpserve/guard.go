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

// Protect serves those whom the guard admits.
func (g Guard) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.screen(w, r):
		case g.Token == "":
			turnAway(w, http.StatusForbidden, nil, errors.New("this endpoint was given no token, so it serves nobody"))
		case !Bears(r, g.Token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			turnAway(w, http.StatusUnauthorized, nil, errors.New(`send the header "Authorization: Bearer TOKEN"; `+
				"a listener that was given no token names its token's file when it starts"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Refuse turns a request away, in a form that a page of an allowed origin can read.
func (g Guard) Refuse(w http.ResponseWriter, r *http.Request, status int, err error) {
	if g.screen(w, r) {
		turnAway(w, status, nil, err)
	}
}

// screen gives the origins that are allowed their CORS headers. It reports false if it has answered.
func (g Guard) screen(w http.ResponseWriter, r *http.Request) bool {
	header, origins := w.Header(), r.Header.Values("Origin")
	header.Add("Vary", "Origin")
	if slices.ContainsFunc(origins, func(origin string) bool { return !g.allows(origin) }) {
		turnAway(w, http.StatusForbidden, nil, errors.New("this Origin is not allowed"))
		return false
	}
	if len(origins) != 1 {
		return true
	}
	header.Set("Access-Control-Allow-Origin", origins[0])
	header.Set("Access-Control-Expose-Headers", mcpwire.SessionHeader+", WWW-Authenticate")
	if r.Method != http.MethodOptions {
		return true
	}
	// A browser asks first, and without the token.
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header["Access-Control-Allow-Headers"] = r.Header.Values("Access-Control-Request-Headers")
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return false
}

func (g Guard) allows(origin string) bool {
	return slices.ContainsFunc(g.Origins, func(allowed string) bool {
		return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin)
	})
}

// Borne returns a request's bearer token, or "".
func Borne(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimLeft(token, " ")
	}
	return ""
}

// Bears reports whether a request has this bearer token, which must not be empty.
func Bears(r *http.Request, token string) bool {
	given, wanted := sha256.Sum256([]byte(Borne(r))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
