package envelope

import (
	"context"
	"crypto"
	"errors"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

// MaxDelegationTTL bounds the life of a delegation.
const MaxDelegationTTL = 24 * time.Hour

const maxDelegatedTools = 256

// Terms says what a key that is not enrolled may seal for one that is, its parent.
// They hold on top of the parent's own scope and floor, so they can only take power away.
type Terms struct {
	// Tools holds patterns. "*" leaves the parent's scope as it is.
	Tools []string
	// Floor is joined into every label. It is TOP unless it is set, and
	// [lattice.Bottom] leaves the parent's floor as it is.
	Floor              lattice.Label
	NotBefore, Expires time.Time
}

// A Delegation is what a signed delegation says of itself. Anyone could have written it.
type Delegation struct {
	Terms
	ID     ID
	Parent keys.ID
	// To is the key that may seal. It has not been checked to be a sound one.
	To ed25519.PublicKey
	// Signature is claimed to be Parent's signature of Signed.
	Signed, Signature []byte
}

type delegationClaims struct {
	Expires   cwt.Seconds                 `cbor:"4,keyasint"`
	NotBefore cwt.Seconds                 `cbor:"5,keyasint"`
	ID        ID                          `cbor:"7,keyasint"`
	To        [ed25519.PublicKeySize]byte `cbor:"-65558,keyasint"`
	Tools     []string                    `cbor:"-65559,keyasint"`
	Floor     cbor.RawMessage             `cbor:"-65560,keyasint"`
}

func (c *delegationClaims) check() error {
	switch {
	case !c.Expires.Valid() || c.Expires <= c.NotBefore ||
		c.Expires-c.NotBefore > cwt.Seconds(MaxDelegationTTL/time.Second):
		return malformed("a delegation lasts from a second to a day")
	case len(c.Tools) == 0 || len(c.Tools) > maxDelegatedTools:
		return malformed("a delegation names 1 to %d tools", maxDelegatedTools)
	}
	for i, pattern := range c.Tools {
		if names.CheckToolPattern(pattern) != nil || i > 0 && c.Tools[i-1] >= pattern {
			return malformed("a delegation's tools must be names or patterns, in order")
		}
	}
	return nil
}

// Delegate returns a signed delegation, by which the key to may seal in the name
// of parent, an adapter's key. Give it to [WithDelegation].
func Delegate(ctx context.Context, parent crypto.Signer, to keys.PublicKey, terms Terms) ([]byte, error) {
	if to.IsZero() {
		return nil, errors.New("a delegation needs a key to delegate to")
	}
	c := &delegationClaims{
		Expires: cwt.SecondsOf(terms.Expires), NotBefore: cwt.SecondsOf(terms.NotBefore), ID: randomID(),
		To:    [ed25519.PublicKeySize]byte(to.Ed25519()),
		Tools: names.Distinct(slices.Clone(terms.Tools)...), Floor: appendLabel(nil, terms.Floor),
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	encoded, err := cwt.Encode(c)
	if err != nil {
		return nil, err
	}
	return cwt.SignContext(ctx, parent, cwt.Delegation, encoded)
}

// InspectDelegation parses a delegation, and does not check its signature.
func InspectDelegation(data []byte) (*Delegation, error) {
	signed, err := cwt.Parse(data, cwt.Delegation)
	if err != nil {
		return nil, err
	}
	var c delegationClaims
	if err := cwt.Decode(signed.Claims, &c); err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	reader := partsReader{Cursor: cwt.Cursor(c.Floor), all: string(c.Floor)}
	floor, ok := reader.label()
	if !ok {
		return nil, malformed("a delegation's floor is not a label")
	}
	return &Delegation{
		Terms: Terms{Tools: c.Tools, Floor: floor, NotBefore: c.NotBefore.Time(), Expires: c.Expires.Time()},
		ID:    c.ID, Parent: signed.KeyID, To: c.To[:], Signed: signed.Signed(), Signature: signed.Signature,
	}, nil
}

// Ended reports whether the delegation's life is over. There is no allowance for clocks.
func (t Terms) Ended(now time.Time) bool { return !now.Before(t.Expires) }
