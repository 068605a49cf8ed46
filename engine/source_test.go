package engine

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

func TestTooManySourcesIsTop(t *testing.T) {
	full := make(sources, maxSources)
	for i := range full {
		full[i] = source{Origin: Origin{Tool: strconv.Itoa(i)}, Label: lattice.Bottom()}
	}
	if same := full.with(full[0]); len(same) != maxSources {
		t.Errorf("a source that was there already made %d", len(same))
	}
	over := full.with(source{Label: lattice.Bottom()}, source{Origin: Origin{Tool: "another"}, Label: lattice.Bottom()})
	if label, why := over.label(); len(over) != maxSources+1 || !label.IsTop() || why != verify.TooLarge {
		t.Errorf("%d sources, labelled %v (%s)", len(over), label, why)
	}
}

func TestOverflowedJoinCoversNothing(t *testing.T) {
	var all sources
	for i := range lattice.MaxTaints + 2 {
		all = all.with(source{Label: lattice.Must(lattice.New(strconv.Itoa(i)))})
	}
	if len(all) != lattice.MaxTaints+2 {
		t.Errorf("kept %d sources", len(all))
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
		var all sources
		joined := lattice.Bottom()
		for _, l := range rapid.SliceOfN(label, 1, 4).Draw(t, "known") {
			all, joined = append(all, source{Label: l}), joined.Join(l)
		}
		added := source{Label: label.Draw(t, "added")}
		if all.covers(&added) != added.Label.FlowsTo(joined) || all.covers(&source{}) || (sources{{}}).covers(&added) {
			t.Fatalf("%v against %v", added.Label, joined)
		}
	})
}

func TestOverflowedJoinGivesItsReason(t *testing.T) {
	var all sources
	for i := range lattice.MaxTaints + 1 {
		all = append(all, source{Label: lattice.Must(lattice.New(strconv.Itoa(i)))})
	}
	if label, why := all.label(); !label.IsTop() || why != verify.TooLarge {
		t.Errorf("got %v (%s)", label, why)
	}
}
