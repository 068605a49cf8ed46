package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// A Policy says what its rules state today.
type Policy interface {
	// States returns the label that the rule which labelled s has now, or BOTTOM.
	States(s *Source) lattice.Label
}

// A Moment is the policy, the trust file and the time that one decision is made by.
// Two are equal, apart from Now, only if they give every source the same label.
type Moment struct {
	Now    time.Time
	policy Policy
	keys   *Keys
	fresh  bool
}

// At returns a moment.
func At(now time.Time, policy Policy, keys *Keys) Moment {
	return Moment{Now: now, policy: policy, keys: keys, fresh: keys.bundle.Fresh(now)}
}

// Bundle returns the trust file.
func (m Moment) Bundle() *trust.Bundle { return m.keys.bundle }

// LabelOf returns a source's label now, before any release. It is never below
// the label that the source came with. A retired signer's data keeps its label.
func (m Moment) LabelOf(s *Source) (label lattice.Label, why verify.Reason) {
	if s.Label.IsTop() {
		return lattice.Top(), cmp.Or(s.Reason, verify.Malformed)
	}
	added := lattice.Bottom()
	switch {
	case !s.Signed():
		added = m.policy.States(s)
	case !m.fresh:
		return lattice.Top(), verify.StaleTrust
	default:
		for id, tools := range s.signedTools() {
			key, enrolled := m.Bundle().Key(id)
			switch {
			case !enrolled:
				return lattice.Top(), verify.UnknownKey
			case m.revokes(s, id, key.Name):
				return lattice.Top(), verify.Revoked
			case slices.ContainsFunc(tools, func(tool string) bool { return !key.Permits(trust.Adapter, tool) }):
				return lattice.Top(), verify.NotPermitted
			}
			added = added.Join(key.Floor)
		}
	}
	if label = s.Label.Join(without(added, s.Waived)); label.IsTop() {
		why = verify.DeclaredTop
	}
	return label, why
}

// revokes reports whether one of a source's keys is revoked, or a revision that
// the source may be.
func (m Moment) revokes(s *Source, id keys.ID, adapter string) bool {
	if m.Bundle().KeyRevoked(id) {
		return true
	}
	if s.Folded == nil {
		return m.Bundle().RevisionRevoked(adapter, s.Origin.Revision)
	}
	revoked := m.keys.indexed().revoked[adapter]
	return revoked != 0 && revoked != s.Folded.Revoked
}

// Join returns the label of some data now, before any release.
func (m Moment) Join(all Sources) lattice.Label {
	joined := lattice.Bottom()
	for i := range all {
		label, _ := m.LabelOf(&all[i])
		joined = joined.Join(label)
	}
	return joined
}

// Describe returns what each source counts as now, and the join of them all.
func (m Moment) Describe(all Sources) (joined lattice.Label, influences []Influence) {
	joined = lattice.Bottom()
	for i := range all {
		label, why := m.LabelOf(&all[i])
		joined = joined.Join(label)
		influences = append(influences, Influence{
			Origin: all[i].Origin, Label: label, Why: why, Signers: all[i : i+1].Signers(),
		})
	}
	return joined, influences
}
