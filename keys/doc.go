// Package keys loads and saves the Ed25519 keys that sign labels.
//
// The rule: a key is checked on every path by which it enters, and a private
// key never prints. Holding a [PublicKey] proves that it has the right length
// and is not a small-order point, for which anyone could sign.
//
//	key, err := keys.Load("web.jwk")
//	...
//	sealer, err := envelope.NewSealer(key)
//
// [Follow] picks up a key file that is replaced. Whatever signs in this module
// takes a [crypto.Signer], so the key can also live in an ssh-agent (see the
// sshagent package), a hardware module or a key service.
package keys
