package main

import (
	"cmp"
	"context"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Count unlabeled and unverifiable results by tool, peer and revision",
		Long: `Count the results that were TOP, most frequent first. Every attempt counts, so
one bad replica stands out even when each retry succeeded. A revision is only
what the seal claimed. A row is kept until it has not recurred for a week.`,
		Example: "  envelope-tool report",
		Args:    cobra.NoArgs,
	}
	f := engineFlags{ignoreTrust: true}
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, _ string) error {
		incidents, err := eng.Incidents(ctx)
		if err != nil {
			return err
		}
		return a.report(map[string][]engine.Incident{"incidents": incidents}, func(w io.Writer) {
			var rows [][]string
			for _, i := range incidents {
				rows = append(rows, []string{
					strconv.Itoa(i.Count), strconv.Itoa(i.Refetched), string(i.Reason), i.Tool,
					cmp.Or(i.Peer, "-"), cmp.Or(i.Revision, "-"), stamp(i.First), stamp(i.Last),
				})
			}
			printRows(w, "No result was TOP in the past week.", []string{"COUNT", "RETRIED", "REASON", "TOOL", "PEER", "REVISION", "FIRST", "LAST"}, rows)
		})
	})
}
