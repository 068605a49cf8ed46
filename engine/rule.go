package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// A rule is all that the policy says of one call. It is resolved once, from
// the tool and its arguments, and no later step looks the policy up again.
type rule struct {
	tool string
	// listed says that the policy has the tool under Sinks.
	listed    bool
	auditOnly bool
	// branches holds the entry and all of its cases.
	branches *branches[sinkRule]
	// possible holds the entry or case that applies or, if that is undecided, all that might. sink
	// has the strictest of their keys, except for the rules on arguments. Those are applied by
	// seenBy, problems and ceilingAt.
	possible []*sinkRule
	sink     Sink
	seenBy   viewers
	// problems says what is wrong with the arguments.
	problems []problem
	result   resultRule

	// arguments records which arguments the rule read. If readAll is set, it may have read any.
	arguments inspection
	readAll   bool
	// refusal is the error of the sink's Check.
	refusal error
}

// A resultRule is the part of a rule that applies once the call has gone out.
// It is stored with a suspended call.
type resultRule struct {
	// Stated is nil for a tool that must send an envelope.
	Stated *statedResult `json:"stated,omitempty"`
	// Unlabeled is Refetch only if the tool may be called again.
	Unlabeled Quarantine `json:"unlabeled"`
	Hold      holding    `json:"hold"`
	Stores    storeRule  `json:"stores,omitzero"`
}

var unlistedSink = &branches[sinkRule]{rules: []*sinkRule{{}}}

func (p *loadedPolicy) ruleFor(tool string, arguments *resolved) *rule {
	r := &rule{tool: tool, auditOnly: p.AuditOnly}
	sinks, sources := unlistedSink, (*sourceRules)(nil)
	if names.CheckTool(tool) == nil {
		if found, listed := names.Lookup(p.sinks, tool); listed {
			sinks, r.listed = found, true
		}
		sources, _ = names.Lookup(p.sources, tool)
	}
	r.arguments = inspection{
		byName: arguments.byName, attachedAs: arguments.attachedAs, paths: pathStyleOf(&sinks.entry().Sink),
	}
	for _, ref := range arguments.references {
		if ref.pointedInto {
			r.arguments.heldFields = append(r.arguments.heldFields, ref.place)
		}
	}
	r.branches = sinks
	r.applySinks(sinks.choose(&r.arguments))

	r.result = resultRule{Unlabeled: p.Unlabeled, Hold: holdingOf(r.sink.Hold, r.sink.HoldAuto)}
	var stated Source
	if sources != nil {
		stated = sources.entry().Source
		r.result.applySources(sources.choose(&r.arguments))
	}
	if !r.sink.Repeatable {
		r.result.forbidRefetch()
	}
	r.result.Stores = p.storeRuleFor(r, stated.Store)
	return r
}

func (r *rule) applySinks(possible []*sinkRule) {
	r.possible, r.sink = possible, possible[0].Sink
	r.seenBy, r.problems = possible[0].inspect(&r.arguments)
	for _, other := range possible[1:] {
		seenBy, problems := other.inspect(&r.arguments)
		// Who sees a call does not matter to a rule that tolerates anything.
		if r.sink.Tolerates.ToleratesTop() {
			r.seenBy = seenBy
		} else if !other.Tolerates.ToleratesTop() {
			r.seenBy = r.seenBy.and(seenBy)
		}
		r.problems = withProblem(r.problems, problems...)
		r.sink.tighten(&other.Sink)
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

func (r *resultRule) applySources(possible []*sourceRule) {
	r.Stated = statedBy(possible)
	for _, one := range possible {
		r.Hold = max(r.Hold, holdingOf(one.Hold, one.HoldAuto || one.Fields.items != nil))
	}
}

func (r *resultRule) forbidRefetch() {
	if r.Unlabeled == Refetch {
		r.Unlabeled = Drop
	}
}

// ceilingAt returns what the sink tolerates of a value passed by reference.
func (r *rule) ceilingAt(place pointer.Pointer) lattice.Ceiling {
	ceiling := lattice.TolerateTop()
	for _, one := range r.possible {
		ceiling = ceiling.Narrow(one.ceilingAt(place))
	}
	return ceiling
}

// consult completes the rule with what the runtime's own functions say of the call.
func (r *rule) consult(ctx context.Context, directory Directory, arguments []byte) error {
	for _, one := range r.possible {
		if one.Check != nil && r.refusal == nil {
			if r.readAll, r.refusal = true, one.Check(ctx, arguments); r.refusal != nil {
				r.problems = append(r.problems, refusedByCheck)
			}
		}
	}
	if directory.Audience == nil || !r.listed || r.sink.Tolerates.ToleratesTop() {
		return nil
	}
	audience, err := directory.Audience(ctx, r.tool, arguments)
	r.readAll = r.readAll || audience.stated || err != nil
	if err != nil {
		return fmt.Errorf("%w: the audience of %s: %w", LookupFailed, r.tool, err)
	}
	if audience.stated {
		r.seenBy.named = !r.seenBy.unknown
		r.seenBy = r.seenBy.and(audienceOf(audience))
	}
	return nil
}

// glimpse returns what the verdict tells the model of the values that it passed.
func (r *rule) glimpse(references []reference, resolved bool, m moment) (glimpse sources) {
	closed := slices.ContainsFunc(r.possible, func(one *sinkRule) bool { return one.Closed })
	for _, ref := range references {
		// A closed sink looks at the names in an object, which only the runtime can hold.
		looked := r.readAll || r.arguments.touched(ref.place) || closed && ref.isObject
		if ref.pointedInto || resolved && looked && !ref.attached {
			glimpse = glimpse.with(m.glimpseOf(ref.value)...)
		}
	}
	return glimpse
}
