package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/keys/trust"
)

// reviewReport is a denial that waits. A list leaves out the content.
type reviewReport struct {
	*engine.Denial
	Approved  bool           `json:"approved"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Parts     []engine.Part  `json:"parts,omitempty"`
	// AttachedAs names the argument that each part is sent as.
	AttachedAs []string `json:"attached_as,omitempty"`
}

func (a *app) reviewListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List what waits for a person, oldest first",
		Example: "  envelope-tool review list",
		Args:    cobra.NoArgs,
	}
	var f engineFlags
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, _ string) error {
		reviews, err := eng.Reviews(ctx)
		if err != nil {
			return err
		}
		if len(reviews) != 0 {
			a.noteUncheckedApprovals(&f)
		}
		var reports []reviewReport
		var rows [][]string
		for _, review := range reviews {
			d, state := review.Denial, "waiting"
			if review.Approved {
				state = "approved"
			}
			reports = append(reports, reviewReport{Denial: d, Approved: review.Approved})
			rows = append(rows, []string{d.ID, stamp(d.Time), state, d.Session, string(d.Reason), reviewSubject(d)})
		}
		return a.report(map[string][]reviewReport{"reviews": reports}, func(w io.Writer) {
			printRows(w, "Nothing waits for review.", []string{"ID", "TIME", "STATE", "SESSION", "REASON", "WHAT"}, rows)
		})
	})
}

func (a *app) noteUncheckedApprovals(f *engineFlags) {
	if !f.configured() {
		fmt.Fprintln(a.stderr, "envelope-tool: warning: without --trust and --pin, what was approved shows as waiting")
	}
}

func reviewSubject(d *engine.Denial) string {
	if d.Value != "" {
		return "a result of " + d.Sink
	}
	return "a call to " + d.Sink
}

func (a *app) reviewShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show all that an approval would let through",
		Long: `Show all that an approval would let through: a call's arguments, with each
reference resolved, and its attachments; or a quarantined result. Nothing is
shortened, and characters that cannot be seen are spelled out.

The output holds content that no model has been cleared to read.`,
		Example: "  envelope-tool review show d3f1c09a7be52d84c6a10",
		Args:    cobra.ExactArgs(1),
	}
	ascii := cmd.Flags().Bool("ascii", false, "spell out all but ASCII, to tell look-alike letters apart")
	var f engineFlags
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, id string) error {
		review, err := eng.Review(ctx, id)
		if err != nil {
			return err
		}
		a.noteUncheckedApprovals(&f)
		report := reviewReport{Denial: review.Denial, Approved: review.Approved, Parts: review.Parts, AttachedAs: review.AttachedAs}
		if len(review.Arguments) != 0 {
			report.Arguments = review.Arguments
			if err := report.Arguments.Indent(jsontext.WithIndent("  ")); err != nil {
				return fmt.Errorf("the stored arguments are damaged: %w", err)
			}
		}
		return a.report(report, func(w io.Writer) { report.print(w, *ascii) })
	})
}

func (r reviewReport) print(w io.Writer, ascii bool) {
	printEscaped(w, "Review %s: %s in session %s, stopped at %s (%s).", r.ID, reviewSubject(r.Denial), r.Session, stamp(r.Time), r.Reason)
	printFlows(w, r.Denial)
	content := terminal.SpellOut(r.content(), ascii)
	fmt.Fprint(w, content)
	if strings.ContainsFunc(content, func(r rune) bool { return r > unicode.MaxASCII }) {
		fmt.Fprintln(w, "\nThis holds characters outside ASCII, which may pass for others; --ascii spells them out.")
	}
	fmt.Fprintln(w)
	switch {
	case r.Approved:
		fmt.Fprintln(w, "Approved, and not yet used.")
	case r.Value != "":
		printEscaped(w, "To let the model read it, as TOP: envelope-tool approve %s --key K.jwk", r.ID)
	default:
		printEscaped(w, "To let this exact call through once: envelope-tool approve %s --key K.jwk", r.ID)
	}
}

// content indents and quotes all of a peer's text, so none can pass for ours.
func (r reviewReport) content() string {
	var text strings.Builder
	if r.Arguments != nil {
		fmt.Fprintf(&text, "\nArguments:\n  %s\n", strings.ReplaceAll(string(r.Arguments), "\n", "\n  "))
	}
	for i, part := range r.Parts {
		fmt.Fprintf(&text, "\nPart %d of %d, type %q, %d bytes", i+1, len(r.Parts), part.ContentType, len(part.Content))
		if i < len(r.AttachedAs) && r.AttachedAs[i] != "" {
			fmt.Fprintf(&text, ", sent as %q", r.AttachedAs[i])
		}
		text.WriteString(":\n")
		for line := range strings.Lines(string(part.Content)) {
			fmt.Fprintf(&text, "  %q\n", line)
		}
	}
	return text.String()
}

type approvalReport struct {
	Approved string        `json:"approved"`
	ID       trust.ClaimID `json:"id"`
}

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID --key K.jwk",
		Short: "Let a denied call through once, or a quarantined result in",
		Long: `Sign an approval of exactly what "review show ID" prints. The call passes once,
when the model next makes it, unless a new or worse source has come in since.
A quarantined result becomes readable, and is still TOP.`,
		Example: "  envelope-tool approve d3f1c09a7be52d84c6a10 --key alice.jwk",
		Args:    cobra.ExactArgs(1),
	}
	key := cmd.Flags().String("key", "", signerUsage+", enrolled as an approver")
	ttl := cmd.Flags().Duration("ttl", 15*time.Minute, "how long the approval waits to be used")
	requireFlags(cmd, "key")
	var f engineFlags
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, id string) error {
		if !f.configured() {
			return errors.New("an approval is checked against the trust file; give --trust and --pin, or set LABELSEAL_TRUST and LABELSEAL_PIN")
		}
		if *ttl < time.Second {
			return errors.New("--ttl must be a second or more")
		}
		approver, err := loadSigner(*key)
		if err != nil {
			return err
		}
		review, err := eng.Review(ctx, id)
		if err != nil {
			return err
		}
		claim, err := eng.Approve(ctx, review, approver, *ttl)
		if errors.Is(err, capability.UnknownKey) {
			return fmt.Errorf(`%w; enroll the key with "envelope-tool keys add --role approver", and publish the trust file`, err)
		}
		if err != nil {
			return err
		}
		return a.report(approvalReport{Approved: id, ID: claim}, func(w io.Writer) {
			effect := fmt.Sprintf("It can be made once, within %s.", *ttl)
			if review.Denial.Value != "" {
				effect = fmt.Sprintf("It can now be read as %s, and is still TOP.", review.Denial.Value)
			}
			printEscaped(w, "Approved %s in session %s, as claim %s. %s", reviewSubject(review.Denial), review.Denial.Session, claim, effect)
		})
	})
}
