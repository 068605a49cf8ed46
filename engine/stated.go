package engine

import (
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// statedSources returns the sources that a stated result will have.
func (in *intake) statedSources() (all flow.Sources) {
	for _, stated := range in.Rule.Stated.Labels {
		all = append(all, flow.StatedSource(flow.Origin{Tool: in.Tool}, stated.Label, stated.Rule))
	}
	return all
}

// state labels the response of a tool that sends no envelope.
func (a *arrival) state(stated *rule.Stated, response Response) {
	a.event.Outcome = OutcomeStated
	for _, given := range response.content() {
		labels := stated.Labels
		if !given.Label.IsBottom() {
			labels = append(slices.Clip(labels), rule.StatedLabel{Label: given.Label})
		}
		part := peersPart(rule.Join(labels), given.ContentType, given.Content)
		if part.Stated = labels; part.Label.IsTop() {
			a.top = verify.DeclaredTop
		}
		a.Parts = append(a.Parts, part)
	}
	a.divisible = len(response.Parts) == 0 && !response.Failed
	if stated.RequireAnnotations && response.Annotation == nil || response.LostAnnotation {
		a.raise(lattice.Top(), verify.Absent)
	}
}
