package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/keys/trust"
)

type declareFlags struct {
	terms         capability.Terms
	key, pin, out string
	ttl           time.Duration
}

func (a *app) sanitizerCommand() *cobra.Command {
	parent := parentCommand("sanitizer", "Declare what a sanitizer releases", a.declareCommand(), a.redeclareCommand())
	parent.Example = "  envelope-tool sanitizer declare --help"
	return parent
}

func (a *app) declareCommand() *cobra.Command {
	var f declareFlags
	cmd := &cobra.Command{
		Use:   "declare NAME --key AUTHORITY.jwk --tool T --removes TAG... --sink PATTERN... --out DECL",
		Short: "Sign a declaration for the sanitizer enrolled as NAME",
		Long: `Sign a declaration for the sanitizer enrolled as NAME: which taints its output no
longer has, and at which sinks. The sanitizer gives the file to "sign --declaration".

This needs the pin but no trust file, so an authority's key can stay offline. The
declaration counts only as far as that key's scope allows when it is used.`,
		Example: `  envelope-tool sanitizer declare quote --key security.jwk --tool text/quote --removes web \
    --sink shell/exec --ttl 720h --out quote.decl`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.declare(&f, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", signerUsage)
	flags.StringVar(&f.pin, "pin", "", "the fleet's pin, in `HEX` (default $LABELSEAL_PIN)")
	flags.StringVar(&f.out, "out", "", "the `FILE` for the declaration, or - for standard output")
	flags.DurationVar(&f.ttl, "ttl", 720*time.Hour, "how long the declaration is good for")
	flags.StringVar(&f.terms.Tool, "tool", "", "the `NAME` of the tool that the sanitizer signs as")
	flags.StringArrayVar(&f.terms.Removes, "removes", nil, "a `TAG` that it removes; repeat for more")
	flags.StringArrayVar(&f.terms.AddsReaders, "adds-reader", nil,
		"a `READER` that it adds, or * for everyone; repeat for more")
	flags.StringArrayVar(&f.terms.Sinks, "sink", nil,
		"a `PATTERN` of sinks at which its output is safe; repeat for more")
	flags.BoolVar(&f.terms.Lasting, "lasting", false,
		"the output cannot carry instructions, so the release survives reading")
	flags.BoolVar(&f.terms.Unlabeled, "unlabeled", false, "it may take input that came with no envelope")
	requireFlags(cmd, "key", "tool", "sink", "out")
	cmd.MarkFlagsOneRequired("removes", "adds-reader", "unlabeled")
	return cmd
}

func (f *declareFlags) termsFor(name string) (terms capability.Terms, err error) {
	terms = f.terms
	terms.Adapter, terms.Tool = strings.TrimSpace(name), strings.TrimSpace(terms.Tool)
	terms.Sinks, terms.AddsReaders = trimAll(terms.Sinks), trimAll(terms.AddsReaders)
	terms.NotBefore = time.Now()
	terms.Expires = terms.NotBefore.Add(f.ttl)
	pin := cmp.Or(f.pin, os.Getenv("LABELSEAL_PIN"))
	switch {
	case f.ttl < time.Second:
		return terms, errors.New("--ttl must be a second or more")
	case pin == "":
		return terms, errors.New("give --pin, or set LABELSEAL_PIN: a declaration is for one fleet")
	}
	terms.Pin, err = trust.ParsePin(pin)
	return terms, err
}

func (a *app) declare(f *declareFlags, name string) error {
	reporter, err := a.claimStdout(f.out)
	if err != nil {
		return err
	}
	if err := refuseOverwrite(f.out, f.key); err != nil {
		return err
	}
	terms, err := f.termsFor(name)
	if err != nil {
		return err
	}
	authority, err := keyspec.Signer(f.key)
	if err != nil {
		return err
	}
	signed, _, err := capability.Declare(authority, terms)
	if err != nil {
		return err
	}
	return a.saveDeclaration(reporter, f.out, signed)
}

func (a *app) saveDeclaration(reporter *app, out string, signed []byte) error {
	declared, err := capability.InspectDeclaration(signed)
	if err != nil {
		return err
	}
	err = a.writeOutput(out, claimMode, func(w io.Writer) error {
		_, err := w.Write(signed)
		return err
	})
	if err != nil {
		return err
	}
	return reporter.report(describeDeclaration(&declared), func(w io.Writer) {
		fmt.Fprintf(w, "Declared %s until %s.\nTo withdraw it: envelope-tool revoke --claim %s\n", declared.Adapter,
			declared.Expires.Format(time.RFC3339), declared.ID)
	})
}

// readDeclaration refuses what would be sealed in, and then release nothing.
func (a *app) readDeclaration(path, tool string) ([]byte, error) {
	signed, err := a.readInput(path, cwt.MaxBytes)
	if err != nil {
		return nil, err
	}
	declared, err := capability.InspectDeclaration(signed)
	if err != nil {
		return nil, fmt.Errorf("%s is not a declaration: %w", inputName(path), err)
	}
	if declared.Tool != tool {
		return nil, fmt.Errorf("%s is a declaration for the tool %s, not %s", inputName(path), declared.Tool, tool)
	}
	return signed, nil
}
