package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// A moment is the policy, the bundle and the time that one decision is made by.
type moment struct {
	policy  *loadedPolicy
	bundle  *trust.Bundle
	signers *signerIndex
	now     time.Time
	fresh   bool
}

func (e *Engine) moment() moment {
	bundle, now := e.config.Trust.Bundle(), e.config.Now()
	return moment{
		policy:  e.policy.Load(),
		bundle:  bundle,
		signers: e.signersOf(bundle),
		now:     now,
		fresh:   bundle.Fresh(now),
	}
}

// labelOf returns a source's label now, before any release. It is never below
// the label that the source came with. A retired signer's data keeps its label.
func (m moment) labelOf(s *source) (label lattice.Label, why verify.Reason) {
	if s.Label.IsTop() {
		return lattice.Top(), cmp.Or(s.Reason, verify.Malformed)
	}
	added := lattice.Bottom()
	switch {
	case !s.isSigned():
		added = m.policy.states(s)
	case !m.fresh:
		return lattice.Top(), verify.StaleTrust
	default:
		for id, tools := range s.signedTools() {
			key, enrolled := m.bundle.Key(id)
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
	return raised(s.Label, without(added, s.Waived))
}

// revokes reports whether one of a source's keys is revoked, or a revision that
// the source may be.
func (m moment) revokes(s *source, id keys.ID, adapter string) bool {
	if m.bundle.KeyRevoked(id) {
		return true
	}
	if s.Folded == nil {
		return m.bundle.RevisionRevoked(adapter, s.Origin.Revision)
	}
	revoked := m.signers.built().revoked[adapter]
	return revoked != 0 && revoked != s.Folded.Revoked
}

// describe returns what each source counts as now, and the join of them all.
func (m moment) describe(all sources) (joined lattice.Label, influences []Influence) {
	joined = lattice.Bottom()
	for i := range all {
		label, why := m.labelOf(&all[i])
		joined = joined.Join(label)
		influences = append(influences, Influence{Origin: all[i].Origin, Label: label, Why: why})
	}
	return joined, influences
}

// without returns a label less some taints. TOP stays TOP.
func without(label lattice.Label, tags []string) lattice.Label {
	if len(tags) == 0 || label.IsTop() {
		return label
	}
	kept, _ := label.Taints()
	kept = slices.DeleteFunc(kept, func(tag string) bool { return slices.Contains(tags, tag) })
	// Removing taints cannot pass a limit. If this failed anyway, the label would be TOP.
	label, _ = readersOf(label).WithTaints(kept...)
	return label
}

func raised(came, floor lattice.Label) (label lattice.Label, why verify.Reason) {
	if label = came.Join(floor); label.IsTop() {
		why = verify.DeclaredTop
	}
	return label, why
}
