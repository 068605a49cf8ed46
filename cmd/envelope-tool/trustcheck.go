package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/fleetdir"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/statedir"
)

type trustCheckReport struct {
	OK bool `json:"ok"`
	editionReport
	Problems []string `json:"problems"`
	Due      []string `json:"due"`
}

func (a *app) trustCheckCommand() *cobra.Command {
	var f trustFlags
	cmd := &cobra.Command{
		Use:   "check [--min-valid 72h] [--key PUB]",
		Short: "Check the published trust file, as a verifier sees it",
		Long: `Check the published trust file, as a verifier sees it. It exits 1 if the file
expires too soon, if it is older than one seen before or can no longer be had,
or if a key given with --key cannot sign.`,
		Example: `  envelope-tool trust check --min-valid 72h
  envelope-tool trust check --key web2.pub.jwk`,
		Args: cobra.NoArgs,
	}
	f.register(cmd)
	minValid := cmd.Flags().Duration("min-valid", 0, "how long the file, and each --key, must stay valid")
	paths := cmd.Flags().StringArray("key", nil, "the `FILE` of a public key that must be live; repeat for more")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *minValid < 0 {
			return errors.New("--min-valid cannot be negative")
		}
		wanted, err := loadPublicKeys(*paths)
		if err != nil {
			return err
		}
		watcher, err := f.watchOnce(cmd.Context())
		if err != nil {
			return err
		}
		defer watcher.Close()
		report := checkTrust(watcher, *minValid, wanted)
		if err := a.report(report, report.print); err != nil || report.OK {
			return err
		}
		return errRefused
	}
	return cmd
}

// watchOnce fetches the trust file for a check. A monitor often runs without a
// home that it can write, so the state folder is then only read.
func (f *trustFlags) watchOnce(ctx context.Context) (*trust.Watcher, error) {
	dir, err := f.statePath()
	if err != nil && !errors.Is(err, errNoHome) {
		return nil, err
	}
	config, err := f.config(statedir.Memory(dir))
	if err != nil {
		return nil, err
	}
	watcher, err := trust.Watch(ctx, config)
	if errors.Is(err, trust.ErrMemory) {
		config.Memory = trust.ForgetOnRestart()
		if dir != "" {
			config.Memory = statedir.ReadOnly(dir)
		}
		if watcher, err = trust.Watch(ctx, config); err == nil {
			f.warning("the state folder cannot be written, so this trust file will not be remembered")
		}
	}
	if err == nil && errors.Is(watcher.Err(), context.DeadlineExceeded) {
		_ = watcher.Refresh(ctx) // Watch gives up early on a slow host; Err has the outcome
	}
	return watcher, err
}

func checkTrust(watcher *trust.Watcher, minValid time.Duration, wanted []keys.PublicKey) trustCheckReport {
	bundle, now := watcher.Bundle(), time.Now()
	report := trustCheckReport{editionReport: editionOf(bundle), Due: fleetdir.Due(bundle, now)}
	fail := func(format string, args ...any) {
		report.Problems = append(report.Problems, fmt.Sprintf(format, args...))
	}
	if err := watcher.Err(); err != nil {
		fail("%v", err)
	} else if !bundle.Fresh(now.Add(minValid)) {
		fail("the trust file expires at %s, within %s", stamp(bundle.Expires()), minValid)
	}
	for _, public := range wanted {
		switch key, enrolled := bundle.Key(public.ID()); {
		case bundle.KeyRevoked(public.ID()):
			fail("key %s is revoked", public)
		case !enrolled:
			fail("key %s is not enrolled in the published file", public)
		case key.Retired(now):
			fail("key %s of %s has retired", public, key.Name)
		case key.Pending(now):
			fail("key %s of %s is not valid until %s", public, key.Name, stamp(key.NotBefore))
		case key.Retired(now.Add(minValid)):
			fail("key %s of %s retires at %s, within %s", public, key.Name, stamp(key.NotAfter), minValid)
		}
	}
	report.OK = len(report.Problems) == 0
	return report
}

func (r trustCheckReport) print(w io.Writer) {
	printEach(w, "Failed:", r.Problems)
	if r.OK {
		fmt.Fprintln(w, "OK:", r.summary())
	} else {
		fmt.Fprintln(w, "Newest accepted:", r.summary())
	}
	printEach(w, "Due:", r.Due)
}
