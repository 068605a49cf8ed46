package rule

import (
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// A Call is a tool and its arguments, with each reference resolved.
type Call struct {
	Tool string
	match.Arguments
	// HeldFields holds the places that a pointer into a held value has filled.
	HeldFields []pointer.Pointer
}

// A Rule is all that the policy says of one call. No later step looks the policy up again.
type Rule struct {
	// Listed says that the policy has the tool under Sinks.
	Listed    bool
	AuditOnly bool
	// Sink has the strictest keys of all the cases that might hold. Its rules on arguments
	// are only those of the first, so do not use them.
	Sink Sink
	// Problems says what is wrong with the arguments.
	Problems []match.Problem
	Result   Result

	call   Call
	seenBy flow.Viewers
	// branches holds the entry and all of its cases, and possible those that might apply.
	branches *branches[sinkRule]
	possible []*sinkRule
}

var unlistedSink = &branches[sinkRule]{rules: []*sinkRule{{}}}

// For returns the rule for a call.
func (p *Loaded) For(call Call) *Rule {
	r := &Rule{AuditOnly: p.AuditOnly, call: call, branches: unlistedSink}
	var statements *statementRules
	if names.CheckTool(call.Tool) == nil {
		if found, listed := names.Lookup(p.sinks, call.Tool); listed {
			r.branches, r.Listed = found, true
		}
		statements, _ = names.Lookup(p.statements, call.Tool)
	}
	r.call.Paths = p.pathStyle(&r.branches.entry().Sink, call.Paths.Links)
	r.applySinks(r.branches.choose(&r.call.Arguments))

	r.Result = Result{Unlabeled: p.Unlabeled, Hold: holdingOf(r.Sink.Hold, r.Sink.HoldAuto)}
	var stated Statement
	if statements != nil {
		stated = statements.entry().Statement
		r.Result.applyStatements(statements.choose(&r.call.Arguments), call.User)
	}
	if !r.Sink.Repeatable {
		r.Result.ForbidRefetch()
	}
	r.Result.Stores = p.storesFor(r, stated.Store)
	return r
}

func (r *Rule) applySinks(possible []*sinkRule) {
	r.possible, r.Sink = possible, possible[0].Sink
	r.seenBy, r.Problems = possible[0].inspect(&r.call)
	for _, other := range possible[1:] {
		seenBy, problems := other.inspect(&r.call)
		// Who sees a call does not matter to a rule that tolerates anything.
		if r.Sink.Tolerates.ToleratesTop() {
			r.seenBy = seenBy
		} else if !other.Tolerates.ToleratesTop() {
			r.seenBy = r.seenBy.And(seenBy)
		}
		r.Problems = withProblems(r.Problems, problems...)
		r.Sink.tighten(&other.Sink)
	}
}

// tighten takes each of other's keys that is stricter.
func (s *Sink) tighten(other *Sink) {
	s.Tolerates, s.Deny = s.Tolerates.Narrow(other.Tolerates), s.Deny || other.Deny
	// From the strictest: a plain denial, a review, asking the user.
	appealable := (s.Review || s.Ask) && (other.Review || other.Ask)
	s.Review, s.Ask = appealable && (s.Review || other.Review), s.Ask && other.Ask
	s.Repeatable, s.Plannable = s.Repeatable && other.Repeatable, s.Plannable && other.Plannable
	s.Hold, s.HoldAuto = s.Hold || other.Hold, s.HoldAuto || other.HoldAuto
	s.SealRequest = s.SealRequest || other.SealRequest
}

// ceilingAt returns what the sink tolerates at a place in the arguments.
func (r *Rule) ceilingAt(place pointer.Pointer, admits func(ArgumentRule) lattice.Ceiling) lattice.Ceiling {
	ceiling := lattice.TolerateTop()
	for _, one := range r.possible {
		ceiling = ceiling.Narrow(one.ceilingAt(place, admits))
	}
	return ceiling
}

// Checks returns the runtime's own tests of the arguments.
func (r *Rule) Checks() (checks []Check) {
	for _, one := range r.possible {
		if one.Check != nil {
			checks = append(checks, one.Check)
		}
	}
	return checks
}

// AlsoSeenBy adds those who the runtime says will see the call.
func (r *Rule) AlsoSeenBy(audience Audience) {
	if audience.stated {
		r.seenBy.Named = !r.seenBy.Unknown
		r.seenBy = r.seenBy.And(flow.Viewers{Named: true, Names: audience.names})
	}
}

// Depends reports whether the rule depends on the value at a place in the arguments. A closed
// sink also looks at the names in an object.
func (r *Rule) Depends(place pointer.Pointer, isObject bool) bool {
	closed := func(one *sinkRule) bool { return one.Closed }
	return r.call.Touched(place) || isObject && slices.ContainsFunc(r.possible, closed)
}

// Mentions returns the arguments and the conditions that the tool's entry and all of its cases name.
func (r *Rule) Mentions() (arguments []string, conditions match.Clauses) {
	conditions = slices.Concat(r.branches.when...)
	for _, one := range r.branches.rules {
		arguments, conditions = append(arguments, one.listedArguments()...), append(conditions, one.checked...)
	}
	for _, c := range conditions {
		arguments = append(arguments, string(c.Argument))
	}
	return names.Distinct(arguments...), conditions
}
