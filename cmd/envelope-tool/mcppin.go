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

func (a *app) mcpPinCommand() *cobra.Command {
	var (
		servers serverFlags
		check   bool
	)
	cmd := &cobra.Command{
		Use:   "pin --config mcp.json",
		Short: "Record the servers' descriptions",
		Long: `Start each server, and record its instructions, tools, prompts and resources in
the lock file. That text reaches the model with no label, so read it, or its diff.
The gateway withholds whatever differs from it.`,
		Example: `  envelope-tool mcp pin --config mcp.json
  envelope-tool mcp pin --config mcp.json --check`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runPin(cmd.Context(), &servers, check) },
	}
	servers.register(cmd)
	cmd.Flags().BoolVar(&check, "check", false, "write nothing, and exit 1 if anything has changed")
	return cmd
}

func (a *app) runPin(ctx context.Context, servers *serverFlags, check bool) error {
	config, _, err := servers.load(a)
	if err != nil {
		return err
	}
	ctx, stop := untilStopped(ctx)
	defer stop()
	lock, failed := gateway.Pin(ctx, config)
	changes, path := lock.Changes(config.Lock), servers.lockPath()
	if failed != nil && len(changes) == 0 {
		return failed
	}
	if !check {
		if err := lock.Save(path); err != nil {
			return errors.Join(failed, err)
		}
	}
	report := struct {
		Lock    string           `json:"lock"`
		Written bool             `json:"written"`
		Changes []gateway.Change `json:"changes"`
		Error   string           `json:"error,omitempty"`
	}{Lock: path, Written: !check, Changes: changes}
	if failed != nil {
		report.Error = failed.Error()
	}
	err = a.report(report, func(w io.Writer) {
		for _, change := range changes {
			fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("%s: %s %s %s", terminal.Escape(change.Server), change.How, change.Kind, terminal.Escape(change.Name))))
		}
		switch {
		case len(changes) == 0:
			fmt.Fprintln(w, "Nothing has changed.")
		case !check:
			fmt.Fprintf(w, "Wrote %s. Read what changed in it, and restart the gateway.\n", path)
		}
	})
	if err = errors.Join(failed, err); err == nil && check && len(changes) != 0 {
		return errRefused
	}
	return err
}
