package approvals

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"
	"golang.org/x/oauth2"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testissuer"
)

func TestWhoMayAnswer(t *testing.T) {
	r := newRig(t).withOIDC()
	s := r.service()
	as := func(user string, groups ...string) client {
		return r.bearing(s, r.issuer.Mint(user, testissuer.Claims{"groups": groups}))
	}
	maria, alice := as("maria"), as("alice")
	id, own, private := r.stop("alice", "ticket", "refund"), r.stop("maria", "ticket", "refund"),
		r.stop("alice", "profile", "refund")
	review, yes := "/v1/reviews/"+id, maria.consent(id)

	for path, body := range map[string]string{"/v1/reviews": "", review: "", review + "/approve": yes, review + "/reject": "{}"} {
		status, text := 403, "not-approver"
		if path == "/v1/reviews" {
			status, text = 200, `{"reviews":[],"approver":false,"hidden":0}`
		}
		alice.want(path, body, status, text)
		as("managers", "maria").want(path, body, status, text)
		client{t, s, http.Header{}}.want(path, body, 401, "sign-in")
		r.bearing(s, r.issuer.Mint("maria", testissuer.Claims{"aud": "page"})).want(path, body, 401, "audience")
	}
	if shown := maria.want(review, "", 200, `"text":"please refund ORD-20417"`); shown["user"] != "alice" {
		t.Errorf("maria is shown %v", shown)
	}
	alice.want(review+"/wait?seconds=0", "", 200, "waiting")
	alice.want(review+"/wait?seconds=16", "", 400, "0 to 15")
	as("bob").want(review+"/wait?seconds=0", "", 404, "not-waiting")

	maria.want("/v1/reviews/"+own, "", 200, "your own call")
	maria.want("/v1/reviews/"+own+"/approve", maria.consent(own), 403, "own-call")
	if list := maria.send("/v1/reviews", "").Body.String(); strings.Contains(list, private) || !strings.Contains(list, id) {
		t.Errorf("maria's list is %s", list)
	}
	maria.want("/v1/reviews", "", 200, `"hidden":1`)
	maria.want("/v1/reviews/"+private, "", 404, "not-waiting")
	as("ines", "managers", "privacy").want("/v1/reviews/"+private, "", 200, "That is private")
	as("ines", "managers", "privacy").want("/v1/reviews/"+private+"/reject", "{}", 200, "rejected")
	alice.want("/v1/reviews/"+private+"/wait", "", 200, "rejected")

	maria.want(review+"/approve", "{}", 409, "changed")
	maria.want(review+"/approve", maria.consent(own), 409, "changed")
	maria.want(review+"/approve", `{"digest": "`+strings.Repeat("0", maxBodyBytes)+`"}`, 400, "too large")
	maria.with("Sec-Fetch-Site", "same-site").want(review+"/approve", yes, 403, "other-site")
	maria.with("Origin", "https://other.example").want(review+"/reject", "{}", 403, "other-site")
	waited := make(chan string)
	go func() { waited <- alice.send(review+"/wait", "").Body.String() }()
	maria.with("Origin", publicURL).with("Host", "pod:8950").want(review+"/approve", yes, 200, "approved")
	if got := <-waited; !strings.Contains(got, "approved") {
		t.Errorf("alice got %s", got)
	}
	beyond := r.stop("alice", "ticket", "wire")
	maria.want("/v1/reviews/"+beyond+"/approve", maria.consent(beyond), 503, "bad-key")
}

func TestACustomerAnswersTheirOwnQuestion(t *testing.T) {
	r := newRig(t).withOIDC()
	s := r.service()
	as := func(user string) client { return r.bearing(s, r.issuer.Mint(user)) }
	alice, id, other := as("alice"), r.stop("alice", "ticket", "mail"), r.stop("alice", "profile", "mail")
	question, yes := "/v1/reviews/"+id, alice.consent(id)
	alice.want("/v1/reviews", "", 200, id)
	for user, status := range map[string]int{"bob": 403, "maria": 404} {
		as(user).want("/v1/reviews", "", 200, `"reviews":[]`)
		as(user).want("/v1/reviews", "", 200, `"hidden":0`)
		for path, body := range map[string]string{"": "", "/approve": yes, "/reject": "{}"} {
			as(user).want(question+path, body, status, "")
		}
	}
	alice.want(question+"/approve", yes, 200, "approved")
	alice.want("/v1/reviews/"+other+"/reject", "{}", 200, "rejected")

	var told []byte
	r.stop("bob", "ticket", "mail")
	hook := &Webhook{id: "test", post: func(_ context.Context, _ string, body []byte) error { told = body; return nil }}
	if err := s.notify(t.Context(), hook, time.Now); !regexp.MustCompile(`question.created.*"user":"bob"`).Match(told) {
		t.Errorf("the webhook got %s: %v", told, err)
	}
}

func TestTheLinkWithNoKey(t *testing.T) {
	r := newRig(t)
	r.Key = nil
	s := r.service()
	_, key, _ := strings.Cut(s.Link(), "#link=")
	stranger := r.bearing(s, key)
	stranger.want("/v1/reviews", "", 401, "link")
	stranger.want("/auth/link", `{"key": ""}`, 401, "link")
	root := r.bearing(s, stranger.want("/auth/link", `{"key": "`+key+`"}`, 200, "")["token"].(string))
	stranger.want("/auth/link", `{"key": "`+key+`"}`, 401, "link")
	root.with("Host", "rebound.example:8950").want("/v1/reviews", "", 421, "loopback")
	root.with("Host", "localhost:2222").want("/v1/reviews", "", 200, `"reviews":[]`)

	signed, asked := r.stop("alice", "profile", "refund"), r.stop("alice", "ticket", "mail")
	root.want("/v1/reviews/"+signed, "", 200, "--key")
	root.want("/v1/reviews/"+signed+"/approve", root.consent(signed), 409, "no-key")
	root.want("/v1/reviews/"+signed+"/reject", "{}", 200, "rejected")
	root.want("/v1/reviews/"+signed+"/reject", "{}", 404, "not-waiting")
	root.want("/v1/reviews/"+asked+"/approve", root.consent(asked), 200, "approved")
	root.want("/v1/reviews/"+asked+"/wait", "", 200, "approved")
}

func TestSettingsThatAreRefused(t *testing.T) {
	r := newRig(t).withOIDC()
	for want, change := range map[string]func(*Config){
		"only on loopback": func(c *Config) { c.OIDC, c.Local = nil, "root" },
		"one of":           func(c *Config) { c.OIDC = nil },
		"https":            func(c *Config) { c.URL = "http://approvals.example" },
		"no path":          func(c *Config) { c.URL += "/approvals" },
		"and approvers":    func(c *Config) { c.OIDC.Approvers = nil },
		`"*" is neither`:   func(c *Config) { c.OIDC.Approvers = []string{"*"} },
		`"group:" is`:      func(c *Config) { c.OIDC.Approvers = []string{"group:"} },
	} {
		config := r.Config
		config.OIDC = new(*r.OIDC)
		change(&config)
		if _, err := New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSigningInAcrossReplicas(t *testing.T) {
	r := newRig(t).withOIDC()
	one, two := client{t, r.service(), http.Header{}}, client{t, r.service(), http.Header{}}
	var asked url.Values
	var wrong testissuer.Claims
	r.issuer.Mux.HandleFunc("POST /token", func(w http.ResponseWriter, request *http.Request) {
		if oauth2.S256ChallengeFromVerifier(request.FormValue("code_verifier")) != asked.Get("code_challenge") {
			t.Error("the verifier is not the challenge's")
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, map[string]string{
			"access_token": "unused",
			"id_token":     r.issuer.Mint("maria", testissuer.Claims{"aud": "page", "nonce": asked.Get("nonce")}, wrong),
		})
	})
	cookieOf := func(header http.Header, name string) string {
		for _, line := range header.Values("Set-Cookie") {
			if c := must(http.ParseSetCookie(line)); c.Name == "__Host-"+name {
				if !c.Secure || !c.HttpOnly || c.SameSite == 0 || c.MaxAge == 0 || c.MaxAge > 3600 {
					t.Errorf("the cookie is %s", line)
				}
				return c.Name + "=" + c.Value
			}
		}
		return ""
	}
	signIn := func(afterState, wantPlace string) client {
		t.Helper()
		begun := one.send("/auth/in?review=d1//x", "").Header()
		asked = must(url.Parse(begun.Get("Location"))).Query()
		ended := two.with("Cookie", cookieOf(begun, attemptCookie)).
			send("/auth/back?code=c&state="+asked.Get("state")+afterState, "").Header()
		if ended.Get("Location") != wantPlace {
			t.Errorf("with %v and %q, it led to %s", wrong, afterState, ended.Get("Location"))
		}
		return one.with("Cookie", cookieOf(ended, signInCookie))
	}
	for _, wrong = range []testissuer.Claims{{"nonce": "another"}, {"aud": testissuer.Audience}, {"exp": 1}} {
		signIn("", "/#!failed").want("/v1/me", "", 401, "sign-in")
	}
	wrong = nil
	signIn("x", "/#!failed").want("/v1/me", "", 401, "sign-in")
	signIn("&error=access_denied", "/#!failed").want("/v1/me", "", 401, "sign-in")

	maria := signIn("", "/#d1%2F%2Fx")
	maria.want("/v1/me", "", 200, "maria")
	client{t, two.service, maria.header}.want("/auth/out", "{}", 200, "")
	maria.want("/v1/me", "", 401, "sign-in")

	maria = signIn("", "/#d1%2F%2Fx")
	key := store.Key{Kind: "sign-in", ID: must(r.Engine.Store().List(t.Context(), "sign-in"))[0]}
	stored := must(r.Engine.Store().Get(t.Context(), key))
	must(r.Engine.Store().Swap(t.Context(), key, stored.Version, store.NewRecord(stored.Data, stored.Expires.Add(-time.Hour))))
	maria.want("/v1/me", "", 401, "sign-in")
}

func TestOpenAPIFileAgreesWithServer(t *testing.T) {
	text := must(os.ReadFile("openapi.yaml"))
	var d struct{ Paths map[string]map[string]any }
	if err := yaml.Unmarshal(text, &d); err != nil || len(d.Paths) == 0 {
		t.Fatal(err)
	}
	r := newRig(t)
	for path, methods := range d.Paths {
		body := ""
		if methods["post"] != nil {
			body = "{}"
		}
		r.bearing(r.service(), "").want(strings.ReplaceAll(path, "{id}", "d1"), body, 401, "link")
	}
	for _, value := range []any{
		listing{}, summary{}, detail{}, part{}, engine.Evidence{}, engine.Shared{}, message{}, failure{},
	} {
		for field := range reflect.TypeOf(value).Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !strings.Contains(string(text), name+":") {
				t.Errorf("the file lacks %s of %T", name, value)
			}
		}
	}
}
