package engine

import (
	"bytes"
	"slices"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// Why data is TOP, besides the reasons of the verify package.
const (
	// UnknownSession is the context of a session that was never made, has
	// ended, or has expired.
	UnknownSession verify.Reason = "unknown-session"
	// UnknownValue is a reference to nothing that the session may use.
	UnknownValue verify.Reason = "unknown-value"
)

const (
	// maxSources bounds a context. Past it, the context is TOP.
	maxSources      = 4096
	maxDeclarations = 8
	maxHops         = 8
)

// An Origin is a result that some data came from.
type Origin struct {
	// Result is the id that the result was given on the way in.
	Result string `json:"result,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Peer   string `json:"peer,omitempty"`
	// Signer, KeyID and Revision are set if the result was verified.
	Signer   string  `json:"signer,omitempty"`
	KeyID    keys.ID `json:"kid,omitzero"`
	Revision string  `json:"revision,omitempty"`
	// Path lists the latest tools, stores and sessions that the data crossed.
	Path []string `json:"path,omitempty"`
	// Stored is set if the data was read from a store.
	Stored StoredAt `json:"stored,omitzero"`
}

// A source is an origin and the label that it came with. We keep sources, not
// one joined label, so that a later revocation can find what a key signed.
type source struct {
	Origin Origin        `json:"origin"`
	Label  lattice.Label `json:"label"`
	// Reason is set if Label is TOP.
	Reason verify.Reason `json:"reason,omitempty"`
	// Rule names the entry, case or field of the policy that stated Label, if one did.
	Rule string `json:"rule,omitempty"`
	// Declarations holds those of the sanitizers that it passed, in order.
	Declarations []declarationRef `json:"claims,omitempty"`
	// Folded takes the place of the origin's key and revision, if it stands for several.
	Folded *folding `json:"folded,omitempty"`
	// Tools is set if the source stands for several tools whose label Rule stated.
	Tools []string `json:"tools,omitempty"`
	// Waived lists the taints that a person cleared, which no floor or rule brings back.
	Waived []string `json:"waived,omitempty"`
	// Written is set only in a store. It is when the earliest write of this source
	// began, in nanoseconds since 1970.
	Written int64 `json:"written,omitzero"`
}

// A declarationRef is the declaration of a sanitizer that some data passed.
type declarationRef struct {
	ID      trust.ClaimID `json:"id"`
	Lasting bool          `json:"lasting"`
	Signed  []byte        `json:"signed"`
	// Refused is set, and Signed is not, if it failed on the way in. It is kept
	// so that a denial can say why.
	Refused capability.Reason `json:"refused,omitempty"`
}

func topSource(reason verify.Reason) source { return source{Reason: reason} }

func statedSource(origin Origin, label lattice.Label, rule string) source {
	stated := source{Origin: origin, Label: label, Rule: rule}
	if label.IsTop() {
		stated.Reason = verify.DeclaredTop
	}
	return stated
}

// sameFate reports whether every revocation or release that affects one source
// also affects the other.
func (s *source) sameFate(other *source) bool {
	return s.Origin.KeyID == other.Origin.KeyID && s.Origin.Tool == other.Origin.Tool &&
		s.Origin.Revision == other.Origin.Revision && s.Reason == other.Reason && s.Rule == other.Rule &&
		s.Folded.equal(other.Folded) && slices.Equal(s.Tools, other.Tools) && slices.Equal(s.Waived, other.Waived) &&
		slices.EqualFunc(s.Declarations, other.Declarations, declarationRef.equal)
}

func (c declarationRef) equal(other declarationRef) bool { return bytes.Equal(c.Signed, other.Signed) }

// sources is never changed in place, since sessions and values share it.
type sources []source

// with returns the union. A source is left out if those of the same fate
// already cover its label, so a context grows with its signers and taints, and
// not with its results. The first of each fate is kept even if it is clean.
func (ss sources) with(added ...source) sources {
	ss = slices.Clip(ss)
	for _, s := range added {
		if len(ss) >= maxSources && !ss.covers(&s) {
			s = topSource(verify.TooLarge)
		}
		if !ss.covers(&s) {
			ss = append(ss, s)
		}
	}
	return ss
}

// covers reports whether s is at or below the join of those of the same fate.
// It does not make that join, which would cost more, and could overflow.
func (ss sources) covers(s *source) bool {
	var kin []lattice.Label
	for i := range ss {
		if !ss[i].sameFate(s) || ss[i].Written > s.Written {
			continue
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

// label returns the join of the labels as they came in.
func (ss sources) label() (label lattice.Label, why verify.Reason) {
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

func (ss sources) changed(change func(*source)) sources {
	changed := slices.Clone(ss)
	for i := range changed {
		change(&changed[i])
	}
	return changed
}

// reworked returns the sources of something made from the data, which is no
// longer a sanitizer's exact output: only lasting declarations still hold.
func (ss sources) reworked() sources {
	return ss.changed(func(s *source) {
		s.Declarations = slices.DeleteFunc(slices.Clone(s.Declarations),
			func(c declarationRef) bool { return !c.Lasting })
	})
}

// declared returns the sources of a sanitizer's output.
func (ss sources) declared(c declarationRef) sources {
	return ss.changed(func(s *source) {
		if !slices.ContainsFunc(s.Declarations, c.equal) {
			s.Declarations = appendLatest(s.Declarations, c, maxDeclarations)
		}
	})
}

// through notes a hop, for explanations.
func (ss sources) through(hop string) sources {
	return ss.changed(func(s *source) { s.Origin.Path = appendLatest(s.Origin.Path, hop, maxHops) })
}

func appendLatest[T declarationRef | string](list []T, next T, limit int) []T {
	return append(slices.Clip(list[max(0, len(list)+1-limit):]), next)
}
