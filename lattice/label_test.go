package lattice_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/lattice"
)

// The names are few, so that sets overlap, and some are prefixes of others.
var (
	someTags    = []string{"a", "a.b", "ab", "mail", "top", "web"}
	someReaders = []string{"al", "alice", "Alice", "TOP", "null", `zoë "z" <&>`, "**"}
)

var anyLabel = rapid.Custom(func(t *rapid.T) lattice.Label {
	kind := rapid.IntRange(0, 7).Draw(t, "kind")
	if kind == 7 {
		return lattice.Top()
	}
	label := tainted(rapid.SliceOfN(rapid.SampledFrom(someTags), 0, 4).Draw(t, "taints")...)
	if kind%2 == 0 {
		return label
	}
	return lattice.Must(label.OnlyFor(rapid.SliceOfN(rapid.SampledFrom(someReaders), 0, 6).Draw(t, "readers")...))
})

func tainted(tags ...string) lattice.Label { return lattice.Must(lattice.Bottom().WithTaints(tags...)) }

func onlyFor(readers ...string) lattice.Label {
	return lattice.Must(lattice.Bottom().OnlyFor(readers...))
}

// numbered returns count distinct names of this length.
func numbered(count, length int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprintf("%0*d", length, i)
	}
	return list
}

func TestLatticeLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := anyLabel.Draw(t, "a"), anyLabel.Draw(t, "b"), anyLabel.Draw(t, "c")
		ab := a.Join(b)
		for law, holds := range map[string]bool{
			"join is idempotent":        a.Join(a) == a,
			"join commutes":             ab == b.Join(a),
			"join associates":           ab.Join(c) == a.Join(b.Join(c)),
			"BOTTOM is the identity":    a.Join(lattice.Bottom()) == a,
			"TOP absorbs":               a.Join(lattice.Top()).IsTop(),
			"join is an upper bound":    a.FlowsTo(ab) && b.FlowsTo(ab),
			"join is the least one":     ab.FlowsTo(c) == (a.FlowsTo(c) && b.FlowsTo(c)),
			"order agrees with join":    a.FlowsTo(b) == (ab == b),
			"order is antisymmetric":    (a.FlowsTo(b) && b.FlowsTo(a)) == (a == b),
			"order is transitive":       a.FlowsTo(ab.Join(c)),
			"TOP is strictly above all": a.FlowsTo(lattice.Top()) && lattice.Top().FlowsTo(a) == a.IsTop(),
		} {
			if !holds {
				t.Errorf("broken: %s", law)
			}
		}
	})
}

func TestJoinUnitesTaintsAndIntersectsReaders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := anyLabel.Draw(t, "a"), anyLabel.Draw(t, "b")
		joined := a.Join(b)
		for _, tag := range someTags {
			if joined.HasTaint(tag) != (a.HasTaint(tag) || b.HasTaint(tag)) {
				t.Errorf("%v is wrong about the taint %s", joined, tag)
			}
		}
		for _, reader := range append([]string{"a stranger", "*", ""}, someReaders...) {
			if joined.ReadableBy(reader) != (a.ReadableBy(reader) && b.ReadableBy(reader)) {
				t.Errorf("%v is wrong about the reader %q", joined, reader)
			}
		}
	})
}

func TestZeroLabelIsTopToEveryQuestion(t *testing.T) {
	var zero lattice.Label
	_, stated := zero.Taints()
	_, public := zero.Readers()
	if !zero.IsTop() || zero.IsBottom() || stated || public || !zero.HasTaint("web") ||
		zero.ReadableBy("alice") || zero.ReadableBy("") {
		t.Errorf("the zero label answers as something other than TOP")
	}
	if !lattice.Must(zero.WithTaints("web")).IsTop() || !lattice.Must(zero.OnlyFor("alice")).IsTop() {
		t.Error("adding to TOP lowered it")
	}
}

func TestConstructorsFailAsTop(t *testing.T) {
	bottom := lattice.Bottom()
	for name, build := range map[string]func() (lattice.Label, error){
		"no taints":        func() (lattice.Label, error) { return lattice.New() },
		"empty tag":        func() (lattice.Label, error) { return lattice.New("web", " ") },
		"separator in tag": func() (lattice.Label, error) { return lattice.New("a\x00b") },
		"Kelvin sign":      func() (lattice.Label, error) { return lattice.New("\u212aey") },
		"star as reader":   func() (lattice.Label, error) { return bottom.OnlyFor("*") },
		"empty reader":     func() (lattice.Label, error) { return bottom.OnlyFor("") },
		"257 taints":       func() (lattice.Label, error) { return lattice.New(numbered(257, 3)...) },
		"1025 readers":     func() (lattice.Label, error) { return bottom.OnlyFor(numbered(1025, 4)...) },
		"64 KiB and one":   func() (lattice.Label, error) { return tainted("a").OnlyFor(numbered(1024, 64)...) },
	} {
		if label, err := build(); !errors.Is(err, lattice.ErrInvalid) || !label.IsTop() {
			t.Errorf("%s: got %.40v, %v", name, label, err)
		}
	}
}

func TestJoinPastALimitIsTop(t *testing.T) {
	for name, full := range map[string]lattice.Label{
		"taints": tainted(numbered(lattice.MaxTaints, 128)...),
		"bytes":  onlyFor(numbered(lattice.MaxReaders, 64)...),
	} {
		if full.Join(full) != full || full.IsTop() || !full.Join(tainted("z")).IsTop() {
			t.Errorf("the limit on %s is not exact", name)
		}
	}
}

func TestLabelsShareNothingWithTheCaller(t *testing.T) {
	given := []string{"bob", "alice", "bob"}
	label := lattice.Must(tainted(given...).OnlyFor(given...))
	if !slices.Equal(given, []string{"bob", "alice", "bob"}) {
		t.Errorf("the caller's list became %q", given)
	}
	tags, _ := label.Taints()
	readers, _ := label.Readers()
	given[0], tags[0], readers[0] = "eve", "eve", "eve"
	if got := label.String(); got != `{alice, bob} for ["alice" "bob"]` {
		t.Errorf("the label became %s", got)
	}
}

func TestStringEscapesReaders(t *testing.T) {
	if got := onlyFor("a\u202eb").String(); strings.ContainsRune(got, '\u202e') {
		t.Errorf("%q can reorder a terminal's text", got)
	}
}
