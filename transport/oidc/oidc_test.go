package oidc

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/testissuer"
)

type claims = testissuer.Claims

// start returns a verifier, and a function that moves its clock on.
func start(t *testing.T, issuer *testissuer.Issuer) (*Verifier, func(time.Duration)) {
	t.Parallel()
	v, err := New(t.Context(), Config{Issuer: issuer.URL, Audience: testissuer.Audience, GroupsClaim: "teams"})
	if err != nil {
		t.Fatal(err)
	}
	var ahead atomic.Int64
	v.now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	return v, func(d time.Duration) { ahead.Add(int64(d)) }
}

func expect(t *testing.T, v *Verifier, what, token string, want error) {
	t.Helper()
	if user, err := v.Verify(t.Context(), token); !errors.Is(err, want) || (err == nil) == (user.Name == "") {
		t.Errorf("%s: got %v and %v, want %v", what, user, err, want)
	}
}

func TestTokens(t *testing.T) {
	issuer := testissuer.Start(t)
	v, pass := start(t, issuer)
	good := issuer.Mint("alice", claims{"teams": []string{"sales"}, "exp": time.Now().Add(2 * time.Minute).Unix()})
	ctx, err := v.Admit(t.Context(), good)
	if err != nil {
		t.Fatal(err)
	}
	if user, _ := engine.CallerOf(ctx); user.Name != "alice" || !slices.Equal(user.Groups, []string{"sales"}) {
		t.Errorf("the caller is %v", user)
	}
	token, _ := TokenOf(ctx)
	if printed := fmt.Sprintf("%v %+v %#v", ctx, token, token); token.RevealToIssuer() != good ||
		strings.Contains(printed, good) {
		t.Errorf("the token is lost, or prints: %s", printed)
	}
	parts := strings.Split(good, ".")
	header := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) + "." }
	for what, token := range map[string]string{
		"empty":           "",
		"unsigned":        header(`{"alg":"none"}`) + parts[1] + ".",
		"a shared secret": header(`{"alg":"HS256"}`) + parts[1] + "." + parts[2],
		"altered":         parts[0] + "." + strings.Split(issuer.Mint("bob"), ".")[1] + "." + parts[2],
		"expired":         issuer.Mint("alice", claims{"exp": time.Now().Add(-time.Second).Unix()}),
		"no expiry":       issuer.Mint("alice", claims{"exp": nil}),
		"not yet valid":   issuer.Mint("alice", claims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"other issuer":    issuer.Mint("alice", claims{"iss": issuer.URL + "/other"}),
		"other audience":  issuer.Mint("alice", claims{"aud": []string{"mail"}}),
		"no audience":     issuer.Mint("alice", claims{"aud": nil}),
		"no subject":      issuer.Mint("", claims{"sub": nil, "SUB": "alice"}),
		"a group":         issuer.Mint("group:admins"),
		"the variable":    issuer.Mint("$user"),
		"everyone":        issuer.Mint("*"),
		"two lines":       issuer.Mint("alice\nbob"),
		"stray space":     issuer.Mint("alice "),
		"odd groups":      issuer.Mint("alice", claims{"teams": []int{1}}),
		"too long":        issuer.Mint("alice", claims{"note": strings.Repeat("a", maxTokenBytes)}),
	} {
		expect(t, v, what, token, ErrRefused)
	}
	pass(3 * time.Minute)
	expect(t, v, "remembered, and since expired", good, ErrRefused)
}

func TestKeysRotate(t *testing.T) {
	issuer := testissuer.Start(t)
	v, pass := start(t, issuer)
	old := issuer.Mint("alice")
	expect(t, v, "the first key", old, nil)
	issuer.Rotate()
	expect(t, v, "a new key", issuer.Mint("alice"), nil)
	expect(t, v, "the first key, still published", old, nil)
	issuer.Retire()
	pass(keysLife)
	expect(t, v, "a removed key", old, ErrRefused)

	stranger, before, began := testissuer.Start(t), issuer.Fetches.Load(), time.Now()
	var all sync.WaitGroup
	for range 50 {
		stranger.Rotate()
		forged := stranger.Mint("alice", claims{"iss": issuer.URL})
		all.Go(func() { expect(t, v, "an unknown key", forged, ErrRefused) })
		time.Sleep(5 * time.Millisecond)
	}
	all.Wait()
	if asked := issuer.Fetches.Load() - before; asked > 1+int64(time.Since(began)/askEvery) {
		t.Errorf("unknown keys caused %d fetches in %v", asked, time.Since(began))
	}
}

func TestIssuerIsDown(t *testing.T) {
	issuer := testissuer.Start(t)
	issuer.Down.Store(true)
	v, pass := start(t, issuer)
	token := issuer.Mint("alice", claims{"exp": time.Now().Add(3 * keysGrace).Unix()})
	expect(t, v, "down from the start", token, ErrUnavailable)
	issuer.Down.Store(false)
	expect(t, v, "back", token, nil)
	issuer.Down.Store(true)
	pass(keysLife)
	expect(t, v, "down for a while", token, nil)
	issuer.Rotate()
	expect(t, v, "a key that cannot be looked up", issuer.Mint("alice"), ErrUnavailable)
	pass(keysGrace)
	expect(t, v, "down for long", token, ErrUnavailable)
}

func TestWrongSettingsStopTheStart(t *testing.T) {
	const plain = "http://id.invalid"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch name := strings.Split(r.URL.Path, "/")[1]; name {
		case "moved":
			http.Redirect(w, r, plain, http.StatusFound)
		case "keys", "misspelled":
			fmt.Fprintf(w, `{"issuer": "http://%s/keys", "jwks_uri": %q}`, r.Host, plain)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for issuer, want := range map[string]string{
		plain: "https", server.URL + "/moved": "https", server.URL + "/keys": "https",
		server.URL + "/misspelled": "did not match", server.URL + "/absent": "404",
	} {
		if _, err := New(t.Context(), Config{Issuer: issuer, Audience: "a"}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", issuer, err)
		}
	}
	if _, err := New(t.Context(), Config{Issuer: testissuer.Start(t).URL}); err == nil {
		t.Error("no audience was needed")
	}
}
