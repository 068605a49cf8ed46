package lattice_test

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/lattice"
)

var anyCeiling = rapid.Custom(func(t *rapid.T) lattice.Ceiling {
	if rapid.IntRange(0, 7).Draw(t, "kind") == 7 {
		return lattice.TolerateTop()
	}
	pattern := rapid.SampledFrom(append([]string{"a*", "*"}, someTags...))
	ceiling, err := lattice.Tolerate(rapid.SliceOfN(pattern, 0, 4).Draw(t, "patterns")...)
	if err != nil {
		t.Fatal(err)
	}
	return ceiling
})

func TestCeilingLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, d := anyCeiling.Draw(t, "c"), anyCeiling.Draw(t, "d")
		a, b := anyLabel.Draw(t, "a"), anyLabel.Draw(t, "b")
		viewers := rapid.SliceOfN(rapid.SampledFrom(someReaders), 0, 2).Draw(t, "viewers")
		tag := rapid.SampledFrom(someTags).Draw(t, "tag")
		for law, holds := range map[string]bool{
			"the zero ceiling admits only BOTTOM": lattice.Ceiling{}.Admits(a) == a.IsBottom(),
			"no pattern admits TOP":               c.AdmitsFor(lattice.Top(), viewers) == c.ToleratesTop(),
			"a join fits if both halves do":       c.Admits(a.Join(b)) == (c.Admits(a) && c.Admits(b)),
			"and likewise for viewers": c.AdmitsFor(a.Join(b), viewers) == (c.AdmitsFor(a, viewers) &&
				c.AdmitsFor(b, viewers)),
			"everyone is the widest audience": !c.Admits(a) || c.AdmitsFor(a, viewers),
			"widening is a union":             c.Widen(d).Tolerates(tag) == (c.Tolerates(tag) || d.Tolerates(tag)),
			"widening does not invent TOP":    c.Widen(d).ToleratesTop() == (c.ToleratesTop() || d.ToleratesTop()),
		} {
			if !holds {
				t.Errorf("broken: %s", law)
			}
		}
	})
}

func TestEveryViewerMustBeAReader(t *testing.T) {
	var ceiling lattice.Ceiling
	label := onlyFor("alice", "bob")
	if !ceiling.AdmitsFor(label, []string{"bob"}) || !ceiling.AdmitsFor(onlyFor(), []string{}) {
		t.Error("refused data that only its readers would see")
	}
	for _, stranger := range []string{"eve", "Bob", "*", "", "alice\x00bob"} {
		if ceiling.AdmitsFor(label, []string{"alice", stranger}) {
			t.Errorf("admitted for %q", stranger)
		}
	}
}

func TestABadPatternLeavesTheLowestCeiling(t *testing.T) {
	ceiling, err := lattice.Tolerate("web", "*mail")
	if !errors.Is(err, lattice.ErrInvalid) || ceiling.Admits(tainted("web")) {
		t.Errorf("got %v, %v", ceiling, err)
	}
}
