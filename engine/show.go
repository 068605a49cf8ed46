package engine

import (
	"context"
	"slices"

	"github.com/labelseal/labelseal/lattice"
)

// The content types of what [Call.RunAndRead] gives in place of held content.
const (
	// ReferenceType is that of a part whose content is a reference, as text.
	ReferenceType = "application/vnd.labelseal.reference"
	// ViewType is that of a JSON result in which references replace the held fields.
	ViewType = "application/vnd.labelseal.view+json"
)

// A holding is how much of a result is kept from the model. The greater is stricter.
type holding int

const (
	holdNothing holding = iota
	holdNewTaints
	holdAll
)

func holdingOf(all, auto bool) holding {
	switch {
	case all:
		return holdAll
	case auto:
		return holdNewTaints
	}
	return holdNothing
}

// Holds reports whether the call's rule may keep some of the result from the
// model. A runtime should then pass on nothing of its progress but that time passes.
func (c *Call) Holds() bool { return c.intake.Rule.Hold != holdNothing }

// taints is a label whose readers are ignored.
type taints struct{ label lattice.Label }

func taintsIn(label lattice.Label) taints { return taints{label} }

// cover reports whether every taint of label is among these.
func (t taints) cover(label lattice.Label) bool {
	tags, stated := label.Taints()
	other := func(tag string) bool { return !t.label.HasTaint(tag) }
	return t.label.IsTop() || stated && !slices.ContainsFunc(tags, other)
}

// lastingTaints returns the taints that a context will have at every sink from now on. It leaves
// out those that a declaration may release, or that a changed trust file could lift.
func (ss sources) lastingTaints() taints {
	joined := lattice.Bottom()
	for i := range ss {
		if len(ss[i].Declarations) == 0 {
			joined = joined.Join(ss[i].Label)
		}
	}
	return taints{joined}
}

// A showing decides what the model is given of one result.
type showing struct {
	*intake
	result *held
	moment moment
	known  taints
}

// show returns as much of a result as its rule lets the model see, and holds the rest.
func (in *intake) show(ctx context.Context, result *held) (Content, error) {
	s, id := showing{intake: in, result: result}, result.Origin.Result
	if in.Rule.Hold == holdNothing {
		return in.session.reveal(ctx, id, result)
	}
	if in.Rule.Hold == holdNewTaints {
		current, err := in.session.load(ctx)
		if err != nil {
			return Content{}, err
		}
		s.moment, s.known = in.session.engine.moment(), current.Context.lastingTaints()
		if s.addsNoTaint(result.sources()) {
			return in.session.reveal(ctx, id, result)
		}
	}
	value, err := in.session.engine.hold(ctx, in.Epoch, id, result)
	if err != nil {
		return Content{}, err
	}
	content := Content{Parts: []Part{referenceTo(value)}, Label: lattice.Bottom()}
	if in.Rule.Hold == holdNewTaints && s.addsNoTaint(result.Inherited) {
		if shown := s.someOf(value); shown != nil {
			if content, err = in.session.reveal(ctx, id, shown); err != nil {
				return Content{}, err
			}
		}
	}
	content.Held = value
	return content, nil
}

func (s *showing) addsNoTaint(all sources) bool {
	for i := range all {
		if label, _ := s.moment.labelOf(&all[i]); !s.known.cover(label) {
			return false
		}
	}
	return true
}

func referenceTo(value Value) Part {
	return Part{ContentType: ReferenceType, Content: []byte(value.Reference())}
}

// someOf returns the parts or the fields that add no taint, or nil if there are none. The status is
// left out, since it describes the held parts too.
func (s *showing) someOf(value Value) *held {
	shown := &held{Origin: s.result.Origin, Reason: s.result.Reason, Inherited: s.result.Inherited}
	if view, found := s.view(); found {
		shown.Parts = []heldPart{view}
		return shown
	}
	some := false
	for i, part := range s.result.Parts {
		if s.addsNoTaint(s.result.ownSources(part)) {
			some = true
		} else {
			part = newHeldPart(lattice.Bottom(), ReferenceType, []byte(value.Parts[i].Reference()))
		}
		shown.Parts = append(shown.Parts, part)
	}
	if !some {
		return nil
	}
	return shown
}

// view finds no fields if the policy has changed them since the call went out.
func (s *showing) view() (part heldPart, found bool) {
	if s.Rule.Stated == nil || !s.result.divisible {
		return part, false
	}
	e, fields := s.session.engine, s.moment.policy.fields[s.Rule.Stated.Fields]
	if fields == nil {
		return part, false
	}
	view, shown := fields.view(e.documentOf(s.result), s.result.Origin.Result, e.config.MaxBytes, s.known.cover)
	if view == nil {
		return part, false
	}
	var labels []statedLabel
	for _, rule := range s.Rule.Stated.Labels {
		for _, field := range shown {
			label := field.label.Join(readersOf(rule.Label))
			labels = append(labels, statedLabel{Label: label, Rule: rule.Rule + fieldSeparator + field.name})
		}
	}
	part = newHeldPart(joinStated(labels), ViewType, view)
	part.Stated = labels
	return part, s.addsNoTaint(s.result.ownSources(part))
}
