// Package testissuer is an OpenID Connect issuer on loopback, for tests.
package testissuer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Audience is that of its tokens, unless their claims give another.
const Audience = "labelseal"

// Claims add to a token's, or replace them. One that is nil is left out.
type Claims map[string]any

// An Issuer serves discovery and its keys. Discovery names /authorize and /token, which a test may add to Mux.
type Issuer struct {
	URL string
	Mux *http.ServeMux
	// While Down is set, it answers 503.
	Down atomic.Bool
	// Fetches counts the requests for its keys.
	Fetches atomic.Int64

	t     testing.TB
	mutex sync.Mutex
	// keys has the newest first.
	keys []jose.JSONWebKey
}

// Start returns an issuer with one key, which stops when the test ends.
func Start(t testing.TB) *Issuer {
	i := &Issuer{t: t, Mux: http.NewServeMux()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		i.Mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	i.URL = server.URL
	i.Rotate()
	i.Mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, map[string]any{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys",
			"authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
			"id_token_signing_alg_values_supported": []jose.SignatureAlgorithm{jose.ES256},
		})
	})
	i.Mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		i.Fetches.Add(1)
		i.mutex.Lock()
		defer i.mutex.Unlock()
		var set jose.JSONWebKeySet
		for _, key := range i.keys {
			set.Keys = append(set.Keys, key.Public())
		}
		respond(w, set)
	})
	return i
}

func respond(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller may have gone
}

// Rotate publishes a new key, and signs with it from now on.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		i.t.Fatal(err)
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.keys = append([]jose.JSONWebKey{{Key: key, KeyID: rand.Text(), Use: "sig"}}, i.keys...)
}

// Retire removes all keys but the newest.
func (i *Issuer) Retire() {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.keys = i.keys[:1]
}

// Mint returns a token that is good for an hour.
func (i *Issuer) Mint(subject string, more ...Claims) string {
	claims := map[string]any{"iss": i.URL, "aud": Audience, "sub": subject, "exp": time.Now().Add(time.Hour).Unix()}
	for _, one := range more {
		maps.Copy(claims, one)
	}
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	i.mutex.Lock()
	defer i.mutex.Unlock()
	var token string
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.keys[0]}, nil)
	if err == nil {
		token, err = jwt.Signed(signer).Claims(claims).Serialize()
	}
	if err != nil {
		i.t.Error(err)
	}
	return token
}
