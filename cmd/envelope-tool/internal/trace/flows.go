// Package trace draws a denial, and the content of a review, for a person. All
// that it returns is safe to print on a terminal.
package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/terminal"
)

// Subject says what was stopped: a call, or a quarantined result.
func Subject(d *engine.Denial) string {
	if d.Value != "" {
		return "a result of " + terminal.Escape(d.Sink)
	}
	return "a call to " + terminal.Escape(d.Sink)
}

// A flow is the way from one source to the sink. Its text is not yet escaped.
type flow struct {
	source string
	notes  []string
	hops   []string
}

func flowsOf(d *engine.Denial) (flows []flow) {
	for _, o := range d.Offenders {
		hops := slices.Clone(o.Path)
		switch {
		case d.Value != "":
		case o.ActedOn:
			hops = append(hops, "run or sent by the tool")
		case o.ByReference && o.Argument != "":
			hops = append(hops, "passed by reference in argument "+o.Argument)
		case o.ByReference:
			hops = append(hops, "passed by reference")
		default:
			hops = append(hops, "read by the model in session "+d.Session)
		}
		flows = append(flows,
			flow{source: o.String(), notes: []string{o.Offence(), "to lift: " + engine.Remedy(o)}, hops: hops})
	}
	if d.Omitted != 0 {
		flows = append(flows, flow{source: fmt.Sprintf("%d more sources", d.Omitted)})
	}
	problems := slices.Clone(d.Problems)
	if d.Reason == engine.Forbidden {
		problems = append(problems, "the policy has deny: true for this tool, or for these arguments")
	}
	if d.Reason == engine.UnknownSink {
		problems = append(problems, "the policy does not list the tool", "to lift: list it under sinks")
	}
	if len(problems) != 0 {
		flows = append(flows, flow{source: "the call itself", notes: problems})
	}
	return flows
}

func flowEnd(d *engine.Denial) string {
	switch {
	case d.Value != "":
		return fmt.Sprintf("quarantine, as %s (%s)", d.Value, d.Reason)
	case d.Audited:
		return fmt.Sprintf("sink %s: denied (%s), but let through by audit mode", d.Sink, d.Reason)
	}
	return fmt.Sprintf("sink %s: denied (%s)", d.Sink, d.Reason)
}

// Tree draws the way from each offending source to the sink, with what would lift the denial.
func Tree(d *engine.Denial) string {
	var tree strings.Builder
	for _, f := range flowsOf(d) {
		fmt.Fprintf(&tree, "\n%s\n", terminal.Escape(f.source))
		for _, note := range f.notes {
			fmt.Fprintf(&tree, "│  %s\n", terminal.Escape(note))
		}
		for depth, hop := range append(f.hops, flowEnd(d)) {
			fmt.Fprintf(&tree, "%s└─ %s\n", strings.Repeat("   ", depth), terminal.Escape(hop))
		}
	}
	return tree.String()
}

// Mermaid is [Tree] as a flowchart. It merges the flows where the rest of their way is the same.
func Mermaid(d *engine.Denial) string {
	var chart strings.Builder
	fmt.Fprintf(&chart, "flowchart LR\n  n0[[\"%s\"]]\n", mermaidText(flowEnd(d)))
	type step struct {
		text string
		next int
	}
	nodes := map[step]int{}
	link := func(from step) int {
		if nodes[from] == 0 {
			nodes[from] = len(nodes) + 1
			fmt.Fprintf(&chart, "  n%d[\"%s\"] --> n%d\n", nodes[from], from.text, from.next)
		}
		return nodes[from]
	}
	for _, f := range flowsOf(d) {
		next := 0
		for _, hop := range slices.Backward(f.hops) {
			next = link(step{mermaidText(hop), next})
		}
		lines := []string{mermaidText(f.source)}
		for _, note := range f.notes {
			lines = append(lines, mermaidText(note))
		}
		link(step{strings.Join(lines, "<br>"), next})
	}
	return chart.String()
}

// mermaidText leaves nothing that Mermaid, Markdown or HTML would act on.
func mermaidText(text string) string {
	var escaped strings.Builder
	for i, r := range terminal.Escape(text) {
		letterOrDigit := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if letterOrDigit || i > 0 && strings.ContainsRune(" ,-/()", r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "#%d;", r)
		}
	}
	// Mermaid takes "direction TB" for a statement, even between quotes.
	return strings.ReplaceAll(escaped.String(), "direction", "#100;irection")
}
