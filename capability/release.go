package capability

import (
	"slices"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// A Release is what a declaration does at one sink, at one moment. The zero
// Release does nothing.
type Release struct {
	removes, addsReaders []string
	unlabeled            bool
}

// At checks the declaration against the current bundle, and returns what it
// releases at sink: as much of its terms as its authority may grant. The error
// is a [Reason].
func (d Declaration) At(sink string, bundle *trust.Bundle, now time.Time) (Release, error) {
	c := &d.claims
	authority, err := use{
		id: c.ID, signer: d.signer, role: trust.Authority, pin: c.Pin,
		sink: sink, namesSink: names.MatchAny(c.Sinks, sink),
		start: c.NotBefore.Time(), end: c.Expires.Time(),
	}.check(bundle, now)
	if err != nil {
		return Release{}, err
	}
	return Release{
		removes:     within(authority.Removes, c.Removes),
		addsReaders: within(authority.AddsReaders, c.AddsReaders),
		// Unlabeled input may have had any taint.
		unlabeled: c.Unlabeled && slices.Contains(authority.Removes, names.Wildcard),
	}, nil
}

func within(patterns, list []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(name string) bool { return !names.MatchAny(patterns, name) })
}

// Apply returns the label that a sanitizer's input has once released. TOP
// stays TOP.
func (r Release) Apply(input lattice.Label) lattice.Label {
	taints, stated := input.Taints()
	if !stated {
		return input
	}
	kept := slices.DeleteFunc(taints, func(tag string) bool { return slices.Contains(r.removes, tag) })
	released, err := lattice.Bottom().WithTaints(kept...)
	if readers, public := input.Readers(); err == nil && !public && !slices.Contains(r.addsReaders, Everyone) {
		released, err = released.OnlyFor(append(readers, r.addsReaders...)...)
	}
	if err != nil {
		return input // too many readers to hold
	}
	return released
}

// ApplyToAbsent returns the label of an input that came with no envelope. It
// is TOP unless the declaration takes unlabeled input.
func (r Release) ApplyToAbsent() lattice.Label {
	if !r.unlabeled {
		return lattice.Top()
	}
	return r.Apply(lattice.Must(lattice.Bottom().OnlyFor()))
}
