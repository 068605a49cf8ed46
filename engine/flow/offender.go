package flow

import (
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/keys/trust"
)

// A Reason says why a call was denied. It is an error, for [errors.Is].
type Reason string

// The reasons. A denial gets the first that applies.
const (
	// StoreFailed means that the engine's database could not answer. Audit mode
	// does not let it through. Other methods' errors wrap it too.
	StoreFailed Reason = "store-failed"
	// Canceled means that the caller's context ended before there was a verdict.
	Canceled Reason = "canceled"
	// LookupFailed means that the runtime's directory of groups could not answer.
	// Audit mode does not let it through.
	LookupFailed Reason = "lookup-failed"
	// UnknownSink means that the policy does not list the tool.
	UnknownSink Reason = "unknown-sink"
	// Forbidden means that the sink, or the case of it that applies, denies every call.
	Forbidden Reason = "forbidden"
	// Top means that nobody vouches for some of the data. Unlike Tainted, it
	// usually points to a fault in the deployment, and deserves an alert.
	Top Reason = "top"
	// ClaimRevoked means that a sanitizer's declaration has been revoked.
	ClaimRevoked Reason = "claim-revoked"
	// Tainted means that the sink does not tolerate a taint.
	Tainted Reason = "tainted"
	// Reader means that someone would see data that they may not read.
	Reader Reason = "reader"
	// Argument means that an argument breaks a rule, or cannot be resolved.
	Argument Reason = "argument"
)

// Error returns the reason's name.
func (r Reason) Error() string { return string(r) }

// An Offender is a source that does not fit the sink.
type Offender struct {
	Influence
	Reason Reason `json:"reason"`
	// ByReference says that it was passed in Argument, and not read by the model.
	ByReference bool   `json:"by_reference,omitzero"`
	Argument    string `json:"argument,omitempty"`
	// ActedOn says that it lies in the store that the call would run or send.
	ActedOn bool `json:"acted_on,omitzero"`
	// Taints lists those that the sink does not tolerate.
	Taints []string `json:"taints,omitempty"`
	// HiddenFrom lists who would see it and may not; "*" is everyone.
	HiddenFrom    []string       `json:"hidden_from,omitempty"`
	RefusedClaims []RefusedClaim `json:"refused_claims,omitempty"`
}

// A RefusedClaim is a sanitizer's declaration that did not hold at a sink.
type RefusedClaim struct {
	ID     trust.ClaimID     `json:"id"`
	Reason capability.Reason `json:"reason"`
}

// Offence says what about the source does not fit, escaped for a terminal.
func (o Offender) Offence() string {
	var faults []string
	if o.Reason == Top {
		faults = append(faults, fmt.Sprintf("is TOP (%s)", o.Why))
	}
	if len(o.Taints) != 0 {
		faults = append(faults, "brought the taint "+strings.Join(o.Taints, ", "))
	}
	if len(o.HiddenFrom) != 0 {
		faults = append(faults, "may not be read by "+o.outsiders())
	}
	for _, c := range o.RefusedClaims {
		faults = append(faults, fmt.Sprintf("declaration %s does not hold here (%s)", c.ID, c.Reason))
	}
	return terminal.Escape(strings.Join(faults, "; "))
}

func (o Offender) outsiders() string {
	if len(o.HiddenFrom) == 1 && o.HiddenFrom[0] == capability.Everyone {
		return "everyone"
	}
	return fmt.Sprintf("%q", o.HiddenFrom)
}
