package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cli/browser"
	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/transport/gateway"
)

type loginReport struct {
	Server   string `json:"server"`
	SignedIn bool   `json:"signed_in"`
}

// A loginStep returns what to tell the user.
type loginStep func(ctx context.Context, config gateway.Config, server string) (text string, err error)

func (a *app) mcpLoginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login SERVER",
		Short: "Sign in to an MCP server through the browser",
		Long: `Sign in to a server that wants OAuth, and keep the tokens in the state folder.
They serve "mcp init", "pin" and "call", and a gateway on stdio, even one that is
running. They never serve a gateway with --listen.`,
		Example: "  envelope-tool mcp login crm --config mcp.json",
	}
	linkOnly := cmd.Flags().Bool("no-browser", false, "only print the link")
	show := func(link string) {
		a.note("sign in at %s", terminal.Escape(link))
		if browser.Stdout = a.stderr; !*linkOnly {
			go func() { _ = browser.OpenURL(link) }() // with no browser, the user has the link
		}
	}
	return a.loginCommand(cmd, true, func(ctx context.Context, config gateway.Config, server string) (string, error) {
		return "Signed in to " + server + ".", gateway.Login(ctx, config, server, show)
	})
}

func (a *app) mcpLogoutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logout SERVER",
		Short:   "Remove a login to an MCP server, and revoke its tokens",
		Example: "  envelope-tool mcp logout crm --config mcp.json",
	}
	return a.loginCommand(cmd, false, func(ctx context.Context, config gateway.Config, server string) (string, error) {
		removed, err := gateway.Logout(ctx, config, server)
		if !removed {
			return "There was no login to " + server + ".", err
		} else if err != nil {
			a.note("warning: the tokens are removed here, but not revoked: %s", terminal.Escape(err.Error()))
		}
		return "Signed out of " + server + ".", nil
	})
}

func (a *app) loginCommand(cmd *cobra.Command, signsIn bool, step loginStep) *cobra.Command {
	servers, state := serverFlags{timeout: 10 * time.Minute}, trustFlags{}
	cmd.Flags().StringVar(&servers.config, "config", "mcp.json",
		"the `FILE` that lists the servers, in any host's form")
	state.registerState(cmd)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := servers.loadServers(a, &state)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), servers.timeout)
		defer cancel()
		server := strings.TrimSpace(args[0])
		text, err := step(ctx, config, server)
		if err != nil {
			return err
		}
		return a.report(loginReport{server, signsIn}, func(w io.Writer) { fmt.Fprintln(w, text) })
	}
	return cmd
}
