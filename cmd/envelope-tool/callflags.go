package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/nonce"
)

// callFlags says which call a result answers, to sign and to verify alike.
type callFlags struct {
	tool, nonce, request string
	inputs               []string
	maxBytes             int
}

func (f *callFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.tool, "tool", "", "the `NAME` of the tool that was called")
	flags.StringVar(&f.nonce, "nonce", "", "the caller's nonce: 16 to 64 bytes, in `HEX`")
	flags.StringVar(&f.request, "request", "", "the `FILE` that holds the request")
	flags.StringArrayVar(&f.inputs, "input", nil, "an `ENVELOPE` that a sanitizer was given; repeat for more")
	flags.IntVar(&f.maxBytes, "max-bytes", envelope.DefaultMaxBytes, "the largest envelope, in `BYTES`")
	requireFlags(cmd, "tool")
}

// header returns the tool, the nonce and the request's digest. files are the
// command's other inputs.
func (f *callFlags) header(a *app, files ...string) (h envelope.Header, err error) {
	if f.maxBytes <= 0 {
		return h, errors.New("--max-bytes must be positive")
	}
	if err := stdinOnce(files, f.inputs, []string{f.request}); err != nil {
		return h, err
	}
	h.Tool = strings.TrimSpace(f.tool)
	if err := names.CheckTool(h.Tool); err != nil {
		return h, err
	}
	var valid bool
	if h.Nonce, valid = nonce.FromHex(strings.TrimSpace(f.nonce)); !valid && f.nonce != "" {
		return h, errors.New("--nonce must be 16 to 64 bytes in hexadecimal, as from: openssl rand -hex 16")
	}
	if f.request != "" {
		request, err := a.readInput(f.request, f.maxBytes)
		if err != nil {
			return h, err
		}
		h.Request = envelope.DigestOf(request)
	}
	return h, nil
}
