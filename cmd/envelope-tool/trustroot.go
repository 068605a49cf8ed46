package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/fleetdir"
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

func (a *app) rootProposeCommand() *cobra.Command {
	var change operator.RootChange
	cmd := &cobra.Command{
		Use: "propose --dir D --out PROPOSAL [--add-root-key PUB]... [--remove-root-key PUB|KID]... " +
			"[--threshold N] [--new-publisher | --publisher KEY]",
		Short: "Draft the next root",
		Long: `Draft the next root, for the holders of root keys to sign. With no changes it
renews the root. If D holds a root key, that key signs at once. The fleet stays
as it is until trust root apply.`,
		Example: `  envelope-tool trust root propose --dir fleet --out root.json
  envelope-tool trust root propose --dir fleet --out root.json --new-publisher`,
		Args: cobra.NoArgs,
	}
	folder := folderFlag(cmd)
	flags := cmd.Flags()
	out := flags.String("out", "", "the `FILE` for the proposal")
	add := flags.StringArray("add-root-key", nil, "the public `FILE` of a root key to add; repeat for more")
	remove := flags.StringArray("remove-root-key", nil,
		"the id or public `FILE` of a root key to remove; repeat for more")
	newPublisher := flags.Bool("new-publisher", false,
		"make a publisher key in D, in place of one that is stolen or lost")
	publisher := flags.String("publisher", "", publisherUsage)
	cmd.MarkFlagsMutuallyExclusive("new-publisher", "publisher")
	flags.IntVar(&change.Threshold, "threshold", 0, "`N` root keys must sign from now on (default unchanged)")
	flags.DurationVar(&change.Life, "ttl", 0, "how long the root lives (default 8760h)")
	requireFlags(cmd, "out")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		if flags.Changed("threshold") && change.Threshold == 0 || flags.Changed("ttl") && change.Life == 0 {
			return errors.New("neither --threshold nor --ttl can be 0")
		}
		var addErr, removeErr error
		change.Add, addErr = loadPublicKeys(*add)
		change.Remove, removeErr = keyIDs(*remove)
		if err := cmp.Or(addErr, removeErr, checkProposalOut(*out)); err != nil {
			return err
		}
		proposal, err := folder.ProposeRoot(change, fleetdir.NextPublisher{Make: *newPublisher, Spec: *publisher})
		if err != nil {
			return err
		}
		return a.saveProposal(proposal, *out)
	}
	return cmd
}

// keyIDs takes ids as well as files, since a lost key may have left no file.
func keyIDs(specs []string) (ids []keys.ID, err error) {
	for _, spec := range specs {
		id, err := keys.ParseID(spec)
		if err != nil {
			key, err := keyspec.Public(spec)
			if err != nil {
				return nil, err
			}
			id = key.ID()
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// checkProposalOut keeps a slip from writing over a key or a trust file.
func checkProposalOut(path string) error {
	if info, err := os.Stat(path); path == stdio || errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	if _, err := operator.LoadProposal(path); err != nil {
		return fmt.Errorf("%s exists and is not a proposal; give --out another file", path)
	}
	return nil
}

func (a *app) rootSignCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sign PROPOSAL (--key K.jwk [--out F] | --dry-run)",
		Short: "Sign a proposed root with a root key",
		Long: `Sign a proposed root with a root key. It needs only the proposal, so it can run
on a machine that is offline. Read the changes first, with --dry-run.`,
		Example: `  envelope-tool trust root sign root.json --dry-run
  envelope-tool trust root sign root.json --key alice.jwk`,
		Args: cobra.ExactArgs(1),
	}
	key := cmd.Flags().String("key", "", signerUsage)
	out := cmd.Flags().String("out", "", "the `FILE` for the signed copy (default PROPOSAL itself)")
	dryRun := cmd.Flags().Bool("dry-run", false, "show what the proposal changes, and sign nothing")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		proposal, err := operator.LoadProposal(args[0])
		switch {
		case err != nil:
			return err
		case *dryRun:
			report := proposalReportOf(proposal, args[0])
			return a.report(report, report.print)
		case *key == "":
			return errors.New("give --key to sign, or --dry-run to look")
		}
		signer, err := keyspec.Signer(*key)
		if err != nil {
			return err
		}
		path := cmp.Or(*out, args[0])
		if err := cmp.Or(checkProposalOut(path), proposal.Sign(signer)); err != nil {
			return err
		}
		return a.saveProposal(proposal, path)
	}
	return cmd
}

func (a *app) rootApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply --dir D PROPOSAL...",
		Short: "Put a signed root in force",
		Long: `Put a signed root in force. Give one file that every holder signed in turn, or
each holder's copy. The pin does not change.`,
		Example: "  envelope-tool trust root apply --dir fleet root.json",
		Args:    cobra.MinimumNArgs(1),
	}
	folder := folderFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		proposal, err := mergeProposals(args)
		if err != nil {
			return err
		}
		published, _ := textfile.Read(folder.TrustFile(), trustdoc.MaxBytes) // what cannot be read holds no record
		bundle, err := folder.ApplyRoot(cmd.Context(), proposal)
		if err != nil {
			return err
		}
		done := fmt.Sprintf("Root %d is in force. The pin is unchanged.", bundle.Root().Version)
		return a.reportChange(*folder, bundle, changeReport{Done: done, Next: droppedRecords(published, bundle)})
	}
	return cmd
}

// droppedRecords names the revocations that a new publisher sets aside. They
// are a thief's, or else the operator's own from after a backup.
func droppedRecords(published []byte, next *trust.Bundle) (lines []string) {
	kept := map[trust.Revocation]bool{}
	for _, record := range next.Contents().Revocations {
		kept[trust.Revocation{Kind: record.Kind, Target: record.Target}] = true
	}
	before, _ := trust.Parse(published, next.Pin())
	for _, record := range before.Contents().Revocations {
		if !kept[trust.Revocation{Kind: record.Kind, Target: record.Target}] {
			lines = append(lines, fmt.Sprintf("%s %s is NO LONGER REVOKED; "+
				"if that record was your own, revoke it again before you publish", record.Kind, record.Target))
		}
	}
	return lines
}

func mergeProposals(paths []string) (merged *operator.Proposal, err error) {
	for _, path := range paths {
		proposal, err := operator.LoadProposal(path)
		if err != nil {
			return nil, err
		}
		merged = cmp.Or(merged, proposal)
		if err := merged.Merge(proposal); err != nil {
			return nil, fmt.Errorf("%s and %s: %w", paths[0], path, err)
		}
	}
	return merged, nil
}

func (a *app) saveProposal(proposal *operator.Proposal, path string) error {
	reporter, err := a.claimStdout(path)
	if err != nil {
		return err
	}
	data, err := proposal.Encode()
	if err != nil {
		return err
	}
	err = a.writeOutput(path, claimMode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	report := proposalReportOf(proposal, path)
	return reporter.report(report, report.print)
}

type proposalReport struct {
	Digest   trust.Pin  `json:"digest"`
	Previous rootReport `json:"previous"`
	Root     rootReport `json:"root"`
	Ready    bool       `json:"ready"`
	Next     []string   `json:"next"`
}

func proposalReportOf(proposal *operator.Proposal, path string) proposalReport {
	r := proposalReport{
		Digest:   proposal.Digest(),
		Previous: rootReportOf(proposal.Previous()),
		Root:     rootReportOf(proposal.Root()),
	}
	previous, proposed := proposal.Missing()
	next := "run trust root apply on " + path
	if r.Ready = previous+proposed == 0; !r.Ready {
		next = fmt.Sprintf("run trust root sign on %s with %d more of root %d's keys, and %d more of root %d's; "+
			"a kept key counts for both", path, previous, r.Previous.Version, proposed, r.Root.Version)
	}
	r.Next = []string{next}
	return r
}

func (r proposalReport) print(w io.Writer) {
	fmt.Fprintf(w, "Proposed root %d, digest %s\n", r.Root.Version, r.Digest)
	fmt.Fprintf(w, "  expires   %s (was %s)\n", stamp(r.Root.Expires), stamp(r.Previous.Expires))
	fmt.Fprintf(w, "  threshold %d of %d (was %d of %d)\n", r.Root.Threshold, len(r.Root.Keys), r.Previous.Threshold,
		len(r.Previous.Keys))
	printKeyChanges(w, "root key ", r.Previous.Keys, r.Root.Keys)
	printKeyChanges(w, "publisher", r.Previous.Publishers, r.Root.Publishers)
	printEach(w, "Next:", r.Next)
}

func printKeyChanges(w io.Writer, what string, before, after []keys.ID) {
	for _, id := range before {
		if slices.Contains(after, id) {
			fmt.Fprintln(w, " ", what, id, "kept")
		} else {
			fmt.Fprintln(w, " ", what, id, "REMOVED")
		}
	}
	for _, id := range after {
		if !slices.Contains(before, id) {
			fmt.Fprintln(w, " ", what, id, "ADDED")
		}
	}
}
