package modeltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

const officePolicy = `
version: 1
stores:
  disk:
    paths:
      - {path: ["/srv/secret/**"], label: {taints: [], readers: [alice]}}
      - {path: ["/srv/downloads/*.sh"], label: [ads]}
sinks:
  web/fetch: {tolerates: top}
  web/download: {tolerates: top, store: disk, writes: [web], entries: [path], root: /srv}
  fs/read: {tolerates: top, reads_store: disk, entries: [path], root: /srv}
  fs/write: {tolerates: top, store: disk, writes: [], entries: [path], root: /srv}
  fs/copy: {tolerates: top, store: disk, writes: [], entries: [from, to], root: /srv}
  fs/run: {acts_on_store: disk, entries: [path], root: /srv}
  memory/write: {tolerates: top, store: memory, writes: []}
  memory/export: {tolerates: top, reads_store: memory, store: disk, writes: [], entries: [path], root: /srv}
sources:
  web/download: {label: []}
  fs/*: {label: []}
  memory/*: {label: []}
`

// An office is agents that share a machine, through a real engine.
type office struct {
	machine
	dice
	t      rapid.TB
	ctx    context.Context
	fleet  *testfleet.Fleet
	key    *keys.PrivateKey
	config engine.Config
	engine *engine.Engine

	revisions, sessions int
	// running counts the calls that have been let out, and have not finished.
	running int
	// slowClear is a clear that a person has yet to make, after looking.
	slowClear func()
	log       []string
	// tooLow is the first read that was labelled below its file.
	tooLow string
	// reached counts what happened, to show that the scripts are not idle.
	reached map[string]int
}

// An agent is a session, and all that its model has really seen.
type agent struct {
	*engine.Session
	seen content
}

type arguments = map[string]any

func newOffice(t rapid.TB, policyFile string, seed uint64) *office {
	o := &office{
		machine: newMachine(), dice: newDice(seed), t: t, ctx: context.Background(), fleet: testfleet.New(t),
		reached: map[string]int{},
	}
	o.key = o.fleet.Add(trust.Key{
		Name: "browser", Role: trust.Adapter, Tools: []string{"web/fetch"}, Floor: lattice.Bottom(),
	})
	rules, err := policy.Parse([]byte(policyFile))
	o.fleet.Must(err)
	o.config = engine.Config{Store: store.NewMemory(), Trust: o.fleet, Policy: rules, Now: o.fleet.Now}
	o.restart()
	return o
}

func (o *office) note(format string, args ...any) {
	o.log = append(o.log, strings.Repeat("  ", o.running)+fmt.Sprintf(format, args...))
}

func (o *office) restart() {
	var err error
	o.engine, err = engine.New(o.config)
	o.fleet.Must(err)
}

func (o *office) newAgent() *agent {
	o.sessions++
	session, err := o.engine.NewSession(o.ctx, fmt.Sprint("s", o.sessions))
	o.fleet.Must(err)
	return &agent{Session: session}
}

func (o *office) egress(a *agent, tool string, given arguments) (*engine.Call, error) {
	encoded, err := json.Marshal(given, json.Deterministic(true))
	o.fleet.Must(err)
	return a.Egress(o.ctx, engine.Request{Tool: tool, Arguments: encoded})
}

// meanwhile lets other agents and people act, in the middle of a call.
func (o *office) meanwhile() {
	for o.running < 3 && o.oneIn(3) {
		o.act()
	}
}

// change runs a tool that changes the machine. It may take effect at any time
// after it is let out: also if it then fails, or its runtime has crashed.
func (o *office) change(a *agent, tool string, given arguments, effect func()) {
	end := pick(o.dice, "finishes", "finishes", "finishes", "finishes", "fails", "crashes")
	o.note("%s %v, which %s", tool, given, end)
	call, err := o.egress(a, tool, given)
	o.fleet.Must(err)
	work := func(context.Context, engine.Attempt) (engine.Response, error) {
		o.running++
		o.meanwhile()
		o.note("(%s takes effect)", tool)
		effect()
		o.meanwhile()
		if o.running--; end == "fails" {
			return engine.Response{}, errors.New("no answer")
		}
		return engine.Response{}, nil
	}
	if o.reached[end]++; end == "crashes" {
		o.restart()
		_, _ = work(o.ctx, engine.Attempt{})
	} else if _, err := call.Run(o.ctx, work); end == "finishes" {
		o.fleet.Must(err)
	}
}

// read gives an agent a file or a folder, and checks the context that results.
func (o *office) read(a *agent, path string) {
	call, err := o.egress(a, "fs/read", arguments{"path": o.spelling(path)})
	o.fleet.Must(err)
	_, err = call.RunAndRead(o.ctx, func(context.Context, engine.Attempt) (engine.Response, error) {
		a.seen = unique(slices.Concat(a.seen, o.machine.read(path)))
		if o.note("%s reads %s", a.Name(), call.Arguments()); o.oneIn(8) {
			o.running++
			o.clear() // too late for this reader
			o.running--
		}
		return engine.Response{}, nil
	})
	o.fleet.Must(err)
	info, err := o.engine.Describe(o.ctx, a.Name())
	o.fleet.Must(err)
	truth := o.labelOf(a.seen).real()
	switch {
	case info.Label.Join(truth) != info.Label && o.tooLow == "":
		o.tooLow = fmt.Sprintf("%s holds %s, and %s reads as %s, after:\n%s",
			path, truth, call.Arguments(), info.Label, strings.Join(o.log, "\n"))
	case info.Label == lattice.Bottom() && o.labelOf(o.machine.read("/srv/app")) != bottom:
		o.reached["clean beside a tainted file"]++
	case info.Label == truth && truth != lattice.Bottom():
		o.reached["exact"]++
	}
}

// page holds a signed page, and returns its true history.
func (o *office) page(a *agent) (engine.Value, content) {
	if o.revisions == 0 || o.oneIn(3) {
		o.revisions++
	}
	t := trace{label: o.label(), revision: fmt.Sprint("r", o.revisions)}
	call, err := o.egress(a, "web/fetch", nil)
	o.fleet.Must(err)
	value, err := call.Run(o.ctx, func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		sealer := o.fleet.Sealer(o.key, envelope.WithRevision(t.revision))
		return engine.Response{Body: o.fleet.Seal(sealer, envelope.Header{Tool: attempt.Tool, Nonce: attempt.Nonce},
			t.label.real(), "page")}, nil
	})
	o.fleet.Must(err)
	return value, content{t}
}

func (o *office) act() {
	if finish := o.slowClear; finish != nil && o.oneIn(2) {
		o.slowClear = nil
		finish()
	}
	a, file := o.newAgent(), o.file()
	if o.oneIn(4) {
		o.read(a, o.fileOrFolder())
	}
	at := arguments{"path": o.spelling(file)}
	switch pick(o.dice, "save", "save", "download", "copy", "copy", "copy", "remember", "export",
		"clear", "clear", "revoke", "wait") {
	case "save":
		value, page := o.page(a)
		at["content"] = value
		o.change(a, "fs/write", at, func() { o.write(file, slices.Concat(a.seen, page)) })
	case "download":
		o.change(a, "web/download", at, func() {
			o.write(file, append(content{{label: label{taints: web, readers: everyone}}}, a.seen...))
		})
	case "copy":
		from, to, move := o.file(), file, o.oneIn(2)
		if o.oneIn(4) {
			from, to = pick(o.dice, folders...), pick(o.dice, folders...)
		}
		o.change(a, "fs/copy", arguments{"from": o.spelling(from), "to": o.spelling(to), "move": move}, func() {
			o.transfer(from, to, a.seen, move)
		})
	case "remember":
		value, page := o.page(a)
		o.change(a, "memory/write", arguments{"text": value}, func() {
			o.memory = unique(slices.Concat(o.memory, a.seen, page))
		})
	case "export":
		o.change(a, "memory/export", at, func() { o.write(file, slices.Concat(a.seen, o.memory)) })
	case "clear":
		o.clear()
	case "revoke":
		o.revoke()
	case "wait":
		o.wait()
	}
	o.read(o.newAgent(), file)
	o.read(o.newAgent(), pick(o.dice, o.under("/")...))
	o.run(pick(o.dice, o.under("/")...))
}

// run asks to run a file, which only a clean one may.
func (o *office) run(file string) {
	_, err := o.egress(o.newAgent(), "fs/run", arguments{"path": o.spelling(file)})
	if err == nil && o.labelOf(o.machine.read(file)) != bottom && o.tooLow == "" {
		o.tooLow = fmt.Sprintf("%s may run, after:\n%s", file, strings.Join(o.log, "\n"))
	}
}

func (o *office) revoke() {
	revision := fmt.Sprint("r", 1+o.IntN(o.revisions+1))
	o.note("revoke %s", revision)
	o.faulty[revision] = true
	o.fleet.Must(o.fleet.RevokeRevision("browser", revision, "faulty"))
}

// wait lets the calls of crashed runtimes expire. No tool runs for that long.
func (o *office) wait() {
	if o.running == 0 {
		o.note("two days pass")
		o.fleet.Advance(2 * day)
		o.fleet.Must(o.fleet.Renew())
	}
}

// clear is a person who cleans some files, and says so. If they give the
// version that they saw, they may take their time.
func (o *office) clear() {
	path, taint := pick(o.dice, "/", o.fileOrFolder(), o.fileOrFolder()), pick(o.dice, 0, 0, web, mail)
	clearance := flow.Clearance{Reason: "looked", Entries: []string{path}, Taints: taintNames(taint)}
	info, err := o.engine.DescribeStore(o.ctx, "disk", path)
	if errors.Is(err, engine.ErrUnknownStore) {
		return
	}
	o.fleet.Must(err)
	o.note("a person cleans %s of %q", path, clearance.Taints)
	o.scrub(path, taint)
	clearance.Unfinished = o.running == 0 && o.oneIn(2)
	finish := func() {
		err := o.engine.ClearStore(o.ctx, "disk", clearance)
		if o.note("clear %+v: %v", clearance, err); errors.Is(err, engine.ErrStoreChanged) {
			o.reached["clear refused"]++
			return
		}
		o.fleet.Must(err)
		o.reached["cleared"]++
	}
	if o.oneIn(2) {
		finish()
		return
	}
	clearance.Seen, clearance.Unfinished, o.slowClear = info.Version, false, finish
}

func (o *office) work() *office {
	for range 15 {
		o.act()
	}
	for _, file := range o.under("/") {
		o.read(o.newAgent(), file)
	}
	return o
}

func TestNoReadIsLabelledBelowItsFile(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		if o := newOffice(t, officePolicy, rapid.Uint64().Draw(t, "seed")).work(); o.tooLow != "" {
			t.Fatal(o.tooLow)
		}
	})
}

func TestOfficeReachesEveryOutcome(t *testing.T) {
	t.Parallel()
	reached := map[string]int{}
	for seed := range uint64(8) {
		o := newOffice(t, officePolicy, seed).work()
		if o.tooLow != "" {
			t.Fatal(o.tooLow)
		}
		for outcome, count := range o.reached {
			reached[outcome] += count
		}
	}
	t.Log(reached)
	for _, outcome := range []string{
		"finishes", "fails", "crashes", "cleared", "clear refused", "exact", "clean beside a tainted file",
	} {
		if reached[outcome] < 5 {
			t.Errorf("%q was reached %d times", outcome, reached[outcome])
		}
	}
}

func TestFilesShowUpAPolicyThatLaunders(t *testing.T) {
	t.Parallel()
	for right, wrong := range map[string]string{
		"writes: [web]":         "writes: []",
		"entries: [from, to]":   "entries: [to]",
		"reads_store: memory, ": "",
		"/srv/secret/**":        "/srv/other/**",
		"acts_on_store: disk":   "reads_store: disk",
	} {
		noticed := false
		for seed := uint64(0); seed < fixedScripts && !noticed; seed++ {
			noticed = newOffice(t, strings.Replace(officePolicy, right, wrong, 1), seed).work().tooLow != ""
		}
		if !noticed {
			t.Errorf("%q for %q went unnoticed", wrong, right)
		}
	}
}
