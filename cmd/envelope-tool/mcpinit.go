package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"
	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/transport/gateway"
)

type mcpInitFlags struct {
	servers                     serverFlags
	engine                      engineFlags
	policy, session, host, mode string
	presets                     map[string]string
}

// A hostEntry is how a host starts the gateway.
type hostEntry struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

type mcpInitReport struct {
	Policy   string                          `json:"policy"`
	Lock     string                          `json:"lock"`
	Session  string                          `json:"session"`
	Warnings []string                        `json:"warnings"`
	Host     map[string]map[string]hostEntry `json:"host"`
	// Config is the file that the gateway is to read, and Entry is Host in the host's own form.
	Config    string              `json:"config"`
	Entry     string              `json:"entry"`
	Variables []string            `json:"variables"`
	Failed    []string            `json:"failed,omitempty"`
	Presets   []gateway.PresetUse `json:"presets"`
}

func (a *app) mcpInitCommand() *cobra.Command {
	f := mcpInitFlags{engine: engineFlags{ignoreTrust: true, mayStartStore: true}}
	cmd := &cobra.Command{
		Use:   "init --config mcp.json",
		Short: "Draft a policy for your MCP servers, and pin them",
		Long: `Start each server, pin its descriptions, draft a policy, create a session, and
print the entry that makes a host use the gateway. The policy stops a call that
breaks its rules, and asks you. The command overwrites no policy or pins, and
cleans no session. A server that fails is named and left out.

A well-known server gets a preset, if its entry runs that server's program and its
tools match. Every other tool gets cautious rules.

The config may be a host's own file. That is left as it is, and the servers are
copied to a file beside it, which the gateway then reads.`,
		Example: `  envelope-tool mcp init --config mcp.json
  envelope-tool mcp init --config ~/.codex/config.toml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runMCPInit(cmd.Context(), &f) },
	}
	cmd.Flags().StringVar(&f.policy, "policy", "",
		"the policy `FILE` to write (default: policy.yaml beside the config)")
	cmd.Flags().StringVar(&f.session, "session", "mcp", "the session's `NAME`")
	cmd.Flags().StringVar(&f.mode, "mode", "enforce",
		"the policy's `MODE`: enforce, or audit, which records denials and stops nothing")
	cmd.Flags().StringVar(&f.host, "host", "", "print the entry for the host of this `NAME`: "+
		hostfacts.Choices(hostfacts.All)+" (default: the one whose file it is)")
	cmd.Flags().StringToStringVar(&f.presets, "preset", nil,
		"give a server a preset, or none, as `SERVER=PRESET`; repeat for more")
	f.servers.register(cmd)
	f.servers.registerUserToken(cmd)
	f.engine.register(cmd)
	return cmd
}

func (f *mcpInitFlags) check(servers gateway.Servers) error {
	if _, err := os.Lstat(f.policy); err == nil {
		return fmt.Errorf(`%s exists; name another file with --policy, `+
			`or use "envelope-tool mcp pin" to renew only the pins`, f.policy)
	}
	if f.mode != "enforce" && f.mode != "audit" {
		return errors.New("--mode must be enforce or audit")
	}
	if _, err := servers.HostEntry(f.host, "envelope-tool"); err != nil {
		return fmt.Errorf("--host: %w", err)
	}
	if err := servers.CheckPresets(f.presets); err != nil {
		return fmt.Errorf("--preset: %w", err)
	}
	if err := names.CheckSession(f.session); err != nil {
		return fmt.Errorf("--session: %w", err)
	}
	return nil
}

func (a *app) runMCPInit(ctx context.Context, f *mcpInitFlags) error {
	f.policy = cmp.Or(f.policy, filepath.Join(filepath.Dir(f.servers.config), "policy.yaml"))
	config, pinned, err := f.servers.load(a, &f.engine.trustFlags)
	if err != nil {
		return err
	}
	if err := f.check(config.Servers); err != nil {
		return err
	}
	ctx, stop := untilStopped(ctx)
	defer stop()
	eng, closeEngine, err := f.engine.open(ctx, engine.Config{})
	if err != nil {
		return err
	}
	defer closeEngine()
	lock, failed := gateway.Pin(ctx, config)
	if len(lock.Servers()) == 0 || ctx.Err() != nil {
		return cmp.Or(failed, ctx.Err())
	}
	if pinned && len(lock.Diff(config.Lock)) != 0 {
		return fmt.Errorf(`the servers differ from %s; review that with "envelope-tool mcp pin" first`,
			f.servers.lockPath())
	}
	report, err := f.newReport(config.Servers, failed)
	if err != nil {
		return err
	}
	draft := lock.Draft(config.Servers, f.presets)
	if f.mode == "audit" {
		draft.Policy = draft.InAuditMode()
		draft.Warnings = append(draft.Warnings, "The policy stops nothing until you change its mode to enforce.")
	}
	report.Presets, report.Warnings = draft.Presets, append(report.Warnings, draft.Warnings...)
	if _, err := eng.NewSession(ctx, f.session); errors.Is(err, engine.ErrSessionExists) {
		report.Warnings = append(report.Warnings, "The session "+f.session+" already exists, and keeps its context.")
	} else if err != nil {
		return err
	}
	if err := lock.Save(report.Lock); err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(f.policy, []byte(draft.Policy), claimMode); err != nil {
		return err
	}
	return a.report(report, func(w io.Writer) { report.print(w, f.servers.config) })
}

// newReport copies the servers out of a host's own file, and makes the entry that replaces them there.
func (f *mcpInitFlags) newReport(servers gateway.Servers, failed error) (mcpInitReport, error) {
	report := mcpInitReport{
		Policy: f.policy, Lock: f.servers.lockPath(), Session: f.session,
		Warnings: servers.Warnings(), Variables: servers.Variables(),
	}
	detached, err := servers.Detach()
	if err != nil {
		return report, err
	}
	report.Config = cmp.Or(detached, f.servers.config)
	if failed != nil {
		report.Failed = strings.Split(failed.Error(), "\n")
	}
	if f.engine.storeURL() != "" {
		report.Warnings = append(report.Warnings,
			"The database's URL may hold a password, so it is not printed: set LABELSEAL_STORE in the entry's env.")
	}
	entry, err := f.hostEntry(report.Config)
	if err != nil {
		return report, err
	}
	report.Host = map[string]map[string]hostEntry{"mcpServers": {hostfacts.GatewayName: entry}}
	report.Entry, err = servers.HostEntry(f.host, entry.Command, entry.Args...)
	return report, err
}

// hostEntry spells out every path, since a host has its own folder and environment.
func (f *mcpInitFlags) hostEntry(config string) (entry hostEntry, err error) {
	state, err := f.engine.stateDir()
	if err != nil {
		return entry, err
	}
	location, pin := f.engine.settings()
	entry.Args = []string{"mcp", "gateway", "--session", f.session}
	if pin != "" {
		entry.Args = append(entry.Args, "--pin", strings.TrimSpace(pin))
	}
	for _, flag := range [][2]string{
		{"--config", config}, {"--lock", f.servers.lock}, {"--policy", f.policy},
		{"--state", state}, {"--trust", location},
	} {
		name, path := flag[0], flag[1]
		if path == "" {
			continue
		}
		if !strings.Contains(path, "://") {
			if path, err = filepath.Abs(path); err != nil {
				return entry, err
			}
		}
		entry.Args = append(entry.Args, name, path)
	}
	entry.Command, err = os.Executable()
	return entry, err
}

func (r mcpInitReport) print(w io.Writer, original string) {
	fmt.Fprintf(w, "Pinned the servers in %s, drafted %s, and set up the session %s.\n"+
		"Read both files: the pinned text reaches the model with no label.\n\n", r.Lock, r.Policy, r.Session)
	for _, use := range r.Presets {
		fmt.Fprintf(w, "%s has the preset %s. %s\n", use.Server, use.Preset, use.Trusts)
		if len(use.Uncovered) != 0 {
			printEscaped(w, "It does not cover these tools, which have the cautious draft: %s.",
				strings.Join(use.Uncovered, ", "))
		}
		fmt.Fprintln(w)
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(w, "Warning: %s\n\n", terminal.Escape(warning))
	}
	if r.Failed != nil {
		fmt.Fprintf(w, "Warning: not everything could be pinned, and what is not pinned is withheld.\n  %s\n"+
			"Once that is mended, run \"envelope-tool mcp pin --config %s\" and add the new tools to the policy.\n\n",
			terminal.EscapeLines(strings.Join(r.Failed, "\n  ")), r.Config)
	}
	if r.Config == original {
		fmt.Fprintf(w, "Keep %s for the gateway. In the host's own settings, replace the servers with:\n\n", original)
	} else {
		fmt.Fprintf(w, "Copied the servers, with any secrets in their entries, to %s. Edit them there from now on.\n"+
			"In %s, replace the servers with:\n\n", r.Config, original)
	}
	fmt.Fprintf(w, "%s\n\n", r.Entry)
	if len(r.Variables) != 0 {
		fmt.Fprintf(w, "The host must give the gateway these variables: %s.\n\n",
			terminal.Escape(strings.Join(r.Variables, ", ")))
	}
	fmt.Fprintf(w, "Before each new conversation, run\n"+
		"\"envelope-tool session new %s --replace\" and restart the gateway.\n", r.Session)
}
