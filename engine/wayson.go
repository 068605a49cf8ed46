package engine

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
)

// referenceInArgument finds the id in a reference of either form.
var referenceInArgument = regexp.MustCompile(`\$labelseal[":\\ ]+(` + names.ValuePattern + `)`)

// These bound the work of finding ways on.
const (
	maxTrials     = 48
	maxTrialBytes = 1 << 20
)

// WaysOn lists changes to a denied request that would let it pass, each as words
// that can follow "you can". Each has been tried as a dry run. The words are ours
// and the policy's, so they are safe to show to a model.
func (s *Session) WaysOn(ctx context.Context, denied Request) []string {
	current, err := s.load(ctx)
	if err != nil {
		return nil
	}
	denied.Consent = Consent{}
	t := trials{original: s.newDecision(current, denied)}
	d := t.original
	if d.judge(ctx) != nil || d.denial == nil || !d.rule.Listed || len(d.arguments.json) > maxTrialBytes {
		return nil
	}
	if t.given = (pointer.Object{}); len(denied.Arguments) != 0 && json.Unmarshal(denied.Arguments, &t.given) != nil {
		return nil
	}
	return slices.Concat(t.byPlan(ctx), t.byReference(ctx), t.byValue(ctx), t.byOmission(ctx))
}

// trials tries changes to one denied request.
type trials struct {
	original *decision
	given    pointer.Object
	count    int
}

// passes reports whether the request would pass with these arguments.
func (t *trials) passes(ctx context.Context, arguments pointer.Object) bool {
	request := t.original.request
	var err error
	if t.count++; t.count > maxTrials {
		return false
	}
	if request.Arguments, err = json.Marshal(arguments); err != nil {
		return false
	}
	d := t.original.session.newDecision(t.original.current, request)
	if d.judge(ctx) != nil || d.denial != nil && !d.isPlanned() {
		return false
	}
	// Whether a trial passes can depend on unread values. Give no advice that would reveal more of
	// them than the context's label already covers.
	return len(d.current.Context.With(d.glimpse.Reworked()...)) == len(d.current.Context)
}

// with returns the arguments with one set, and others left out.
func (t *trials) with(name string, value jsontext.Value, without ...string) pointer.Object {
	changed := maps.Clone(t.given)
	if changed == nil {
		changed = pointer.Object{}
	}
	changed[name] = value
	for _, name := range without {
		delete(changed, name)
	}
	return changed
}

// named returns the top-level arguments that the policy names. Any other name
// is the model's or a peer's text.
func (t *trials) named() []string {
	all, _ := t.original.rule.Mentions()
	return slices.DeleteFunc(all, func(name string) bool { return strings.HasPrefix(name, "/") })
}

func (t *trials) byPlan(ctx context.Context) []string {
	d := t.original
	plans, _ := d.session.engine.plansFor(ctx, d.current.Epoch, d.request.Tool) // on error there is no advice
	for _, p := range plans {
		planned := pointer.Object{}
		maps.Copy(planned, p.Arguments)
		for _, name := range p.Open {
			if t.given[name] != nil {
				planned[name] = t.given[name]
			}
		}
		if t.passes(ctx, planned) {
			return []string{
				"make the call with exactly the arguments that you planned, and no others but the open ones",
			}
		}
	}
	return nil
}

// byReference tries each reference as a whole argument: where it stands, if it
// is inside other text, and then in each argument that the policy names.
func (t *trials) byReference(ctx context.Context) (ways []string) {
	for _, from := range slices.Sorted(maps.Keys(t.given)) {
		found := referenceInArgument.FindSubmatch(t.given[from])
		if found == nil {
			continue
		}
		reference := quoted(ReferencePrefix + string(found[1]))
		if string(reference) != string(t.given[from]) && t.passes(ctx, t.with(from, reference)) {
			return []string{"give the reference as the whole argument, with no other text around it"}
		}
		for _, to := range t.named() {
			if to != from && t.passes(ctx, t.with(to, reference, from)) {
				ways = append(ways, fmt.Sprintf("pass the reference as argument %q instead", to))
			}
		}
	}
	return names.Distinct(ways...)
}

// byValue tries the values that the sink's conditions and cases name.
func (t *trials) byValue(ctx context.Context) (ways []string) {
	_, clauses := t.original.rule.Mentions()
	for _, name := range t.named() {
		var allowed []string
		for _, c := range clauses {
			if string(c.Argument) != name {
				continue
			}
			for _, s := range c.Samples() {
				if !slices.Contains(allowed, s.Words) && t.passes(ctx, t.with(name, s.Value)) {
					allowed = append(allowed, s.Words)
				}
			}
		}
		if len(allowed) != 0 {
			ways = append(ways, fmt.Sprintf("give argument %q as %s", name, strings.Join(allowed, " or ")))
		}
	}
	return ways
}

func (t *trials) byOmission(ctx context.Context) (ways []string) {
	for _, name := range t.named() {
		// Do not suggest a call with no arguments, or with no recipient.
		if t.given[name] == nil || len(t.given) == 1 || t.isOnlyRecipient(name) {
			continue
		}
		if t.passes(ctx, t.with(name, nil, name)) {
			ways = append(ways, fmt.Sprintf("leave out argument %q, if the tool can do without it", name))
		}
	}
	return ways
}

func (t *trials) isOnlyRecipient(name string) bool {
	recipients := t.original.rule.Sink.Recipients
	return slices.Contains(recipients, name) &&
		!slices.ContainsFunc(recipients, func(other string) bool { return other != name && t.given[other] != nil })
}

func quoted(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text) // text that is not UTF-8 makes a trial that fails
	return value
}
