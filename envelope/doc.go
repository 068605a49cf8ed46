// Package envelope wraps a tool's result in an envelope with a signed label.
// It is all that the author of a tool adapter needs.
//
// The rule: a part with no label is signed as TOP. Clean must be said, with
// [lattice.Bottom].
//
//	key, err := keys.Load("web.jwk")
//	...
//	sealer, err := envelope.NewSealer(key)
//	...
//	sealed, err := sealer.Seal(
//		envelope.Header{Tool: "web/fetch", Nonce: nonce},
//		envelope.Part{Label: web, ContentType: "text/html", Content: page},
//	)
//
// Runtimes open envelopes with the verify or engine package. docs/format.md
// specifies the bytes.
package envelope
