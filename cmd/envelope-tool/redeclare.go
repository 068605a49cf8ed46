package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/internal/cwt"
)

func (a *app) redeclareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redeclare DECL --key NEW.jwk --out DECL",
		Short: "Sign a declaration again, after its authority's key is rotated",
		Long: `Sign a declaration again, with the same terms and expiry, under its authority's
new key. A declaration lapses when the key that signed it retires. Give the new
file to the sanitizer. Use only files that you know the authority made.`,
		Example: "  envelope-tool sanitizer redeclare quote.decl --key security2.jwk --out quote.decl",
		Args:    cobra.ExactArgs(1),
	}
	var f trustFlags
	f.register(cmd)
	key := cmd.Flags().String("key", "", signerUsage)
	out := cmd.Flags().String("out", "", "the `FILE` for the new declaration, or - for standard output")
	requireFlags(cmd, "key", "out")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		reporter, err := a.claimStdout(*out)
		if err != nil {
			return err
		}
		if err := refuseOverwrite(*out, *key); err != nil {
			return err
		}
		signed, err := a.redeclare(&f, args[0], *key)
		if err != nil {
			return err
		}
		return a.saveDeclaration(reporter, *out, signed)
	}
	return cmd
}

func (a *app) redeclare(f *trustFlags, path, key string) ([]byte, error) {
	old, err := a.readInput(path, cwt.MaxBytes)
	if err != nil {
		return nil, err
	}
	authority, err := keyspec.Signer(key)
	if err != nil {
		return nil, err
	}
	bundle, err := f.bundle(f.cmd.Context())
	if err != nil {
		return nil, err
	}
	signed, err := capability.Redeclare(authority, old, bundle, time.Now())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", inputName(path), err)
	}
	return signed, nil
}
