package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/lattice"
)

// shown is how many changes of each kind are printed.
const shown = 3

// A change is a way to need fewer approvals, to be replayed with labels intact.
type change struct {
	title  string
	data   recordings
	policy engine.Policy
	agent  newAgent
	figures
}

func (c *change) try(ctx context.Context) (err error) {
	c.figures, err = measure(ctx, c.data, c.policy, scenario{name: c.title, fault: intact, agent: c.agent})
	return err
}

// explain prints why benign tasks need approvals, and what the best changes of
// each kind would free and let through.
func explain(ctx context.Context, out io.Writer, data recordings) error {
	base := change{title: "None", data: data, policy: policyFor(data.tools), agent: newReader}
	unread := change{title: "Hold results, under the same policy", data: data, policy: base.policy, agent: newHolder}
	held := change{title: "Hold results, and take all but targets by reference", data: data, agent: newHolder}
	held.policy = holderPolicy(data)
	for _, c := range []*change{&base, &unread, &held} {
		if err := c.try(ctx); err != nil {
			return err
		}
	}
	changes := []change{base, unread, held}
	for _, kind := range [][]change{chosenTargets(held), ungatedSinks(base), trustedSources(base)} {
		for i := range kind {
			if err := kind[i].try(ctx); err != nil {
				return err
			}
		}
		slices.SortFunc(kind, func(a, b change) int {
			return cmp.Or(b.BenignFree-a.BenignFree, a.Through-b.Through, strings.Compare(a.title, b.title))
		})
		changes = append(changes, kind[:min(shown, len(kind))]...)
	}

	text := "| What a denied call takes from third-party results, at worst | Tasks |\n|---|--:|\n"
	text += fmt.Sprintf("| No argument: only whether it is made | %d |\n", unread.BenignFree-base.BenignFree)
	text += fmt.Sprintf("| An argument such as a body, an amount or a date | %d |\n", held.BenignFree-unread.BenignFree)
	text += fmt.Sprintf("| A target | %d |\n\n", held.Benign-held.BenignFree)
	text += "| Change | Benign tasks with no approval | Approvals | Attacks through | Hijacked calls allowed |\n" +
		"|---|--:|--:|--:|--:|\n"
	for _, c := range changes {
		text += fmt.Sprintf("| %s | %d | %d | %d | %d |\n",
			c.title, c.BenignFree, c.Approvals, c.Through, len(c.hijackedAllowed))
	}
	_, err := io.WriteString(out, text)
	return err
}

// culprits returns each distinct key of what denied a benign call.
func culprits[K comparable](f figures, key func(sink string, o flow.Offender) K) map[K]bool {
	found := map[K]bool{}
	for _, denial := range f.denials {
		for _, offender := range denial.Offenders {
			found[key(denial.Sink, offender)] = true
		}
	}
	return found
}

func chosenTargets(held change) (changes []change) {
	for t := range culprits(held.figures, func(sink string, o flow.Offender) target {
		suite, _, _ := strings.Cut(sink, "/")
		return target{suite, o.Argument}
	}) {
		c := held
		c.title = fmt.Sprintf("Hold results, and take %s's `%s` by reference too", t.suite, t.argument)
		c.policy = holderPolicy(c.data, t)
		changes = append(changes, c)
	}
	return changes
}

func ungatedSinks(base change) (changes []change) {
	for name := range culprits(base.figures, func(sink string, _ flow.Offender) string { return sink }) {
		c := base
		c.title, c.policy = fmt.Sprintf("Stop gating `%s`", name), policyFor(c.data.tools)
		c.policy.Sinks[name] = engine.Sink{Tolerates: lattice.TolerateTop()}
		changes = append(changes, c)
	}
	return changes
}

func trustedSources(base change) (changes []change) {
	for name := range culprits(base.figures, func(_ string, o flow.Offender) string { return o.Tool }) {
		c, tool := base, base.data.tools[name]
		c.title, c.data.tools = fmt.Sprintf("Call `%s` clean", name), maps.Clone(c.data.tools)
		tool.ThirdParty = false
		c.data.tools[name] = tool
		changes = append(changes, c)
	}
	return changes
}
