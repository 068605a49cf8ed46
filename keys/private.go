package keys

import (
	"crypto"
	"io"
	"log/slog"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/crypto/ed25519"
)

// A PrivateKey is an Ed25519 key in memory, and a [crypto.Signer]. However it
// is printed, logged or encoded, only its ID shows.
type PrivateKey struct {
	public PublicKey
	// secret is a closure because fmt reaches unexported fields by reflection.
	secret func() ed25519.PrivateKey
}

// Generate returns a new random key.
func Generate() (*PrivateKey, error) {
	_, secret, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return asPrivate(secret)
}

func asPrivate(key crypto.PrivateKey) (*PrivateKey, error) {
	var given ed25519.PrivateKey
	switch key := key.(type) {
	case ed25519.PrivateKey:
		given = key
	case *ed25519.PrivateKey: // as the ssh package gives it
		given = *key
	case ed25519.PublicKey:
		return nil, invalid("this is a public key; signing needs the private one")
	default:
		return nil, wrongAlgorithm(key)
	}
	if len(given) != ed25519.PrivateKeySize {
		return nil, invalid("it has the wrong length")
	}
	// Signing with a public half that is not the seed's own would leak the key.
	secret := ed25519.NewKeyFromSeed(given.Seed())
	if !secret.Equal(given) {
		return nil, invalid("its public half does not belong to its private half")
	}
	public, err := NewPublicKey(secret.Public())
	if err != nil {
		return nil, err
	}
	return &PrivateKey{public: public, secret: func() ed25519.PrivateKey { return secret }}, nil
}

// PublicKey returns the public half.
func (k *PrivateKey) PublicKey() PublicKey {
	if k == nil {
		return PublicKey{}
	}
	return k.public
}

// Public returns the public half as an [ed25519.PublicKey].
func (k *PrivateKey) Public() crypto.PublicKey { return k.PublicKey().Ed25519() }

// Sign signs message as [ed25519.PrivateKey.Sign] does.
func (k *PrivateKey) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if k == nil || k.secret == nil {
		return nil, errNoKey
	}
	return k.secret().Sign(random, message, opts)
}

// ExportSecretJWK returns the key as a private JWK, to be kept in a file or a
// secret store. It is the only way to get at the secret.
func (k *PrivateKey) ExportSecretJWK() ([]byte, error) {
	if k == nil || k.secret == nil {
		return nil, errNoKey
	}
	return jose.JSONWebKey{Key: k.secret(), KeyID: k.public.String()}.MarshalJSON()
}

// String names the key by its ID.
func (k *PrivateKey) String() string { return "private key " + k.PublicKey().String() }

// LogValue names the key by its ID.
func (k *PrivateKey) LogValue() slog.Value { return slog.StringValue(k.String()) }
