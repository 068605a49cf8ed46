package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/coding/hook"
)

func (a *app) statusCommand() *cobra.Command {
	var f hookFlags
	var line bool
	var conversation string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what a coding agent's conversation has read, and which files are tainted",
		Example: `  envelope-tool status
  envelope-tool status --line --session -`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&line, "line", false, "print one line, for a status bar")
	cmd.Flags().StringVar(&conversation, "session", "",
		"the conversation's `ID`, or - to read a host's JSON on standard input (default: the workspace's latest)")
	return f.withGuard(cmd, func(g *hook.Guard, folder string) error {
		if conversation == "-" {
			var sent struct {
				Session string `json:"session_id"`
				Cwd     string `json:"cwd"`
			}
			if err := json.UnmarshalRead(io.LimitReader(a.stdin, 1<<20), &sent); err != nil || sent.Session == "" {
				return fmt.Errorf("--session %s needs JSON with a session_id on standard input", conversation)
			}
			conversation, folder = sent.Session, cmp.Or(sent.Cwd, folder)
		}
		status, err := g.Status(cmd.Context(), folder, conversation)
		if err == nil && !line {
			err = g.LookElsewhere(cmd.Context(), &status)
		}
		if err != nil {
			return err
		}
		if line {
			return a.report(status, func(w io.Writer) { fmt.Fprintln(w, status.Line()) })
		}
		return a.report(status, status.Print)
	})
}

const beginAnew = "A conversation that has read those files stays tainted, so begin a new one."

func wholeStatus(ctx context.Context, g *hook.Guard, folder string) (hook.Status, error) {
	status, err := g.Status(ctx, folder, "")
	if err == nil {
		err = g.LookElsewhere(ctx, &status)
	}
	return status, err
}

func (a *app) hookClearCommand() *cobra.Command {
	var f hookFlags
	var everywhere bool
	var clearance flow.Clearance
	cmd := &cobra.Command{
		Use:   "clear",
		Short: "Take the taints off this workspace's files, once you have reviewed them",
		Long: `Take the taints off this workspace's files, once you have reviewed them. A
conversation that has read them stays tainted, so begin a new one.
"hook review" shows you the changes first.`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&clearance.Reason, "reason", "the user reviewed the changes",
		"the `TEXT` that is kept with the clear")
	flags.StringVar(&clearance.Seen, "seen", "", `refuse if anything was written since "status" gave this `+"`VERSION`")
	flags.BoolVar(&clearance.Unfinished, "unfinished", false,
		"also clear calls that never finished; no agent may be at work")
	flags.BoolVar(&everywhere, "everywhere", false, "clear every file, in this workspace or not")
	return f.withGuard(cmd, func(g *hook.Guard, folder string) error {
		workspace, _, err := g.Workspace(cmd.Context(), folder)
		cleared := workspace
		if everywhere {
			cleared = ""
		}
		if err == nil {
			err = g.Clear(cmd.Context(), cleared, clearance)
		}
		if err == nil {
			err = g.Accept(cmd.Context(), workspace)
		}
		if err != nil {
			return err
		}
		left, err := wholeStatus(cmd.Context(), g, folder)
		if err != nil {
			return err
		}
		return a.report(left, func(w io.Writer) {
			if len(left.Files) == 0 {
				fmt.Fprintln(w, "Cleared. "+beginAnew)
			} else {
				fmt.Fprintln(w, "Not all was cleared.")
			}
			left.PrintFiles(w)
		})
	})
}
