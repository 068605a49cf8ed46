package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/user"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/trace"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/keys/trust"
)

// reviewReport is a denial that waits. A list leaves out the content.
type reviewReport struct {
	*engine.Denial
	Approved  bool           `json:"approved"`
	User      string         `json:"user,omitempty"`
	Readers   [][]string     `json:"readers,omitempty"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Parts     []engine.Part  `json:"parts,omitempty"`
	// AttachedAs names the argument that each part is sent as.
	AttachedAs []string          `json:"attached_as,omitempty"`
	Evidence   []engine.Evidence `json:"evidence,omitempty"`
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
		reviews, err := eng.PendingReviews(ctx)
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
			reports = append(reports, reviewReport{Denial: d, Approved: review.Approved, User: review.User})
			rows = append(rows, []string{d.ID, stamp(d.Time), state, d.Session, string(d.Reason), trace.Subject(d)})
		}
		return a.report(map[string][]reviewReport{"reviews": reports}, func(w io.Writer) {
			printRows(w, "Nothing waits for review.", []string{"ID", "TIME", "STATE", "SESSION", "REASON", "WHAT"},
				rows)
		})
	})
}

func (a *app) noteUncheckedApprovals(f *engineFlags) {
	if !f.configured() {
		fmt.Fprintln(a.stderr, "envelope-tool: warning: without --trust and --pin, what was approved shows as waiting")
	}
}

func (a *app) reviewShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show all that an approval would let through",
		Long: `Show all that an approval would let through: a call's arguments, with each
reference resolved, and its attachments; or a quarantined result. Nothing is
shortened, and characters that cannot be seen are spelled out. After that comes
the evidence: what the sources said, and which arguments share text with them.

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
		report := reviewReport{
			Denial: review.Denial, Approved: review.Approved, Parts: review.Parts, AttachedAs: review.AttachedAs,
			User: review.User, Readers: review.Readers, Evidence: review.Evidence,
		}
		if len(review.Arguments) != 0 {
			if err := (*jsontext.Value)(&review.Arguments).Indent(jsontext.WithIndent("  ")); err != nil {
				return fmt.Errorf("the stored arguments are damaged: %w", err)
			}
			report.Arguments = review.Arguments
		}
		return a.report(report, func(w io.Writer) { printReview(w, review, *ascii) })
	})
}

func printReview(w io.Writer, review engine.Review, ascii bool) {
	d := review.Denial
	printEscaped(w, "Review %s: %s in session %s, stopped at %s (%s).",
		d.ID, trace.Subject(d), d.Session, stamp(d.Time), d.Reason)
	if review.User != "" {
		printEscaped(w, "The session's user is %s.", review.User)
	}
	for _, readers := range review.Readers {
		printEscaped(w, "Where approvers sign in, some of it is only for: %s.",
			cmp.Or(strings.Join(readers, ", "), "nobody"))
	}
	fmt.Fprintln(w, trace.Tree(d)+trace.Content(review, ascii))
	switch {
	case review.Approved:
		fmt.Fprintln(w, "Approved, and not yet used.")
	case d.Value != "":
		printEscaped(w, "To let the model read it, as TOP: envelope-tool approve %s --key K.jwk", d.ID)
	case d.Asks:
		printEscaped(w, "To let this exact call through once: envelope-tool approve %s", d.ID)
	default:
		printEscaped(w, "To let this exact call through once: envelope-tool approve %s --key K.jwk", d.ID)
	}
	printEscaped(w, "To refuse it: envelope-tool reject %s", d.ID)
}

func (f *engineFlags) registerAnswerAudit(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.audit, "audit", "",
		"append the answer to this `FILE` (default: the runtime records it in its own trail)")
}

// asLogin names whoever runs the command, for the record of an answer that no key signs.
func asLogin(ctx context.Context) context.Context {
	login, err := user.Current()
	if err != nil {
		return ctx // a container's user may have no name
	}
	return engine.WithOperator(ctx, login.Username)
}

func (a *app) rejectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reject ID",
		Short: "Refuse a call or a result that waits for review",
		Long: `End a review, with any approval that is not yet used. A quarantined result is
discarded. For a day, the same call from that session is denied without a new
review. Rejecting lets nothing through, so it needs no key.`,
		Example: "  envelope-tool reject d3f1c09a7be52d84c6a10",
		Args:    cobra.ExactArgs(1),
	}
	f := engineFlags{ignoreTrust: true}
	f.registerAnswerAudit(cmd)
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, id string) error {
		if err := eng.Reject(asLogin(ctx), id); err != nil {
			return err
		}
		return a.report(map[string]string{"rejected": id}, func(w io.Writer) { fmt.Fprintf(w, "Rejected %s.\n", id) })
	})
}

type approvalReport struct {
	Approved string        `json:"approved"`
	ID       trust.ClaimID `json:"id"`
}

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID [--key K.jwk]",
		Short: "Let a denied call through once, or a quarantined result in",
		Long: `Sign an approval of exactly what "review show ID" prints. The call passes once,
when the model next makes it, unless a new or worse source has come in since, or
what the call acts on has been written. A quarantined result becomes readable,
and is still TOP.

A call whose sink has "on_deny: ask" needs no key. You are shown it, and asked.`,
		Example: "  envelope-tool approve d3f1c09a7be52d84c6a10 --key alice.jwk",
		Args:    cobra.ExactArgs(1),
	}
	key := cmd.Flags().String("key", "", signerUsage+", enrolled as an approver")
	ttl := cmd.Flags().Duration("ttl", 15*time.Minute, "how long the approval waits to be used")
	yes := cmd.Flags().Bool("yes", false, "with no key, do not ask")
	var f engineFlags
	f.registerAnswerAudit(cmd)
	return f.attach(cmd, func(ctx context.Context, eng *engine.Engine, id string) error {
		if *key == "" {
			if cmd.Flags().Changed("ttl") {
				return errors.New("--ttl is for an approval that is signed; give --key too")
			}
			return a.allow(ctx, eng, id, *yes)
		}
		if !f.configured() {
			return errors.New("an approval is checked against the trust file; " +
				"give --trust and --pin, or set LABELSEAL_TRUST and LABELSEAL_PIN")
		}
		if *ttl < time.Second {
			return errors.New("--ttl must be a second or more")
		}
		approver, err := keyspec.Signer(*key)
		if err != nil {
			return err
		}
		review, err := eng.Review(ctx, id)
		if err != nil {
			return err
		}
		claim, err := eng.Approve(ctx, review, approver, *ttl)
		if errors.Is(err, capability.UnknownKey) {
			return fmt.Errorf(`%w; enroll the key with "envelope-tool keys add --role approver", `+
				"and publish the trust file", err)
		}
		if err != nil {
			return err
		}
		return a.report(approvalReport{Approved: id, ID: claim}, func(w io.Writer) {
			effect := fmt.Sprintf("It can be made once, within %s.", *ttl)
			if review.Denial.Value != "" {
				effect = fmt.Sprintf("It can now be read as %s, and is still TOP.", review.Denial.Value)
			}
			printEscaped(w, "Approved %s in session %s, as claim %s. %s",
				trace.Subject(review.Denial), review.Denial.Session, claim, effect)
		})
	})
}

// allow gives the user's own yes.
func (a *app) allow(ctx context.Context, eng *engine.Engine, id string, yes bool) error {
	review, err := eng.Review(ctx, id)
	if err != nil {
		return err
	} else if !review.Denial.Asks {
		return fmt.Errorf("%w; give their key to --key", engine.ErrNeedsApprover)
	}
	if err := a.confirm(review.Text(), yes); err != nil {
		return err
	}
	if err := eng.Allow(asLogin(ctx), review); err != nil {
		return err
	}
	return a.reportAllowed(id)
}

func (a *app) confirm(question string, yes bool) error {
	if fmt.Fprintln(a.stderr, question); yes {
		return nil
	}
	fmt.Fprint(a.stderr, "Allow it once? [y/N] ")
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("the call was not allowed")
	}
	return nil
}

func (a *app) reportAllowed(id string) error {
	return a.report(map[string]string{"allowed": id}, func(w io.Writer) {
		fmt.Fprintln(w, "Allowed once. Tell the agent to repeat the call, within an hour.")
	})
}
