package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/terminal"
)

type explainReport struct {
	*engine.Denial
	Mermaid string `json:"mermaid,omitempty"`
}

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain ID [--mermaid]",
		Short: "Trace a denial from each source to the sink",
		Long: `Trace a denial of the past week from each offending source to the sink, and say
what would lift it. The output holds names and tags from peers, so it is for
people, not for a model.`,
		Example: "  envelope-tool explain d3f1c09a7be52d84c6a10\n  envelope-tool explain d3f1c09a7be52d84c6a10 --mermaid > flow.mmd",
		Args:    cobra.ExactArgs(1),
	}
	mermaid := cmd.Flags().Bool("mermaid", false, "print a Mermaid flowchart")
	f := engineFlags{ignoreTrust: true}
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, id string) error {
		denial, err := eng.Denial(ctx, id)
		if errors.Is(err, engine.ErrUnknownDenial) {
			return fmt.Errorf("%w; denials are kept for a week, in the store that --state or --store names", err)
		} else if err != nil {
			return err
		}
		if *mermaid {
			chart := mermaidChart(denial)
			return a.report(explainReport{denial, chart}, func(w io.Writer) { fmt.Fprint(w, chart) })
		}
		return a.report(explainReport{Denial: denial}, func(w io.Writer) {
			printEscaped(w, "Decision %s: %s in session %s, at %s.", denial.ID, reviewSubject(denial), denial.Session, stamp(denial.Time))
			printFlows(w, denial)
		})
	})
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
		case o.ByReference && o.Argument != "":
			hops = append(hops, "passed by reference in argument "+o.Argument)
		case o.ByReference:
			hops = append(hops, "passed by reference")
		default:
			hops = append(hops, "read by the model in session "+d.Session)
		}
		flows = append(flows, flow{source: o.String(), notes: []string{o.Offence(), "to lift: " + o.Remedy()}, hops: hops})
	}
	problems := slices.Clone(d.Problems)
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

func printFlows(w io.Writer, d *engine.Denial) {
	for _, f := range flowsOf(d) {
		fmt.Fprintf(w, "\n%s\n", terminal.Escape(f.source))
		for _, note := range f.notes {
			fmt.Fprintf(w, "│  %s\n", terminal.Escape(note))
		}
		for depth, hop := range append(f.hops, flowEnd(d)) {
			fmt.Fprintf(w, "%s└─ %s\n", strings.Repeat("   ", depth), terminal.Escape(hop))
		}
	}
}

// mermaidChart merges the flows where the rest of their way is the same.
func mermaidChart(d *engine.Denial) string {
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
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || i > 0 && strings.ContainsRune(" ,-/()", r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "#%d;", r)
		}
	}
	// Mermaid takes "direction TB" for a statement, even between quotes.
	return strings.ReplaceAll(escaped.String(), "direction", "#100;irection")
}
