package engine_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// agent returns a runtime of the same fleet, with a key and a database of its own.
func (r *rig) agent(name string, changes ...func(*engine.Config)) *rig {
	config := r.config
	config.Store, config.Policy = store.NewMemory(), r.engine.Policy()
	config.Policy.Sinks["agents/*"] = engine.Sink{Tolerates: lattice.TolerateTop(), SealRequest: true}
	config.Agent = &engine.Agent{Name: name, Sealer: r.fleet.Adapter(name, clean, name), Accepts: []string{"agents/*"}}
	for _, change := range changes {
		change(&config)
	}
	return &rig{
		TB: r.TB, fleet: r.fleet, tools: r.tools, sanitizer: r.sanitizer, config: config,
		engine: must(engine.New(config)),
	}
}

// handOff returns the request that a call to another agent sends.
func (c chat) handOff(to string, arguments any) []byte {
	attempt := must(c.allows(to, arguments).Suspend(c.r.Context(), string(envelope.NewNonce())))
	if attempt.Arguments != nil || attempt.Inputs != nil {
		c.r.Error("the call could be sent without its envelope")
	}
	return attempt.Envelope
}

func (c chat) receive(body []byte) engine.Value {
	task, _, err := c.Receive(c.r.Context(), engine.Response{Body: body})
	c.r.fleet.Must(err)
	return task
}

func TestARequestCarriesTheContextAndWhatIsPassed(t *testing.T) {
	r := newRig(t)
	sender, receiver := r.agent("agents/a").chat(), r.agent("agents/b").chat()
	sender.read(sender.page(onlyFor("alice")))
	body := sender.handOff("agents/b", map[string]any{"page": sender.page(web)})

	task, from, err := receiver.Receive(t.Context(), engine.Response{Body: body})
	if err != nil || from != "agents/a" || task.Label != web.Join(onlyFor("alice")) {
		t.Fatalf("from %q, labelled %s: %v", from, task.Label, err)
	}
	receiver.allows("shell/exec", nil)
	got := receiver.read(task).Parts[0]
	if string(got.Content) != `{"page":"text"}` || got.ContentType != "application/json" {
		t.Errorf("got %s, %s", got.Content, got.ContentType)
	}
	receiver.denies(engine.Tainted, "shell/exec", nil)
}

func TestNoReleaseTravelsWithARequest(t *testing.T) {
	r := newRig(t)
	declaration, _ := r.declare(lasting, func(terms *capability.Terms) { terms.Sinks = []string{"agents/*"} })
	sender := r.agent("agents/a", func(c *engine.Config) {
		c.Policy.Sinks["agents/b"] = engine.Sink{SealRequest: true}
	}).chat()
	body := sender.handOff("agents/b", map[string]any{"text": sender.quote(declaration, sender.page(web))})
	if task := r.agent("agents/b").chat().receive(body); task.Label != web {
		t.Errorf("labelled %s", task.Label)
	}
}

func TestARevocationCrossesEveryHop(t *testing.T) {
	for _, revoked := range []string{"tools", "agents/0", "agents/2"} {
		r := newRig(t)
		last := r.agent("agents/0").chat()
		last.read(last.page(clean))
		for hop := 1; hop <= 3; hop++ {
			name := fmt.Sprint("agents/", hop)
			next := r.agent(name).chat()
			next.read(next.receive(last.handOff(name, nil)))
			last = next
		}
		last.allows("shell/exec", nil)
		r.fleet.Must(r.fleet.RevokeKey(revoked, "a test"))
		if denial := last.denial(engine.Top, "shell/exec", nil); denial.Offenders[0].Signer != revoked {
			t.Errorf("revoking %s: the denial names %+v", revoked, denial.Offenders[0])
		}
	}
}

func TestRequestsThatAreTop(t *testing.T) {
	r := newRig(t)
	sender, receiver := r.agent("agents/a").chat(), r.agent("agents/b")
	seal := func(sealer *envelope.Sealer, header envelope.Header) []byte {
		return r.fleet.Seal(sealer, header, clean, "{}")
	}
	used, late := sender.handOff("agents/b", nil), sender.handOff("agents/b", nil)
	receiver.chat().receive(used)
	stranger := []envelope.Source{{KeyID: testfleet.Key(t).PublicKey().ID(), Tool: "web/fetch"}}
	want := func(name string, body []byte, reason verify.Reason) {
		task, from, err := receiver.chat().Receive(t.Context(), engine.Response{Body: body})
		if err != nil || !task.Label.IsTop() || !task.Parts[0].Label.IsTop() || task.Reason != reason || from != "" {
			t.Errorf("%s: from %q, %s (%s), %v", name, from, task.Label, task.Reason, err)
		}
	}
	want("stripped", []byte("{}"), verify.Absent)
	want("empty", nil, verify.Absent)
	want("replayed", used, engine.Replayed)
	want("for another", sender.handOff("agents/c", nil), verify.WrongCall)
	want("a result", seal(r.tools, envelope.Header{Tool: "agents/a"}), verify.WrongCall)
	want("not accepted", seal(r.tools, envelope.Header{Tool: "web/fetch", Receiver: "agents/b"}), verify.WrongCall)
	want("unknown source", seal(r.tools, envelope.Header{Tool: "agents/a", Receiver: "agents/b", Sources: stranger}),
		verify.UnknownKey)
	r.fleet.Advance(envelope.DefaultTTL + time.Minute)
	want("replayed in its last second", used, engine.Replayed)
	r.fleet.Advance(time.Second)
	want("late", late, verify.Expired)
}

func TestOneOfManyReplicasGetsARequest(t *testing.T) {
	r := newRig(t)
	body, receiver := r.agent("agents/a").chat().handOff("agents/b", nil), r.agent("agents/b")
	var taken atomic.Int32
	var replicas sync.WaitGroup
	for i := range 8 {
		session := must(must(engine.New(receiver.config)).NewSession(t.Context(), fmt.Sprint(i)))
		replicas.Go(func() {
			if task, _, _ := session.Receive(t.Context(), engine.Response{Body: body}); !task.Label.IsTop() {
				taken.Add(1)
			}
		})
	}
	if replicas.Wait(); taken.Load() != 1 {
		t.Errorf("it was taken %d times", taken.Load())
	}
}

func TestAnAnswerPassesEgressAndCarriesItsSources(t *testing.T) {
	r := newRig(t)
	sender := r.agent("agents/a").chat()
	receiver := r.agent("agents/b", func(c *engine.Config) {
		c.Policy.Sinks["agents/a"] = engine.Sink{Audience: engine.SeenBy("alice")}
	})
	answerWith := func(label lattice.Label) engine.Tool {
		return func(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
			c := receiver.chat()
			c.read(c.receive(attempt.Envelope))
			sealed, err := c.Answer(ctx, "agents/a", c.page(label).ID, envelope.Header{Nonce: attempt.Nonce})
			return engine.Response{Body: sealed}, err
		}
	}
	_, err := sender.allows("agents/b", nil).Run(t.Context(), answerWith(onlyFor("bob")))
	r.wantError(err, engine.Reader)

	if got := sender.read(sender.hold("agents/b", nil, answerWith(onlyFor("alice")))); got.Label != onlyFor("alice") {
		t.Errorf("labelled %s (%s)", got.Label, got.Reason)
	}
	sender.allows("log/append", nil)
	r.fleet.Must(r.fleet.RevokeKey("tools", "a test"))
	sender.denies(engine.Top, "log/append", nil)
}

func TestARequestWithTooManySourcesIsTop(t *testing.T) {
	r := newRig(t)
	sender, receiver := r.agent("agents/a").chat(), r.agent("agents/b").chat()
	var named []envelope.Source
	for i := range envelope.MaxSources {
		named = append(named, envelope.Source{
			KeyID: must(envelope.Inspect(r.fleet.Seal(r.tools, envelope.Header{Tool: "t"}, clean, ""))).KeyID,
			Tool:  "t", Revision: fmt.Sprint(i),
		})
	}
	header := envelope.Header{Tool: "agents/z", Receiver: "agents/a", Sources: named}
	if got := sender.read(sender.receive(r.fleet.Seal(r.tools, header, clean, "{}"))); got.Label != clean {
		t.Fatalf("labelled %s", got.Label)
	}
	if task := receiver.receive(sender.handOff("agents/b", nil)); task.Reason != verify.DeclaredTop {
		t.Errorf("labelled %s (%s)", task.Label, task.Reason)
	}
}

func TestHandingOffNeedsAnAgent(t *testing.T) {
	r, sealed := newRig(t), engine.Sink{SealRequest: true}
	when := match.When{"a": {OneOf: must(match.OneOf("b"))}}
	inCase := engine.Sink{Cases: []rule.SinkCase{{When: when, Sink: sealed}}}
	for _, sink := range []engine.Sink{sealed, inCase} {
		rules := engine.Policy{Sinks: map[string]engine.Sink{"agents/b": sink}}
		_, err := engine.New(engine.Config{Store: store.NewMemory(), Policy: rules})
		r.wantError(err, engine.ErrNoAgent)
		r.wantError(r.engine.SetPolicy(t.Context(), rules), engine.ErrNoAgent)
	}
	c := r.chat()
	_, _, err := c.Receive(t.Context(), engine.Response{})
	r.wantError(err, engine.ErrNoAgent)
	_, err = c.Answer(t.Context(), "shell/exec", c.page(clean).ID, envelope.Header{})
	r.wantError(err, engine.ErrNoAgent)
}
