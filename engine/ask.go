package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/terminal"
)

// A question shows this much of each argument, and this many causes.
const (
	shownArgumentBytes = 2000
	shownCauses        = 5
)

// A Question is a denial that the runtime's user may set aside. It holds content
// that the model has not read, so never show it to the model. If the user
// agrees, make the same request again with the [Consent]:
//
//	if question := denial.Question(); question != nil && confirm(question.Text()) {
//		request.Consent = question.Yes()
//		call, err = session.Egress(ctx, request)
//	}
type Question struct {
	denial    *Denial
	arguments []byte
	attached  []Part
	// subject covers the session, all that would be sent, and all that is wrong with it.
	subject    string
	repeatable bool
	answered   atomic.Bool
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
func (q *Question) ID() string { return q.subject }

// Arguments returns the JSON object that would be sent.
func (q *Question) Arguments() []byte { return slices.Clone(q.arguments) }

// Repeatable reports whether the user can be offered [Question.YesForSession].
func (q *Question) Repeatable() bool { return q.repeatable }

// Text says what would be sent and why it was stopped. What a peer or the model
// wrote is escaped, and stays on one line. Of a long argument, it says how much
// is left out.
func (q *Question) Text() string {
	lines := []string{fmt.Sprintf("labelseal stopped a call to %s, because:", q.denial.Sink)}
	causes := slices.Clone(q.denial.Problems)
	if q.denial.Reason == Forbidden {
		causes = slices.Insert(causes, 0, q.denial.summary())
	}
	for _, o := range q.denial.Offenders {
		causes = append(causes, o.String()+": "+o.Offence())
	}
	if more := len(causes) - shownCauses; more > 0 {
		causes = append(causes[:shownCauses], fmt.Sprintf("and %d more; see decision %s", more, q.denial.ID))
	}
	for _, cause := range causes {
		lines = append(lines, "  "+cause)
	}
	var byName map[string]jsontext.Value
	_ = json.Unmarshal(q.arguments, &byName) // egress has parsed them
	if len(byName)+len(q.attached) != 0 {
		lines = append(lines, "It would send:")
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		value := byName[name]
		_ = value.Compact() // it is valid, and the line is escaped in any case
		shown := terminal.SpellOut(shortened(string(value)), false)
		lines = append(lines, fmt.Sprintf("  %q: %s", shortened(name), shown))
	}
	for _, part := range q.attached {
		lines = append(lines, fmt.Sprintf("  an attachment: %q", shortened(string(part.Content))))
	}
	for i, line := range lines {
		lines[i] = terminal.Escape(line)
	}
	return strings.Join(lines, "\n")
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

// consentRecord stands for a yes for the rest of a session.
type consentRecord struct {
	Decision string `json:"decision"`
}

// appealToUser reports whether the user has agreed to this call. If not, it
// gives the denial a question.
func (d *decision) appealToUser(ctx context.Context) (agreed bool, err error) {
	e := d.session.engine
	asked, err := d.newQuestion(ctx)
	if err != nil {
		return false, err
	}
	key, consent := store.Key{Kind: consentKind + d.current.Epoch, ID: asked.subject}, d.request.Consent
	if q := consent.question; q != nil && q.subject == asked.subject && !q.answered.Swap(true) {
		d.event.Outcome, d.denial.ID = consent.outcome, q.denial.ID
		if !consent.lasting || !asked.repeatable {
			return true, nil
		}
		return true, e.db.Update(ctx, key, func(store.Record) (store.Record, error) {
			return record.New(&consentRecord{Decision: q.denial.ID}, d.current.expires)
		})
	}
	if asked.repeatable {
		if earlier, err := record.Get[consentRecord](ctx, e.db, key); err != nil || earlier != nil {
			d.event.Outcome = OutcomeConfirmed
			return err == nil, err
		}
	}
	d.event.Outcome, d.denial.question = OutcomeDenied, asked
	return false, e.keep(ctx, d.denial)
}

func (d *decision) newQuestion(ctx context.Context) (*Question, error) {
	var version string
	if name := d.rule.Sink.ActsOnStore; name != "" {
		head, err := d.session.engine.loadHead(ctx, name)
		if err != nil {
			return nil, err
		}
		version = strconv.FormatInt(head.Serial, 10)
	}
	sent := &d.arguments
	subject := fmt.Sprintf("%q %q %q %x %x", d.request.Tool, version, d.asWritten(),
		argumentsDigest(sent.json, sent.attached, sent.attachedAs),
		sourcesDigest(d.denial, d.current.Epoch, d.denial.problemIDs))
	return &Question{
		denial: d.denial, arguments: sent.json, attached: sent.attached,
		subject: record.Hash(subject), repeatable: d.rule.Sink.Repeatable && !d.current.lost(),
	}, nil
}
