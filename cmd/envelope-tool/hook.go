package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/terminal"
)

func (a *app) hookCommand() *cobra.Command {
	return parentCommand("hook", "Guard a coding agent, built-in tools included",
		a.hookPreviewCommand(), a.hookInstallCommand(), a.hookUninstallCommand(), a.hookDoctorCommand(),
		a.hookAllowCommand(), a.hookTrustCommand(), a.hookReviewCommand(), a.hookClearCommand(),
		a.hookForgeCommand(), a.hookRunCommand())
}

type hookFlags struct {
	trustFlags
	host string
}

// site describes this machine, and makes nothing.
func (f *hookFlags) site() (site host.Site, err error) {
	site = host.Site{Root: "/", Getenv: os.Getenv, Environment: os.Environ()}
	if site.Home, err = os.UserHomeDir(); err != nil {
		return site, err
	}
	if site.State, err = f.statePath(); err != nil {
		return site, err
	}
	if site.State, err = filepath.Abs(site.State); err != nil {
		return site, err
	}
	// A package manager's link outlives an upgrade, and its target does not.
	if site.Program, err = exec.LookPath(os.Args[0]); err != nil {
		site.Program, err = os.Executable()
		return site, err
	}
	site.Program, err = filepath.Abs(site.Program)
	site.Program = host.BehindLink(site.State, site.Program)
	return site, err
}

func (f *hookFlags) registerHost(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.host, "host", "", "the coding agent's `NAME`: "+hostfacts.Choices(hostfacts.WithHooks))
	cmd.Args = cobra.NoArgs
}

// forHost gives cmd the flags, and runs it for the host that they name.
func (f *hookFlags) forHost(cmd *cobra.Command, run func(*host.Host, host.Site) error) *cobra.Command {
	if f.cmd == nil {
		f.registerState(cmd)
	}
	f.registerHost(cmd)
	requireFlags(cmd, "host")
	cmd.RunE = func(*cobra.Command, []string) error {
		h, err := host.Named(f.host)
		if err != nil {
			return err
		}
		site, err := f.site()
		if err != nil {
			return err
		}
		return run(h, site)
	}
	return cmd
}

// withGuard gives cmd the flags, and runs it with the guard and the working folder.
func (f *hookFlags) withGuard(cmd *cobra.Command, run func(g *hook.Guard, folder string) error) *cobra.Command {
	f.registerState(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		site, err := f.site()
		if err != nil {
			return err
		}
		folder, err := os.Getwd()
		if err != nil {
			return err
		}
		g, err := hook.OpenIn(cmd.Context(), site, folder, f.warnOf)
		if err != nil {
			return err
		}
		defer g.Close()
		return run(g, folder)
	}
	return cmd
}

func (f *hookFlags) warnOf(err error) { f.warning(err.Error()) }

func (a *app) hookRunCommand() *cobra.Command {
	var f hookFlags
	cmd := &cobra.Command{
		Use:   "run --host HOST",
		Short: "Answer one of a host's hooks; the host runs this, not you",
		Long: `Read a hook's payload on standard input, and answer in the host's own form.
A call that passes gets no output. Any fault exits 2, which stops the call.`,
	}
	return f.forHost(cmd, func(h *host.Host, site host.Site) error {
		a.reported = true       // the host reads standard output
		debug.SetGCPercent(800) // the process ends before a collection would pay
		site.Hooked = true
		output, err := hook.Run(cmd.Context(), h, site, a.stdin, f.warnOf)
		if err == nil {
			_, err = a.stdout.Write(output)
		}
		return err
	})
}

func (a *app) hookDoctorCommand() *cobra.Command {
	var f hookFlags
	cmd := &cobra.Command{
		Use:   "doctor [--host HOST]",
		Short: "Say what is and is not protected in this workspace, and why",
		Long: `Say what is and is not protected in this workspace, and why. It runs the hook
as the host would, on a trial call that changes no label. It exits 1 if the hooks
do not run, or stop every call. Without --host, it examines each host that has
them.`,
		Example: "  envelope-tool hook doctor --host claude",
	}
	f.registerState(cmd)
	f.registerHost(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		site, err := f.site()
		if err != nil {
			return err
		}
		hosts, err := f.hostsToExamine(site)
		if err != nil {
			return err
		}
		folder, err := os.Getwd()
		if err != nil {
			return err
		}
		var reports []hook.Report
		for _, h := range hosts {
			reports = append(reports, hook.Examine(cmd.Context(), h, site, host.Resolve(folder)))
		}
		return a.reportExaminations(reports, f.host != "")
	}
	return cmd
}

func (f *hookFlags) hostsToExamine(site host.Site) ([]*host.Host, error) {
	if f.host != "" {
		h, err := host.Named(f.host)
		return []*host.Host{h}, err
	}
	if hosts := host.InUse(site); len(hosts) != 0 {
		return hosts, nil
	}
	return nil, errors.New(`no host has our hooks; run "envelope-tool hook install" with --host ` +
		hostfacts.Choices(hostfacts.WithHooks))
}

// reportExaminations gives the report alone if the user named its host.
func (a *app) reportExaminations(reports []hook.Report, named bool) error {
	var object any = map[string][]hook.Report{"reports": reports}
	if named {
		object = reports[0]
	}
	err := a.report(object, func(w io.Writer) {
		for _, report := range reports {
			if !named {
				fmt.Fprintf(w, "%s:\n", report.Host)
			}
			printFindings(w, report)
		}
	})
	if err == nil && slices.ContainsFunc(reports, func(report hook.Report) bool { return !report.Working }) {
		return errRefused
	}
	return err
}

func printFindings(w io.Writer, report hook.Report) {
	for _, finding := range report.Findings {
		fmt.Fprintf(w, "%-6s  %-8s  %s\n", finding.Grade, finding.Topic, terminal.Escape(finding.Text))
	}
}

func (a *app) hookAllowCommand() *cobra.Command {
	var f hookFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "allow ID",
		Short: "Let a stopped call through once, in a host that cannot ask",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return f.withGuard(cmd, func(g *hook.Guard, _ string) error {
		id := cmd.Flags().Arg(0)
		confirm := func(call hook.Waiting) error { return a.confirm(call.Question, yes) }
		if err := g.Allow(cmd.Context(), id, confirm); err != nil {
			return err
		}
		return a.reportAllowed(id)
	})
}
