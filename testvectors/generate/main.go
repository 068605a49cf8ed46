// Generate writes the JSON files in testvectors. Run it with go generate.
//
// It imports nothing of labelseal: the inputs are built with general CBOR and
// JOSE libraries, and each expected value is written down beside its input.
package main

import (
	"encoding/hex"
	"encoding/json"
	"log"
	"os"
	"strings"
)

type (
	list   = []any
	object = map[string]any
	// hexBytes is bytes that JSON holds in hexadecimal.
	hexBytes []byte
)

//nolint:unparam // the signature is that of encoding.TextMarshaler
func (b hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, b), nil }

// signedFile is a file of vectors that need a trust file.
type signedFile[V any] struct {
	Pin     hexBytes `json:"pin"`
	Trust   object   `json:"trust"`
	Vectors []V      `json:"vectors"`
}

func files() map[string]string {
	pin, trust := trustFile()
	return map[string]string{
		"labels.json":        render(object{"decode": labelVectors(), "join": joinVectors()}),
		"envelopes.json":     render(signedFile[envelopeVector]{pin, trust, envelopeVectors()}),
		"declarations.json":  render(signedFile[claimVector]{pin, trust, declarationVectors(pin)}),
		"approvals.json":     render(signedFile[claimVector]{pin, trust, approvalVectors(pin)}),
		"handoff.json":       render(signedFile[envelopeVector]{pin, trust, handoffVectors()}),
		"delegations.json":   render(signedFile[envelopeVector]{pin, trust, delegationVectors()}),
		"keyfiles.json":      render(object{"files": append(goodKeyFiles(), badKeyFiles()...), "paths": keyPaths()}),
		"bundle-digest.json": render(object{"pin": hexBytes(pin), "files": bundleDigestVectors(trust)}),
		"no-label.json":      render(signedFile[envelopeVector]{pin, trust, noLabelVectors()}),
	}
}

func main() {
	for name, text := range files() {
		check(os.WriteFile(name, []byte(text), 0o644))
	}
}

func render(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	check(encoder.Encode(value))
	return text.String()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
