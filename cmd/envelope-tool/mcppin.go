package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/transport/gateway"
)

type mcpPinFlags struct {
	servers serverFlags
	state   trustFlags
	only    []string
	check   bool
}

type mcpPinReport struct {
	Lock    string               `json:"lock"`
	Written bool                 `json:"written"`
	Changes []gateway.Difference `json:"changes"`
	Error   string               `json:"error,omitempty"`
}

func (a *app) mcpPinCommand() *cobra.Command {
	var f mcpPinFlags
	cmd := &cobra.Command{
		Use:   "pin --config mcp.json",
		Short: "Record the servers' descriptions",
		Long: `Start each server, record its instructions, tools, prompts and resources in the
lock file, and show what has changed. That text reaches the model with no label,
so read it. The gateway withholds whatever has new text until it is pinned.`,
		Example: `  envelope-tool mcp pin --config mcp.json --check
  envelope-tool mcp pin --config mcp.json --server fs`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runPin(cmd.Context(), &f) },
	}
	f.servers.register(cmd)
	f.servers.registerUserToken(cmd)
	f.state.registerState(cmd)
	cmd.Flags().BoolVar(&f.check, "check", false, "write nothing, and exit 1 if anything has changed")
	cmd.Flags().StringSliceVar(&f.only, "server", nil, "pin only the server of this `NAME`; may be repeated")
	return cmd
}

func (a *app) runPin(ctx context.Context, f *mcpPinFlags) error {
	config, _, err := f.servers.load(a, &f.state)
	if err != nil {
		return err
	}
	for _, warning := range config.Servers.Warnings() {
		a.note("warning: %s", terminal.Escape(warning))
	}
	ctx, stop := untilStopped(ctx)
	defer stop()
	lock, failed := gateway.Pin(ctx, config, f.only...)
	report := mcpPinReport{Lock: f.servers.lockPath(), Written: !f.check, Changes: lock.Diff(config.Lock)}
	if failed != nil && len(report.Changes) == 0 {
		return failed
	}
	if !f.check {
		if err := lock.Save(report.Lock); err != nil {
			return errors.Join(failed, err)
		}
	}
	if failed != nil {
		report.Error = failed.Error()
	}
	if err = errors.Join(failed, a.report(report, report.print)); err == nil && f.check && len(report.Changes) != 0 {
		return errRefused
	}
	return err
}

func (r mcpPinReport) print(w io.Writer) {
	for _, change := range r.Changes {
		heading := fmt.Sprintf("%s: %s %s %s", change.Server, change.How, change.Kind, change.Name)
		if change.How == "changed" && change.Name != "" && !change.AddsText {
			heading += " (no new text, so it is not withheld)"
		}
		fmt.Fprintln(w, terminal.Escape(strings.TrimSpace(heading)))
		for _, line := range change.Lines {
			fmt.Fprintln(w, "   ", line)
		}
	}
	switch {
	case len(r.Changes) == 0:
		fmt.Fprintln(w, "Nothing has changed.")
	case r.Written:
		fmt.Fprintf(w, "Wrote %s. Read what changed in it, and restart the gateway.\n", r.Lock)
	default:
		fmt.Fprintln(w, "To accept these, run this without --check. Add --server NAME to accept only one server.")
	}
}
