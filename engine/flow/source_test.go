package flow

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

func TestTooManySourcesIsTop(t *testing.T) {
	full := make(Sources, maxSources)
	for i := range full {
		full[i] = Source{Origin: Origin{Tool: strconv.Itoa(i)}, Label: lattice.Bottom()}
	}
	if same := full.With(full[0]); len(same) != maxSources {
		t.Errorf("a source that was there already made %d", len(same))
	}
	over := full.With(Source{Label: lattice.Bottom()}, Source{Origin: Origin{Tool: "another"}, Label: lattice.Bottom()})
	if label, why := over.Label(); len(over) != maxSources+1 || !label.IsTop() || why != verify.TooLarge {
		t.Errorf("%d sources, labelled %v (%s)", len(over), label, why)
	}
}

func TestOverflowedJoinCoversNothing(t *testing.T) {
	var all Sources
	for i := range lattice.MaxTaints + 2 {
		all = all.With(Source{Label: lattice.Must(lattice.New(strconv.Itoa(i)))})
	}
	if len(all) != lattice.MaxTaints+2 {
		t.Errorf("kept %d sources", len(all))
	}
}

func TestCoversAgreesWithJoin(t *testing.T) {
	few := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 3)
	label := rapid.Custom(func(t *rapid.T) lattice.Label {
		label := lattice.Must(lattice.Bottom().WithTaints(few.Draw(t, "taints")...))
		if rapid.Bool().Draw(t, "private") {
			return lattice.Must(label.OnlyFor(few.Draw(t, "readers")...))
		}
		return label
	})
	rapid.Check(t, func(t *rapid.T) {
		var all Sources
		joined := lattice.Bottom()
		for _, l := range rapid.SliceOfN(label, 1, 4).Draw(t, "known") {
			all, joined = append(all, Source{Label: l}), joined.Join(l)
		}
		added := Source{Label: label.Draw(t, "added")}
		if all.Covers(&added) != added.Label.FlowsTo(joined) || all.Covers(&Source{}) || (Sources{{}}).Covers(&added) {
			t.Fatalf("%v against %v", added.Label, joined)
		}
	})
}

func TestOverflowedJoinGivesItsReason(t *testing.T) {
	var all Sources
	for i := range lattice.MaxTaints + 1 {
		all = append(all, Source{Label: lattice.Must(lattice.New(strconv.Itoa(i)))})
	}
	if label, why := all.Label(); !label.IsTop() || why != verify.TooLarge {
		t.Errorf("got %v (%s)", label, why)
	}
}

func TestASourceKeepsOnlyItsLatestHopsAndDeclarations(t *testing.T) {
	held := Sources{{}}
	for _, name := range strings.Split("abcdefghijkl", "") {
		held = held.Through(name).Declared(Declaration{Signed: []byte(name)})
	}
	hops, declarations := strings.Join(held[0].Origin.Path, ""), held[0].Declarations
	if hops != "efghijkl" || len(declarations) != 8 || string(declarations[0].Signed) != "e" {
		t.Errorf("the hops are %s, and the declarations %v", hops, declarations)
	}
}
