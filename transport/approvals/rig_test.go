package approvals

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/testissuer"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/transport/oidc"
)

const rules = `
version: 1
sinks:
  ticket: {}
  profile: {}
  refund: {on_deny: review}
  mail: {on_deny: ask}
  wire: {on_deny: review}
sources:
  ticket: {label: [customer]}
  profile: {label: {taints: [customer], readers: [alice, "group:privacy"]}}
`

const publicURL = "https://approvals.example"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A rig has an engine, and a key that may approve only refunds.
type rig struct {
	*testing.T
	Config
	issuer *testissuer.Issuer
}

func newRig(t *testing.T) *rig {
	fleet, db := testfleet.New(t), store.NewMemory()
	key := fleet.Add(trust.Key{Name: "desk", Role: trust.Approver, Tools: []string{"refund"}})
	eng := must(engine.New(engine.Config{Store: db, Trust: fleet.Bundle(), Policy: must(policy.Parse([]byte(rules)))}))
	return &rig{T: t, Config: Config{Engine: eng, Key: key, URL: "http://127.0.0.1:8950", Local: "root"}}
}

func (r *rig) withOIDC() *rig {
	r.issuer = testissuer.Start(r.T)
	verifier := must(oidc.New(r.Context(),
		oidc.Config{Issuer: r.issuer.URL, Audience: testissuer.Audience, GroupsClaim: "groups"}))
	r.URL, r.Local = publicURL, ""
	r.OIDC = &OIDC{Verifier: verifier, Approvers: []string{"maria", "group:managers"}, ClientID: "page"}
	return r
}

func (r *rig) service() *Service { return must(New(r.Context(), r.Config)) }

// stop has a user's agent read one tool and then call another, and returns the denial's id.
func (r *rig) stop(user, read, sink string) string {
	session := must(r.Engine.NewSession(r.Context(), user+"-"+read+"-"+sink, engine.ForUser(engine.User{Name: user})))
	must(must(session.Egress(r.Context(), engine.Request{Tool: read})).RunAndRead(r.Context(),
		func(context.Context, engine.Attempt) (engine.Response, error) {
			return engine.Response{Body: []byte("please refund ORD-20417")}, nil
		}))
	_, err := session.Egress(r.Context(), engine.Request{Tool: sink, Arguments: []byte(`{"order": "ORD-20417"}`)})
	denial, _ := errors.AsType[*engine.Denial](err)
	return denial.ID
}

// A client sends its headers with each request.
type client struct {
	*testing.T
	service *Service
	header  http.Header
}

func (r *rig) bearing(s *Service, token string) client {
	return client{r.T, s, http.Header{"Authorization": {"Bearer " + token}}}
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

// send posts if there is a body.
func (c client) send(path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(c.Context(), http.MethodGet, c.service.config.URL+path,
		strings.NewReader(body))
	if request.Header = c.header; body != "" {
		request.Method = http.MethodPost
	}
	if host := c.header.Get("Host"); host != "" {
		request.Host = host
	}
	recorder := httptest.NewRecorder()
	c.service.ServeHTTP(recorder, request)
	return recorder
}

func (c client) want(path, body string, status int, text string) map[string]any {
	c.Helper()
	got := c.send(path, body)
	if got.Code != status || !strings.Contains(got.Body.String(), text) {
		c.Fatalf("%s: got %d %s, want %d %s", path, got.Code, got.Body, status, text)
	}
	var answer map[string]any
	_ = json.Unmarshal(got.Body.Bytes(), &answer)
	return answer
}

// consent returns the body that approves a review.
func (c client) consent(id string) string {
	c.Helper()
	return `{"digest": "` + c.want("/v1/reviews/"+id, "", 200, "")["digest"].(string) + `"}`
}
