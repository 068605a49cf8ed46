package rule

import (
	"maps"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// An ArgumentRule applies to one argument of a sink.
type ArgumentRule struct {
	// Tolerates widens the sink's ceiling, only for what is passed here by
	// reference. Whatever the model writes itself carries its context.
	Tolerates lattice.Ceiling
	// ByReference widens it in the same way, but does not let a plan leave the argument open.
	ByReference lattice.Ceiling
	// These limit the argument's value, if it is given, as in a [match.Condition].
	Is       match.Type
	OneOf    match.Choices
	Path     match.Paths
	Host     match.Hosts
	Min, Max match.Number
	// Required refuses a call in which it is absent, null or an empty list.
	Required bool
	// Links lets it hold links when a plan leaves it open.
	Links bool
}

// condition returns the rule's limits on the value.
func (r ArgumentRule) condition() match.Condition {
	return match.Condition{Is: r.Is, OneOf: r.OneOf, Path: r.Path, Host: r.Host, Min: r.Min, Max: r.Max}
}

// A sinkRule is a sink's entry or one of its cases, ready to apply.
type sinkRule struct {
	Sink
	// checked holds the arguments that have a condition or are required, by name.
	checked []match.Clause
}

func newSinkRule(sink Sink) *sinkRule {
	r := &sinkRule{Sink: sink}
	for _, name := range slices.Sorted(maps.Keys(sink.Arguments)) {
		if c := sink.Arguments[name].condition(); !c.IsEmpty() || sink.Arguments[name].Required {
			r.checked = append(r.checked, match.Clause{Argument: pointer.Argument(name), Condition: c})
		}
	}
	return r
}

// inspect applies the rule to resolved arguments. The problems name only what
// the policy names, so they are safe to show to a model.
func (r *sinkRule) inspect(call *Call) (seenBy flow.Viewers, problems []match.Problem) {
	seenBy = r.withinScope(r.Audience.viewers(call.User), call)
	for _, name := range r.Recipients {
		recipients, found := call.Recipients(name)
		if found.ID != "" {
			problems, seenBy.Unknown = append(problems, found), true
		}
		seenBy.Names, seenBy.Recipients = append(seenBy.Names, recipients...), append(seenBy.Recipients, recipients...)
		if slices.ContainsFunc(call.HeldFields, pointer.Argument(name).Touches) {
			seenBy.Held = append(seenBy.Held, recipients...)
		}
	}
	seenBy.Named = (seenBy.Named || len(seenBy.Names) != 0) && !seenBy.Unknown

	for i := range r.checked {
		c := &r.checked[i]
		problems = withProblems(problems, c.Check(&call.Arguments, r.Arguments[string(c.Argument)].Required))
	}
	if r.Closed {
		problems = withProblems(problems, call.Only(r.listedArguments()))
	}
	return seenBy, problems
}

// withProblems adds those that are neither empty nor already there.
func withProblems(problems []match.Problem, added ...match.Problem) []match.Problem {
	for _, p := range added {
		if p.ID != "" && !slices.Contains(problems, p) {
			problems = append(problems, p)
		}
	}
	return problems
}

func (p *Policy) pathStyle(s *Sink, links match.Links) match.PathStyle {
	return match.PathStyle{
		Root: s.Root, Literal: s.LiteralPaths, Lists: p.lists(), Links: links,
		EscapesPercent: s.LiteralPaths && p.sharesFiles() && slices.Contains(touchedStores(s, ""), FilesStore),
	}
}

func (p *Policy) lists() match.Lists {
	return match.Lists{Secrets: &p.Secrets, Protected: &p.Protected}
}

// whenPassed and whenOpen say what an argument admits in a reference, and from a planned call's context.
func (r ArgumentRule) whenPassed() lattice.Ceiling { return r.Tolerates.Widen(r.ByReference) }
func (r ArgumentRule) whenOpen() lattice.Ceiling   { return r.Tolerates }

// ceilingAt returns what the rule tolerates at a place in the arguments.
func (r *sinkRule) ceilingAt(place pointer.Pointer, admits func(ArgumentRule) lattice.Ceiling) lattice.Ceiling {
	ceiling := r.Tolerates
	for name := range r.Arguments {
		if pointer.Argument(name).Contains(place) {
			ceiling = ceiling.Widen(admits(r.Arguments[name]))
		}
	}
	return ceiling
}

func checkArgumentNames(list []string) error {
	for _, name := range list {
		// Any other name is a top-level argument, whatever it holds.
		if strings.HasPrefix(name, "/") {
			if err := pointer.Argument(name).Check(); err != nil {
				return err
			}
		}
	}
	return nil
}
