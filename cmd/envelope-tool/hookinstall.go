package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/internal/userpath"
)

type installFlags struct {
	hookFlags
	sandbox, tolerateShell, attended bool
	print, managed                   bool
	gateways, read, variables        []string
	audit                            string
}

func (a *app) hookInstallCommand() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install --host HOST",
		Short: "Add the hooks to your settings for a coding agent",
		Long: `Add the hooks to your own settings for a coding agent, and write the coding
preset to the state folder, unless it has a policy already. A flag that is left
out keeps the choice of the last install.`,
		Example: "  envelope-tool hook install --host claude",
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.sandbox, "sandbox", true, "turn the host's sandbox on, if it can confine commands")
	flags.StringArrayVar(&f.read, "allow-read", nil, "let sandboxed commands read this `FOLDER` too")
	flags.StringSliceVar(&f.variables, "allow-variable", nil,
		"let sandboxed commands see the variable of this `NAME`, though it looks like a secret")
	flags.BoolVar(&f.tolerateShell, "tolerate-shell", false,
		"stay silent about the output of commands that no sandbox holds")
	flags.BoolVar(&f.attended, "attended", false,
		"let Gemini CLI prompt you; it hangs on a prompt when it runs headless")
	flags.StringSliceVar(&f.gateways, "gateway", nil,
		`the host's `+"`NAME`"+` for a server that is "mcp gateway --hook"`)
	flags.StringVar(&f.audit, "audit", "", "append a JSON line for each result and decision to this `FILE`")
	flags.BoolVar(&f.managed, "managed", false,
		"also put the hooks in this machine's settings for Claude Code, where no project can switch them off")
	flags.BoolVar(&f.print, "print", false, "leave the host's settings alone, and show what to add to them by hand")
	return f.forHost(cmd, func(h *host.Host, site host.Site) error {
		wanted, err := f.installation(site)
		if err != nil {
			return err
		}
		if f.print {
			additions, err := hook.Additions(cmd.Context(), h, site, wanted)
			if err != nil {
				return err
			}
			return a.reportAdditions(additions)
		}
		changed, err := hook.Install(cmd.Context(), h, site, wanted)
		if err != nil {
			return err
		}
		report := hook.Examine(cmd.Context(), h, site, wanted.Workspace)
		return a.report(map[string]any{"changed": changed, "report": report}, func(w io.Writer) {
			printChanged(w, h, changed)
			printFindings(w, report)
		})
	})
}

// reportAdditions keeps the files' names off standard output, which can then be piped to a file.
func (a *app) reportAdditions(additions []host.Addition) error {
	return a.report(map[string][]host.Addition{"additions": additions}, func(w io.Writer) {
		for _, addition := range additions {
			fmt.Fprintf(a.stderr, "Merge this into %s, ahead of what it holds:\n", terminal.Escape(addition.File))
			fmt.Fprint(w, addition.Text)
		}
	})
}

func (f *installFlags) installation(site host.Site) (wanted hook.Installation, err error) {
	if wanted.Options, err = hook.LoadOptions(site.State); err != nil {
		return wanted, err
	}
	wanted.Managed = f.managed
	given, options := f.cmd.Flags().Changed, &wanted.Options
	if wanted.Workspace, err = os.Getwd(); err != nil {
		return wanted, err
	}
	wanted.Workspace = host.Resolve(wanted.Workspace)
	if err := options.Sandbox.Allow(site, wanted.Workspace, f.read, f.variables); err != nil {
		return wanted, err
	}
	if given("sandbox") {
		wanted.Sandbox = &f.sandbox
	}
	if given("tolerate-shell") {
		wanted.TolerateShell = &f.tolerateShell
	}
	if given("attended") {
		options.Attended = f.attended
	}
	if given("gateway") {
		options.Gateways = f.gateways
	}
	if given("audit") {
		if options.Audit, err = filepath.Abs(f.audit); err != nil {
			return wanted, err
		}
	}
	if f.configured() {
		options.Trust, options.Pin = f.settings()
	}
	if options.Trust != "" && !isURL(options.Trust) {
		if options.Trust, err = userpath.Resolve(options.Trust); err == nil {
			options.Trust, err = filepath.Abs(options.Trust)
		}
	}
	return wanted, err
}

func (a *app) hookUninstallCommand() *cobra.Command {
	var f hookFlags
	cmd := &cobra.Command{
		Use:   "uninstall --host HOST",
		Short: "Take back all that install added to a coding agent's settings",
		Long: `Take back all that install added to a coding agent's settings, and say what
stays. The policy and the labels stay in the state folder.`,
	}
	return f.forHost(cmd, func(h *host.Host, site host.Site) error {
		changed, err := h.Uninstall(site)
		if err != nil {
			return err
		}
		remains := h.Remains(site)
		return a.report(map[string][]string{"changed": changed, "remains": remains}, func(w io.Writer) {
			printChanged(w, h, changed)
			for _, remain := range remains {
				fmt.Fprintln(w, terminal.Escape(remain))
			}
		})
	})
}

func printChanged(w io.Writer, h *host.Host, changed []string) {
	if len(changed) == 0 {
		fmt.Fprintln(w, "Nothing needed changing.")
		return
	}
	for _, file := range changed {
		fmt.Fprintln(w, "Changed", terminal.Escape(file))
	}
	fmt.Fprintf(w, "Restart %s, and begin a new conversation.\n", h.Title)
}
