package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/verify"
)

func (a *app) sessionCommands() []*cobra.Command {
	return []*cobra.Command{
		parentCommand("session", "Start, list, show and end sessions",
			a.sessionNewCommand(), a.sessionListCommand(), a.sessionShowCommand(), a.sessionEndCommand()),
		parentCommand("review", "See the calls and results that wait for a person",
			a.reviewListCommand(), a.reviewShowCommand(), a.reviewServeCommand()),
		parentCommand("store", "See and clear what tools have written",
			a.storeListCommand(), a.storeShowCommand(), a.storeClearCommand()),
		a.approveCommand(),
		a.rejectCommand(),
		a.explainCommand(),
		a.reportCommand(),
	}
}

func (a *app) sessionNewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new NAME [--user NAME] [--replace]",
		Short: "Start a session with an empty context",
		Long: `Start a session with an empty context. Use it only for a conversation whose
history is empty too: the model remembers what a new session does not.

With --user, a result that the user may not read is kept from the model.`,
		Example: "  envelope-tool session new chat-42\n  envelope-tool session new chat-43 --user alice --group vip",
		Args:    cobra.ExactArgs(1),
	}
	replace := cmd.Flags().Bool("replace", false,
		"first end any session of this name; a gateway that is running in it stays TOP until it restarts")
	f := engineFlags{ignoreTrust: true, mayStartStore: true}
	f.registerLife(cmd)
	var user userFlags
	user.register(cmd)
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, name string) error {
		options, err := user.options()
		if err != nil {
			return err
		}
		if *replace {
			if err := eng.Session(name).End(ctx); err != nil && !errors.Is(err, engine.UnknownSession) {
				return err
			}
		}
		if _, err := eng.NewSession(ctx, name, options...); errors.Is(err, engine.ErrSessionExists) {
			return fmt.Errorf("%w; for a new conversation, choose another name or give --replace", err)
		} else if err != nil {
			return err
		}
		info, err := eng.Describe(ctx, name)
		if err != nil {
			return err
		}
		return a.report(info, func(w io.Writer) {
			fmt.Fprintf(w, "Started session %s. Left unused, it expires at %s.\n", name, stamp(info.Expires))
		})
	})
}

func (a *app) sessionListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the live sessions, with the label of each context",
		Example: "  envelope-tool session list",
		Args:    cobra.NoArgs,
	}
	var f engineFlags
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, _ string) error {
		sessions, err := eng.Sessions(ctx)
		if err != nil {
			return err
		}
		var read []flow.Influence
		for _, s := range sessions {
			read = append(read, s.Context...)
		}
		a.noteMissingTrust(&f, read)
		return a.report(map[string][]engine.SessionInfo{"sessions": sessions}, func(w io.Writer) {
			rows := [][]string{{"NAME", "USER", "CREATED", "EXPIRES", "LABEL"}}
			for _, s := range sessions {
				user := cmp.Or(s.User, "-")
				rows = append(rows, []string{s.Name, user, stamp(s.Created), stamp(s.Expires), s.Label.String()})
			}
			if !slices.ContainsFunc(sessions, func(s engine.SessionInfo) bool { return s.User != "" }) {
				for i := range rows {
					rows[i] = slices.Delete(rows[i], 1, 2)
				}
			}
			printRows(w, "No sessions.", rows[0], rows[1:])
		})
	})
}

func (a *app) sessionShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show what a session's model has read",
		Long: `Show the sources in a session's context, labelled by the current trust file.
It exits 1 if the context is TOP, as that of an unknown session is.`,
		Example: "  envelope-tool session show chat-42",
		Args:    cobra.ExactArgs(1),
	}
	var f engineFlags
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, name string) error {
		info, err := eng.Describe(ctx, name)
		if errors.Is(err, engine.UnknownSession) {
			info.Context = []flow.Influence{{Why: engine.UnknownSession}}
		} else if err != nil {
			return err
		}
		a.noteMissingTrust(&f, info.Context)
		if err := a.report(info, func(w io.Writer) { printSession(w, info) }); err != nil || !info.Label.IsTop() {
			return err
		}
		return errRefused
	})
}

func printSession(w io.Writer, info engine.SessionInfo) {
	if info.Created.IsZero() {
		fmt.Fprintf(w, "Session %s is TOP (%s): it was never started, has ended or has expired.\n",
			names.Quote(info.Name), engine.UnknownSession)
		return
	}
	printEscaped(w, "Session %s is %s.", info.Name, info.Label)
	printEscaped(w, "Started %s; left unused, it expires at %s.", stamp(info.Created), stamp(info.Expires))
	if info.User != "" {
		printEscaped(w, "Its user is %s.", info.User)
	}
	if info.Parent != "" {
		printEscaped(w, "Forked from %s.", info.Parent)
	}
	var rows [][]string
	for _, source := range info.Context {
		rows = append(rows, []string{influenceLabel(source), influenceOrigin(source)})
	}
	printRows(w, "The model has read nothing.", []string{"LABEL", "SOURCE"}, rows)
}

func influenceOrigin(source flow.Influence) string {
	return strings.Join(append([]string{source.String()}, source.Path...), ", via ")
}

func influenceLabel(source flow.Influence) string {
	if source.Why != "" {
		return fmt.Sprintf("%s (%s)", source.Label, source.Why)
	}
	return source.Label.String()
}

// noteMissingTrust says when a TOP is this command's own, and perhaps not the runtime's.
func (a *app) noteMissingTrust(f *engineFlags, sources []flow.Influence) {
	unjudged := func(source flow.Influence) bool { return source.Why == verify.StaleTrust }
	if !f.configured() && slices.ContainsFunc(sources, unjudged) {
		fmt.Fprintln(a.stderr, "envelope-tool: warning: without --trust and --pin, all that was signed shows as TOP")
	}
}

func (a *app) sessionEndCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "end NAME",
		Short:   "Forget a session and its held values, which leaves it TOP",
		Example: "  envelope-tool session end chat-42",
		Args:    cobra.ExactArgs(1),
	}
	f := engineFlags{ignoreTrust: true}
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, name string) error {
		if err := eng.Session(name).End(ctx); errors.Is(err, engine.UnknownSession) {
			return fmt.Errorf("there is no session %s; check --state and --store", names.Quote(name))
		} else if err != nil {
			return err
		}
		return a.report(map[string]string{"ended": name},
			func(w io.Writer) { fmt.Fprintf(w, "Ended session %s.\n", name) })
	})
}

// printEscaped prints one line, whatever the arguments hold.
func printEscaped(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, terminal.Escape(fmt.Sprintf(format, args...)))
}

// printRows prints a table whose cells may hold a peer's text.
func printRows(w io.Writer, ifEmpty string, heading []string, rows [][]string) {
	if len(rows) == 0 {
		fmt.Fprintln(w, ifEmpty)
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range slices.Insert(rows, 0, heading) {
		for i, cell := range row {
			row[i] = terminal.Escape(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	table.Flush()
}
