package flow

import (
	"bytes"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

const (
	// maxSources bounds a context. Past it, the context is TOP.
	maxSources      = 4096
	maxDeclarations = 8
	maxHops         = 8
)

// A Source is an origin and the label that it came with. We keep sources, not
// one joined label, so that a later revocation can find what a key signed. Its
// JSON is a stored format, and the zero Source is TOP.
type Source struct {
	Origin Origin        `json:"origin"`
	Label  lattice.Label `json:"label"`
	// Reason is set if Label is TOP.
	Reason verify.Reason `json:"reason,omitempty"`
	// Rule is set if a policy stated Label: see [RuleName].
	Rule string `json:"rule,omitempty"`
	// Declarations holds those of the sanitizers that it passed, in order.
	Declarations []Declaration `json:"claims,omitempty"`
	// Folded takes the place of the origin's key and revision, if it stands for several.
	Folded *folding `json:"folded,omitempty"`
	// Tools is set if the source stands for several tools whose label Rule stated.
	Tools []string `json:"tools,omitempty"`
	// Waived lists the taints that a person cleared, which no floor or rule brings back.
	Waived []string `json:"waived,omitempty"`
	// Stamp is set only in a store, and only if programs alone wrote this source there. It is
	// when the first of them began.
	Stamp
}

// A Declaration is that of a sanitizer which some data has passed.
type Declaration struct {
	ID      trust.ClaimID `json:"id"`
	Lasting bool          `json:"lasting"`
	Signed  []byte        `json:"signed"`
	// Refused is set, and Signed is not, if it failed on the way in. It is kept
	// so that a denial can say why.
	Refused capability.Reason `json:"refused,omitempty"`
}

// TopSource returns a source that is TOP for this reason.
func TopSource(reason verify.Reason) Source { return Source{Reason: reason} }

// StatedSource returns a source whose label the runtime or a rule of the policy has stated.
func StatedSource(origin Origin, label lattice.Label, rule string) Source {
	stated := Source{Origin: origin, Label: label, Rule: rule}
	if label.IsTop() {
		stated.Reason = verify.DeclaredTop
	}
	return stated
}

// A RuleName says which rule stated a label.
type RuleName struct {
	// Policy is the name of the policy. It is empty in what earlier releases stored, which any may have stated.
	Policy string
	// Owner is the pattern of an entry, or the name of a store, and Part a case or a field of that.
	Owner, Part string
}

// String returns the name as a source stores it.
func (n RuleName) String() string { return n.Policy + "|" + n.Owner + " " + n.Part }

// StatedBy returns the name of the source's rule.
func (s *Source) StatedBy() (n RuleName) {
	n.Owner, n.Part, _ = strings.Cut(s.Rule, " ")
	if policy, owner, named := strings.Cut(n.Owner, "|"); named {
		n.Policy, n.Owner = policy, owner
	}
	return n
}

// sameFate reports whether every revocation or release that affects one source
// also affects the other.
func (s *Source) sameFate(other *Source) bool {
	return s.Origin.KeyID == other.Origin.KeyID && s.Origin.Tool == other.Origin.Tool &&
		s.Origin.Revision == other.Origin.Revision && s.Reason == other.Reason && s.Rule == other.Rule &&
		s.Folded.equal(other.Folded) && slices.Equal(s.Tools, other.Tools) && slices.Equal(s.Waived, other.Waived) &&
		slices.EqualFunc(s.Declarations, other.Declarations, Declaration.equal)
}

func (c Declaration) equal(other Declaration) bool { return bytes.Equal(c.Signed, other.Signed) }

// Sources is all that went into some data. It is never changed in place, since
// sessions and values share it.
type Sources []Source

// With returns the union. It leaves out a source that [Sources.Covers], so a
// context grows with its signers and taints, and not with its results.
func (ss Sources) With(added ...Source) Sources {
	ss = slices.Clip(ss)
	for _, s := range added {
		if len(ss) >= maxSources && !ss.Covers(&s) {
			s = TopSource(verify.TooLarge)
		}
		if !ss.Covers(&s) {
			ss = append(ss, s)
		}
	}
	return ss
}

// Covers reports whether s adds nothing, now or after any revocation: the sources
// that share its fate already have all of its label. It does not join those,
// which would cost more, and could overflow.
func (ss Sources) Covers(s *Source) bool {
	var kin []lattice.Label
	for i := range ss {
		if !ss[i].sameFate(s) || ss[i].earliest(s.Stamp) != ss[i].Stamp {
			continue
		}
		if user := ss[i].Origin.User; user != "" && user != s.Origin.User {
			continue // a rule that is restated could give the two different readers
		}
		if ss[i].Label == s.Label {
			return true
		}
		if !ss[i].Label.IsTop() {
			kin = append(kin, ss[i].Label)
		}
	}
	taints, stated := s.Label.Taints()
	if !stated || len(kin) == 0 {
		return false
	}
	for _, tag := range taints {
		if !slices.ContainsFunc(kin, func(l lattice.Label) bool { return l.HasTaint(tag) }) {
			return false
		}
	}
	return readersCovered(kin, s.Label)
}

// readersCovered reports whether everyone who may read all the labels in kin may also read label.
// The answer must hold whatever members the groups have.
func readersCovered(kin []lattice.Label, label lattice.Label) bool {
	if _, public := label.Readers(); public {
		return true
	}
	// common holds the readers that are shared by the labels in kin which name no group.
	var common []string
	narrowed := false
	hidden := func(reader string) bool { return !label.ReadableBy(reader) }
	for _, one := range kin {
		switch readers, public := one.Readers(); {
		case public:
		case !slices.ContainsFunc(readers, hidden):
			return true
		case slices.ContainsFunc(readers, isGroup): // another name may stand for the same person
		case narrowed:
			common = slices.DeleteFunc(common, func(reader string) bool { return !one.ReadableBy(reader) })
		default:
			common, narrowed = readers, true
		}
	}
	return narrowed && !slices.ContainsFunc(common, hidden)
}

// Label returns the join of the labels as they came in.
func (ss Sources) Label() (label lattice.Label, why verify.Reason) {
	label = lattice.Bottom()
	for i := range ss {
		if ss[i].Label.IsTop() {
			return lattice.Top(), ss[i].Reason
		}
		label = label.Join(ss[i].Label)
	}
	if label.IsTop() {
		why = verify.TooLarge
	}
	return label, why
}

// Changed returns a copy, with change applied to each source.
func (ss Sources) Changed(change func(*Source)) Sources {
	changed := slices.Clone(ss)
	for i := range changed {
		change(&changed[i])
	}
	return changed
}

// Reworked returns the sources of something made from the data, which is no
// longer a sanitizer's exact output: only lasting declarations still hold.
func (ss Sources) Reworked() Sources {
	return ss.Changed(func(s *Source) {
		s.Declarations = slices.DeleteFunc(slices.Clone(s.Declarations),
			func(c Declaration) bool { return !c.Lasting })
	})
}

// Declared returns the sources of a sanitizer's output.
func (ss Sources) Declared(c Declaration) Sources {
	return ss.Changed(func(s *Source) {
		if !slices.ContainsFunc(s.Declarations, c.equal) {
			s.Declarations = appendLatest(s.Declarations, c, maxDeclarations)
		}
	})
}

// Through notes that the data has crossed a tool, a store or a session, for explanations.
func (ss Sources) Through(hop string) Sources {
	return ss.Changed(func(s *Source) { s.Origin = s.Origin.Through(hop) })
}

// Through adds a hop to the origin's path.
func (o Origin) Through(hop string) Origin {
	o.Path = appendLatest(o.Path, hop, maxHops)
	return o
}

func appendLatest[T Declaration | string](list []T, next T, limit int) []T {
	return append(slices.Clip(list[max(0, len(list)+1-limit):]), next)
}

// readersOf returns a label's readers, without its taints. Nobody may read TOP.
func readersOf(label lattice.Label) lattice.Label {
	readers, public := label.Readers()
	if public {
		return lattice.Bottom()
	}
	narrowed, _ := lattice.Bottom().OnlyFor(readers...) // on error it is TOP
	return narrowed
}

// Lasting returns the label that the data will have at every sink from now on. It leaves
// out what a declaration may release, or a changed trust file could lift.
func (ss Sources) Lasting() lattice.Label {
	joined := lattice.Bottom()
	for i := range ss {
		if len(ss[i].Declarations) == 0 {
			joined = joined.Join(ss[i].Label)
		}
	}
	return joined
}

// AddsTaint reports whether label has a taint that known lacks.
func AddsTaint(label, known lattice.Label) bool {
	tags, stated := label.Taints()
	unknown := func(tag string) bool { return !known.HasTaint(tag) }
	return !known.IsTop() && (!stated || slices.ContainsFunc(tags, unknown))
}
