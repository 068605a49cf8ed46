// Package verify turns an envelope into a labelled result.
//
// The rule: whatever cannot be verified is TOP. [Verifier.Verify] always
// returns a [Result], and a caller who ignores the error is still safe.
//
//	verifier, err := verify.New(bundle)
//	...
//	result, err := verifier.Verify(ctx, sealed, verify.Call{Tool: "web/fetch", Nonce: nonce})
//	if errors.Is(err, verify.Absent) {
//		// The tool sent no envelope. result.Label() is TOP.
//	}
//
// Only this package can make a Result whose label is not TOP. Verifying never
// lowers a label: the signer's floor, and a sanitizer's inputs, are joined in.
package verify
