package keys

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/rsa"
	"errors"
	"fmt"
)

// ErrInvalid reports something that is not a usable Ed25519 key of the kind
// that was asked for. The message says what it is instead.
var ErrInvalid = errors.New("invalid key")

var (
	errNoKey       = invalid("no private key")
	errPrivate     = invalid("this is a private key; give the public one, such as the .pub.jwk file")
	errEncrypted   = invalid("it is encrypted; decrypt it, or load it into an ssh-agent")
	errSeveral     = invalid("it holds more than one key")
	errCertificate = invalid("this is a certificate; give the key itself")
	errUnknownForm = invalid("not a JWK, a PEM key (PKCS #8 or SPKI) or an OpenSSH key")
)

func invalid(why string) error { return fmt.Errorf("%w: %s", ErrInvalid, why) }

func wrongAlgorithm(key crypto.PublicKey) error {
	kind := fmt.Sprintf("a %T", key)
	switch key.(type) {
	case *rsa.PublicKey, *rsa.PrivateKey:
		kind = "an RSA key"
	case *ecdsa.PublicKey, *ecdsa.PrivateKey:
		kind = "an ECDSA key"
	case *ecdh.PublicKey, *ecdh.PrivateKey:
		kind = "an X25519 key, for encryption"
	case []byte:
		kind = "a symmetric key"
	}
	return invalid("this is " + kind + "; only Ed25519 is supported")
}
