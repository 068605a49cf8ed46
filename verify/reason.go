package verify

import "fmt"

// A Reason says why a result is TOP. It is an error, for [errors.Is].
type Reason string

// The reasons. A result gets the first that applies.
const (
	TooLarge        Reason = "too-large"        // past the limit on bytes or parts
	Absent          Reason = "absent"           // the bytes do not begin as an envelope does
	Unsupported     Reason = "unsupported"      // another version or algorithm
	Malformed       Reason = "malformed"        // not in the one encoding
	StaleTrust      Reason = "stale-trust"      // no trust bundle, or an expired one
	UnknownKey      Reason = "unknown-key"      // the signer is not enrolled
	BadSignature    Reason = "bad-signature"    // the key did not sign this seal
	Revoked         Reason = "revoked"          // the key, the revision or the seal is revoked
	KeyRetired      Reason = "key-retired"      // the key's window has ended
	NotPermitted    Reason = "not-permitted"    // outside the key's role or scope
	NotYetValid     Reason = "not-yet-valid"    // the seal or the key is from the future
	Expired         Reason = "expired"          // the seal's life has ended
	WrongCall       Reason = "wrong-call"       // the tool, nonce or request differs or is omitted
	ContentMismatch Reason = "content-mismatch" // the content is not what was signed
	MissingInput    Reason = "missing-input"    // a sanitizer's input is unknown, or is TOP
	DeclaredTop     Reason = "declared-top"     // verified, but the signer or its floor said TOP
)

// Error returns the reason's name.
func (r Reason) Error() string { return string(r) }

// A failure is a reason with a fixed explanation. It never holds a peer's
// text, so it is fit for a log, a terminal or a model.
type failure struct {
	reason Reason
	detail string
}

func (f *failure) Error() string { return string(f.reason) + ": " + f.detail }
func (f *failure) Unwrap() error { return f.reason }

func (r Reason) because(format string, args ...any) *failure {
	return &failure{reason: r, detail: fmt.Sprintf(format, args...)}
}
