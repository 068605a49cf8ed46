package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/transport/listener"
	"github.com/labelseal/labelseal/transport/sidecar"
)

type sidecarFlags struct {
	listenFlags
	state                 trustFlags
	config                sidecar.Config
	key, policy, revision string
	declarations          []string
	// delegateTTL is nil unless it is given.
	delegateTTL *time.Duration
}

func (a *app) mcpSidecarCommand() *cobra.Command {
	var f sidecarFlags
	var delegateTTL time.Duration
	cmd := &cobra.Command{
		Use:   "sidecar --name N --key K.jwk --policy P -- COMMAND...",
		Short: "Sign the results of an MCP server",
		Long: `Run an MCP server that speaks stdio, and sign its results and errors as tools N/*.
Each gets the label that the policy's sources give it, or else TOP. A caller that
sends no nonce gets the plain result.

The server inherits the environment, apart from LABELSEAL_* and the variables
of the Vault or ssh-agent that holds the key.`,
		Example: `  envelope-tool mcp sidecar --name fs --key fs.jwk --policy labels.yaml -- mcp-server-filesystem /srv
  envelope-tool mcp sidecar --name fs --key fs.jwk --policy labels.yaml --listen 8931 -- mcp-server-filesystem /srv`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the server's command after --")
			}
			f.config.Command = args
			if cmd.Flags().Changed("delegate-ttl") {
				f.delegateTTL = &delegateTTL
			}
			return a.runSidecar(cmd.Context(), &f)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.config.Name, "name", "", "the server's `NAME`, as in the gateway's mcp.json")
	flags.StringVar(&f.key, "key", "", signerUsage)
	flags.StringVar(&f.policy, "policy", "", "the `FILE` whose sources give the labels")
	flags.StringVar(&f.revision, "revision", "", "the server's `RELEASE`, so that it can be revoked alone")
	flags.StringArrayVar(&f.declarations, "declaration", nil,
		"a `FILE` from \"sanitizer declare\" for one of the server's tools")
	flags.DurationVar(&f.config.Timeout, "timeout", defaultMCPTimeout,
		"with --listen, how long the server may take to answer")
	flags.DurationVar(&delegateTTL, "delegate-ttl", 0,
		"sign with a key in memory that lasts this long; 0 is never (default 1h for a vault: or exec: key)")
	f.register(cmd)
	f.state.registerState(cmd)
	requireFlags(cmd, "name", "key", "policy")
	return cmd
}

func (a *app) runSidecar(ctx context.Context, f *sidecarFlags) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	var options []envelope.Option
	if f.revision != "" {
		options = append(options, envelope.WithRevision(f.revision))
	}
	if f.delegateTTL != nil {
		options = append(options, envelope.WithDelegateTTL(*f.delegateTTL))
	}
	config := f.config
	if config.Sealer, err = a.lastingSealer(f.key, options...); err != nil {
		return err
	}
	if config.Policy, err = policy.Load(f.policy); err != nil {
		return err
	}
	for _, path := range f.declarations {
		declaration, err := a.readInput(path, cwt.MaxBytes)
		if err != nil {
			return err
		}
		config.Declarations = append(config.Declarations, declaration)
	}
	config.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(strings.ToUpper(variable), "LABELSEAL_") || keyspec.Unlocks(f.key, variable)
	})
	if state, err := f.state.statePath(); err == nil {
		config.MemoryFolder = filepath.Join(state, "annotates")
	} else if !errors.Is(err, errNoHome) {
		return err
	} else {
		a.note("warning: %v; until then, it forgets at each start which tools label their results", err)
	}
	config.Log, config.Stderr = slog.New(a.warnings()), a.stderr
	s, err := sidecar.New(config)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, stop := untilStopped(ctx)
	defer stop()
	if f.address != "" {
		return f.serve(ctx, a, &f.state, "sidecar-"+config.Name, listener.Routes{MCP: s.Handler})
	}
	return s.ServeStdio(ctx, a.stdin, a.stdout)
}
