package engine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/internal/overlap"
	"github.com/labelseal/labelseal/internal/terminal"
)

// A question shows this much of each text, and this many causes and results.
const (
	shownArgumentBytes = 2000
	shownEvidenceBytes = 600
	shownSharedBytes   = 120
	shownCauses        = 5
	shownEvidence      = 3
)

// A Question is a denial that the runtime's user may set aside. It holds content
// that the model has not read, so never show it to the model. If the user
// agrees, make the same request again with the [Consent]:
//
//	if question := denial.Question(); question != nil && confirm(question.Text()) {
//		request.Consent = question.Yes()
//		call, err = session.Egress(ctx, request)
//	}
//
// The question also waits in the database, where another process can answer it with [Engine.Allow].
type Question struct {
	review           Review
	repeatable, acts bool
	answered         atomic.Bool
}

// Question returns what to ask the user, or nil if the sink does not ask.
func (d *Denial) Question() *Question {
	if d == nil {
		return nil
	}
	return d.question
}

// ID is the same for two questions only if they are about the same call in the
// same session, stopped for the same causes. A runtime that gets its answer in
// another process makes the request again, and answers if the ID has not changed.
func (q *Question) ID() string { return reviewKey(q.review.Subject()).ID }

// Arguments returns the JSON object that would be sent.
func (q *Question) Arguments() []byte { return slices.Clone(q.review.Arguments) }

// Repeatable reports whether the user can be offered [Question.YesForSession].
func (q *Question) Repeatable() bool { return q.repeatable }

// ActsOnStore reports whether the call runs or sends what a store holds. A write there voids the answer.
func (q *Question) ActsOnStore() bool { return q.acts }

// Text is as in [Review.Text].
func (q *Question) Text() string { return q.review.Text() }

// Text says what would be sent, why it was stopped, and what the sources that offend said. What a
// peer or the model wrote is escaped, and stays on one line. Of a long text, it says how much is left out.
func (r Review) Text() string {
	lines := []string{fmt.Sprintf("labelseal stopped a call to %s, because:", r.Denial.Sink)}
	causes := slices.Clone(r.Denial.Problems)
	if r.Denial.Reason == Forbidden {
		causes = slices.Insert(causes, 0, r.Denial.summary())
	}
	for _, o := range r.Denial.Offenders {
		causes = append(causes, o.String()+": "+o.Offence())
	}
	if more := len(causes) - shownCauses; more > 0 {
		causes = append(causes[:shownCauses], fmt.Sprintf("and %d more; see decision %s", more, r.Denial.ID))
	}
	for _, cause := range causes {
		lines = append(lines, "  "+cause)
	}
	var byName map[string]jsontext.Value
	_ = json.Unmarshal(r.Arguments, &byName) // egress has parsed them
	if len(byName)+len(r.Parts) != 0 {
		lines = append(lines, "It would send:")
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		value := byName[name]
		_ = value.Compact() // it is valid, and the line is escaped in any case
		shown := terminal.SpellOut(shortened(string(value)), false)
		lines = append(lines, fmt.Sprintf("  %q: %s", shortened(name), shown))
	}
	for _, part := range r.Parts {
		lines = append(lines, fmt.Sprintf("  an attachment: %q", shortened(string(part.Content))))
	}
	lines = append(lines, r.evidenceLines()...)
	for i, line := range lines {
		lines[i] = terminal.Escape(line)
	}
	return strings.Join(lines, "\n")
}

// evidenceLines is short, since a host shows a question in a small dialog.
func (r Review) evidenceLines() (lines []string) {
	index := overlap.NewIndex(r.Arguments)
	for i, e := range r.Evidence {
		if e.Text == "" { // those with text come first
			return append(lines, "The text of some sources was not kept.")
		} else if i == shownEvidence {
			return append(lines, "More results offend, and are not shown.")
		}
		text, omitted := overlap.Cut(e.Text, index.Find(e.Text), shownEvidenceBytes)
		e.Text, e.Omitted = text, e.Omitted+omitted
		lines = append(lines, e.Lines()...)
	}
	return lines
}

// Lines says what the source wrote and which arguments share text with it. It is escaped for a
// terminal, and each line that holds an outsider's text is indented.
func (e Evidence) Lines() []string {
	if e.Text == "" {
		return []string{"Some text that offends was not kept:", "  from " + terminal.Escape(e.Tool)}
	}
	quote := func(text string) string { return terminal.SpellOut(strconv.Quote(text), false) }
	lines := []string{"A result that offends:", "  " + terminal.Escape(e.Tool) + " said: " + quote(e.Text)}
	if e.Omitted != 0 {
		lines = append(lines, fmt.Sprintf("  (%d bytes of it are not shown)", e.Omitted))
	}
	for _, s := range e.Shared {
		text, _ := overlap.Cut(s.Text, nil, shownSharedBytes)
		lines = append(lines, "  argument "+quote(clip(s.Argument))+" shares with it: "+quote(text))
	}
	if e.Shared == nil {
		lines = append(lines, "  no argument repeats its text, but it may have steered the call")
	}
	if e.Others != 0 {
		lines = append(lines, fmt.Sprintf("  (other results of that tool, which share no more: %d)", e.Others))
	}
	return lines
}

func shortened(text string) string {
	if len(text) <= shownArgumentBytes {
		return text
	}
	shown := strings.ToValidUTF8(text[:shownArgumentBytes], "")
	return fmt.Sprintf("%s... (%d more bytes are not shown)", shown, len(text)-len(shown))
}

// A Consent is an answer to a [Question]. It lets one request through: the one
// that was asked about, if nothing new or worse offends by then. A question
// takes one answer. The zero Consent does nothing.
type Consent struct {
	question *Question
	outcome  Outcome
	lasting  bool
}

// Yes lets the call through once.
func (q *Question) Yes() Consent { return Consent{question: q, outcome: OutcomeConfirmed} }

// YesForSession also lets the same call through again in this session, until a
// new or worse source offends, or a store that the sink acts on is written.
// Unless the question is repeatable, it is the same as [Question.Yes].
func (q *Question) YesForSession() Consent {
	return Consent{question: q, outcome: OutcomeConfirmed, lasting: true}
}

// LeftToHost is for a runtime whose host asks the user, and runs the call only
// on a yes, without telling the runtime. The call is recorded as if it went out.
func (q *Question) LeftToHost() Consent { return Consent{question: q, outcome: OutcomeAsked} }
