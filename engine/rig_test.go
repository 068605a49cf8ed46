package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

const rules = `
version: 1
sinks:
  shell/exec: {}
  shell/reviewed: {on_deny: review}
  page/render: {}
  any/taint: {tolerates: ["*"]}
  web/*: {tolerates: top, repeatable: true}
  web/post: {tolerates: top}
  text/*: {tolerates: top}
  local/*: {tolerates: top}
  log/append: {audience: []}
  memory/write: {tolerates: top, store: memory}
  memory/read: {tolerates: top, reads_store: memory}
  mail/send:
    recipients: [to, bcc]
    arguments:
      body: {tolerates: [web]}
    on_deny: review
  mail/internal:
    audience: [archive]
    recipients: [to]
    arguments:
      to: {one_of: ["*@corp.example"]}
      template: {one_of: [plain]}
sources:
  local/clean: {label: []}
  local/top: {label: TOP}
  local/memory: {label: [], store: memory}
  local/annotated: {label: [wiki], require_annotations: true}
`

var (
	clean = lattice.Bottom()
	web   = testfleet.Tainted("web")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func onlyFor(readers ...string) lattice.Label { return must(clean.OnlyFor(readers...)) }

// A rig is an engine with real keys, and a store that can be made to fail.
type rig struct {
	testing.TB
	fleet  *testfleet.Fleet
	store  *faultyStore
	config engine.Config
	engine *engine.Engine

	tools, sanitizer    *envelope.Sealer
	authority, approver *keys.PrivateKey

	mutex    sync.Mutex
	events   []engine.Event
	sessions int
}

func newRig(t testing.TB, changes ...func(*engine.Config)) *rig {
	r := &rig{TB: t, fleet: testfleet.New(t), store: &faultyStore{Store: store.NewMemory()}}
	r.tools = r.fleet.Adapter("tools", clean, "*")
	r.sanitizer = r.fleet.Adapter("quoter", clean, "text/*")
	r.authority = r.fleet.Add(trust.Key{
		Name: "security", Role: trust.Authority, Tools: []string{"*"}, Removes: []string{"*"},
		AddsReaders: []string{"*"},
	})
	r.approver = r.fleet.Add(trust.Key{Name: "on-call", Role: trust.Approver, Tools: []string{"*"}})
	r.config = engine.Config{
		Store: r.store, Trust: r.fleet, Policy: must(policy.Parse([]byte(rules))), Now: r.fleet.Now,
		Observe: r.observe,
	}
	for _, change := range changes {
		change(&r.config)
	}
	r.engine = must(engine.New(r.config))
	return r
}

func auditMode(c *engine.Config) { c.Policy.AuditOnly = true }

func (r *rig) observe(_ context.Context, event engine.Event) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.events = append(r.events, event)
}

func (r *rig) eventsOf(kind engine.EventKind) (events []engine.Event) {
	for _, event := range r.events {
		if event.Kind == kind {
			events = append(events, event)
		}
	}
	return events
}

// signing returns a tool that seals parts with these labels.
func signing(sealer *envelope.Sealer, text string, labels ...lattice.Label) engine.Tool {
	return func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		parts := []envelope.Part{{Label: labels[0], Content: []byte(text)}}
		for i, label := range labels[1:] {
			parts = append(parts, envelope.Part{Label: label, Content: fmt.Append(nil, text, i+2)})
		}
		sealed, err := sealer.Seal(envelope.Header{
			Tool: attempt.Tool, Nonce: attempt.Nonce, Status: new(200),
		}, parts...)
		return engine.Response{Body: sealed, Peer: "replica-1"}, err
	}
}

func (r *rig) signed(labels ...lattice.Label) engine.Tool { return signing(r.tools, "text", labels...) }

func responding(response engine.Response) engine.Tool {
	return func(context.Context, engine.Attempt) (engine.Response, error) { return response, nil }
}

var bare = responding(engine.Response{Body: []byte("bare"), ContentType: "text/html", Peer: "replica-2"})

// declare signs the quoter's declaration, for web content at the shell.
func (r *rig) declare(changes ...func(*capability.Terms)) ([]byte, trust.ClaimID) {
	return r.declareWith(r.authority, changes...)
}

func (r *rig) declareWith(key *keys.PrivateKey, changes ...func(*capability.Terms)) ([]byte, trust.ClaimID) {
	terms := capability.Terms{
		Pin: r.fleet.Pin(), Adapter: "quoter", Tool: "text/quote", Removes: []string{"web"}, Sinks: []string{"shell/*"},
		NotBefore: r.fleet.Now(), Expires: r.fleet.Now().Add(30 * time.Minute),
	}
	for _, change := range changes {
		change(&terms)
	}
	signed, id, err := capability.Declare(key, terms)
	r.fleet.Must(err)
	return signed, id
}

func lasting(terms *capability.Terms) { terms.Lasting = true }

// sanitizing names the given inputs or, with none, those that it was passed.
func (r *rig) sanitizing(declaration []byte, named ...string) engine.Tool {
	return func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		header := envelope.Header{Tool: attempt.Tool, Nonce: attempt.Nonce, Declaration: declaration}
		for _, text := range named {
			header.Inputs = append(header.Inputs, envelope.DigestOf([]byte(text)))
		}
		for _, input := range attempt.Inputs {
			if len(named) == 0 {
				header.Inputs = append(header.Inputs, envelope.DigestOf(input.Content))
			}
		}
		return engine.Response{Body: r.fleet.Seal(r.sanitizer, header, clean, "'quoted'")}, nil
	}
}

// A chat is a session with helpers that end the test on a surprise.
type chat struct {
	*engine.Session
	r *rig
}

type args = map[string]any

func (r *rig) chat() chat {
	r.sessions++
	return chat{must(r.engine.NewSession(r.Context(), fmt.Sprint("chat-", r.sessions))), r}
}

func (c chat) fork() chat {
	c.r.sessions++
	return chat{must(c.Fork(c.r.Context(), fmt.Sprint("fork-", c.r.sessions))), c.r}
}

// request takes arguments as a map, or as the text of their JSON.
func request(tool string, arguments any) engine.Request {
	switch arguments := arguments.(type) {
	case nil:
		return engine.Request{Tool: tool}
	case string:
		return engine.Request{Tool: tool, Arguments: []byte(arguments)}
	}
	return engine.Request{Tool: tool, Arguments: must(json.Marshal(arguments, json.Deterministic(true)))}
}

func (c chat) allows(tool string, arguments any) *engine.Call {
	c.r.Helper()
	call, err := c.Egress(c.r.Context(), request(tool, arguments))
	if err != nil {
		c.r.Fatalf("%s was denied: %v", tool, err)
	}
	return call
}

func (c chat) denies(reason engine.Reason, tool string, arguments any) {
	c.r.Helper()
	_ = c.denial(reason, tool, arguments)
}

func (c chat) denial(reason engine.Reason, tool string, arguments any) *engine.Denial {
	c.r.Helper()
	call, err := c.Egress(c.r.Context(), request(tool, arguments))
	denial, _ := errors.AsType[*engine.Denial](err)
	if call != nil || !errors.Is(err, engine.ErrDenied) || !errors.Is(err, reason) || denial.Reason != reason {
		c.r.Fatalf("%s %v: got %v, want a denial for %s", tool, arguments, err, reason)
	}
	return denial
}

func (c chat) hold(tool string, arguments any, run engine.Tool) engine.Value {
	c.r.Helper()
	value, err := c.allows(tool, arguments).Run(c.r.Context(), run)
	c.r.fleet.Must(err)
	return value
}

func (c chat) read(value engine.Value) engine.Content {
	c.r.Helper()
	content, err := c.Read(c.r.Context(), value.ID)
	c.r.fleet.Must(err)
	return content
}

// page holds a signed result of web/fetch.
func (c chat) page(labels ...lattice.Label) engine.Value {
	c.r.Helper()
	return c.hold("web/fetch", nil, c.r.signed(labels...))
}

func (c chat) quote(declaration []byte, input engine.Value) engine.Value {
	c.r.Helper()
	return c.hold("text/quote", args{"text": input}, c.r.sanitizing(declaration))
}

func (r *rig) approve(id string) trust.ClaimID {
	r.Helper()
	review, err := r.engine.Review(r.Context(), id)
	r.fleet.Must(err)
	claim, err := r.engine.Approve(r.Context(), review, r.approver, 10*time.Minute)
	r.fleet.Must(err)
	return claim
}

func (r *rig) wantError(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got error %v, want %v", err, want)
	}
}

var errStoreDown = errors.New("the store is down")

type faultyStore struct {
	store.Store
	// failGet and failSwap hold a prefix of the kinds that fail.
	failGet, failSwap atomic.Pointer[string]
}

func failing(prefix *string, kind string) bool {
	return prefix != nil && strings.HasPrefix(kind, *prefix)
}

func (s *faultyStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if failing(s.failGet.Load(), key.Kind) {
		return store.Record{}, errStoreDown
	}
	return s.Store.Get(ctx, key)
}

func (s *faultyStore) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if failing(s.failSwap.Load(), key.Kind) {
		return false, errStoreDown
	}
	return s.Store.Swap(ctx, key, old, next)
}

// overwrite damages a record, as a bad restore or a newer release might.
func (r *rig) overwrite(key store.Key, change func(data []byte) []byte) {
	r.fleet.Must(store.Update(r.Context(), r.store, key, func(old store.Record) (store.Record, error) {
		return store.NewRecord(change(old.Data), old.Expires), nil
	}))
}
