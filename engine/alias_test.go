package engine

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// printed looks at a value anew each time that it is printed.
type printed func() any

func (p printed) String() string { return fmt.Sprint(p()) }

// Each case returns a value, and something that must leave it as it is.
func TestNothingIsChangedThroughAnAlias(t *testing.T) {
	for name, setUp := range map[string]func() (kept any, change func()){
		"a question's arguments": func() (any, func()) {
			q := &Question{review: Review{Arguments: []byte(`{}`)}}
			return q, func() { clear(q.Arguments()) }
		},
		"a list": func() (any, func()) {
			fields := []rule.Field{{At: "/id"}}
			list := rule.ListOf(fields...)
			return printed(func() any { return list.All() }), func() { clear(fields); clear(list.All()) }
		},
		"choices": func() (any, func()) {
			patterns := []string{"a"}
			choices, _ := match.OneOf(patterns...)
			return choices, func() { clear(patterns); clear(choices.Patterns()) }
		},
		"hosts": func() (any, func()) {
			hosts, _ := match.HostIn("a.test")
			return hosts, func() { clear(hosts.Patterns()) }
		},
		"an agent": func() (any, func()) {
			given := &Agent{Name: "a", Sealer: new(envelope.Sealer), Accepts: []string{"b"}}
			kept, _ := given.checked()
			return kept.Accepts, func() { clear(given.Accepts) }
		},
		"a policy": func() (any, func()) {
			sink := Sink{Arguments: map[string]rule.ArgumentRule{"a": {}}, Entries: []string{"path"}}
			given := Policy{Sinks: map[string]Sink{"t": sink}, Sources: map[string]rule.Statement{"t": {}}}
			return given.Clone(), func() { clear(given.Sources); clear(sink.Arguments); clear(sink.Entries) }
		},
		"a plan's open names": func() (any, func()) {
			call := PlannedCall{Tool: "t", Open: []string{"b", "a"}}
			return call, func() { _, _ = newPlan(call) }
		},
		"the arguments that a plan is matched with": func() (any, func()) {
			given := pointer.Object{"body": []byte(`1`)}
			return given, func() { (&plan{Open: []string{"body"}}).differences(given, nil) }
		},
		"a clearance": func() (any, func()) {
			given := flow.Clearance{Reason: "looked", Entries: []string{"/a/./b"}, Taints: []string{"WEB", "mail"}}
			return given, func() { _, _ = checkClearance(given) }
		},
		"a value's declarations": func() (any, func()) {
			held := flow.Sources{{Declarations: []flow.Declaration{{Signed: []byte("a")}}}}
			return held, func() { held.Reworked() }
		},
		"what a store holds": func() (any, func()) {
			held := flow.Sources{{Stamp: flow.Stamp{Clock: "disk", Time: 2}}}
			return held, func() { held.Spared(flow.Stamp{Clock: "disk", Time: 1}); held.Stamped(flow.Stamp{}) }
		},
		"the taints waived in a store": func() (any, func()) {
			held := flow.Sources{{Label: lattice.Must(lattice.New("mail")), Waived: slices.Grow([]string{"web"}, 1)}}
			return held, func() {
				flow.Clearance{Taints: []string{"mail"}}.Keeps(held, flow.At(time.Time{}, new(rule.Loaded), new(flow.Keys)))
			}
		},
	} {
		kept, change := setUp()
		before := fmt.Sprint(kept)
		if change(); fmt.Sprint(kept) != before {
			t.Errorf("%s: %s became %v", name, before, kept)
		}
	}
}

func TestDamagedValueIsRefused(t *testing.T) {
	const parts = `"parts":[{"label":[],"content_type":"","size":2}]`
	if _, err := decodeHeld([]byte(`{` + parts + `,"inherited":[]}` + "\nab")); err != nil {
		t.Fatal(err)
	}
	for _, data := range []string{
		`{` + parts + `}` + "\nab",
		`{` + parts + `,"inherited":[]}` + "\na",
		`{` + parts + `,"inherited":[]}` + "\nabc",
		`{"parts":[{"size":-1}],"inherited":[]}` + "\n",
		`{"parts":[],"inherited":[]}` + "\n",
	} {
		if _, err := decodeHeld([]byte(data)); err == nil {
			t.Errorf("%q was accepted", data)
		}
	}
}
