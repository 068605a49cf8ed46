// Package remote signs with an Ed25519 key that a service holds: Vault's or
// OpenBao's Transit engine, or any other through a program.
//
// The rule: a Signer stays with the key that it found when it was opened, and
// checks each signature against it.
//
//	key, err := remote.Open(ctx, "vault:transit/web")
//	...
//	sealer, err := envelope.NewSealer(key)
//
// Such a Sealer delegates to a key in memory, so no result waits for the service.
package remote

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/labelseal/labelseal/keys"
)

const (
	vaultPrefix, programPrefix = "vault:", "exec:"

	timeout = 30 * time.Second
	// maxAnswer bounds what a service may say, and maxQuoted how much of it an error repeats.
	maxAnswer, maxQuoted = 1 << 20, 500
)

// ErrWrongSignature reports a service that answered with something other than its key's signature.
var ErrWrongSignature = errors.New("what came back is not this key's Ed25519 signature of the message")

// A Signer is a [crypto.Signer] that is safe for concurrent use, and needs no closing.
type Signer struct {
	name   string
	public keys.PublicKey
	sign   func(ctx context.Context, message []byte) ([]byte, error)
}

// IsName reports whether name is for [Open], and not a path.
func IsName(name string) bool {
	return strings.HasPrefix(name, vaultPrefix) || strings.HasPrefix(name, programPrefix)
}

// Open asks a service for a key's public half. The name is one of:
//
//	vault:MOUNT/NAME[@VERSION]  a Transit key; with no version, the latest at this moment
//	exec:PROGRAM                "PROGRAM public" prints the public key, and "PROGRAM sign"
//	                            reads a message and writes the 64 bytes of its signature
//
// Vault is found by VAULT_ADDR and the other variables that docs/remote-keys.md lists.
func Open(ctx context.Context, name string) (signer *Signer, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if key, ok := strings.CutPrefix(name, vaultPrefix); ok {
		signer, err = openVault(ctx, key)
	} else if program, ok := strings.CutPrefix(name, programPrefix); ok {
		signer, err = openProgram(ctx, program)
	} else {
		return nil, errors.New(`a remote key's name begins with "vault:" or "exec:"`) // it may be a secret
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return signer, nil
}

// String returns a name that opens this very key later, and from any folder.
func (s *Signer) String() string { return s.name }

// PublicKey returns the public half.
func (s *Signer) PublicKey() keys.PublicKey { return s.public }

// Public returns the public half as an ed25519.PublicKey.
func (s *Signer) Public() crypto.PublicKey { return s.public.Ed25519() }

// Remote tells this module's signers that a signature is slow, and that its message may have to be short.
func (s *Signer) Remote() bool { return true }

// Sign asks the service for the Ed25519 signature of message.
func (s *Signer) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != 0 {
		return nil, fmt.Errorf("%s signs whole messages, not digests", s)
	}
	return s.SignContext(context.Background(), message)
}

// SignContext is [Signer.Sign], and stops waiting when ctx ends, or after 30 seconds.
func (s *Signer) SignContext(ctx context.Context, message []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	signature, err := s.sign(ctx, message)
	if err == nil && !s.public.Verify(message, signature) {
		err = ErrWrongSignature
	}
	if err != nil {
		return nil, fmt.Errorf("%s, given %d bytes: %w", s, len(message), err)
	}
	return signature, nil
}

// quote makes a service's words fit for one line of a log.
func quote(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	return fmt.Sprintf("%.*q", maxQuoted, text)
}
