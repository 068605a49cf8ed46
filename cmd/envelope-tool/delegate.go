package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

type delegateFlags struct {
	key, to, out string
	tools        []string
	floor        labelFlags
	ttl          time.Duration
}

func (a *app) delegateCommand() *cobra.Command {
	var f delegateFlags
	cmd := &cobra.Command{
		Use:   "delegate --key KEY --to K.pub.jwk --out F",
		Short: "Let another key seal for an adapter, for a day at most",
		Long: `Let a key that is not enrolled seal in an adapter's name, with "sign --delegation".
The trust file does not change, and revoking the adapter's key revokes this too.

The adapter's own scope and floor still hold. --tool narrows the scope, and
--taint and --reader raise the floor. A delegation cannot be passed on.`,
		Example: "  envelope-tool delegate --key vault:transit/web --to pod.pub.jwk --ttl 1h --out pod.grant",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.delegate(cmd.Context(), &f) },
	}
	f.floor.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", signerUsage)
	flags.StringVar(&f.to, "to", "", "the `FILE` of the public key that may seal")
	flags.StringVar(&f.out, "out", "", "the `FILE` for the delegation, or - for standard output")
	flags.StringSliceVar(&f.tools, "tool", []string{names.Wildcard}, "a `PATTERN` of tools that it may seal for")
	flags.DurationVar(&f.ttl, "ttl", envelope.DefaultDelegateTTL, "how long it lasts, 24h at most")
	requireFlags(cmd, "key", "to", "out")
	return cmd
}

func (a *app) delegate(ctx context.Context, f *delegateFlags) error {
	reporter, err := a.claimStdout(f.out)
	if err != nil {
		return err
	}
	if err := refuseOverwrite(f.out, f.key, f.to); err != nil {
		return err
	}
	now := time.Now().Truncate(time.Second)
	terms := envelope.Terms{Tools: trimAll(f.tools), Floor: lattice.Top(), NotBefore: now, Expires: now.Add(f.ttl)}
	if err := names.CheckAll(terms.Tools, names.CheckToolPattern); err != nil {
		return err
	}
	// Here no label is no risk: the adapter's floor holds whatever this says.
	f.floor.clean = f.floor.clean || !f.floor.top && len(f.floor.taints) == 0
	if terms.Floor, err = f.floor.label(); err != nil {
		return err
	}
	to, err := keyspec.Public(f.to)
	if err != nil {
		return err
	}
	parent, err := keyspec.Signer(f.key)
	if err != nil {
		return err
	}
	signed, err := envelope.Delegate(ctx, parent, to, terms)
	if err != nil {
		return err
	}
	made, err := envelope.InspectDelegation(signed)
	if err != nil {
		return err
	}
	if err := a.writeOutput(f.out, claimMode, func(w io.Writer) error {
		_, err := w.Write(signed)
		return err
	}); err != nil {
		return err
	}
	return reporter.report(describeDelegation(made), func(w io.Writer) {
		fmt.Fprintf(w, "Key %s may seal for key %s until %s. The delegation's id is %s.\n",
			to, made.Parent, made.Expires.Format(time.RFC3339), made.ID)
	})
}

type delegationClaims struct {
	ID        string        `json:"id"`
	KeyID     keys.ID       `json:"kid"`
	To        keys.ID       `json:"to,omitzero"`
	NotBefore time.Time     `json:"not_before"`
	Expires   time.Time     `json:"expires"`
	Tools     []string      `json:"tools"`
	Floor     lattice.Label `json:"floor"`
}

func describeDelegation(d *envelope.Delegation) *delegationClaims {
	if d == nil {
		return nil
	}
	to, _ := keys.NewPublicKey(d.To) // an unsound key has no id
	return &delegationClaims{
		ID: d.ID.String(), KeyID: d.Parent, To: to.ID(), NotBefore: d.NotBefore, Expires: d.Expires,
		Tools: d.Tools, Floor: d.Floor,
	}
}
