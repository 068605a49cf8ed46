package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

type rootReport struct {
	Version    uint64    `json:"version"`
	Expires    time.Time `json:"expires"`
	Threshold  int       `json:"threshold"`
	Keys       []keys.ID `json:"keys"`
	Publishers []keys.ID `json:"publishers"`
}

func rootReportOf(root trust.Root) rootReport {
	ids := func(list []keys.PublicKey) (ids []keys.ID) {
		for _, key := range list {
			ids = append(ids, key.ID())
		}
		return ids
	}
	return rootReport{root.Version, root.Expires, root.Threshold, ids(root.Keys), ids(root.Publishers)}
}

type fleetReport struct {
	editionReport
	Root        rootReport         `json:"root"`
	Keys        []keyRow           `json:"keys"`
	Revocations []trust.Revocation `json:"revocations"`
	Due         []string           `json:"due"`
}

func (a *app) trustShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show --dir D",
		Short:   "Show the root, the keys, the revocations, and what expires soon",
		Example: "  envelope-tool trust show --dir fleet",
		Args:    cobra.NoArgs,
	}
	folder := folderFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		fleet, err := folder.Read()
		if err != nil {
			return err
		}
		bundle := fleet.Bundle()
		report := fleetReport{
			editionOf(bundle),
			rootReportOf(bundle.Root()),
			keyRows(bundle),
			bundle.Contents().Revocations,
			folderChores(*folder, fleet),
		}
		return a.report(report, report.print)
	}
	return cmd
}

func (r fleetReport) print(w io.Writer) {
	fmt.Fprintf(w, "Pin: %s\nFile: %s\n", r.Pin, r.summary())
	fmt.Fprintf(w, "Root: threshold %d of %d, until %s\n", r.Root.Threshold, len(r.Root.Keys), stamp(r.Root.Expires))
	for _, id := range r.Root.Keys {
		fmt.Fprintln(w, "  root key ", id)
	}
	for _, id := range r.Root.Publishers {
		fmt.Fprintln(w, "  publisher", id)
	}
	fmt.Fprintln(w)
	printKeyRows(w, r.Keys)
	if len(r.Revocations)+len(r.Due) != 0 {
		fmt.Fprintln(w)
	}
	for _, record := range r.Revocations {
		fmt.Fprintf(w, "Revoked: %s %s at %s: %s\n", record.Kind, terminal.Escape(record.Target), stamp(record.Time),
			terminal.Escape(record.Reason))
	}
	printEach(w, "Due:", r.Due)
}
