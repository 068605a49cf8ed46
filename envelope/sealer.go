package envelope

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/signing"
)

// A Sealer signs results with one adapter's key. It is safe for concurrent use
// if its signer is.
type Sealer struct {
	signer   crypto.Signer
	revision string
	ttl      time.Duration
	maxBytes int
	now      func() time.Time
	newID    func() ID

	// The options about delegation, and the one of fixed and renewer, if any, that they lead to.
	given       []byte
	delegateTTL *time.Duration
	report      func(error)
	fixed       *delegate
	renewer     *renewer
}

// A ContextSigner is a signer that waits for something else, such as a key
// service, and can stop waiting. [Sealer.SealContext] gives it the caller's context.
type ContextSigner interface {
	crypto.Signer
	// SignContext returns the Ed25519 signature of message.
	SignContext(ctx context.Context, message []byte) ([]byte, error)
}

// An Option changes a default of [NewSealer].
type Option func(*Sealer)

// WithRevision signs the adapter's release into each seal, so that an operator
// can revoke one faulty release and keep the key.
func WithRevision(revision string) Option { return func(s *Sealer) { s.revision = revision } }

// WithTTL sets how long a seal is good for, in place of [DefaultTTL].
func WithTTL(ttl time.Duration) Option { return func(s *Sealer) { s.ttl = ttl } }

// WithMaxBytes bounds a whole envelope, in place of [DefaultMaxBytes].
func WithMaxBytes(limit int) Option { return func(s *Sealer) { s.maxBytes = limit } }

// WithClock replaces [time.Now].
func WithClock(now func() time.Time) Option { return func(s *Sealer) { s.now = now } }

// NewSealer returns a Sealer that signs with an Ed25519 key. Given one from the
// remote package, it delegates to a key in memory: see [WithDelegateTTL].
func NewSealer(signer crypto.Signer, options ...Option) (*Sealer, error) {
	s := &Sealer{signer: signer, ttl: DefaultTTL, maxBytes: DefaultMaxBytes, now: time.Now, newID: randomID}
	for _, option := range options {
		option(s)
	}
	switch {
	case s.ttl < time.Second:
		return nil, errors.New("a seal must be good for at least a second")
	case s.maxBytes <= 0:
		return nil, errors.New("the size limit must be positive")
	case s.now == nil:
		return nil, errors.New("the clock is nil")
	case s.revision != "":
		if err := names.CheckRevision(s.revision); err != nil {
			return nil, err
		}
	}
	key, err := signing.Fix(signer)
	if err != nil {
		return nil, err
	}
	if err := s.setUpDelegation(key); err != nil {
		return nil, err
	}
	return s, nil
}

func randomID() (id ID) {
	rand.Read(id[:])
	return id
}

// Seal returns an envelope that holds one or more parts under one signature.
func (s *Sealer) Seal(header Header, parts ...Part) ([]byte, error) {
	return s.SealContext(context.Background(), header, parts...)
}

// SealContext is [Sealer.Seal] for a signer that may be slow. If that is a
// [ContextSigner], the end of ctx cancels it. Any other signer runs to its end.
func (s *Sealer) SealContext(ctx context.Context, header Header, parts ...Part) ([]byte, error) {
	pieces, err := s.pieces(ctx, header, parts)
	if err != nil {
		return nil, err
	}
	return bytes.Join(pieces, nil), nil
}

// SealTo is [Sealer.Seal] without a second copy of the content. It writes
// nothing unless the result could be signed.
func (s *Sealer) SealTo(w io.Writer, header Header, parts ...Part) error {
	pieces, err := s.pieces(context.Background(), header, parts)
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sealer) pieces(ctx context.Context, header Header, parts []Part) ([][]byte, error) {
	if s == nil || s.signer == nil {
		return nil, errors.New("a Sealer must come from NewSealer")
	}
	if len(parts) > MaxParts {
		return nil, errTooManyParts
	}
	size := 0
	for _, part := range parts {
		size += len(part.Content)
	}
	if err := s.checkSize(size); err != nil {
		return nil, err // before hashing all of it
	}
	encodedParts, err := encodeParts(parts)
	if err != nil {
		return nil, err
	}
	c := s.claims(header, encodedParts)
	if err := c.check(); err != nil {
		return nil, err
	}
	signer, err := s.signerFor(ctx, header.Tool)
	if err != nil {
		return nil, err
	}
	c.Delegation = signer.signed
	encoded, err := cwt.Encode(c)
	if err != nil {
		return nil, err
	}
	seal, err := cwt.SignContext(ctx, signer.key, cwt.Seal, encoded)
	if err != nil {
		return nil, err
	}
	pieces := frame(seal, parts)
	size = 0
	for _, piece := range pieces {
		size += len(piece)
	}
	return pieces, s.checkSize(size)
}

func (s *Sealer) checkSize(size int) error {
	if size > s.maxBytes {
		return fmt.Errorf("%w: an envelope may have %d bytes", ErrTooLarge, s.maxBytes)
	}
	return nil
}

func (s *Sealer) claims(header Header, parts []byte) *claims {
	now := s.now()
	c := &claims{
		Tool:     header.Tool,
		Expires:  cwt.SecondsOf(now.Add(s.ttl)),
		Issued:   cwt.SecondsOf(now),
		ID:       s.newID(),
		Nonce:    header.Nonce,
		Parts:    parts,
		Revision: s.revision,
		Status:   header.Status,
		Notes:    header.Notes,
		Receiver: header.Receiver,
		Sources:  sourceClaims(header.Sources),
	}
	if !header.Request.IsZero() {
		c.Request = new(header.Request)
	}
	if len(header.Declaration) != 0 || len(header.Inputs) != 0 {
		c.Sanitized = &sanitizedClaim{Declaration: header.Declaration, Inputs: header.Inputs}
	}
	return c
}
