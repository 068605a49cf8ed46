package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// Each case returns a value, and something that must leave it as it is.
func TestNothingIsChangedThroughAnAlias(t *testing.T) {
	for name, setUp := range map[string]func() (kept any, change func()){
		"a question's arguments": func() (any, func()) {
			q := &Question{arguments: []byte(`{}`)}
			return q, func() { clear(q.Arguments()) }
		},
		"a list": func() (any, func()) {
			fields := []Field{{At: "/id"}}
			list := ListOf(fields...)
			return list.items, func() { clear(fields); clear(list.All()) }
		},
		"choices": func() (any, func()) {
			patterns := []string{"a"}
			choices, _ := OneOf(patterns...)
			return choices, func() { clear(patterns); clear(choices.Patterns()) }
		},
		"hosts": func() (any, func()) {
			hosts, _ := HostIn("a.test")
			return hosts, func() { clear(hosts.Patterns()) }
		},
		"an agent": func() (any, func()) {
			given := &Agent{Name: "a", Sealer: new(envelope.Sealer), Accepts: []string{"b"}}
			kept, _ := given.checked()
			return kept.Accepts, func() { clear(given.Accepts) }
		},
		"a policy": func() (any, func()) {
			sink := Sink{Arguments: map[string]ArgumentRule{"a": {}}, Entries: []string{"path"}}
			given := Policy{Sinks: map[string]Sink{"t": sink}, Sources: map[string]Source{"t": {}}}
			return given.clone(), func() { clear(given.Sources); clear(sink.Arguments); clear(sink.Entries) }
		},
		"a plan's open names": func() (any, func()) {
			call := PlannedCall{Tool: "t", Open: []string{"b", "a"}}
			return call, func() { _, _ = newPlan(call) }
		},
		"the arguments that a plan is matched with": func() (any, func()) {
			given := pointer.Object{"body": []byte(`1`)}
			return given, func() { (&plan{Open: []string{"body"}}).matches(given, nil) }
		},
		"a clearance": func() (any, func()) {
			given := Clearance{Reason: "looked", Entries: []string{"/a/./b"}, Taints: []string{"WEB", "mail"}}
			return given, func() { _, _ = given.checked() }
		},
		"a value's declarations": func() (any, func()) {
			held := sources{{Declarations: []declarationRef{{Signed: []byte("a")}}}}
			return held, func() { held.reworked() }
		},
		"what a store holds": func() (any, func()) {
			held := sources{{Written: 2, Origin: Origin{Stored: StoredAt{Store: "disk"}}}}
			return held, func() {
				moment{}.inherit([]finding{{sources: held}}, time.Unix(0, 1))
				held.notFromStores()
			}
		},
		"what a write reads": func() (any, func()) {
			reading := func(path string) storeWrite {
				return storeWrite{Reads: []storePlace{{Store: "disk", Paths: []string{path}}}}
			}
			first := reading("/a")
			return first, func() { first.joined(reading("/b")) }
		},
		"the taints waived in a store": func() (any, func()) {
			held := sources{{Label: lattice.Must(lattice.New("mail")), Waived: slices.Grow([]string{"web"}, 1)}}
			return held, func() { Clearance{Taints: []string{"mail"}}.keptOf(held, moment{policy: new(loadedPolicy)}) }
		},
	} {
		kept, change := setUp()
		before := fmt.Sprint(kept)
		if change(); fmt.Sprint(kept) != before {
			t.Errorf("%s: %s became %v", name, before, kept)
		}
	}
}

func TestASourceKeepsOnlyItsLatestHopsAndDeclarations(t *testing.T) {
	held := sources{{}}
	for _, name := range strings.Split("abcdefghijkl", "") {
		held = held.through(name).declared(declarationRef{Signed: []byte(name)})
	}
	hops, declarations := strings.Join(held[0].Origin.Path, ""), held[0].Declarations
	if hops != "efghijkl" || len(declarations) != 8 || string(declarations[0].Signed) != "e" {
		t.Errorf("the hops are %s, and the declarations %v", hops, declarations)
	}
}
