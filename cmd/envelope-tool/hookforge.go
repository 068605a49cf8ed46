package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/internal/coding/host"
)

func (a *app) hookForgeCommand() *cobra.Command {
	var f hookFlags
	var job string
	cmd := &cobra.Command{
		Use:   "forge",
		Short: "Let confined commands read the repository that this workspace's remotes name now",
		Long: `A confined gh reads only the repository that the workspace had when an agent first
ran a command in it. Run this in the workspace after you change its remotes.
If gh cannot read here, it says why.`,
		Args: cobra.NoArgs,
	}
	f.registerState(cmd)
	cmd.Flags().StringVar(&job, "serve", "", "run gh for the conversation that a hook's `JOB` describes")
	cmd.Flags().Lookup("serve").Hidden = true
	cmd.RunE = func(*cobra.Command, []string) error {
		site, err := f.site()
		if err != nil {
			return err
		}
		if job != "" {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return hook.ServeForge(ctx, site, job)
		}
		folder, err := os.Getwd()
		if err != nil {
			return err
		}
		own, err := hook.PinForge(site, host.Resolve(folder))
		if err != nil {
			return err
		}
		var names []string
		for _, repository := range own {
			names = append(names, repository.String())
		}
		return a.report(map[string][]string{"repositories": names}, func(w io.Writer) {
			fmt.Fprintf(w, "Confined commands here can read %s with gh.\n", host.Some(names))
		})
	}
	return cmd
}
