package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/transport/gateway"
)

// sanitizerFlags name the ready sanitizers that a gateway serves.
type sanitizerFlags struct {
	key      string
	settings []string
}

func (f *sanitizerFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.settings, "sanitizer", nil, "serve a sanitizer as a tool: `DECLARATION=KIND`, "+
		"where KIND is one-of:A,B,..., number:LEAST,MOST[,DECIMALS], boolean or date:FIRST,LAST")
	cmd.Flags().StringVar(&f.key, "sanitizer-key", "", "for the sanitizers, "+signerUsage)
	cmd.MarkFlagsRequiredTogether("sanitizer", "sanitizer-key")
}

func (f *sanitizerFlags) load(a *app) (served []gateway.Sanitizer, err error) {
	if len(f.settings) == 0 {
		return nil, nil
	}
	sealer, err := a.lastingSealer(f.key)
	if err != nil {
		return nil, err
	}
	for _, setting := range f.settings {
		path, kind, _ := strings.Cut(setting, "=")
		one := gateway.Sanitizer{Sealer: sealer, Description: "Checks that a held text is of the kind " + kind + "."}
		if one.Func, err = parseSanitizerKind(kind); err != nil {
			return nil, fmt.Errorf("--sanitizer takes DECLARATION=KIND: %w", err)
		}
		if one.Declaration, err = a.readInput(path, cwt.MaxBytes); err != nil {
			return nil, err
		}
		served = append(served, one)
	}
	return served, nil
}
