package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// An Outlook is what a model can be told of a tool before it calls it. All of it
// comes from the policy and the trust file.
type Outlook struct {
	// Taints says that the tool's result has a taint, for some calls or for all.
	Taints bool
	// Held says that the policy keeps some results from the model.
	Held      bool
	Plannable bool
	// Tolerant names the arguments that tolerate more than the sink does. They
	// take tainted values by reference, and a plan can leave them open.
	Tolerant []string
}

// Outlook returns what can be told of a tool.
func (e *Engine) Outlook(tool string) (outlook Outlook) {
	m := e.moment()
	if sinks, listed := names.Lookup(m.policy.sinks, tool); listed {
		outlook.addSinks(sinks.rules)
	}
	if stated, listed := names.Lookup(m.policy.sources, tool); listed {
		outlook.addSources(stated.rules)
	} else {
		outlook.Taints = slices.ContainsFunc(m.floorsOf(tool), func(s source) bool { return hasTaints(s.Label) })
	}
	return outlook
}

// OverallOutlook combines the outlooks of all the policy's tools: a field is set if it is set for
// any. Held is also set if unlabeled results wait for review.
func (e *Engine) OverallOutlook() Outlook {
	overall := e.policy.Load().overall
	overall.Tolerant = slices.Clone(overall.Tolerant)
	return overall
}

func (p *loadedPolicy) overallOutlook() Outlook {
	outlook := Outlook{Held: p.Unlabeled == HoldForReview}
	for _, sinks := range p.sinks {
		outlook.addSinks(sinks.rules)
	}
	for _, stated := range p.sources {
		outlook.addSources(stated.rules)
	}
	return outlook
}

func (o *Outlook) addSinks(rules []*sinkRule) {
	for _, one := range rules {
		o.Held, o.Plannable = o.Held || one.Hold || one.HoldAuto, o.Plannable || one.Plannable
		o.Tolerant = distinctNames(append(o.Tolerant, one.tolerant()...)...)
	}
}

// tolerant returns the arguments that tolerate more than the sink does.
func (s *Sink) tolerant() (arguments []string) {
	for name := range s.Arguments {
		if s.Tolerates.Widen(s.Arguments[name].Tolerates).String() != s.Tolerates.String() {
			arguments = append(arguments, name)
		}
	}
	return arguments
}

func (o *Outlook) addSources(rules []*sourceRule) {
	for _, one := range rules {
		o.Held = o.Held || one.Hold || one.HoldAuto || one.Fields.items != nil
		o.Taints = o.Taints || hasTaints(one.Label)
	}
}

func hasTaints(label lattice.Label) bool {
	tags, stated := label.Taints()
	return !stated || len(tags) != 0
}

// maxHeldTools bounds a session's record.
const maxHeldTools = 64

// ErrTooManyHeldTools reports a call of [Session.HoldResults] past its limit of 64 tools.
var ErrTooManyHeldTools = errors.New("the session holds the results of too many tools")

// HoldResults treats these tools as HoldAuto for the rest of the session,
// whatever the policy says. It is for a model that wants to pass results on
// without being tainted by them. A call that passes a value on to a tolerant
// argument is then held too, since its result inherits the value's taints.
func (s *Session) HoldResults(ctx context.Context, tools ...string) error {
	if err := names.CheckAll(tools, names.CheckTool); err != nil {
		return err
	}
	return s.change(ctx, func(current *view) (*sessionRecord, error) {
		next := *current.sessionRecord
		if next.Held = distinctNames(slices.Concat(current.Held, tools)...); len(next.Held) > maxHeldTools {
			return nil, ErrTooManyHeldTools
		}
		return &next, nil
	})
}

// sessionHolds reports whether [Session.HoldResults] applies to the call.
func (d *decision) sessionHolds() bool {
	held := d.current.Held
	return slices.Contains(held, d.request.Tool) ||
		len(held) != 0 && len(d.arguments.references) != 0 && len(d.rule.sink.tolerant()) != 0
}
