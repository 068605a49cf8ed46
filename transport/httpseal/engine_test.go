package httpseal_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/httpseal"
	"github.com/labelseal/labelseal/verify"
)

func (r *rig) session(unlabeled rule.Quarantine) (*engine.Engine, *engine.Session) {
	eng := must(engine.New(engine.Config{Store: store.NewMemory(), Trust: r.fleet.Bundle(), Policy: engine.Policy{
		Unlabeled: unlabeled,
		Sinks:     map[string]engine.Sink{"*": {Tolerates: lattice.TolerateTop(), Repeatable: true}, "shell/exec": {}},
		Sources:   map[string]rule.Statement{"wiki/read": {Label: mail}},
	}}))
	return eng, must(eng.NewSession(r.Context(), "chat"))
}

func (r *rig) cleared(session *engine.Session, tool, arguments string) *engine.Call {
	return must(session.Egress(r.Context(), engine.Request{Tool: tool, Arguments: []byte(arguments)}))
}

func TestRefetchPassesAReplicaWithoutTheMiddleware(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	replicas := []http.HandlerFunc{r.fixed(web, echo), echo}
	address := r.serve(func(w http.ResponseWriter, request *http.Request) { replicas[calls.Add(1)%2](w, request) })
	eng, session := r.session(rule.Refetch)

	content, err := r.cleared(session, tool, `{"page":1}`).RunAndRead(t.Context(), r.client.PostJSON(address))
	if err != nil || content.Label != web || *content.Status != 200 ||
		string(content.Parts[0].Content) != `{"page":1}` || calls.Load() != 2 {
		t.Fatalf("got %+v, %v after %d calls", content, err, calls.Load())
	}
	incidents := must(eng.Incidents(t.Context()))
	if len(incidents) != 1 || incidents[0].Reason != verify.Absent || incidents[0].Refetched != 1 ||
		"http://"+incidents[0].Peer != address {
		t.Errorf("incidents: %+v", incidents)
	}
	post := r.client.PostJSON(r.serve(echo))
	if _, err := r.cleared(session, tool, "{}").RunAndRead(t.Context(), post); !errors.Is(err, engine.ErrQuarantined) {
		t.Errorf("with no good replica: %v", err)
	}
}

func TestTheEngineChecksTheRequest(t *testing.T) {
	r := newRig(t)
	address := r.proxy(r.serve(r.fixed(clean, echo)), func(out *http.Request) { out.URL.Path = "/other" }, nil)
	_, session := r.session(rule.Admit)
	content := must(r.cleared(session, tool, "{}").RunAndRead(t.Context(), r.client.PostJSON(address)))
	if content.Reason != verify.WrongCall {
		t.Errorf("got %+v", content)
	}
	if _, err := session.Egress(t.Context(), engine.Request{Tool: "shell/exec"}); !errors.Is(err, engine.Top) {
		t.Errorf("the next call: %v", err)
	}
}

func TestAToolThatThePolicyLabels(t *testing.T) {
	r := newRig(t)
	r.client.MaxBytes = 6
	_, session := r.session(rule.Drop)
	content := must(r.cleared(session, "wiki/read", "{}").RunAndRead(t.Context(),
		r.client.PostJSON(r.serve(say("<html>")))))
	if content.Label != mail || content.Parts[0].ContentType != "text/html; charset=utf-8" {
		t.Errorf("got %+v", content)
	}
	// Nothing would show that such a result had been cut short.
	_, err := r.cleared(session, "wiki/read", "{}").RunAndRead(t.Context(), r.client.PostJSON(r.serve(say("<html>."))))
	if !errors.Is(err, engine.ErrToolFailed) || !errors.Is(err, verify.TooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestThePeerIsTheReplica(t *testing.T) {
	r := newRig(t)
	replica := strings.TrimPrefix(r.serve(echo), "http://")
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, replica)
	}
	r.client.HTTP = &http.Client{Transport: &http.Transport{DialContext: dial}}
	got := must(r.client.Send(r.request("GET", "http://tools.test", ""), envelope.NewNonce())).Peer
	if got != "tools.test ("+replica+")" {
		t.Errorf("the peer is %q", got)
	}
}

func TestASanitizer(t *testing.T) {
	r := newRig(t)
	authority := r.fleet.Add(trust.Key{
		Name: "security", Role: trust.Authority, Tools: []string{"*"}, Removes: []string{"*"},
	})
	declaration, _, err := capability.Declare(authority, capability.Terms{
		Pin: r.fleet.Pin(), Adapter: "web", Tool: "text/quote", Removes: []string{"web"}, Sinks: []string{"shell/*"},
		NotBefore: r.fleet.Now(), Expires: r.fleet.Now().Add(time.Hour),
	})
	r.fleet.Must(err)
	quote := func(w http.ResponseWriter, request *http.Request) {
		var arguments struct{ Text string }
		if err := json.UnmarshalRead(request.Body, &arguments); err != nil {
			t.Error(err)
		}
		httpseal.MarkSanitized(request.Context(), declaration, envelope.DigestOf([]byte(arguments.Text)))
		fmt.Fprintf(w, "%q", arguments.Text)
	}
	seal := must(httpseal.Fixed(r.sealer, "text/quote", clean))
	_, session := r.session(rule.Drop)
	page := must(r.cleared(session, tool, "{}").Run(t.Context(), r.client.PostJSON(r.serve(r.fixed(web, say("a; b"))))))
	byReference := func(value engine.Value) string { return fmt.Sprintf(`{"Text":%s}`, must(json.Marshal(value))) }
	unsanitized := engine.Request{Tool: "shell/exec", Arguments: []byte(byReference(page))}
	if _, err := session.Egress(t.Context(), unsanitized); !errors.Is(err, engine.Tainted) {
		t.Errorf("the page itself: %v", err)
	}
	for _, handler := range []http.Handler{seal(http.HandlerFunc(quote)), seal(r.fixed(clean, quote))} {
		quoted := must(r.cleared(session, "text/quote", byReference(page)).Run(t.Context(),
			r.client.PostJSON(r.serve(handler.ServeHTTP))))
		if call := r.cleared(session, "shell/exec", byReference(quoted)); call.Label() != clean {
			t.Errorf("sent as %v", call.Label())
		}
	}
}

func TestAnOddContentTypeLosesNoResult(t *testing.T) {
	r := newRig(t)
	_, session := r.session(rule.Admit)
	for _, contentType := range []string{"text/\xff", strings.Repeat("x", 100_000)} {
		address := r.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			fmt.Fprint(w, "hello")
		})
		value, err := r.cleared(session, tool, "{}").Run(t.Context(), r.client.PostJSON(address))
		r.fleet.Must(err)
		content := must(session.Read(t.Context(), value.ID))
		if content.Reason != verify.Absent || string(content.Parts[0].Content) != "hello" {
			t.Errorf("got %v, %q", content.Reason, content.Parts[0].Content)
		}
	}
}
