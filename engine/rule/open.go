package rule

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/internal/weblink"
	"github.com/labelseal/labelseal/lattice"
)

// LeaveOpen drops the problems that arise only because a plan's open arguments are not filled in yet.
func (r *Rule) LeaveOpen(open []string) {
	for _, one := range r.possible {
		for name := range one.Arguments {
			fills := func(argument string) bool { return pointer.Argument(name).Touches(pointer.Pointer{argument}) }
			if slices.ContainsFunc(open, fills) {
				missing := match.Missing(name)
				r.Problems = slices.DeleteFunc(r.Problems, func(p match.Problem) bool { return p == missing })
			}
		}
	}
}

// CanLeaveOpen reports whether, for some values of these arguments, a plan would waive a taint that
// the sink does not tolerate anyway. It also holds if the sink leaves none to waive.
func (r *Rule) CanLeaveOpen(open ...string) bool {
	return slices.ContainsFunc(r.possible, func(one *sinkRule) bool {
		var waiver flow.Waiver
		for _, name := range open {
			waiver.Open = append(waiver.Open, one.ceilingAt(pointer.Pointer{name}, ArgumentRule.whenOpen))
		}
		adds := func(more lattice.Ceiling) bool { return one.Tolerates.Widen(more).String() != one.Tolerates.String() }
		return adds(waiver.Waived()) || !adds(flow.Waiver{}.Waived())
	})
}

// maxLinkDepth bounds the work for each link. One that lies deeper has the rule of the whole argument.
const maxLinkDepth = 32

// LinksIn returns the links in a top-level argument, at any depth and in members' names, but for
// those at a place that takes them.
func (r *Rule) LinksIn(argument string) (links []string) {
	in := jsontext.NewDecoder(bytes.NewReader(r.call.ByName[argument]))
	for {
		token, err := in.ReadToken()
		if err != nil { // the end, since the arguments are valid
			return links
		}
		if token.Kind() != '"' {
			continue
		}
		found, place := slices.Collect(weblink.In(token.String())), pointer.Pointer{argument}
		if found == nil {
			continue
		}
		if in.StackDepth() <= maxLinkDepth {
			place = slices.AppendSeq(place, in.StackPointer().Tokens())
		}
		if !r.TakesLinks(place) {
			links = append(links, found...)
		}
	}
}

// TakesLinks reports whether the policy lets an outsider put a link at a place in an open argument.
func (r *Rule) TakesLinks(place pointer.Pointer) bool {
	return !slices.ContainsFunc(r.possible, func(one *sinkRule) bool {
		for name, argument := range one.Arguments {
			if pointer.Argument(name).Contains(place) && argument.takesLinks() {
				return false
			}
		}
		return true
	})
}

// takesLinks also holds if a condition asks for an address, a URL or a path, and so says which.
func (r ArgumentRule) takesLinks() bool {
	return r.Links || r.Is == match.Email || r.Host.Patterns() != nil || r.Path.Globs() != nil ||
		slices.ContainsFunc(r.OneOf.Patterns(), weblink.Has)
}
