package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/trace"
	"github.com/labelseal/labelseal/engine"
)

type explainReport struct {
	*engine.Denial
	// Answer is set if the denial was put to a person.
	Answer  engine.Answer `json:"answer,omitempty"`
	Mermaid string        `json:"mermaid,omitempty"`
}

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain ID [--mermaid]",
		Short: "Trace a denial from each source to the sink",
		Long: `Trace a denial of the past week from each offending source to the sink, and say
what would lift it. The output holds names and tags from peers, so it is for
people, not for a model.`,
		Example: `  envelope-tool explain d3f1c09a7be52d84c6a10
  envelope-tool explain d3f1c09a7be52d84c6a10 --mermaid > flow.mmd`,
		Args: cobra.ExactArgs(1),
	}
	mermaid := cmd.Flags().Bool("mermaid", false, "print a Mermaid flowchart")
	f := engineFlags{ignoreTrust: true}
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, id string) error {
		denial, err := eng.Denial(ctx, id)
		if errors.Is(err, engine.ErrUnknownDenial) {
			return fmt.Errorf("%w; denials are kept for a week, in the database that --state or --store names", err)
		} else if err != nil {
			return err
		}
		if *mermaid {
			chart := trace.Mermaid(denial)
			return a.report(explainReport{Denial: denial, Mermaid: chart}, func(w io.Writer) { fmt.Fprint(w, chart) })
		}
		now, stop := context.WithTimeout(ctx, 0)
		defer stop()
		answer, err := eng.Await(now, id)
		if err != nil && !errors.Is(err, engine.ErrUnknownDenial) {
			return err
		}
		return a.report(explainReport{Denial: denial, Answer: answer}, func(w io.Writer) {
			printEscaped(w, "Decision %s: %s in session %s, at %s.",
				denial.ID, trace.Subject(denial), denial.Session, stamp(denial.Time))
			fmt.Fprint(w, trace.Tree(denial))
			switch {
			case answer == engine.Waiting:
				fmt.Fprintf(w, "\nTo let it through once, see: envelope-tool review show %s\n", id)
			case answer == engine.Approved:
				fmt.Fprintln(w, "\nA person approved it.")
			case answer == engine.Rejected || denial.Rejected:
				fmt.Fprintln(w, "\nA person rejected it.")
			case answer == engine.Lapsed:
				fmt.Fprintln(w, "\nIt no longer waits for a person.")
			}
		})
	})
}
