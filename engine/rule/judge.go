package rule

import (
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// A Cargo is all the data that a call carries.
type Cargo struct {
	// Context is all that the model has read, and Label the join of that now, before any release.
	Context flow.Sources
	Label   lattice.Label
	Passed  []Passed
	// ActedOn is what the call would run or send from a store.
	ActedOn flow.Sources
	// Mark and Open are those of the plan that the call is made under, if any. See [flow.Waiver].
	Mark int
	Open []string
}

// Passed is a value that a call passes by reference.
type Passed struct {
	Sources flow.Sources
	// Argument is the top-level one in which Place lies, or an attachment's own.
	Argument string
	Place    pointer.Pointer
}

// A Judgement is what the policy says of one call.
type Judgement struct {
	flow.Verdict
	// Reason is empty if the call is allowed.
	Reason flow.Reason
}

// Judge decides on a call. A look-up of groups is the only source of an error.
func (r *Rule) Judge(m flow.Moment, cargo Cargo, groups flow.Groups) (Judgement, error) {
	var loads []flow.Load
	// A context that fits as a whole needs no release, and has no offender.
	fits := r.seenBy.MayRead(r.Sink.Tolerates, cargo.Label)
	if !fits {
		waiver := flow.Waiver{Mark: cargo.Mark}
		for _, name := range cargo.Open {
			waiver.Open = append(waiver.Open, r.ceilingAt(pointer.Pointer{name}, ArgumentRule.whenOpen))
		}
		loads = waiver.Loads(cargo.Context, r.Sink.Tolerates)
	}
	for _, value := range cargo.Passed {
		loads = append(loads, flow.Load{
			Sources: value.Sources, Ceiling: r.ceilingAt(value.Place, ArgumentRule.whenPassed),
			ByReference: true, Argument: value.Argument,
		})
	}
	if len(cargo.ActedOn) != 0 {
		loads = append(loads, flow.Load{Sources: cargo.ActedOn, Ceiling: r.Sink.Tolerates, ActedOn: true})
	}
	gate := flow.Gate{Tool: r.call.Tool, SeenBy: r.seenBy, Groups: groups}
	verdict, err := m.Weigh(gate, loads...)
	if fits {
		verdict.Label = verdict.Label.Join(cargo.Label)
	}

	j := Judgement{Verdict: verdict, Reason: verdict.Reason()}
	switch {
	case !r.Listed:
		j.Reason = flow.UnknownSink
	case r.Sink.Deny:
		j.Reason = flow.Forbidden
	case j.Reason == "" && len(r.Problems) != 0:
		j.Reason = flow.Argument
	}
	return j, err
}
