// Package signing is the one place where a crypto.Signer is asked to sign.
package signing

import (
	"context"
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/labelseal/labelseal/keys"
)

// A Key signs with one key, which does not change between naming it and
// signing with it.
type Key struct {
	Public keys.PublicKey
	signer crypto.Signer
}

// reloading is a signer whose key can be replaced while it is in use.
type reloading interface {
	Current() (*keys.PrivateKey, error)
}

// cancellable is an envelope.ContextSigner.
type cancellable interface {
	SignContext(ctx context.Context, message []byte) ([]byte, error)
}

// remote is a signer for which each signature is a request to a service.
type remote interface {
	Remote() bool
}

// Remote reports whether each signature is a request to a service.
func (k Key) Remote() bool {
	signer, ok := k.signer.(remote)
	return ok && signer.Remote()
}

// Signer returns a signer for this key alone, even if it came from a file that changes.
func (k Key) Signer() crypto.Signer { return k.signer }

// Fix returns the key that signer holds now.
func Fix(signer crypto.Signer) (Key, error) {
	if file, ok := signer.(reloading); ok {
		current, err := file.Current()
		if err != nil {
			return Key{}, err
		}
		signer = current
	}
	if own, ok := signer.(*keys.PrivateKey); ok && !own.PublicKey().IsZero() {
		return Key{Public: own.PublicKey(), signer: own}, nil
	}
	if signer == nil {
		return Key{}, fmt.Errorf("%w: no signer", keys.ErrInvalid)
	}
	public, err := keys.NewPublicKey(signer.Public())
	return Key{Public: public, signer: signer}, err
}

// Sign returns the Ed25519 signature of message.
func (k Key) Sign(message []byte) ([]byte, error) {
	return k.SignContext(context.Background(), message)
}

// SignContext is [Key.Sign], and passes ctx to a signer that takes one.
func (k Key) SignContext(ctx context.Context, message []byte) (signature []byte, err error) {
	if slow, ok := k.signer.(cancellable); ok {
		signature, err = slow.SignContext(ctx, message)
	} else {
		signature, err = k.signer.Sign(rand.Reader, message, crypto.Hash(0))
	}
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	// A faulty outside signer should fail here, not as TOP on another machine.
	if _, own := k.signer.(*keys.PrivateKey); !own && !k.Public.Verify(message, signature) {
		return nil, errors.New("signing: the signer's signature does not match its public key")
	}
	return signature, nil
}
