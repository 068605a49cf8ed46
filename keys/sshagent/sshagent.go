// Package sshagent signs with an Ed25519 key that an ssh-agent holds, so that
// the key need not be on disk.
//
// The rule: the caller names the key. An agent's other keys are never used.
//
//	public, err := keys.LoadPublic("web.pub")
//	...
//	signer, err := sshagent.New(os.Getenv("SSH_AUTH_SOCK"), public)
//	...
//	sealer, err := envelope.NewSealer(signer)
package sshagent

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/labelseal/labelseal/keys"
)

// timeout leaves a person time to confirm a key added with ssh-add -c.
const timeout = 30 * time.Second

// ErrNotHeld reports an agent that does not hold the key.
var ErrNotHeld = errors.New("it does not hold the key; add it with ssh-add")

// A Signer is a [crypto.Signer] that is safe for concurrent use. It connects
// for each signature, so it outlives a restart of the agent and needs no closing.
type Signer struct {
	socket string
	public keys.PublicKey
	wire   ssh.PublicKey
}

// New returns a signer for public, once the agent at the Unix socket has shown
// that it holds that key.
func New(socket string, public keys.PublicKey) (*Signer, error) {
	if socket == "" {
		return nil, errors.New("ssh-agent: no socket; is SSH_AUTH_SOCK set?")
	}
	wire, err := ssh.NewPublicKey(public.Ed25519())
	if err != nil {
		return nil, err
	}
	s := &Signer{socket: socket, public: public, wire: wire}
	if err := s.talk(context.Background(), s.held); err != nil {
		return nil, err
	}
	return s, nil
}

// Public returns the public key.
func (s *Signer) Public() crypto.PublicKey { return s.public.Ed25519() }

// Sign asks the agent for the Ed25519 signature of message.
func (s *Signer) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != 0 {
		return nil, errors.New("ssh-agent: it signs whole messages, not digests")
	}
	return s.SignContext(context.Background(), message)
}

// SignContext is [Signer.Sign], and stops waiting for the agent when ctx ends.
func (s *Signer) SignContext(ctx context.Context, message []byte) (signature []byte, err error) {
	if len(message) > maxMessage {
		return nil, fmt.Errorf("ssh-agent: it signs at most %d bytes, and this is %d", maxMessage, len(message))
	}
	err = s.talk(ctx, func(client agent.Agent) error {
		signed, err := client.Sign(s.wire, message)
		if err != nil {
			// An agent gives no reason for a refusal.
			return errors.Join(err, s.held(client))
		}
		signature = signed.Blob
		return nil
	})
	return signature, err
}

// maxMessage is OpenSSH's limit on a request, less the request's other fields.
const maxMessage = 256<<10 - 64

func (s *Signer) held(client agent.Agent) error {
	held, err := client.List()
	isOurs := func(key *agent.Key) bool { return bytes.Equal(key.Blob, s.wire.Marshal()) }
	if err == nil && !slices.ContainsFunc(held, isOurs) {
		return ErrNotHeld
	}
	return err
}

func (s *Signer) talk(ctx context.Context, request func(agent.Agent) error) error {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "unix", s.socket)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		err = conn.SetDeadline(time.Now().Add(timeout))
	}
	if err == nil {
		err = request(agent.NewClient(conn))
	}
	if err != nil {
		return fmt.Errorf("ssh-agent: %w", cmp.Or(ctx.Err(), err))
	}
	return nil
}
