package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/coding/replay"
	"github.com/labelseal/labelseal/internal/hostfacts"
)

func (a *app) hookPreviewCommand() *cobra.Command {
	var f hookFlags
	var days int
	var each bool
	cmd := &cobra.Command{
		Use:   "preview",
		Short: "Show what the hooks would have asked in your past conversations",
		Long: `Show what the hooks would have asked in your past conversations, from the hosts'
transcripts on this machine. It needs no install, runs none of their commands,
changes nothing and sends nothing.`,
		Args: cobra.NoArgs,
	}
	f.registerState(cmd)
	cmd.Flags().StringVar(&f.host, "host", "",
		"only this coding agent's `NAME`: "+hostfacts.Choices(hostfacts.WithHooks))
	cmd.Flags().IntVar(&days, "days", 7, "take the conversations of the last `N` days")
	cmd.Flags().BoolVar(&each, "each", false, "list each prompt, with its call and its reason")
	cmd.RunE = func(*cobra.Command, []string) error {
		if days < 1 {
			return errors.New("--days must be 1 or more")
		}
		site, err := f.site()
		if err != nil {
			return err
		}
		hosts := host.All()
		if f.host != "" {
			if hosts[0], err = host.Named(f.host); err != nil {
				return err
			}
			hosts = hosts[:1]
		}
		var reports []replay.Report
		for _, h := range hosts {
			report, err := replay.Preview(cmd.Context(), h, site, time.Now().AddDate(0, 0, -days), func(done, all int) {
				if done%10 == 0 {
					fmt.Fprintf(a.stderr, "Replaying %s: conversation %d of %d\n", h.Title, done+1, all)
				}
			})
			if err != nil {
				return err
			}
			reports = append(reports, report)
		}
		return a.report(map[string][]replay.Report{"hosts": reports}, func(w io.Writer) {
			for _, report := range reports {
				report.Print(w, each)
				fmt.Fprintln(w)
			}
			fmt.Fprintln(w, "This is an estimate. It guesses from a command's text whether it must leave the sandbox, "+
				"and assumes\nthat you say yes to each prompt and never clear a taint. "+
				"--each lists the prompts, and --days looks further back.")
		})
	}
	return cmd
}
