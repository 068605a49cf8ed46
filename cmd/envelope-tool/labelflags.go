package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/lattice"
)

// labelFlags is a label on the command line. Saying nothing is an error,
// never "clean".
type labelFlags struct {
	top, clean      bool
	taints, readers []string
}

func (f *labelFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.top, "top", false, "label: TOP, for data that nobody vouches for")
	flags.BoolVar(&f.clean, "clean", false, "label: no taints")
	flags.StringArrayVar(&f.taints, "taint", nil, "label: a taint `TAG`; repeat for more")
	flags.StringArrayVar(&f.readers, "reader", nil,
		"label: only `NAME` may see it (spaces around it are dropped); repeat for more (default everyone)")
}

func (f *labelFlags) given() bool { return f.top || f.clean || len(f.taints)+len(f.readers) != 0 }

func (f *labelFlags) label() (lattice.Label, error) {
	tainted := len(f.taints) != 0
	switch {
	case f.top && (f.clean || tainted || len(f.readers) != 0):
		return lattice.Top(), errors.New("--top cannot go with --clean, --taint or --reader")
	case f.top:
		return lattice.Top(), nil
	case f.clean && tainted:
		return lattice.Top(), errors.New("--clean cannot go with --taint")
	case slices.ContainsFunc(trimAll(f.taints), func(tag string) bool { return strings.EqualFold(tag, "top") }):
		return lattice.Top(), errors.New("--taint top would be an ordinary tag; " +
			"for data that nobody vouches for, say --top")
	case !f.clean && !tainted:
		return lattice.Top(), errors.New("no label given: say --clean, --taint TAG or --top")
	}
	label, err := lattice.Bottom().WithTaints(f.taints...)
	if err != nil || len(f.readers) == 0 {
		return label, err
	}
	return label.OnlyFor(trimAll(f.readers)...)
}

func trimAll(values []string) []string {
	trimmed := make([]string, len(values))
	for i, value := range values {
		trimmed[i] = strings.TrimSpace(value)
	}
	return trimmed
}
