package engine

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/lattice"
)

// These bound the work of finding ways on.
const (
	maxTrials     = 48
	maxTrialBytes = 1 << 20
	// maxEchoBytes bounds the planned arguments that are said back to the model.
	maxEchoBytes = 2000
)

// WaysOn lists calls to make in place of a denied one, each as words that can follow "you can".
// Each has been tried as a dry run. None moves or drops what the model gave, or picks a recipient.
// The words are ours, the policy's and those of a clean plan, so they are safe to show to a model.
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
	return slices.Concat(t.byPlan(ctx), t.byReference(ctx), t.byValue(ctx))
}

// trials tries changes to one denied request.
type trials struct {
	original *decision
	given    pointer.Object
	count    int
}

// passes reports whether the request would pass with these arguments.
func (t *trials) passes(ctx context.Context, arguments pointer.Object) bool {
	return t.try(ctx, arguments) != nil
}

// try returns the decision on the request with these arguments, if it would pass. With some open, it is a plan.
func (t *trials) try(ctx context.Context, arguments pointer.Object, open ...string) *decision {
	request := t.original.request
	var err error
	if t.count++; t.count > maxTrials {
		return nil
	}
	if request.Arguments, err = json.Marshal(arguments); err != nil {
		return nil
	}
	d := t.original.session.newDecision(t.original.current, request)
	if d.open = open; open != nil {
		d.event.Kind = PlanEvent
	}
	if d.judge(ctx) != nil || d.denial != nil && !d.isPlanned() {
		return nil
	}
	// Whether a trial passes can depend on unread values. Give no advice that would reveal more of
	// them than the context's label already covers.
	if len(d.current.Context.With(d.glimpse.Reworked()...)) != len(d.current.Context) {
		return nil
	}
	return d
}

// with returns the arguments with one set.
func (t *trials) with(name string, value jsontext.Value) pointer.Object {
	changed := pointer.Object{}
	maps.Copy(changed, t.given)
	changed[name] = value
	return changed
}

// named returns the top-level arguments that the policy names. Any other name
// is the model's or a peer's text.
func (t *trials) named() []string {
	all, _ := t.original.rule.Mentions()
	return slices.DeleteFunc(all, func(name string) bool { return strings.HasPrefix(name, "/") })
}

// byPlan gives the waiting plan that is most like the request.
func (t *trials) byPlan(ctx context.Context) []string {
	d := t.original
	plans, _ := d.session.engine.plansFor(ctx, d.current.Epoch, d.request.Tool) // on error there is no advice
	differences := func(p plan) (count int) {
		for name, value := range p.Arguments {
			if !bytes.Equal(value, t.given[name]) {
				count++
			}
		}
		return count
	}
	slices.SortStableFunc(plans, func(a, b plan) int { return differences(a) - differences(b) })
	for _, p := range plans {
		planned, members := pointer.Object{}, []string{}
		for _, name := range slices.Sorted(maps.Keys(p.Arguments)) {
			planned[name] = p.Arguments[name]
			members = append(members, fmt.Sprintf("%s: %s", quoted(name), p.Arguments[name]))
		}
		for _, name := range p.Open {
			if t.given[name] != nil {
				planned[name], members = t.given[name], append(members, fmt.Sprintf("%s: ...", quoted(name)))
			}
		}
		if !t.passes(ctx, planned) {
			continue
		}
		// A plan that was made after a taint may quote a peer.
		call, then := strings.Join(members, ", "), d.current.Context[:min(max(0, p.Mark-1), len(d.current.Context))]
		if len(call) > maxEchoBytes || flow.AddsTaint(then.Lasting(), lattice.Bottom()) {
			return []string{"call it with exactly the arguments that you planned, and no others but the open ones"}
		}
		call = terminal.SpellOut(call, false)
		return []string{"call it as you planned, with exactly {" + call + "}, if you mean that"}
	}
	return nil
}

// byReference is for references inside other text. To write such text, the model must read them.
func (t *trials) byReference(ctx context.Context) []string {
	var open []string
	fixed := maps.Clone(t.given)
	for _, name := range t.named() {
		text, _ := pointer.Text(t.given[name])
		found := names.ReferenceInText.FindString(text)
		if found == "" || found == text {
			continue
		}
		if strings.TrimSpace(text) == found && t.passes(ctx, t.with(name, quoted(found))) {
			return []string{fmt.Sprintf("call it with no space around the reference in %q", name)}
		}
		open = append(open, name)
		delete(fixed, name)
	}
	if open == nil || !t.planCoversReading(ctx, fixed, open) {
		return nil
	}
	list, _ := json.Marshal(open)
	return []string{fmt.Sprintf(`plan this call with "open": %s, then read the reference, `+
		"and make the call with the text written out", list)}
}

// planCoversReading reports whether a plan could be made, and would still let the call pass once the
// model had read the values that the open arguments mention. That read cannot be undone.
func (t *trials) planCoversReading(ctx context.Context, fixed pointer.Object, open []string) bool {
	mentioned := maps.Clone(t.given)
	for _, name := range open {
		text, _ := pointer.Text(t.given[name])
		mentioned[name], _ = json.Marshal(names.ReferenceInText.FindAllString(text, maxReferences))
	}
	d, passing := t.try(ctx, fixed, open...), t.try(ctx, mentioned)
	if d == nil || passing == nil || !d.rule.Sink.Plannable || !d.rule.CanLeaveOpen(open...) {
		return false
	}
	var read flow.Sources
	for _, ref := range passing.arguments.references {
		if slices.Contains(open, ref.argument) {
			read = read.With(ref.value.sources().Reworked()...)
		}
	}
	cargo := d.cargo(&snapshot{sessionRecord: d.current.with(read...)})
	cargo.Mark, cargo.Open = len(d.current.Context)+1, open
	j, err := d.weigh(ctx, cargo)
	return err == nil && j.Reason == ""
}

// byValue tries the values that the sink's conditions and cases name.
func (t *trials) byValue(ctx context.Context) (ways []string) {
	_, clauses := t.original.rule.Mentions()
	for _, name := range t.named() {
		var allowed []string
		for _, c := range clauses {
			if string(c.Argument) != name || slices.Contains(t.original.rule.Sink.Recipients, name) {
				continue
			}
			for _, s := range c.Samples() {
				if !slices.Contains(allowed, s.Words) && t.passes(ctx, t.with(name, s.Value)) {
					allowed = append(allowed, s.Words)
				}
			}
		}
		if len(allowed) != 0 {
			ways = append(ways, fmt.Sprintf("call it with {%q: %s, ...}, if that is still what the user asked for",
				name, strings.Join(allowed, " or ")))
		}
	}
	return ways
}

func quoted(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text) // text that is not UTF-8 makes a trial that fails
	return value
}
