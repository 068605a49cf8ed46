package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

const publisherUsage = "a publisher's `KEY` that stays outside D, such as vault:MOUNT/NAME or exec:PROGRAM"

func (a *app) trustInitCommand() *cobra.Command {
	var rootKeys []string
	var threshold int
	var publisher string
	cmd := &cobra.Command{
		Use:   "init --dir D [--root-key PUB... --threshold N] [--publisher KEY]",
		Short: "Start a fleet",
		Long: `Start a fleet: D/trust.json is the file to publish, D/pin is the value for --pin,
and D/private holds the key that signs changes. With no --root-key, a root key
is made there too.`,
		Example: `  envelope-tool trust init --dir fleet
  envelope-tool trust init --dir fleet --root-key a.pub.jwk --root-key b.pub.jwk --root-key c.pub.jwk --threshold 2`,
		Args: cobra.NoArgs,
	}
	folder := folderFlag(cmd)
	cmd.Flags().StringArrayVar(&rootKeys, "root-key", nil,
		"the public `FILE` of a root key that stays offline; repeat for more")
	cmd.Flags().IntVar(&threshold, "threshold", 1, "`N` root keys must sign a new root; required with more than one")
	cmd.Flags().StringVar(&publisher, "publisher", "", publisherUsage)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(rootKeys) > 1 && !cmd.Flags().Changed("threshold") {
			return errors.New("say with --threshold how many of the root keys must sign a new root")
		}
		if most := max(len(rootKeys), 1); threshold < 1 || threshold > most {
			return fmt.Errorf("the threshold must be from 1 to the number of root keys, %d", most)
		}
		offline, err := loadPublicKeys(rootKeys)
		if err != nil {
			return err
		}
		bundle, err := folder.Init(cmd.Context(), offline, threshold, publisher)
		if err != nil {
			return err
		}
		next := []string{
			"give each verifier the pin in " + folder.PinFile(),
			"enroll keys with keys add, and run trust renew daily",
		}
		if len(offline) == 0 {
			next = append(next, "for production, move "+folder.RootKeyFile()+" offline")
		}
		return a.reportChange(*folder, bundle,
			changeReport{Done: fmt.Sprintf("Started a fleet with pin %s.", bundle.Pin()), Next: next})
	}
	return cmd
}
