// Package trust tells a verifier whose signatures count.
//
// The rule: trust starts from a [Pin] that the verifier was given, and a bundle
// that is missing or has expired trusts nobody.
//
//	pin, err := trust.ParsePin(os.Getenv("LABELSEAL_PIN"))
//	...
//	bundle, err := trust.Load("trust.json", pin)
//	...
//	verifier, err := verify.New(bundle)
//
// A trust file holds a chain of roots, which begins at the pin, and one bundle,
// signed by a publisher of the newest root. The bundle lists the enrolled keys
// and the revocation records. The operator package writes these files.
package trust
