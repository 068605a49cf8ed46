package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// statedSources returns the sources that a stated result will have.
func (in *intake) statedSources() (all flow.Sources) {
	for _, stated := range in.Rule.Stated.Labels {
		origin := flow.Origin{Tool: in.Tool, User: in.Rule.Stated.User}
		all = append(all, flow.StatedSource(origin, stated.Label, stated.Rule))
	}
	return all
}

// state labels the response of a tool that sends no envelope.
func (a *arrival) state(stated *rule.Stated, response Response) {
	a.event.Outcome, a.Origin.User = OutcomeStated, stated.User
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
	if len(response.Parts) == 0 && !response.Failed {
		a.Fields = stated.Fields
	}
	switch lacking := stated.RequireAnnotations && response.Annotation == nil; {
	case response.LostAnnotation:
		a.raise(lattice.Top(), verify.Absent)
	case lacking && response.Failed:
		a.raise(stated.ErrorLabel, verify.Absent)
	case lacking:
		a.raise(stated.UnannotatedLabel, verify.Absent)
	}
}

// SignsButStated is the [Event.Reason] of a result that came in an envelope,
// though the policy lists its tool under Sources. It gets both labels, but no
// revocation reaches it, and it would not be TOP without its envelope.
const SignsButStated = "signs-but-listed-under-sources"

// Stated returns what the call's rule states of its result, for a transport that
// makes a [Response.Annotation]. The label is TOP if the tool must send an envelope.
func (c *Call) Stated() rule.Statement {
	stated := c.intake.Rule.Stated
	if stated == nil {
		return rule.Statement{}
	}
	statement := rule.Statement{
		Label: rule.Join(stated.Labels), ErrorLabel: stated.ErrorLabel,
		UnannotatedLabel: stated.UnannotatedLabel, PrivateReaders: stated.PrivateReaders,
		RequireAnnotations: stated.RequireAnnotations, WaiveAnnotations: stated.WaiveAnnotations,
	}
	if stated.ReadersAt != nil {
		statement.ReadersAt = stated.ReadersAt[0].At
	}
	return statement
}

// keepSigned returns the response of a stated tool. If that turns out to be an
// envelope, the labels in it count too.
func (in *intake) keepSigned(ctx context.Context, a *arrival, response Response, nonce []byte) Response {
	claimed, err := envelope.Inspect(response.Body)
	if err != nil {
		if !errors.Is(err, envelope.ErrAbsent) {
			a.raise(lattice.Top(), verify.Malformed) // its label cannot be read
		}
		return response
	}
	answers := len(nonce) != 0 && bytes.Equal(claimed.Nonce, nonce)
	if !answers && claimed.Tool != in.Tool {
		return response // the content is another tool's envelope, such as a file that was read
	}
	a.event.Reason, a.event.KeyID, a.event.Revision = SignsButStated, claimed.KeyID, claimed.Revision
	label, parts := claimed.ClaimedLabel(), claimed.ClaimedParts()
	if result := in.check(ctx, response, nonce); result.Verified() {
		label = result.Label() // these have the floor too
		for i, part := range result.Parts() {
			parts[i].Label = part.Label()
		}
	}
	if !answers || parts == nil {
		a.raise(label, verify.DeclaredTop)
		return response
	}
	a.Status, response.Body, response.Parts = claimed.Status, nil, append(parts, response.Parts...)
	return response
}
