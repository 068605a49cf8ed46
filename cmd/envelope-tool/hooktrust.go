package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/terminal"
)

func (a *app) hookTrustCommand() *cobra.Command {
	var f hookFlags
	var given hook.Trusted
	var everywhere, remove bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Trust a site or a server in this project, or list those that are trusted",
		Long: `Trust a site or an MCP server in this project. What it says is then clean, and
the agent may call it after an outsider's text, but not after a secret. Trust
one only if outsiders can neither write to it nor see what it is sent.`,
		Example: `  envelope-tool hook trust --site docs.corp.example
  envelope-tool hook trust --server wiki --everywhere`,
		Args: cobra.NoArgs,
	}
	f.registerState(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&given.Sites, "site", nil, "a site's `HOST`, such as docs.corp.example or *.corp.example")
	flags.StringSliceVar(&given.Servers, "server", nil, "the agent's `NAME` for an MCP server")
	flags.BoolVar(&everywhere, "everywhere", false, "do so in every project")
	flags.BoolVar(&remove, "remove", false, "stop trusting it")
	cmd.RunE = func(*cobra.Command, []string) error {
		site, err := f.site()
		if err != nil {
			return err
		}
		folder, err := os.Getwd()
		if err != nil {
			return err
		}
		project, err := hook.FindProject(site.State, host.Resolve(folder))
		if err != nil {
			return err
		}
		if scope := project; len(given.Sites)+len(given.Servers) != 0 {
			if everywhere {
				scope = ""
			}
			if err := hook.Trust(site.State, scope, given, remove); err != nil {
				return err
			}
		} else if remove || everywhere {
			return errors.New("give --site or --server")
		}
		return a.reportTrusted(site.State, project)
	}
	return cmd
}

func (a *app) reportTrusted(state, project string) error {
	here, err := hook.LoadTrusted(state, project)
	everywhere, otherErr := hook.LoadTrusted(state, "")
	if err := errors.Join(err, otherErr); err != nil {
		return err
	}
	rules := hook.ProjectPolicyFile(state, project)
	report := struct {
		Project    string       `json:"project"`
		Policy     string       `json:"policy"`
		Here       hook.Trusted `json:"here"`
		Everywhere hook.Trusted `json:"everywhere"`
	}{project, rules, here, everywhere}
	return a.report(report, func(w io.Writer) {
		list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
		for _, line := range []string{
			"In " + project + ": sites " + list(here.Sites) + "; servers " + list(here.Servers),
			"Everywhere: sites " + list(everywhere.Sites) + "; servers " + list(everywhere.Servers),
			"Other rules for this project go in " + rules,
		} {
			fmt.Fprintln(w, terminal.Escape(line))
		}
	})
}
