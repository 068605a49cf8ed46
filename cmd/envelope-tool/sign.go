package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/lattice"
)

type signFlags struct {
	call                                         callFlags
	label                                        labelFlags
	key, out, revision, contentType, declaration string
	receiver, delegation                         string
	ttl                                          time.Duration
}

type signReport struct {
	Out   string        `json:"out"`
	Tool  string        `json:"tool"`
	Label lattice.Label `json:"label"`
	Parts int           `json:"parts"`
}

func (a *app) signCommand() *cobra.Command {
	var f signFlags
	cmd := &cobra.Command{
		Use:   "sign --key K.jwk --tool T LABEL --out F FILE...",
		Short: "Seal a tool's result with its label",
		Long: `Seal a tool's result with its label. Each FILE is one part; - is standard input.

LABEL is --top, or --clean or --taint TAG..., with any --reader NAME.... There is
no default. Without --nonce, the envelope passes only "verify --unbound".

A sanitizer adds its --declaration, and each --input that it was given.`,
		Example: `  envelope-tool sign --key web.jwk --tool web/fetch --taint web --out page.env page.html
  envelope-tool sign --key quote.jwk --tool text/quote --clean --declaration quote.decl \
    --input page.env --out quoted.env quoted.txt`,
		Args: cobra.RangeArgs(1, envelope.MaxParts),
		RunE: func(_ *cobra.Command, files []string) error { return a.sign(&f, files) },
	}
	f.call.register(cmd)
	f.label.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", signerUsage)
	flags.StringVar(&f.out, "out", "", "the `FILE` for the envelope, or - for standard output")
	flags.StringVar(&f.revision, "revision", "", "the adapter's `RELEASE`, by which an operator can revoke it")
	flags.StringVar(&f.contentType, "content-type", "application/octet-stream", "the media `TYPE` of each part")
	flags.StringVar(&f.declaration, "declaration", "", "the `FILE` from \"sanitizer declare\"")
	flags.StringVar(&f.delegation, "delegation", "", "the `FILE` from \"delegate\", if --key is not enrolled")
	flags.StringVar(&f.receiver, "receiver", "", "seal a request from the agent --tool to the agent `NAME`")
	flags.DurationVar(&f.ttl, "ttl", envelope.DefaultTTL, "how long the seal is good for")
	requireFlags(cmd, "key", "out")
	cmd.MarkFlagsRequiredTogether("declaration", "input")
	return cmd
}

func (a *app) sign(f *signFlags, files []string) error {
	reporter, err := a.claimStdout(f.out)
	if err != nil {
		return err
	}
	read := slices.Concat([]string{f.key, f.declaration, f.delegation, f.call.request}, f.call.inputs, files)
	if err := refuseOverwrite(f.out, read...); err != nil {
		return err
	}
	label, err := f.label.label()
	if err != nil {
		return err
	}
	sealer, err := a.sealer(f)
	if err != nil {
		return err
	}
	header, err := f.call.header(a, append([]string{f.declaration, f.delegation}, files...)...)
	if err == nil && f.declaration != "" {
		err = a.markSanitized(&header, f)
	}
	if err != nil {
		return err
	}
	header.Receiver = f.receiver
	parts, err := a.readParts(files, envelope.Part{Label: label, ContentType: strings.TrimSpace(f.contentType)},
		f.call.maxBytes)
	if err != nil {
		return err
	}
	if err := a.writeOutput(f.out, contentMode,
		func(w io.Writer) error { return sealer.SealTo(w, header, parts...) }); err != nil {
		return err
	}
	report := signReport{Out: f.out, Tool: header.Tool, Label: label, Parts: len(parts)}
	return reporter.report(report, func(w io.Writer) {
		if f.out != stdio {
			fmt.Fprintf(w, "Sealed %s: a result of %s, labelled %s.\n", f.out, header.Tool, label)
		}
	})
}

func (a *app) sealer(f *signFlags) (*envelope.Sealer, error) {
	signer, err := keyspec.Signer(f.key)
	if err != nil {
		return nil, err
	}
	options := []envelope.Option{
		envelope.WithRevision(strings.TrimSpace(f.revision)), envelope.WithTTL(f.ttl),
		envelope.WithMaxBytes(f.call.maxBytes),
		envelope.WithDelegateTTL(0), // for one seal, a key in memory would save nothing
	}
	if f.delegation != "" {
		signed, err := a.readInput(f.delegation, cwt.MaxBytes)
		if err != nil {
			return nil, err
		}
		options = append(options, envelope.WithDelegation(signed))
	}
	return envelope.NewSealer(signer, options...)
}

// readParts returns a part like the model for each file. They share the limit.
func (a *app) readParts(files []string, model envelope.Part, limit int) ([]envelope.Part, error) {
	var parts []envelope.Part
	room := limit
	for _, path := range files {
		content, err := a.readInput(path, room)
		if errors.Is(err, envelope.ErrTooLarge) {
			return nil, fmt.Errorf("%s: %w: an envelope may have %d bytes; see --max-bytes", inputName(path),
				envelope.ErrTooLarge, limit)
		} else if err != nil {
			return nil, err
		}
		room -= len(content)
		model.Content = content
		parts = append(parts, model)
	}
	return parts, nil
}

// markSanitized adds the declaration, and the digest of each part of each input.
func (a *app) markSanitized(header *envelope.Header, f *signFlags) (err error) {
	if header.Declaration, err = a.readDeclaration(f.declaration, header.Tool); err != nil {
		return err
	}
	for _, path := range f.call.inputs {
		data, err := a.readInput(path, f.call.maxBytes)
		if err != nil {
			return err
		}
		// Judging the input is the verifier's job. As there, bytes that are
		// no envelope are one part.
		input, _ := envelope.Inspect(data)
		if input.Contents == nil {
			input.Contents = [][]byte{data}
		}
		for _, content := range input.Contents {
			header.Inputs = append(header.Inputs, envelope.DigestOf(content))
		}
	}
	return nil
}
