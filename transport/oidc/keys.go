package oidc

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/labelseal/labelseal/internal/names"
)

// The library's own key set never forgets a key, and asks the issuer for each bad token. This one does neither.

const (
	// keysLife is how long a key counts after the issuer has removed it.
	keysLife = 5 * time.Minute
	// keysGrace is how long keys count while the issuer cannot be asked.
	keysGrace = time.Hour
	// askEvery is the least time between two fetches.
	askEvery      = time.Second
	fetchPatience = 10 * time.Second
	maxReplyBytes = 1 << 20
	maxRemembered = 16384
)

// A keySet is what the issuer published, and the tokens that it has verified.
type keySet struct {
	gooidc.StaticKeySet
	published []byte

	mutex  sync.Mutex
	proofs map[[sha256.Size]byte]proof
}

func (k *keySet) recall(token string) (proof, bool) {
	digest := sha256.Sum256([]byte(token))
	k.mutex.Lock()
	defer k.mutex.Unlock()
	p, known := k.proofs[digest]
	return p, known
}

func (k *keySet) remember(token string, p proof) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if len(k.proofs) >= maxRemembered {
		clear(k.proofs)
	}
	k.proofs[sha256.Sum256([]byte(token))] = p
}

// An attempt is the outcome of a fetch. One that failed has the keys of the last that did not.
type attempt struct {
	keys           *keySet
	fetched, ended time.Time
	failed         bool
}

func (v *Verifier) keys(ctx context.Context) (*keySet, error) {
	last := v.last.Load()
	switch age := v.now().Sub(last.fetched); {
	case age < keysLife:
		return last.keys, nil
	case age < keysGrace && last.failed:
		if v.now().Sub(last.ended) >= askEvery {
			go v.refresh(context.WithoutCancel(ctx), last) // callers do not wait for an issuer that hangs
		}
		return last.keys, nil
	}
	if last = v.refresh(ctx, last); v.now().Sub(last.fetched) >= keysGrace {
		return nil, ErrUnavailable
	}
	return last.keys, nil
}

// refresh returns an attempt that is later than stale. All who call at once share one fetch.
func (v *Verifier) refresh(ctx context.Context, stale *attempt) *attempt {
	_, _, _ = v.flight.Do("", func() (any, error) {
		if v.last.Load() == stale {
			time.Sleep(min(askEvery, askEvery-v.now().Sub(stale.ended)))
			v.record(fetch(context.WithoutCancel(ctx), v.config.Issuer))
		}
		return nil, nil
	})
	return v.last.Load()
}

func (v *Verifier) record(keys *keySet, err error) {
	next := *v.last.Load()
	if err != nil && !next.failed {
		v.config.Log.Warn("the issuer's keys could not be fetched", "issuer", v.config.Issuer, "error", err)
	}
	if next.ended, next.failed = v.now(), err != nil; err == nil {
		next.fetched = next.ended
		if next.keys == nil || !bytes.Equal(keys.published, next.keys.published) {
			next.keys = keys
		}
	}
	v.last.Store(&next)
}

// A signatureCheck checks one token, and asks for the keys again if none fits.
type signatureCheck struct {
	verifier *Verifier
	keys     *keySet
	// err is kept here, since the library passes on only an error's text.
	err error
}

func (c *signatureCheck) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	if payload, err := c.keys.VerifySignature(ctx, token); err == nil {
		return payload, nil
	}
	last := c.verifier.refresh(ctx, c.verifier.last.Load())
	if c.keys = last.keys; last.failed {
		c.err = ErrUnavailable
		return nil, c.err
	}
	return c.keys.VerifySignature(ctx, token)
}

func fetch(ctx context.Context, issuer string) (*keySet, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	client := &http.Client{Transport: secureTransport{}}
	provider, err := gooidc.NewProvider(gooidc.ClientContext(ctx, client), issuer)
	if err != nil {
		return nil, err
	}
	var discovered struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&discovered); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, discovered.Keys, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("jwks_uri: %w", err)
	}
	defer response.Body.Close()
	published, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return parseKeys(published)
}

// parseKeys passes over keys of unknown types, as RFC 7517 asks. A set that is empty revokes all.
func parseKeys(published []byte) (*keySet, error) {
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(published, &set); err != nil || set.Keys == nil {
		return nil, errors.New("jwks_uri does not hold a set of keys")
	}
	keys := &keySet{published: published, proofs: map[[sha256.Size]byte]proof{}}
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return keys, nil
}

// secureTransport sees each request, so redirects need HTTPS too. It tells an outage from a wrong answer.
type secureTransport struct{}

func (secureTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !names.IsSecureURL(r.URL) {
		return nil, errors.New("it needs https, except on loopback")
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	switch status := response.StatusCode; {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		err = fmt.Errorf("%w: status %d", ErrUnavailable, status)
	case status >= http.StatusBadRequest:
		err = fmt.Errorf("status %d", status)
	default:
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
		return response, nil
	}
	return nil, errors.Join(err, response.Body.Close())
}
