package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/keys/trust"
)

// trustFlags tells a command whom to trust.
type trustFlags struct{ location, pin, state string }

func (f *trustFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.location, "trust", "", "the trust file's `PATH` or HTTPS URL (default $LABELSEAL_TRUST)")
	flags.StringVar(&f.pin, "pin", "", "the fleet's pin, in `HEX` (default $LABELSEAL_PIN)")
	flags.StringVar(&f.state, "state", "", "the `FOLDER` for the newest trust file and the sessions (default $LABELSEAL_STATE, or ~/.labelseal)")
}

// bundle returns the current bundle, for a command that needs it once.
func (f *trustFlags) bundle(context.Context) (*trust.Bundle, error) {
	location, pinText := cmp.Or(f.location, os.Getenv("LABELSEAL_TRUST")), cmp.Or(f.pin, os.Getenv("LABELSEAL_PIN"))
	if location == "" || pinText == "" {
		return nil, errors.New("give --trust and --pin, or set LABELSEAL_TRUST and LABELSEAL_PIN")
	}
	pin, err := trust.ParsePin(pinText)
	if err != nil {
		return nil, err
	}
	return trust.Load(location, pin)
}
