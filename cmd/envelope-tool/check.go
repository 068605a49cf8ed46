package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/dryrun"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

type checkFlags struct {
	trust    trustFlags
	user     userFlags
	policy   string
	inputs   []string
	question dryrun.Question
}

type checkVerdict struct {
	Allowed bool          `json:"allowed"`
	Reason  engine.Reason `json:"reason,omitzero"`
	Label   lattice.Label `json:"label"`
	Sink    string        `json:"sink"`
	// Audited marks a denial that the policy's audit mode lets through.
	Audited   bool            `json:"audited,omitzero"`
	Offenders []flow.Offender `json:"offenders,omitempty"`
	Problems  []string        `json:"problems,omitempty"`
}

func (a *app) checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check --policy P --sink S FILE...",
		Short: "Ask whether stored envelopes may go to a sink",
		Long: `Ask whether stored envelopes, passed by reference from a clean context, may go to
a sink; - is standard input. They are verified without a nonce, but must not have
expired. A file that is not an envelope is TOP. If the answer is no, the command
says why and exits 1.

--input is your word for what a sanitized FILE was made from. If an input is
itself sanitized, give what it was made from before it.`,
		Example: `  envelope-tool check --policy policy.yaml --sink shell/exec page.env
  envelope-tool check --policy policy.yaml --sink mail/send --recipient alice --argument body notes.env
  envelope-tool check --policy policy.yaml --sink shell/exec --input page.env quoted.env`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.check(cmd.Context(), &f, args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.policy, "policy", "", "the policy `FILE`")
	flags.StringVar(&f.question.Sink, "sink", "", "the `TOOL` that would be called")
	flags.StringArrayVar(&f.question.Recipients, "recipient", nil,
		"`NAME` of someone that the call would send to; repeat for more")
	flags.StringVar(&f.question.Argument, "argument", "", "`NAME` of the argument that the files would be passed in")
	flags.StringArrayVar(&f.inputs, "input", nil, "an `ENVELOPE` that the sanitizer was given; repeat for more")
	f.trust.register(cmd)
	f.user.register(cmd)
	requireFlags(cmd, "policy", "sink")
	return cmd
}

func (a *app) check(ctx context.Context, f *checkFlags, paths []string) error {
	if err := stdinOnce(f.inputs, paths); err != nil {
		return err
	}
	rules, err := loadPolicy(a.stderr, f.policy)
	if err != nil {
		return err
	}
	bundle, err := f.trust.bundle(ctx)
	if err != nil {
		return err
	}
	question := f.question
	if question.Session, err = f.user.options(); err != nil {
		return err
	}
	question.Recipients = trimAll(question.Recipients)
	if question.Inputs, err = a.readEnvelopes(f.inputs, envelope.DefaultMaxBytes); err != nil {
		return err
	}
	if question.Files, err = a.readEnvelopes(paths, envelope.DefaultMaxBytes); err != nil {
		return err
	}
	call, err := dryrun.Ask(ctx, rules, bundle, question)
	if denial, denied := errors.AsType[*engine.Denial](err); denied {
		return a.reportDenial(denial)
	} else if dropped, ok := errors.AsType[*engine.Quarantined](err); ok {
		return a.reportDrop(question.Sink, dropped)
	} else if err != nil {
		return err
	}
	if audited := call.Overridden(); audited != nil {
		return a.reportDenial(audited)
	}
	return a.report(checkVerdict{Allowed: true, Label: call.Label(), Sink: question.Sink}, func(w io.Writer) {
		fmt.Fprintf(w, "Allowed: %s may go to %s.\n", call.Label(), question.Sink)
	})
}

func (a *app) readEnvelopes(paths []string, maxBytes int) (files []dryrun.File, err error) {
	for _, path := range paths {
		data, err := a.readInput(path, maxBytes)
		if errors.Is(err, envelope.ErrTooLarge) {
			data = make([]byte, maxBytes+1) // it is too large, which decides the verdict
		} else if err != nil {
			return nil, err
		}
		files = append(files, dryrun.File{Name: inputName(path), Data: data})
	}
	return files, nil
}

func (a *app) reportDrop(sink string, dropped *engine.Quarantined) error {
	verdict := checkVerdict{Reason: engine.Top, Sink: sink, Problems: []string{dropped.Error()}}
	if dropped.Reason == engine.Unreadable {
		verdict.Reason = engine.Reader
	}
	return cmp.Or(a.report(verdict, func(w io.Writer) { printEscaped(w, "Denied: %s.", dropped) }), errRefused)
}

func (a *app) reportDenial(d *engine.Denial) error {
	verdict := checkVerdict{
		Allowed: d.Audited, Audited: d.Audited, Reason: d.Reason, Label: d.Label, Sink: d.Sink,
		Offenders: d.Offenders, Problems: d.Problems,
	}
	err := a.report(verdict, func(w io.Writer) {
		fmt.Fprintln(w, d.Explain())
		if d.Audited {
			fmt.Fprintln(w, "The policy is in audit mode, so the call would go out all the same.")
		}
	})
	if err == nil && !d.Audited {
		return errRefused
	}
	return err
}
