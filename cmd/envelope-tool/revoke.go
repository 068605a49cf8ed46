package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/fleetdir"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

type revokeFlags struct {
	targetFlags
	reason string
	dryRun bool
}

type revokeReport struct {
	DryRun  bool               `json:"dry_run"`
	Records []trust.Revocation `json:"records"`
	// Stops says, for each new record, what no longer verifies.
	Stops  []string      `json:"stops"`
	Impact *impactReport `json:"impact,omitzero"`
	*changeReport
}

func (a *app) revokeCommand() *cobra.Command {
	var f revokeFlags
	cmd := &cobra.Command{
		Use:   "revoke --dir D (--key NAME|KID | --claim ID | --revision NAME@REV) --reason TEXT [--dry-run]",
		Short: "Distrust a key, a claim or a release, for good",
		Long: `Distrust a key, a claim or an adapter's release. This is permanent, and holds
whatever time a seal claims. Revoking a key, a release or a declaration also
reaches data that sessions have already taken in. Revoking a seal's id does not:
it only stops that seal from verifying again.`,
		Example: `  envelope-tool revoke --dir fleet --key web --reason 'host compromised'
  envelope-tool revoke --dir fleet --revision web@1.4.2 --reason 'drops taints' --dry-run`,
		Args: cobra.NoArgs,
	}
	folder := folderFlag(cmd)
	flags := cmd.Flags()
	f.register(cmd)
	f.engine.registerSessions(cmd)
	flags.StringVar(&f.reason, "reason", "", "why, as `TEXT` that is published with the record")
	flags.BoolVar(&f.dryRun, "dry-run", false,
		"show what would stop verifying and what it has touched, and change nothing")
	requireFlags(cmd, "reason")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if f.dryRun {
			return a.revokeDryRun(cmd.Context(), *folder, &f)
		}
		if slices.ContainsFunc([]string{"audit", "state", "store", "namespace"}, flags.Changed) {
			return errors.New("--audit, --state, --store and --namespace need --dry-run")
		}
		var report revokeReport
		bundle, err := folder.Update(cmd.Context(), func(fleet *operator.Fleet) (err error) {
			report, err = f.revoke(fleet)
			return err
		})
		if err != nil {
			return err
		}
		change := changeReport{Done: "Revoked. Verifiers learn of it at their next refresh."}
		if len(report.Records) == 0 {
			change.Done = "That was already revoked."
		}
		change.complete(folder.TrustFile(), bundle)
		report.changeReport = &change
		return a.report(report, func(w io.Writer) {
			printEach(w, "Stops verifying:", report.Stops)
			change.print(w)
		})
	}
	return cmd
}

func (a *app) revokeDryRun(ctx context.Context, folder fleetdir.Folder, f *revokeFlags) error {
	fleet, err := folder.Read()
	if err != nil {
		return err
	}
	report, err := f.revoke(fleet)
	if err != nil {
		return err
	}
	if report.Impact, err = f.search(ctx, fleet.Bundle()); err != nil {
		return err
	}
	return a.report(report, func(w io.Writer) {
		printEach(w, "Would stop verifying:", report.Stops)
		report.Impact.printBrief(w)
		if len(report.Records) == 0 {
			fmt.Fprintln(w, "That is already revoked.")
		}
		fmt.Fprintln(w, "Nothing was changed.")
	})
}

func (f *revokeFlags) revoke(fleet *operator.Fleet) (revokeReport, error) {
	before := len(fleet.Bundle().Contents().Revocations)
	if err := f.record(fleet); err != nil {
		return revokeReport{}, err
	}
	report := revokeReport{DryRun: f.dryRun, Records: fleet.Bundle().Contents().Revocations[before:]}
	for _, record := range report.Records {
		report.Stops = append(report.Stops, revocationEffect(fleet.Bundle(), record))
	}
	return report, nil
}

func (f *revokeFlags) record(fleet *operator.Fleet) error {
	var problems []error
	for _, nameOrID := range trimAll(f.keys) {
		problems = append(problems, fleet.RevokeKey(nameOrID, f.reason))
	}
	for _, claim := range f.claims {
		id, err := trust.ParseClaimID(claim)
		if err != nil {
			return err
		}
		problems = append(problems, fleet.RevokeClaim(id, f.reason))
	}
	for _, release := range trimAll(f.revisions) {
		adapter, revision, found := strings.Cut(release, "@")
		if !found {
			return errors.New("--revision is NAME@REV, such as web@1.4.2")
		}
		problems = append(problems, fleet.RevokeRevision(adapter, revision, f.reason))
	}
	return errors.Join(problems...)
}

func revocationEffect(bundle *trust.Bundle, record trust.Revocation) string {
	switch record.Kind {
	case trust.KindKey:
		id, _ := keys.ParseID(record.Target) // the bundle has parsed
		key, _ := bundle.Key(id)
		signs := map[trust.Role]string{
			trust.Adapter: "seal", trust.Authority: "declaration", trust.Approver: "approval",
		}[key.Role]
		return fmt.Sprintf("every %s by key %s of %s, for %s", signs, id, key.Name, strings.Join(key.Tools, " "))
	case trust.KindRevision:
		adapter, revision, _ := strings.Cut(record.Target, "@")
		return fmt.Sprintf("every seal by %s that names revision %s, or names none", adapter, revision)
	default:
		return "the declaration, approval, delegation or seal with id " + record.Target +
			" (for a seal, data already taken in keeps its label)"
	}
}
