// Package trust tells a verifier whose signatures count.
//
// The rule: trust starts from a [Pin] that the verifier was given, and a bundle
// that is missing or has expired trusts nobody.
//
//	pin, err := trust.ParsePin(os.Getenv("LABELSEAL_PIN"))
//	...
//	watcher, err := trust.Watch(ctx, trust.Config{
//		Location: "https://keys.example.com/trust.json",
//		Pin:      pin,
//		Memory:   statedir.Memory("/var/lib/labelseal"),
//	})
//	...
//	defer watcher.Close()
//	verifier, err := verify.New(watcher)
//
// A trust file holds a chain of roots, which begins at the pin, and one bundle,
// signed by a publisher of the newest root. The bundle lists the enrolled keys
// and the revocation records. The operator package writes these files.
//
// A [Watcher] follows the published file, and refuses to go back to an older
// one. [Load] reads a file once and remembers nothing.
package trust
