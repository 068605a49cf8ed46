package keys

import (
	"bytes"
	"crypto"
	"fmt"

	"filippo.io/edwards25519"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/crypto/ed25519"
)

// A PublicKey is an Ed25519 public key that has been checked. The zero
// PublicKey verifies nothing. Equal keys compare equal with ==.
type PublicKey struct {
	point [ed25519.PublicKeySize]byte
	id    ID
}

// NewPublicKey checks key, which must be an [ed25519.PublicKey]. It takes what
// [crypto.Signer.Public] returns.
func NewPublicKey(key crypto.PublicKey) (PublicKey, error) {
	raw, ok := key.(ed25519.PublicKey)
	if !ok {
		return PublicKey{}, wrongAlgorithm(key)
	}
	point, err := new(edwards25519.Point).SetBytes(raw)
	if err != nil || !bytes.Equal(point.Bytes(), raw) {
		return PublicKey{}, fmt.Errorf("%w: not the 32-byte canonical encoding of a curve point", ErrInvalid)
	}
	if point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1 {
		return PublicKey{}, fmt.Errorf("%w: a small-order point, for which anyone can sign", ErrInvalid)
	}
	thumbprint, err := (&jose.JSONWebKey{Key: raw}).Thumbprint(crypto.SHA256)
	if err != nil {
		return PublicKey{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return PublicKey{point: [ed25519.PublicKeySize]byte(raw), id: ID(thumbprint)}, nil
}

// ID returns the key's thumbprint.
func (k PublicKey) ID() ID { return k.id }

// IsZero reports whether k holds no key.
func (k PublicKey) IsZero() bool { return k == PublicKey{} }

// Ed25519 returns a copy of the key's bytes.
func (k PublicKey) Ed25519() ed25519.PublicKey { return k.point[:] }

// Verify reports whether signature is k's signature of message.
func (k PublicKey) Verify(message, signature []byte) bool {
	// All zeros is a small-order point, so the zero key must not reach Ed25519.
	return !k.IsZero() && ed25519.Verify(k.point[:], message, signature)
}

// String returns the key's ID.
func (k PublicKey) String() string { return k.id.String() }

// MarshalJSON writes the key as a JWK.
func (k PublicKey) MarshalJSON() ([]byte, error) {
	if k.IsZero() {
		return nil, fmt.Errorf("%w: no key", ErrInvalid)
	}
	return jose.JSONWebKey{Key: k.Ed25519()}.MarshalJSON()
}

// UnmarshalJSON reads and checks a public JWK. It refuses a private one.
func (k *PublicKey) UnmarshalJSON(data []byte) error {
	*k = PublicKey{}
	key, err := parseJWK(data)
	if err != nil {
		return err
	}
	*k, err = asPublic(key)
	return err
}

func asPublic(key crypto.PublicKey) (PublicKey, error) {
	switch key.(type) {
	case ed25519.PrivateKey, *ed25519.PrivateKey:
		return PublicKey{}, errPrivate
	}
	return NewPublicKey(key)
}
