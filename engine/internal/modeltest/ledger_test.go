//go:build !race

package modeltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

// A shift is a script of calls to a store, many of them under way at once. It is written in
// advance, so that it can be played again with one thing changed.

const shiftPolicy = `
version: 1
sinks:
  web/fetch: {tolerates: top}
  web/save: {tolerates: top, store: disk, entries: [paths]}
  fs/write: {tolerates: top, store: disk, writes: [], entries: [paths]}
  fs/read: {tolerates: top, reads_store: disk, entries: [paths]}
  fs/run: {acts_on_store: disk, entries: [paths], tolerates: [mail]}
sources:
  web/fetch: {label: [web]}
  fs/*: {label: []}
`

var shiftPaths = []string{"/p/a/1", "/p/a/2", "/p/b/1", "/p/b/2", "/q/1", "/q/2", "/q/3", "/r", "/s", "/p/a", "/p", "/q"}

// A move begins a write, ends the oldest that is under way, or clears.
type move struct {
	kind  string
	paths []string
	// signed says that the writer signs its answer, with this label. Otherwise a writer that is tainted has read a page.
	signed, tainted bool
	taints          []string
	// hit says whether a mishap strikes this move.
	hit  bool
	seed uint64
}

func shiftOf(seed uint64) []move {
	d, moves := newDice(seed), make([]move, 24)
	for i := range moves {
		m := move{
			kind: pick(d, "begin", "begin", "begin", "end", "end", "end", "clear"), paths: []string{pick(d, shiftPaths...)},
			signed: d.oneIn(4), tainted: d.oneIn(3), hit: d.oneIn(3), seed: d.Uint64(),
		}
		if d.oneIn(3) {
			m.paths = append(m.paths, pick(d, shiftPaths...))
		}
		if d.oneIn(3) {
			m.taints = []string{pick(d, "web", "mail")}
		}
		moves[i] = m
	}
	return moves
}

// A mishap is the one thing that differs when a shift is played again.
type mishap struct {
	policy                      *strings.Replacer
	strips, crashes, stepsClock bool
}

type shift struct {
	mishap
	t        rapid.TB
	fleet    *testfleet.Fleet
	sealer   *envelope.Sealer
	database *failing
	config   engine.Config
	engine   *engine.Engine
	// offset is how far the engine's clock is wrong.
	offset   time.Duration
	sessions int
	running  []runningWrite
	// touched holds the paths that a call with a label could have written. unended holds the writes that may still copy.
	touched []string
	unended [][]string
}

type runningWrite struct {
	move
	session *engine.Session
	attempt engine.Attempt
}

// A failing database stops, as if its process had died, after some more operations on stores.
type failing struct {
	store.Store
	left int
}

func (f *failing) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if f.left == 0 {
		return false, errors.New("crashed")
	}
	f.left--
	return f.Store.Swap(ctx, key, old, next)
}

func newShift(t rapid.TB, m mishap) *shift {
	s := &shift{mishap: m, t: t, fleet: testfleet.New(t), database: &failing{Store: store.NewMemory(), left: -1}}
	s.sealer = s.fleet.Adapter("saver", lattice.Bottom(), "web/save")
	rules, err := policy.Parse([]byte(cmp.Or(m.policy, strings.NewReplacer()).Replace(shiftPolicy)))
	s.fleet.Must(err)
	s.config = engine.Config{
		Store: s.database, Trust: s.fleet, Policy: rules, Now: func() time.Time { return s.fleet.Now().Add(s.offset) },
	}
	s.restart()
	return s
}

func (s *shift) restart() {
	var err error
	s.database.left = -1
	s.engine, err = engine.New(s.config)
	s.fleet.Must(err)
}

func (s *shift) session() *engine.Session {
	s.sessions++
	session, err := s.engine.NewSession(context.Background(), fmt.Sprint("s", s.sessions))
	s.fleet.Must(err)
	return session
}

func onPaths(tool string, paths ...string) engine.Request {
	arguments, _ := json.Marshal(map[string][]string{"paths": paths})
	return engine.Request{Tool: tool, Arguments: arguments}
}

func nothing(context.Context, engine.Attempt) (engine.Response, error) { return engine.Response{}, nil }

func (s *shift) read(session *engine.Session, request engine.Request) lattice.Label {
	call, err := session.Egress(context.Background(), request)
	s.fleet.Must(err)
	content, err := call.RunAndRead(context.Background(), nothing)
	s.fleet.Must(err)
	return content.Label
}

func (s *shift) do(m move) {
	dice := rand.New(rand.NewPCG(m.seed, 0))
	if s.stepsClock && m.hit {
		s.offset = time.Duration(dice.IntN(5)-2) * 90 * time.Minute
	}
	switch {
	case m.kind == "begin":
		s.begin(m)
	case m.kind == "end" && len(s.running) != 0:
		s.end(s.running[0], dice)
		s.running = s.running[1:]
	case m.kind == "clear":
		if s.crashes && m.hit {
			s.database.left = dice.IntN(4)
		}
		clearance := flow.Clearance{Reason: "looked", Entries: m.paths, Taints: m.taints}
		if err := s.engine.ClearStore(context.Background(), "disk", clearance); s.database.left != 0 {
			s.fleet.Must(err)
		}
		s.restart()
	}
	s.spread()
}

func (s *shift) begin(m move) {
	ctx, w, tool := context.Background(), runningWrite{move: m, session: s.session()}, "fs/write"
	s.read(w.session, onPaths("fs/read", "/untouched"))
	if m.signed {
		tool = "web/save"
	} else if m.tainted {
		s.read(w.session, engine.Request{Tool: "web/fetch"})
	}
	call, err := w.session.Egress(ctx, onPaths(tool, m.paths...))
	s.fleet.Must(err)
	w.attempt, err = call.Suspend(ctx, "write")
	s.fleet.Must(err)
	s.running, s.unended = append(s.running, w), append(s.unended, m.paths)
	if m.tainted {
		s.touched = append(s.touched, m.paths...)
	}
}

func (s *shift) end(w runningWrite, dice *rand.Rand) {
	ctx := context.Background()
	call, err := s.engine.Session(w.session.Name()).Resume(ctx, "write")
	s.fleet.Must(err)
	var response engine.Response
	if w.signed && (!s.strips || !w.hit) {
		label := testfleet.Tainted(map[bool][]string{true: {"mail"}}[w.tainted]...)
		response.Body = s.fleet.Seal(s.sealer, envelope.Header{Tool: "web/save", Nonce: w.attempt.Nonce}, label, "saved")
	}
	crashes := s.crashes && w.hit
	if crashes {
		s.database.left = dice.IntN(4)
	}
	_, err = call.Run(ctx, func(context.Context, engine.Attempt) (engine.Response, error) { return response, nil })
	if !crashes && !errors.Is(err, engine.ErrQuarantined) {
		s.fleet.Must(err)
	}
	if s.unended = s.unended[1:]; crashes {
		s.restart()
	}
}

func overlaps(path string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		return strings.HasPrefix(path+"/", other+"/") || strings.HasPrefix(other+"/", path+"/")
	})
}

// spread lets each call that is under way copy between its paths.
func (s *shift) spread() {
	for range s.unended {
		for _, paths := range s.unended {
			if slices.ContainsFunc(paths, func(path string) bool { return overlaps(path, s.touched) }) {
				s.touched = slices.Compact(slices.Sorted(slices.Values(append(s.touched, paths...))))
			}
		}
	}
}

// probe returns what a new session gets from a path, and whether it may run it.
func (s *shift) probe(path string) (lattice.Label, bool) {
	return s.read(s.session(), onPaths("fs/read", path)),
		s.session().DryRun(context.Background(), onPaths("fs/run", path)) == nil
}

func TestNoMishapLowersALabelOrLetsAnotherCallThrough(t *testing.T) {
	t.Parallel()
	quarantine := func(how string) *strings.Replacer { return strings.NewReplacer("sinks:", "unlabeled: "+how+"\nsinks:") }
	for name, pair := range map[string][2]mishap{
		"a raised label":      {{}, {policy: strings.NewReplacer("fs/*: {label: []}", "fs/*: {label: [ads]}")}},
		"a lower ceiling":     {{}, {policy: strings.NewReplacer(", tolerates: [mail]", "")}},
		"dropping":            {{strips: true}, {strips: true, policy: quarantine("drop")}},
		"review":              {{strips: true}, {strips: true, policy: quarantine("review")}},
		"a lost envelope":     {{}, {strips: true}},
		"a crash":             {{}, {crashes: true}},
		"a step of the clock": {{}, {stepsClock: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rose := false
			for seed := range uint64(shifts) {
				before, after := newShift(t, pair[0]), newShift(t, pair[1])
				for i, m := range shiftOf(seed) {
					before.do(m)
					if after.do(m); after.crashes {
						// Only a signer's answer has its label, so a crash shows once that is overdue.
						before.fleet.Advance(time.Hour)
						after.fleet.Advance(time.Hour)
					}
					for _, path := range shiftPaths {
						low, ranBefore := before.probe(path)
						high, ranAfter := after.probe(path)
						if !low.FlowsTo(high) || ranAfter && !ranBefore {
							t.Fatalf("seed %d, move %d: %s went from %s to %s, and may run: %t", seed, i, path, low, high, ranAfter)
						}
						rose = rose || low != high || ranBefore != ranAfter
					}
				}
			}
			if same := name == "dropping" || name == "review"; rose == same {
				t.Errorf("something rose: %t", rose)
			}
		})
	}
}

// shifts is how many scripts each property is tried on.
const shifts = 12

func TestOnlyWhatATaintedCallCouldHaveTouchedIsTaintedAndAllOfThatIsListed(t *testing.T) {
	t.Parallel()
	reached := map[bool]int{}
	for seed := range uint64(4 * shifts) {
		s := newShift(t, mishap{})
		for i, m := range shiftOf(seed) {
			s.do(m)
			info, err := s.engine.DescribeStore(t.Context(), "disk", "")
			s.fleet.Must(err)
			for _, path := range shiftPaths {
				listed := lattice.Bottom()
				for _, entry := range info.Entries {
					if overlaps(path, []string{entry.Path}) {
						listed = listed.Join(entry.Label)
					}
				}
				read := s.read(s.session(), onPaths("fs/read", path))
				if read != listed || !read.IsBottom() && !overlaps(path, s.touched) {
					t.Fatalf("seed %d, move %d: %s reads as %s, and is listed as %s; touched: %q", seed, i, path, read, listed, s.touched)
				}
				reached[read.IsBottom()]++
			}
		}
	}
	if min(reached[true], reached[false]) < 1000 {
		t.Errorf("clean and tainted reads: %v", reached)
	}
}
