package rule

import (
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// An Outlook is what a model can be told of a tool before it calls it. All of it
// comes from the policy and the trust file.
type Outlook struct {
	// Taints says that the tool's result has a taint, for some calls or for all.
	Taints bool
	// Held says that the policy keeps some results from the model.
	Held bool
	// Inherits says that a call can pass a tainted value by reference. Its result is then held.
	Inherits bool
	// Sifted says that the model gets only the JSON in which a result names its readers.
	Sifted bool
	// Fields says that the model may be shown some fields of a result that is held.
	Fields    bool
	Plannable bool
	// Tolerant names the arguments that tolerate more than the sink does. They
	// take tainted values by reference, and a plan can leave them open.
	Tolerant []string
	// ByReference names all the arguments that take tainted values by reference, so it includes those.
	ByReference []string
}

// Outlook returns what can be told of a tool.
func (p *Loaded) Outlook(tool string, m flow.Moment) (outlook Outlook) {
	if sinks, listed := names.Lookup(p.sinks, tool); listed {
		outlook.addSinks(sinks.rules)
	}
	outlook.Inherits = outlook.Inherits || p.AuditOnly
	if stated, listed := names.Lookup(p.statements, tool); listed {
		outlook.addStatements(stated.rules)
	} else {
		floor, _ := m.FloorsOf(tool).Label()
		outlook.Taints = flow.AddsTaint(floor, lattice.Bottom())
	}
	return outlook
}

// OverallOutlook combines the outlooks of all the policy's tools.
func (p *Loaded) OverallOutlook() Outlook {
	overall := p.overall
	overall.Tolerant, overall.ByReference = slices.Clone(overall.Tolerant), slices.Clone(overall.ByReference)
	return overall
}

func (p *Loaded) overallOutlook() Outlook {
	outlook := Outlook{Held: p.Unlabeled == HoldForReview}
	for _, sinks := range p.sinks {
		outlook.addSinks(sinks.rules)
	}
	for _, stated := range p.statements {
		outlook.addStatements(stated.rules)
	}
	return outlook
}

// ClosedBy names, in order, the sinks that tolerate the taints of known, and not those of gained.
func (p *Loaded) ClosedBy(gained, known lattice.Label) (closed []string) {
	if p.AuditOnly || !flow.AddsTaint(gained, known) {
		return nil
	}
	closes := func(one *sinkRule) bool {
		return !one.Deny && one.Tolerates.AdmitsFor(known, nil) && !one.Tolerates.AdmitsFor(gained, nil)
	}
	for name, sinks := range p.sinks {
		if slices.ContainsFunc(sinks.rules, closes) {
			closed = append(closed, name)
		}
	}
	return names.Distinct(closed...)
}

func (o *Outlook) addSinks(rules []*sinkRule) {
	for _, one := range rules {
		o.Held, o.Plannable = o.Held || one.Hold || one.HoldAuto, o.Plannable || one.Plannable
		o.Tolerant = names.Distinct(append(o.Tolerant, one.Tolerant()...)...)
		o.ByReference = names.Distinct(append(o.ByReference, one.wider(ArgumentRule.whenPassed)...)...)
		tolerant := one.Tolerates.String() != lattice.Ceiling{}.String()
		o.Inherits = o.Inherits || tolerant || one.Ask || one.Review || len(o.ByReference) != 0
	}
}

// Tolerant returns the arguments that tolerate more than the sink does.
func (s *Sink) Tolerant() []string { return s.wider(ArgumentRule.whenOpen) }

func (s *Sink) wider(admits func(ArgumentRule) lattice.Ceiling) (arguments []string) {
	for name := range s.Arguments {
		if s.Tolerates.Widen(admits(s.Arguments[name])).String() != s.Tolerates.String() {
			arguments = append(arguments, name)
		}
	}
	return arguments
}

func (o *Outlook) addStatements(rules []*statementRule) {
	for _, one := range rules {
		o.Sifted = o.Sifted || one.ReadersAt != ""
		o.Fields = o.Fields || one.Fields.items != nil && !one.Hold
		o.Held = o.Held || one.Hold || one.HoldAuto || o.Fields
		o.Taints = o.Taints || flow.AddsTaint(one.Label, lattice.Bottom())
	}
}
