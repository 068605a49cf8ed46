package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/dryrun"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

type verifyFlags struct {
	call          callFlags
	trust         trustFlags
	unbound       bool
	out, receiver string
}

// A verdict holds nothing of an envelope that did not verify.
type verdict struct {
	Verified   bool          `json:"verified"`
	Label      lattice.Label `json:"label"`
	Reason     verify.Reason `json:"reason,omitzero"`
	Detail     string        `json:"detail,omitzero"`
	ID         string        `json:"id,omitzero"`
	Tool       string        `json:"tool,omitzero"`
	Signer     string        `json:"signer,omitzero"`
	KeyID      keys.ID       `json:"kid,omitzero"`
	Delegation string        `json:"delegation,omitzero"`
	Revision   string        `json:"revision,omitzero"`
	Issued     time.Time     `json:"issued,omitzero"`
	Expires    time.Time     `json:"expires,omitzero"`
	Status     *int          `json:"status,omitzero"`
	Parts      []partVerdict `json:"parts,omitzero"`
}

type partVerdict struct {
	Label       lattice.Label `json:"label"`
	ContentType string        `json:"content_type"`
	Bytes       int           `json:"bytes"`
}

func (a *app) verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify --tool T (--nonce HEX | --unbound) FILE",
		Short: "Check an envelope, and print its label",
		Long: `Check an envelope, and print its label; - is standard input. Whatever cannot be
verified is TOP: the command then gives the reason, writes nothing to --out, and
exits 1.

A sanitizer's output needs each --input that it was made from. They are checked
unbound, and their labels are joined in: only "check" releases a taint. If an
input is itself sanitized, give what it was made from before it.`,
		Example: `  envelope-tool verify --tool web/fetch --nonce "$nonce" --out page.html page.env
  envelope-tool verify --tool text/quote --unbound --input page.env --json quoted.env`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.verify(cmd.Context(), &f, args[0]) },
	}
	f.call.register(cmd)
	f.trust.register(cmd)
	cmd.Flags().BoolVar(&f.unbound, "unbound", false,
		"go without a nonce; anyone can then replay the envelope until it expires")
	cmd.Flags().StringVar(&f.receiver, "receiver", "", "check a request from the agent --tool to the agent `NAME`")
	cmd.Flags().StringVar(&f.out, "out", "", "the `FILE` for the content, its parts in order, or - for standard output")
	return cmd
}

func (a *app) verify(ctx context.Context, f *verifyFlags, path string) error {
	if f.unbound == (f.call.nonce != "") {
		return errors.New("give either the --nonce that the tool was sent, or --unbound for a stored envelope")
	}
	reporter, err := a.claimStdout(f.out)
	if err != nil {
		return err
	}
	if err := refuseOverwrite(f.out, append([]string{path, f.call.request}, f.call.inputs...)...); err != nil {
		return err
	}
	verifier, call, err := a.prepareCall(ctx, f, path)
	if err != nil {
		return err
	}
	data, err := a.readInput(path, f.call.maxBytes)
	if errors.Is(err, envelope.ErrTooLarge) {
		return reporter.reportVerdict(verdict{
			Reason: verify.TooLarge,
			Detail: fmt.Sprintf("%s: an envelope may have %d bytes", verify.TooLarge, f.call.maxBytes),
		})
	} else if err != nil {
		return err
	}
	result, why := verifier.Verify(ctx, data, call)
	if why == nil && f.out != "" {
		if err := a.writeOutput(f.out, contentMode,
			func(w io.Writer) error { return writeParts(w, result.Parts()) }); err != nil {
			return err
		}
	}
	return reporter.reportVerdict(verdictOf(result, why))
}

func (a *app) prepareCall(ctx context.Context, f *verifyFlags, path string) (*verify.Verifier, verify.Call, error) {
	header, err := f.call.header(a, path)
	if err != nil {
		return nil, verify.Call{}, err
	}
	bundle, err := f.trust.bundle(ctx)
	if err != nil {
		return nil, verify.Call{}, err
	}
	verifier, err := verify.New(bundle, verify.WithMaxBytes(f.call.maxBytes))
	if err != nil {
		return nil, verify.Call{}, err
	}
	inputs, err := a.labelInputs(ctx, bundle, &f.call)
	return verifier, verify.Call{
		Tool: header.Tool, Receiver: f.receiver, Nonce: header.Nonce, Unbound: f.unbound,
		Request: header.Request, Inputs: inputs,
	}, err
}

// labelInputs labels the parts of each --input, and says which inputs are TOP.
func (a *app) labelInputs(
	ctx context.Context, bundle *trust.Bundle, f *callFlags,
) (map[envelope.Digest]lattice.Label, error) {
	files, err := a.readEnvelopes(f.inputs, f.maxBytes)
	if err != nil {
		return nil, err
	}
	return dryrun.LabelInputs(ctx, bundle, f.maxBytes, files, func(top dryrun.File, why verify.Reason) {
		fmt.Fprintf(a.stderr, "The input %s is TOP: %v\n", top.Name, why)
	})
}

func writeParts(w io.Writer, parts []verify.Part) error {
	for _, part := range parts {
		if _, err := w.Write(part.Content()); err != nil {
			return err
		}
	}
	return nil
}

func verdictOf(result verify.Result, why error) verdict {
	seal := result.Seal()
	v := verdict{
		Verified: result.Verified(), Label: result.Label(), Reason: result.Reason(),
		Tool: seal.Tool, Signer: seal.Signer, KeyID: seal.KeyID, Revision: seal.Revision,
		Issued: seal.Issued, Expires: seal.Expires, Status: seal.Status,
	}
	if why != nil {
		v.Detail = why.Error()
	}
	if result.Verified() {
		v.ID = seal.ID.String()
		if seal.Delegation != (envelope.ID{}) {
			v.Delegation = seal.Delegation.String()
		}
		for _, part := range result.Parts() {
			v.Parts = append(v.Parts,
				partVerdict{Label: part.Label(), ContentType: part.ContentType(), Bytes: len(part.Content())})
		}
	}
	return v
}

func (a *app) reportVerdict(v verdict) error {
	err := a.report(v, func(w io.Writer) {
		if v.Label.IsTop() {
			fmt.Fprintf(w, "TOP (%s)\n", v.Detail)
		} else {
			fmt.Fprintf(w, "Verified: %s, signed by %s for %s.\n", v.Label, v.Signer, v.Tool)
		}
		if len(v.Parts) > 1 {
			for i, part := range v.Parts {
				fmt.Fprintf(w, "  part %d: %s, %d bytes\n", i+1, part.Label, part.Bytes)
			}
		}
	})
	if err == nil && v.Label.IsTop() {
		return errRefused
	}
	return err
}
