package rule

import (
	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/lattice"
)

// A Result is the part of a rule that applies once the call has gone out.
// It is stored with a suspended call.
type Result struct {
	// Stated is nil for a tool that must send an envelope.
	Stated *Stated `json:"stated,omitempty"`
	// Unlabeled is Refetch only if the tool may be called again.
	Unlabeled Quarantine `json:"unlabeled"`
	Hold      Holding    `json:"hold"`
	Stores    Stores     `json:"stores,omitzero"`
}

func (r *Result) applyStatements(possible []*statementRule, user string) {
	r.Stated = statedBy(possible, user)
	for _, one := range possible {
		r.Hold = max(r.Hold, holdingOf(one.Hold, one.HoldAuto || one.Fields.items != nil))
	}
}

// ForbidRefetch is for a call that must not be sent twice.
func (r *Result) ForbidRefetch() {
	if r.Unlabeled == Refetch {
		r.Unlabeled = Drop
	}
}

// A Holding is how much of a result is kept from the model. The greater is stricter.
type Holding int

// The holdings.
const (
	HoldNothing Holding = iota
	HoldNewTaints
	HoldAll
)

func holdingOf(all, auto bool) Holding {
	switch {
	case all:
		return HoldAll
	case auto:
		return HoldNewTaints
	}
	return HoldNothing
}

// Stated is what the policy states in place of an envelope.
type Stated struct {
	// Labels has one for each rule that might apply.
	Labels             []StatedLabel `json:"labels"`
	RequireAnnotations bool          `json:"require_annotations"`
	// These are not stored, so a call that is resumed has none, which is the stricter.
	WaiveAnnotations                             bool          `json:"-"`
	ErrorLabel, UnannotatedLabel, PrivateReaders lattice.Label `json:"-"`
	// Fields is the digest of the fields, if all those rules have the same.
	Fields string `json:"fields,omitempty"`
	// User is whom "$user" stands for. The labels already have that name.
	User      string      `json:"user,omitempty"`
	ReadersAt []ReadersAt `json:"readers_at,omitempty"`
}

// Awaited reports whether the result's label cannot be known until it comes. That is so if none is stated.
func (s *Stated) Awaited() bool { return s == nil || s.RequireAnnotations || s.ReadersAt != nil }

// A StatedLabel is a label, and the rule that stated it, if one did.
type StatedLabel struct {
	Label lattice.Label `json:"label"`
	Rule  string        `json:"rule,omitempty"`
}

func statedBy(rules []*statementRule, user string) *Stated {
	stated, strictest := &Stated{Fields: rules[0].fieldsDigest, User: user}, rules[0].Statement
	for _, rule := range rules {
		stated.Labels = append(stated.Labels, StatedLabel{Label: ForUser(rule.Label, user), Rule: rule.recorded})
		if rule.ReadersAt != "" {
			stated.ReadersAt = append(stated.ReadersAt, ReadersAt{At: rule.ReadersAt, Also: rule.ReadersAlso.All()})
		}
		strictest.tighten(&rule.Statement)
		if rule.fieldsDigest != stated.Fields {
			stated.Fields = ""
		}
	}
	stated.RequireAnnotations, stated.WaiveAnnotations = strictest.RequireAnnotations, strictest.WaiveAnnotations
	stated.ErrorLabel = ForUser(strictest.ErrorLabel, user)
	stated.UnannotatedLabel = ForUser(strictest.UnannotatedLabel, user)
	stated.PrivateReaders = ForUser(strictest.PrivateReaders, user)
	return stated
}

// tighten takes the stricter of the two labels, and of each key for annotations.
func (s *Statement) tighten(other *Statement) {
	s.Label, s.ErrorLabel = s.Label.Join(other.Label), s.ErrorLabel.Join(other.ErrorLabel)
	s.UnannotatedLabel = s.UnannotatedLabel.Join(other.UnannotatedLabel)
	s.PrivateReaders = s.PrivateReaders.Join(other.PrivateReaders)
	s.RequireAnnotations = s.RequireAnnotations || other.RequireAnnotations
	s.WaiveAnnotations = s.WaiveAnnotations && other.WaiveAnnotations
}

// Join returns the join of the labels. With none, it is TOP.
func Join(labels []StatedLabel) lattice.Label {
	if len(labels) == 0 {
		return lattice.Top()
	}
	joined := lattice.Bottom()
	for _, one := range labels {
		joined = joined.Join(one.Label)
	}
	return joined
}

// StatementFor returns what the policy states of one call's result, for a program
// that has no session, such as one that signs for a tool. The statement has no
// cases left: where one is undecided, it has the strictest of their keys.
func (p Policy) StatementFor(tool string, arguments []byte) (stated Statement, listed bool) {
	entry, listed := p.Statement(tool)
	if !listed {
		return Statement{}, false
	}
	sink, _ := p.Sink(tool)
	given := match.Arguments{Paths: p.pathStyle(&sink, nil)}
	if json.Unmarshal(arguments, &given.ByName) != nil {
		given.ByName = nil // every case is then undecided
	}
	b := branchesOf(entry)
	rules := b.choose(&given)
	stated, stated.Cases = rules[0].Statement, List[StatementCase]{}
	for _, rule := range rules[1:] {
		stated.tighten(&rule.Statement)
		stated.Hold, stated.HoldAuto = stated.Hold || rule.Hold, stated.HoldAuto || rule.HoldAuto
		if shortDigest(&rule.Fields) != shortDigest(&stated.Fields) {
			stated.Fields = List[Field]{}
		}
	}
	return stated, true
}

// View returns the fields of a JSON result that have no taints but those of upTo,
// and their label. The rest is replaced by references into the value named id.
// The statement must come from [Policy.StatementFor]. The view is nil, and its label
// TOP, if the result is not JSON or none of it can be shown.
func (s Statement) View(result []byte, id string, limit int, upTo lattice.Label) (view []byte, label lattice.Label) {
	if s.Label.IsTop() || s.Cases.items != nil {
		return nil, lattice.Top()
	}
	view, shown := newFieldRules(s.Fields).view(result, id, limit, upTo)
	if view == nil {
		return nil, lattice.Top()
	}
	label = lattice.Bottom()
	for _, field := range shown {
		label = label.Join(flow.OfField(field.label, s.Label))
	}
	return view, label
}
