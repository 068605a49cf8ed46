package main

import (
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/envelope"
)

// signerUsage is the help for a flag that goes to [keyspec.Signer].
const signerUsage = "the private `KEY`: a file, vault:MOUNT/NAME, exec:PROGRAM or ssh-agent:PUBLIC-KEY-FILE"

// lastingSealer returns a Sealer for a command that keeps running.
func (a *app) lastingSealer(key string, options ...envelope.Option) (*envelope.Sealer, error) {
	signer, err := keyspec.Signer(key)
	if err != nil {
		return nil, err
	}
	return envelope.NewSealer(signer, append(options, envelope.WithRenewalErrors(func(err error) {
		a.note("warning: %v; signing goes on until the last delegation expires", err)
	}))...)
}
