package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/fleetdir"
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

type renewFlags struct {
	trust               trustFlags
	dir, publisher, out string
	ttl                 time.Duration
	allowUnattended     bool
}

func (a *app) trustRenewCommand() *cobra.Command {
	var f renewFlags
	cmd := &cobra.Command{
		Use:   "renew (--dir D | --trust PUBLISHED --out F [--dir D] [--publisher KEY])",
		Short: "Sign the same keys and records with a later expiry",
		Long: `Sign the same keys and records with a later expiry. Run it daily: once the
bundle expires, every result is TOP. It also works after expiry.

With --out it is for a scheduled job, and writes nothing else. It renews the
newest of the published file, F and the one in D. D may be a read-only copy, and
gives the pin and the publisher. Allow such a job once, with --allow-unattended.`,
		Example: `  envelope-tool trust renew --dir fleet
  envelope-tool trust renew --dir /secret/fleet --trust https://keys.example.com/trust.json --out trust.json`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.dir, "dir", "", "the operator's `FOLDER`")
	flags.DurationVar(&f.ttl, "ttl", 0, "how long this bundle and later ones live (at first 168h)")
	flags.BoolVar(&f.allowUnattended, "allow-unattended", false, "leave room between versions for a job's renewals")
	flags.StringVar(&f.out, "out", "", "the `FILE` for an unattended renewal, or - for standard output")
	flags.StringVar(&f.publisher, "publisher", "", "with --out, "+signerUsage)
	f.trust.registerLocation(cmd)
	cmd.MarkFlagsOneRequired("dir", "publisher")
	cmd.MarkFlagsMutuallyExclusive("out", "ttl")
	cmd.MarkFlagsMutuallyExclusive("out", "allow-unattended")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if f.out != "" {
			return a.renewUnattended(cmd.Context(), &f)
		}
		if f.publisher+f.trust.location+f.trust.pin != "" {
			return errors.New("--publisher, --trust and --pin need --out")
		}
		folder := fleetdir.Folder(f.dir)
		bundle, err := folder.Update(cmd.Context(), func(fleet *operator.Fleet) error {
			if err := checkRootHolds(fleet); err != nil {
				return err
			}
			if f.allowUnattended {
				if err := fleet.AllowUnattended(); err != nil || !flags.Changed("ttl") {
					return err
				}
			}
			if flags.Changed("ttl") {
				return fleet.RenewFor(f.ttl)
			}
			return fleet.Renew()
		})
		if err != nil {
			return err
		}
		return a.reportChange(folder, bundle, changeReport{Done: "Renewed."})
	}
	return cmd
}

func checkRootHolds(fleet *operator.Fleet) error {
	if expires := fleet.Bundle().Root().Expires; !time.Now().Before(expires) {
		return fmt.Errorf("the root expired at %s, so no bundle is trusted; renew it with trust root propose",
			stamp(expires))
	}
	return nil
}

func (a *app) renewUnattended(ctx context.Context, f *renewFlags) error {
	reporter, err := a.claimStdout(f.out)
	if err != nil {
		return err
	}
	if err := refuseOverwrite(f.out, f.publisher); err != nil {
		return err
	}
	fleet, err := f.resumeNewest(ctx)
	if err != nil {
		return err
	}
	if err := checkRootHolds(fleet); err != nil {
		return err
	}
	if err := fleet.RenewUnattended(); errors.Is(err, operator.ErrNotShared) {
		return fmt.Errorf(`%w; run "trust renew --allow-unattended" in the operator's folder, and publish`, err)
	} else if err != nil {
		return err
	}
	if err := a.writeOutput(f.out, claimMode, func(w io.Writer) error {
		_, err := w.Write(fleet.File())
		return err
	}); err != nil {
		return err
	}
	change := changeReport{Done: "Renewed."}
	change.complete(f.out, fleet.Bundle())
	return reporter.report(change, change.print)
}

// resumeNewest takes up the fleet from the published file, unless the output or the folder has a newer one.
func (f *renewFlags) resumeNewest(ctx context.Context) (*operator.Fleet, error) {
	var ours *trust.Bundle
	folder := fleetdir.Folder(f.dir)
	if f.dir != "" {
		fleet, err := folder.Read()
		if err != nil {
			return nil, err
		}
		if ours = fleet.Bundle(); f.trust.pin == "" {
			f.trust.pin = ours.Pin().String()
		}
	}
	config, err := f.trust.config(trust.ForgetOnRestart())
	if err != nil {
		return nil, err
	}
	watcher, err := trust.Watch(ctx, config)
	if err != nil {
		return nil, err
	}
	watcher.Close()
	newest := watcher.Bundle()
	// A cache may lag behind the file that is to be replaced, which may have a new revocation.
	if info, err := os.Stat(f.out); err == nil && info.Mode().IsRegular() && f.out != stdio {
		if replaced, err := trust.Load(f.out, config.Pin); err == nil && replaced.Follows(newest) == nil {
			newest = replaced
		}
	}
	if ours != nil && ours.Follows(newest) == nil {
		newest = ours
	} else if err := newest.Follows(ours); err != nil {
		return nil, fmt.Errorf("the published file, against the one in %s: %w", folder, err)
	}
	// The host could have kept an old file, from before a revocation, in order to have it signed again.
	if !newest.Fresh(time.Now()) && !operator.IsRenewal(newest, ours) {
		return nil, fmt.Errorf("%w at %s; renew it in the operator's folder", trust.ErrExpired, stamp(newest.Expires()))
	}
	publisher := folder.PublisherFor(newest.Root())
	if f.publisher != "" {
		if publisher, err = keyspec.Signer(f.publisher); err != nil {
			return nil, err
		}
	}
	return operator.Resume(newest.File(), newest.Pin(), publisher)
}
