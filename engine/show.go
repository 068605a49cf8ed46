package engine

import (
	"context"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
)

// The content types of what [Call.RunAndRead] gives in place of held content.
const (
	// ReferenceType is that of a part whose content is a reference, as text.
	ReferenceType = "application/vnd.labelseal.reference"
	// ViewType is that of a JSON result in which references replace the held fields.
	ViewType = "application/vnd.labelseal.view+json"
)

// Holds reports whether some of the result may be kept from the
// model. A runtime should then pass on nothing of its progress but that time passes.
func (c *Call) Holds() bool {
	r := &c.intake.Rule
	sifted := r.Stated != nil && r.Stated.ReadersAt != nil
	return r.Hold != rule.HoldNothing || c.intake.passesTaint() || c.user != nil || sifted
}

// passesTaint reports whether the result will inherit a taint from a value that the model passed unread.
func (in *intake) passesTaint() bool {
	return len(in.Passed) != 0 && flow.AddsTaint(in.session.engine.moment().Join(in.Passed), lattice.Bottom())
}

// A showing decides what the model is given of one result.
type showing struct {
	*intake
	result *held
	moment moment
	// known has the taints that the context will keep.
	known lattice.Label
}

// show returns as much of a result as its rule lets the model see, and holds the rest. Under any
// rule, it holds a result that inherits a new taint from what was passed unread.
func (in *intake) show(ctx context.Context, result *held) (Content, error) {
	s, id := showing{intake: in, result: result}, result.Origin.Result
	if in.Rule.Hold == rule.HoldNothing && (result.madeToBeRead || !in.passesTaint()) {
		return in.session.reveal(ctx, id, result)
	}
	current, err := in.session.load(ctx)
	if err != nil {
		return Content{}, err
	}
	s.moment, s.known = in.session.engine.moment(), current.Context.Lasting()
	if in.Rule.Hold == rule.HoldNothing && s.addsNoTaint(in.Passed) ||
		in.Rule.Hold == rule.HoldNewTaints && s.addsNoTaint(result.sources()) {
		return in.session.reveal(ctx, id, result)
	}
	value, err := in.session.engine.hold(ctx, in.Epoch, id, result)
	if err != nil {
		return Content{}, err
	}
	content := Content{Parts: []Part{referenceTo(value)}, Label: lattice.Bottom()}
	if in.Rule.Hold == rule.HoldNewTaints && s.addsNoTaint(result.Inherited) {
		if shown := s.someOf(value); shown != nil {
			if content, err = in.session.reveal(ctx, id, shown); err != nil {
				return Content{}, err
			}
		}
	}
	content.Held = value
	return s.withOutcome(ctx, content)
}

// withOutcome says whether the tool failed. That is a glimpse of the result, so if it is a secret,
// its readers must join the context. A rule that holds the result keeps that back too, unless the
// context has those readers anyway.
func (s *showing) withOutcome(ctx context.Context, content Content) (Content, error) {
	if glimpse := s.moment.Glimpse(s.result.sources()); glimpse != nil {
		secret, _ := glimpse.Label()
		if s.Rule.Hold != rule.HoldNothing && !secret.FlowsTo(s.known.Join(content.Label)) {
			content.OutcomeHeld = true
			return content, nil
		}
		if err := s.session.raise(ctx, glimpse); err != nil {
			return Content{}, err
		}
	}
	content.Failed = s.result.failed || s.result.Status != nil && *s.result.Status >= firstErrorStatus
	return content, nil
}

// firstErrorStatus is HTTP's. The model cannot see the status of a result that is held.
const firstErrorStatus = 400

func (s *showing) addsNoTaint(all flow.Sources) bool {
	for i := range all {
		if label, _ := s.moment.LabelOf(&all[i]); flow.AddsTaint(label, s.known) {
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

func (s *showing) view() (part heldPart, found bool) {
	if s.result.Fields == "" {
		return part, false
	}
	e, id := s.session.engine, s.result.Origin.Result
	view, labels := s.moment.policy.View(s.result.stated(), e.documentOf(s.result), id, e.config.MaxBytes, s.known)
	if view == nil {
		return part, false
	}
	part = newHeldPart(rule.Join(labels), ViewType, view)
	part.Stated = labels
	return part, s.addsNoTaint(s.result.ownSources(part))
}
