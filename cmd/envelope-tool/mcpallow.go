package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/gateway"
)

func (a *app) mcpAllowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "allow ID",
		Short: "Let a stopped call through once, in a host that cannot ask",
		Long: `Show a call that the gateway stopped, with its cause, and ask whether to allow it.
The model is given the ID in the denial. A yes lasts an hour, and is void once
the call's arguments change or something new offends.`,
		Example: "  envelope-tool mcp allow 5f1c09a7be52d84c6a10d3f1c09a7be5",
		Args:    cobra.ExactArgs(1),
	}
	f := engineFlags{ignoreTrust: true}
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, id string) error {
		err := gateway.Allow(ctx, eng, id, func(question string) error {
			fmt.Fprint(a.stderr, question, "\nAllow it once? [y/N] ")
			answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
			if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
				return errors.New("the call was not allowed")
			}
			return nil
		})
		if errors.Is(err, gateway.ErrNotWaiting) {
			return fmt.Errorf("%w; have the agent repeat the call, and give the --state that the gateway has", err)
		} else if err != nil {
			return err
		}
		return a.report(map[string]string{"allowed": id}, func(w io.Writer) {
			fmt.Fprintln(w, "Allowed once. Tell the agent to repeat the call, within an hour.")
		})
	})
}
