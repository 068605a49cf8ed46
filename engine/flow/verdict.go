package flow

import (
	"slices"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// A Gate is the sink that a call goes to, and who will see the call there.
type Gate struct {
	Tool   string
	SeenBy Viewers
	Groups Groups
}

// A Load is some of the data that a call carries, and what the sink tolerates of it.
type Load struct {
	Sources Sources
	Ceiling lattice.Ceiling
	// ByReference, Argument and ActedOn are copied to each [Offender].
	ByReference, ActedOn bool
	Argument             string
}

// A Verdict says whether some data fits a sink. It does if there is no offender.
type Verdict struct {
	// Label is the join of all the data, after releases.
	Label     lattice.Label
	Offenders []Offender
	// Released lists the declarations that lowered a label.
	Released []trust.ClaimID
}

// Reason returns the gravest reason of any offender, or nothing if there is none.
func (v Verdict) Reason() Reason {
	for _, reason := range []Reason{Top, ClaimRevoked, Tainted, Reader} {
		if slices.ContainsFunc(v.Offenders, func(o Offender) bool { return o.Reason == reason }) {
			return reason
		}
	}
	return ""
}

// Weigh finds the sources that do not fit. The error wraps [LookupFailed], and voids the verdict.
func (m Moment) Weigh(gate Gate, loads ...Load) (Verdict, error) {
	s := scale{moment: m, gate: gate, groups: memberships{Groups: gate.Groups}}
	s.verdict.Label = lattice.Bottom()
	for _, load := range loads {
		s.weigh(load)
	}
	return s.verdict, s.groups.err
}

// A scale is the work of one [Moment.Weigh].
type scale struct {
	moment  Moment
	gate    Gate
	groups  memberships
	verdict Verdict
}

func (s *scale) weigh(load Load) {
	joined, anyTop := lattice.Bottom(), false
	for i := range load.Sources {
		source := &load.Sources[i]
		at := s.moment.releaseAt(s.gate.Tool, source)
		joined, anyTop = joined.Join(at.label), anyTop || at.label.IsTop()
		s.verdict.Released = append(s.verdict.Released, at.by...)
		if s.gate.SeenBy.MayRead(load.Ceiling, at.label) {
			continue
		}
		if hidden := s.hiddenFrom(source, at.label); len(hidden) != 0 || !load.Ceiling.AdmitsFor(at.label, nil) {
			s.offend(load, source.Origin, at, hidden)
		}
	}
	// Labels that each fit can have more taints together than a label may hold.
	if joined.IsTop() && !anyTop && !load.Ceiling.ToleratesTop() {
		s.offend(load, Origin{}, released{why: verify.TooLarge}, nil)
	}
	s.verdict.Label = s.verdict.Label.Join(joined)
}

// hiddenFrom returns who would see a source and may not, given its label at the sink.
func (s *scale) hiddenFrom(source *Source, label lattice.Label) []string {
	if _, public := label.Readers(); public || label.IsTop() {
		return nil
	}
	if !s.gate.SeenBy.Named {
		return []string{capability.Everyone}
	}
	outsiders := s.groups.outsiders(s.gate.SeenBy, label)
	if len(outsiders) == 0 || source.Signed() {
		return outsiders
	}
	// The label joins what a rule said then with what it says now. A join compares only names,
	// so it drops a reader whom one side names through a group. Ask each side by itself.
	then := s.groups.outsiders(s.gate.SeenBy, source.Label)
	now := s.groups.outsiders(s.gate.SeenBy, s.moment.policy.States(source))
	return slices.DeleteFunc(outsiders, func(viewer string) bool {
		return !slices.Contains(then, viewer) && !slices.Contains(now, viewer)
	})
}

func (s *scale) offend(load Load, origin Origin, at released, hiddenFrom []string) {
	origin.Path = slices.Clone(origin.Path)
	taints, stated := at.label.Taints()
	o := Offender{
		Influence:   Influence{Origin: origin, Label: at.label, Why: at.why},
		ByReference: load.ByReference, Argument: load.Argument, ActedOn: load.ActedOn,
		Taints:     slices.DeleteFunc(taints, load.Ceiling.Tolerates),
		HiddenFrom: s.gate.SeenBy.concealed(hiddenFrom), RefusedClaims: at.refused,
	}
	switch {
	case !stated:
		o.Reason = Top
	case slices.ContainsFunc(at.refused, func(c RefusedClaim) bool { return c.Reason == capability.Revoked }):
		o.Reason = ClaimRevoked
	case len(o.Taints) != 0:
		o.Reason = Tainted
	default:
		o.Reason = Reader
	}
	s.verdict.Offenders = append(s.verdict.Offenders, o)
}
