package modeltest

import (
	"context"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// The clock moves by whole hours, and lifetimes end between them, so that no
// outcome rests on the allowance for skew.
const (
	day          = 24 * time.Hour
	forever      = 350 * day
	trustLife    = 7 * day
	valueLife    = 9*day + 30*time.Minute
	approvalLife = 90 * time.Minute
)

// A world is a real fleet and engine, beside their model.
type world struct {
	model
	ctx    context.Context
	fleet  *testfleet.Fleet
	engine *engine.Engine
	variant

	browser, files, cleaner, wide, narrow, approver *owner
	sessions                                        []*session
	claims                                          []*claim
	denials                                         []denial

	// What each thing in the model stands for.
	realKey      map[*key]*keys.PrivateKey
	realSession  map[*session]*engine.Session
	realValue    map[*value]engine.Value
	realClaim    map[*claim]declaration
	realApproval map[*approval]trust.ClaimID

	// outcomes holds the engine's answer to each call, and log the story so far.
	outcomes  []string
	log       []string
	mismatch  string
	lastEvent map[engine.EventKind]engine.Event
}

// A variant changes how a script is run.
type variant struct {
	// audit runs each call even if it is denied, and approves none.
	audit bool
	// labeledOnly marks no declaration as taking unlabeled input.
	labeledOnly bool
	// fault breaks the engine's surroundings.
	fault func(*engine.Config)
}

type declaration struct {
	signed []byte
	id     trust.ClaimID
}

type denial struct {
	id       string
	request  request
	decision decision
	changes  int
}

func newWorld(t testfleet.T, v variant) *world {
	w := &world{
		ctx: context.Background(), fleet: testfleet.New(t), variant: v,
		browser:  &owner{name: "browser", floor: label{taints: web, readers: everyone}},
		files:    &owner{name: "files", floor: bottom},
		cleaner:  &owner{name: "cleaner", floor: bottom},
		wide:     &owner{name: "wide", sinks: anyGate, removes: anyTaint, adds: everyone},
		narrow:   &owner{name: "narrow", sinks: shell.bit | send.bit | render.bit, removes: web, adds: bob},
		approver: &owner{name: "approver"},

		realKey: map[*key]*keys.PrivateKey{}, realSession: map[*session]*engine.Session{},
		realValue: map[*value]engine.Value{},
		realClaim: map[*claim]declaration{}, realApproval: map[*approval]trust.ClaimID{},
		lastEvent: map[engine.EventKind]engine.Event{},
	}
	all := []string{"*"}
	w.publish(w.fleet.Enroll(
		trust.Key{
			Name: "browser", Public: w.newKey(w.browser), Role: trust.Adapter, Tools: []string{"web/*"},
			Floor: testfleet.Tainted("web"),
		},
		trust.Key{Name: "files", Public: w.newKey(w.files), Role: trust.Adapter, Tools: all, Floor: lattice.Bottom()},
		trust.Key{
			Name: "cleaner", Public: w.newKey(w.cleaner), Role: trust.Adapter, Tools: []string{clean.name},
			Floor: lattice.Bottom(),
		},
		trust.Key{
			Name: "wide", Public: w.newKey(w.wide), Role: trust.Authority, Tools: all, Removes: all, AddsReaders: all,
		},
		trust.Key{
			Name: "narrow", Public: w.newKey(w.narrow), Role: trust.Authority, Tools: gateNames(w.narrow.sinks),
			Removes: []string{"web"}, AddsReaders: []string{"bob"},
		},
		trust.Key{Name: "approver", Public: w.newKey(w.approver), Role: trust.Approver, Tools: all},
	))
	rules, err := policy.Parse([]byte(policyFile))
	w.fleet.Must(err)
	rules.AuditOnly = v.audit
	config := engine.Config{
		Store: store.NewMemory(), Trust: w.fleet, Policy: rules, Now: w.fleet.Now, SessionTTL: 10 * forever,
		ValueTTL: valueLife,
	}
	config.Observe = func(_ context.Context, e engine.Event) { w.lastEvent[e.Kind] = e }
	if v.fault != nil {
		v.fault(&config)
	}
	w.engine, err = engine.New(config)
	w.fleet.Must(err)
	w.start()
	return w
}

// play runs a script, up to the first disagreement.
func play(t testfleet.T, v variant, script []step) *world {
	w := newWorld(t, v)
	for _, s := range script {
		if w.mismatch == "" {
			w.note("%s", s.Action)
			w.do(s)
		}
	}
	return w
}

func (w *world) note(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

// agree reports whether the engine did what the model did, and keeps the first time that it did not.
func (w *world) agree(what string, got, want any) bool {
	if got != want && w.mismatch == "" {
		w.mismatch = fmt.Sprintf("%s: the engine says %v, and the model %v", what, got, want)
	}
	return got == want
}

func (w *world) newKey(o *owner) keys.PublicKey {
	private, err := keys.Generate()
	w.fleet.Must(err)
	k := &key{owner: o, retires: forever}
	o.keys, w.realKey[k] = append(o.keys, k), private
	return private.PublicKey()
}

// publish follows each change to the trust file, which also renews it.
func (w *world) publish(err error) {
	w.fleet.Must(err)
	w.trustExpires = w.now + trustLife
	w.changes++
}

func spell(s set, names ...string) (spelled []string) {
	for i, name := range names {
		if s&(1<<i) != 0 {
			spelled = append(spelled, name)
		}
	}
	return spelled
}

func taintNames(s set) []string { return spell(s, "web", "mail", "ads") }

func readerNames(s set) []string {
	if s == everyone {
		return []string{"*"}
	}
	return spell(s, "alice", "bob")
}

func gateNames(s set) (names []string) {
	for _, gate := range gates {
		if gate.bit.within(s) {
			names = append(names, gate.name)
		}
	}
	return names
}

func (l label) real() lattice.Label {
	if l.top {
		return lattice.Top()
	}
	tainted := testfleet.Tainted(taintNames(l.taints)...)
	if l.readers == everyone {
		return tainted
	}
	return lattice.Must(tainted.OnlyFor(readerNames(l.readers)...))
}
