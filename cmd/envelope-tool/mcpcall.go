package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/gateway"
	"github.com/labelseal/labelseal/verify"
)

type mcpCallFlags struct {
	trust   trustFlags
	servers serverFlags
	out     string
}

type mcpVerdict struct {
	verdict
	Failed bool `json:"failed,omitzero"`
}

func (a *app) mcpCallCommand() *cobra.Command {
	var f mcpCallFlags
	cmd := &cobra.Command{
		Use:   "call SERVER/TOOL [ARGUMENTS] --config mcp.json",
		Short: "Call an MCP tool with a nonce, and verify its answer",
		Long: `Call one tool with a new nonce, verify its answer, and print its label. ARGUMENTS
is a JSON object, or - for standard input. No policy or session plays a part.

A verified answer exits 0, even if it reports a failure. Any other answer is TOP:
the command then gives the reason, writes nothing to --out, and exits 1. With no
answer at all, it exits 2.`,
		Example: `  envelope-tool mcp call fs/read_text_file '{"path": "/srv/a.txt"}' --config mcp.json --out -`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.callMCP(cmd.Context(), &f, strings.TrimSpace(args[0]), append(args, "{}")[1])
		},
	}
	f.trust.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.servers.config, "config", "", "the `FILE` that lists the servers, in any host's form")
	flags.StringVar(&f.out, "out", "", "the `FILE` for the result's JSON, or - for standard output")
	flags.DurationVar(&f.servers.timeout, "timeout", defaultMCPTimeout,
		"how long the server may take to start, or to answer")
	f.servers.registerUserToken(cmd)
	requireFlags(cmd, "config")
	return cmd
}

func (a *app) callMCP(ctx context.Context, f *mcpCallFlags, tool, text string) error {
	reporter, err := a.claimStdout(f.out)
	if err != nil {
		return err
	}
	// All that can fail here fails before the call, which may not be safe to repeat.
	if err := a.checkCallOutput(f.out, f.servers.config); err != nil {
		return err
	}
	arguments, err := a.callArguments(text)
	if err != nil {
		return err
	}
	config, err := f.servers.loadServers(a, &f.trust)
	if err != nil {
		return err
	}
	bundle, err := f.trust.bundle(ctx)
	if err != nil {
		return err
	}
	verifier, err := verify.New(bundle)
	if err != nil {
		return err
	}
	ctx, stop := untilStopped(ctx)
	defer stop()
	probe, err := gateway.Call(ctx, config, verifier, tool, arguments)
	if err == nil && probe.Why == nil && f.out != "" {
		err = a.writeOutput(f.out, contentMode, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "%s\n", probe.Reply)
			return err
		})
	}
	if err != nil {
		return err
	}
	v := mcpVerdict{verdictOf(probe.Result, probe.Why), probe.Failed}
	err = reporter.report(v, func(w io.Writer) {
		_ = reporter.reportVerdict(v.verdict) // as text it fails only to say TOP
		if v.Failed {
			fmt.Fprintln(w, "The tool reports a failure; --out has its words.")
		}
	})
	if err == nil && v.Label.IsTop() {
		return errRefused
	}
	return err
}

func (a *app) callArguments(text string) ([]byte, error) {
	if text != stdio {
		return []byte(text), nil
	}
	data, err := a.readInput(stdio, envelope.DefaultMaxBytes)
	if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}
