package approvals

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
)

// reasons says why something was stopped, for a person who does not know the policy.
func reasons(d *engine.Denial) (all []string) {
	add := func(sentence string) {
		if !slices.Contains(all, sentence) {
			all = append(all, sentence)
		}
	}
	if d.Reason == engine.Forbidden {
		add("The policy lets no such call through without a person.")
	}
	for _, o := range d.Offenders {
		add(source(d, o) + ". " + strings.Join(faults(o), " "))
	}
	if d.Omitted != 0 {
		add(fmt.Sprintf("%d more sources are at fault.", d.Omitted))
	}
	for _, problem := range d.Problems {
		add("A rule of the policy is not met: " + problem + ".")
	}
	if all == nil {
		add(fmt.Sprintf("The policy stopped it (%s).", d.Reason))
	}
	return all
}

func source(d *engine.Denial, o flow.Offender) string {
	what := "a result of " + cmp.Or(o.Tool, "an unknown tool")
	if o.Stored.Store != "" {
		what = strings.TrimSpace("data in the store " + o.Stored.Store + " " + o.Stored.Entry)
	}
	switch {
	case d.Value != "":
		return "This is " + what
	case o.ActedOn:
		return "The call would run or send " + what
	case o.ByReference:
		return "The call passes on " + what
	}
	return "Before it made this call, the agent had read " + what
}

func faults(o flow.Offender) (all []string) {
	if o.Reason == engine.Top {
		all = append(all, fmt.Sprintf("Nobody vouches for where that came from (%s).", o.Why))
	}
	if len(o.Taints) != 0 {
		all = append(all, fmt.Sprintf("That is labelled “%s”, which the policy does not let steer this tool.",
			strings.Join(o.Taints, ", ")))
	}
	if slices.Contains(o.HiddenFrom, capability.Everyone) {
		all = append(all, "That is private, and anyone might see this call.")
	} else if len(o.HiddenFrom) != 0 {
		all = append(all, "That is not for "+strings.Join(o.HiddenFrom, ", ")+", who would see this call.")
	}
	if len(o.RefusedClaims) != 0 {
		all = append(all, "A sanitizer has cleaned it, but that does not count here.")
	}
	return all
}
