package main

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/fleetdir"
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

func (a *app) operatorCommands() []*cobra.Command {
	return []*cobra.Command{
		a.keygenCommand(),
		parentCommand("trust", "Make, renew and check the trust file",
			a.trustInitCommand(), a.trustRenewCommand(), a.trustShowCommand(), a.trustCheckCommand(),
			parentCommand("root", "Replace the root: its keys, threshold, publisher or expiry",
				a.rootProposeCommand(), a.rootSignCommand(), a.rootApplyCommand())),
		parentCommand("keys", "Enroll, rotate, retire and list keys", a.keysAddCommand(), a.keysRotateCommand(),
			a.keysRetireCommand(), a.keysListCommand()),
		a.revokeCommand(), a.impactCommand(),
	}
}

// folderFlag gives cmd its --dir.
func folderFlag(cmd *cobra.Command) *fleetdir.Folder {
	dir := cmd.Flags().String("dir", "", "the operator's `FOLDER`")
	requireFlags(cmd, "dir")
	return (*fleetdir.Folder)(dir)
}

func loadPublicKeys(paths []string) (list []keys.PublicKey, err error) {
	for _, path := range paths {
		key, err := keyspec.Public(path)
		if err != nil {
			return nil, err
		}
		list = append(list, key)
	}
	return list, nil
}

// folderChores is [fleetdir.Due], and says so if a command was cut off between
// signing a change and writing the file to publish.
func folderChores(folder fleetdir.Folder, fleet *operator.Fleet) []string {
	chores := fleetdir.Due(fleet.Bundle(), time.Now())
	if file, _ := textfile.Read(folder.TrustFile(), len(fleet.File())); !bytes.Equal(file, fleet.File()) {
		chores = append(chores,
			folder.TrustFile()+" is not the last file signed here; run trust renew before you publish it")
	}
	return chores
}

// editionReport names one trust file.
type editionReport struct {
	Pin         trust.Pin `json:"pin"`
	RootVersion uint64    `json:"root_version"`
	Version     uint64    `json:"version"`
	Expires     time.Time `json:"expires"`
}

func editionOf(bundle *trust.Bundle) editionReport {
	return editionReport{
		Pin:         bundle.Pin(),
		RootVersion: bundle.Root().Version,
		Version:     bundle.Contents().Version,
		Expires:     bundle.Expires(),
	}
}

func (e editionReport) summary() string {
	return fmt.Sprintf("root %d, bundle %d, valid until %s", e.RootVersion, e.Version, stamp(e.Expires))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func printEach(w io.Writer, heading string, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(w, heading, terminal.Escape(line))
	}
}

// changeReport is what every change to the folder prints.
type changeReport struct {
	Done  string  `json:"done"`
	KeyID keys.ID `json:"kid,omitzero"`
	editionReport
	Publish string   `json:"publish"`
	Next    []string `json:"next"`
}

func (c *changeReport) complete(file string, bundle *trust.Bundle) {
	c.editionReport, c.Publish = editionOf(bundle), file
	publish := fmt.Sprintf("publish %s (%s)", c.Publish, c.summary())
	c.Next = slices.Concat([]string{publish}, c.Next, fleetdir.Due(bundle, time.Now()))
}

func (c *changeReport) print(w io.Writer) {
	fmt.Fprintln(w, c.Done)
	printEach(w, "Next:", c.Next)
}

func (a *app) reportChange(folder fleetdir.Folder, bundle *trust.Bundle, change changeReport) error {
	change.complete(folder.TrustFile(), bundle)
	return a.report(change, change.print)
}
