package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/impact"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/keys/trust"
)

// targetFlags says what is revoked, and where to look for what it touched.
type targetFlags struct {
	// These are lists, since keeping only the last would leave the others trusted.
	keys, claims, revisions []string
	audits                  []string
	engine                  engineFlags
}

func (f *targetFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.keys, "key", nil, "a key's id, or a `NAME` for all its keys so far; repeat for more")
	flags.StringArrayVar(&f.claims, "claim", nil,
		"the `ID` of a declaration, an approval, a delegation or a seal; repeat for more")
	flags.StringArrayVar(&f.revisions, "revision", nil, "an adapter's release, as `NAME@REV`; repeat for more")
	flags.StringArrayVar(&f.audits, "audit", nil, "an audit `FILE` to search for calls; repeat for more")
	cmd.MarkFlagsOneRequired("key", "claim", "revision")
	cmd.MarkFlagsMutuallyExclusive("key", "claim", "revision")
	f.engine.ignoreTrust = true // no label is worked out
}

type impactReport struct {
	impact.Report
	// Gaps says where the target's data may be, and was not looked for.
	Gaps []string `json:"gaps"`
}

func (a *app) impactCommand() *cobra.Command {
	var f targetFlags
	cmd := &cobra.Command{
		Use:   "impact (--key NAME|KID | --claim ID | --revision NAME@REV) [--audit FILE]...",
		Short: "Find what a key, a claim or a release has touched",
		Long: `List the live sessions and the stores that hold its data. From audit files, list
its results, and the calls that went out with its data behind them. It works
before a revocation, and after one.`,
		Example: "  envelope-tool impact --key web --audit one.jsonl --audit two.jsonl",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			bundle, err := f.engine.bundle(cmd.Context())
			if err != nil {
				return err
			}
			report, err := f.search(cmd.Context(), bundle)
			if err != nil {
				return err
			}
			return a.report(report, report.print)
		},
	}
	f.register(cmd)
	f.engine.register(cmd)
	return cmd
}

func (f *targetFlags) search(ctx context.Context, bundle *trust.Bundle) (*impactReport, error) {
	target, err := impact.NewTarget(bundle, trimAll(f.keys), trimAll(f.revisions), f.claims)
	if err != nil {
		return nil, err
	}
	r := &impactReport{}
	if err := r.ReadAudit(target, f.audits); err != nil {
		return nil, err
	}
	if f.audits == nil {
		r.Gaps = append(r.Gaps, "calls; give --audit")
	} else if r.Unread != 0 {
		r.Gaps = append(r.Gaps, fmt.Sprintf("audit records that were lost or cannot be read: %d", r.Unread))
	}
	if r.Untraced != 0 {
		r.Gaps = append(r.Gaps, fmt.Sprintf("calls that got its data through a store, a fork or another agent, "+
			"among those whose records do not say what they carried: %d", r.Untraced))
	}
	for _, id := range target.Unenrolled {
		r.Gaps = append(r.Gaps, "what "+id+" signed as a delegate, since it is not enrolled; "+
			"give its parent, or its delegation's id to --claim")
	}
	if f.claims != nil {
		r.Gaps = append(r.Gaps, "where the data of a seal or a delegation went from the sessions that got it; "+
			"only its key or its revision can show that")
	}
	dir, _ := f.engine.statePath() // with no folder there are no sessions
	if _, err := os.Stat(filepath.Join(dir, sessionsFile)); f.engine.storeURL() == "" && (dir == "" || err != nil) {
		r.Gaps = append(r.Gaps, "sessions and stores, since there are none here; give --state or --store")
		return r, nil
	}
	eng, closeEngine, err := f.engine.open(ctx, engine.Config{})
	if err != nil {
		return nil, err
	}
	defer closeEngine()
	if err = r.Search(ctx, target, eng); r.Empty {
		r.Gaps = append(r.Gaps, "sessions and stores, since this database has none; for a tenant's, give --namespace")
	}
	return r, err
}

func (r *impactReport) printBrief(w io.Writer) {
	fmt.Fprintf(w, "Found: sessions %d, stores %d, results %d, calls %d.\n",
		len(r.Sessions), len(r.Stores), len(r.Results), len(r.Calls))
	printEach(w, "Not searched:", r.Gaps)
}

func (r *impactReport) print(w io.Writer) {
	printEach(w, "Session:", r.Sessions)
	for _, store := range r.Stores {
		printEscaped(w, "Store: %s %s", store.Name, strings.Trim(fmt.Sprintf("%q", store.Paths), "[]"))
	}
	printLines := func(heading string, lines []impact.Line) {
		for _, l := range lines {
			printEscaped(w, "%s %s %s in session %s, %s (%s)",
				heading, stamp(l.Time), l.Tool, l.Session, l.Outcome, l.ID)
		}
	}
	printLines("Result:", r.Results)
	printLines("Call:", r.Calls)
	r.printBrief(w)
}
