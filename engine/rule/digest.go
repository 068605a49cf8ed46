package rule

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/lattice"
)

// Digest returns a SHA-256, in hexadecimal, of what the policy says. A file's
// comments and layout do not count. Of a [Check], it covers only that there is one.
func (p Policy) Digest() string { return digestOf(&p) }

// shortDigest names a case or a field in stored records, so its bytes must not change.
func shortDigest[T match.When | Field | List[Field]](rule *T) string { return digestOf(rule)[:32] }

// digestOf leaves out what is not set, so a key that a release adds changes no digest.
func digestOf[T Policy | match.When | Field | List[Field]](value *T) string {
	hash := sha256.New()
	err := json.MarshalWrite(hash, value, json.Deterministic(true), json.OmitZeroStructFields(true),
		jsontext.AllowInvalidUTF8(true), json.WithMarshalers(opaqueParts))
	if err != nil {
		return "" // a part of the policy is missing from opaqueParts
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// opaqueParts writes the parts of a policy that have no exported fields.
var opaqueParts = json.JoinMarshalers(
	writtenAs(lattice.Ceiling.String), writtenAs(match.Number.Canonical),
	writtenAs(match.Choices.Patterns), writtenAs(match.Paths.Globs), writtenAs(match.Hosts.Patterns),
	writtenAs(List[StatementCase].All), writtenAs(List[Field].All), writtenAs(List[string].All),
	writtenAs(func(a Audience) []string { return a.names }),
	writtenAs(func(s Sink) sinkForDigest { return sinkForDigest{plainSink(s), s.Writes != nil} }),
	writtenAs(func(Check) bool { return true }),
)

// sinkForDigest records whether Writes is set. JSON leaves out a Writes of TOP, which would
// otherwise have the same digest as none.
type (
	sinkForDigest struct {
		Sink      plainSink
		HasWrites bool
	}
	plainSink Sink
)

func writtenAs[T, U any](convert func(T) U) *json.Marshalers {
	return json.MarshalToFunc(func(out *jsontext.Encoder, value T) error {
		return json.MarshalEncode(out, convert(value))
	})
}
