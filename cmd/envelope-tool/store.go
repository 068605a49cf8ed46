package main

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/dryrun"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/policy"
)

// storeFlags adds the policy, which can label paths and raise what was written.
type storeFlags struct {
	engineFlags
	policy string
	// trustOptional lets a command go on if the trust file cannot be had.
	trustOptional bool
}

func (f *storeFlags) attach(
	cmd *cobra.Command, run func(ctx context.Context, eng *engine.Engine, name string) error,
) *cobra.Command {
	f.register(cmd)
	cmd.Flags().StringVar(&f.policy, "policy", "",
		"the policy `FILE`, to include the labels that it gives to paths and sources")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var config engine.Config
		if f.policy != "" {
			if config.Policy, err = loadPolicy(cmd.ErrOrStderr(), f.policy); err != nil {
				return err
			}
			config.Policy = dryrun.WithoutSealing(config.Policy)
		}
		eng, closeEngine, err := f.open(cmd.Context(), config)
		if trustErr := err; err != nil && f.trustOptional && f.configured() {
			f.ignoreTrust = true
			if eng, closeEngine, err = f.open(cmd.Context(), config); err == nil {
				printEscaped(cmd.ErrOrStderr(), "envelope-tool: warning: all that was signed shows as TOP: %v",
					trustErr)
			}
		}
		if err != nil {
			return err
		}
		defer closeEngine()
		return run(cmd.Context(), eng, strings.TrimSpace(strings.Join(args, " ")))
	}
	return cmd
}

// loadPolicy reads a policy, and warns where it is unclear which tools write to a store.
func loadPolicy(stderr io.Writer, path string) (engine.Policy, error) {
	rules, err := policy.Load(path)
	for _, warning := range rules.Warnings() {
		printEscaped(stderr, "envelope-tool: warning: %s", warning)
	}
	return rules, err
}

func (a *app) storeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the stores that tools have written, with the label of each",
		Example: "  envelope-tool store list",
		Args:    cobra.NoArgs,
	}
	var f storeFlags
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, _ string) error {
		stores, err := a.listStores(ctx, eng, &f)
		if err != nil {
			return err
		}
		return a.report(map[string][]engine.StoreInfo{"stores": stores}, func(w io.Writer) { printStores(w, stores) })
	})
}

func (a *app) listStores(ctx context.Context, eng *engine.Engine, f *storeFlags) ([]engine.StoreInfo, error) {
	stores, err := eng.Stores(ctx)
	var written []flow.Influence
	for _, s := range stores {
		written = append(written, s.Sources...)
	}
	a.noteMissingTrust(&f.engineFlags, written)
	return stores, err
}

func printStores(w io.Writer, stores []engine.StoreInfo) {
	var rows [][]string
	for _, s := range stores {
		rows = append(rows, []string{s.Name, s.Version, strconv.Itoa(len(s.Unfinished)), s.Label.String()})
	}
	printRows(w, "No store has been written.", []string{"STORE", "VERSION", "UNFINISHED", "LABEL"}, rows)
}

func (a *app) storeShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show NAME [--entry PATH]",
		Short: "Show what was written to a store, where, and from which sources",
		Long: `Show the label that a tool would inherit from a store, and the paths and sources
that it comes from. It exits 1 if that label is TOP. Models chose the paths, so
the output is for people.`,
		Example: `  envelope-tool store show disk
  envelope-tool store show disk --entry /srv/app/run.sh --policy policy.yaml`,
		Args: cobra.ExactArgs(1),
	}
	entry := cmd.Flags().String("entry", "", "show only what a read of this absolute `PATH` inherits")
	var f storeFlags
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, name string) error {
		info, err := eng.DescribeStore(ctx, name, *entry)
		if err != nil {
			return err
		}
		a.noteMissingTrust(&f.engineFlags, info.Sources)
		if err := a.report(info, func(w io.Writer) { printStore(w, info, *entry) }); err != nil || !info.Label.IsTop() {
			return err
		}
		return errRefused
	})
}

func printStore(w io.Writer, info engine.StoreInfo, entry string) {
	if entry != "" {
		entry = ", at " + entry + ","
	}
	printEscaped(w, "Store %s%s is %s. Its version is %s.", info.Name, entry, info.Label, info.Version)
	var rows [][]string
	for _, source := range info.Sources {
		if source.Stored.Entry == "" {
			rows = append(rows, []string{source.Stored.Pattern, influenceLabel(source), "the policy"})
		}
	}
	for _, written := range info.Entries {
		for _, source := range written.Sources {
			if source.Why != "" || !source.Label.IsBottom() {
				rows = append(rows, []string{written.Path, influenceLabel(source), influenceOrigin(source)})
			}
		}
	}
	printRows(w, "Nothing that has a label was written there.", []string{"PATH", "LABEL", "SOURCE"}, rows)
	for _, call := range info.Unfinished {
		printEscaped(w, "Unfinished: %s began to write %s at %s. Its label is %s, which only --unfinished clears.",
			call.Tool, strings.Join(call.Paths, " and "), stamp(call.Began), call.Label)
	}
	for _, past := range info.Clears {
		printEscaped(w, "Cleared at %s, of %s: %s", stamp(past.Time), clearScope(past.Clearance), past.Reason)
	}
}

func clearScope(c flow.Clearance) string {
	what, where := "all labels", "the whole store"
	if len(c.Taints) != 0 {
		what = strings.Join(c.Taints, ", ")
	}
	if paths := strings.Join(c.Entries, ", "); paths != "" && paths != "/" {
		where = paths
	}
	return what + " in " + where
}

func (a *app) storeClearCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clear NAME --reason TEXT [--entry PATH]... [--taint TAG]... [--seen VERSION]",
		Short: "Remove labels from a store, on your word that you have looked",
		Long: `Remove labels from a store, on your word that you have checked or deleted what is
there. The clear and its reason are kept in the database. It changes no file,
reaches no session that has already read, and keeps the labels of calls that
have not finished. It prints what is left.`,
		Example: `  envelope-tool store clear disk --reason 'restored from a backup' --seen 42
  envelope-tool store clear disk --entry /srv/app/vendor --taint web --reason 'read the code'`,
		Args: cobra.ExactArgs(1),
	}
	var c flow.Clearance
	flags := cmd.Flags()
	flags.StringVar(&c.Reason, "reason", "", "`TEXT` that says why the data can be trusted")
	flags.StringArrayVar(&c.Entries, "entry", nil,
		"clear only this absolute `PATH`, and what lies below it; repeat for more")
	flags.StringArrayVar(&c.Taints, "taint", nil, "clear only this `TAG`, or with top, what is TOP; repeat for more")
	flags.StringVar(&c.Seen, "seen", "",
		`refuse if the store has been written since "store show" gave this `+"`VERSION`")
	flags.BoolVar(&c.Unfinished, "unfinished", false,
		"also clear the calls that never finished; give it only if they have stopped")
	requireFlags(cmd, "reason")
	var f storeFlags
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, name string) error {
		c.Seen = strings.TrimSpace(c.Seen)
		if err := eng.ClearStore(ctx, name, c); err != nil {
			return err
		}
		left, err := eng.DescribeStore(ctx, name, "")
		if err != nil {
			return fmt.Errorf("the store was cleared, but cannot be shown: %w", err)
		}
		a.noteMissingTrust(&f.engineFlags, left.Sources)
		return a.report(left, func(w io.Writer) {
			printEscaped(w, "Cleared %s. Sessions that have already read it keep their labels.", clearScope(c))
			left.Clears = nil
			printStore(w, left, "")
		})
	})
}
