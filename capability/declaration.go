package capability

import (
	"crypto"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// Everyone is the reader that, in [Terms.AddsReaders], makes a sanitizer's output public.
const Everyone = names.Wildcard

const maxSinks = 256

// Terms are what an authority says of one sanitizer.
type Terms struct {
	Pin trust.Pin
	// Adapter is the sanitizer's enrolled name, and Tool what it signs as.
	Adapter, Tool string
	// NotBefore defaults to now. Expires is required.
	NotBefore, Expires time.Time
	// Removes holds tags. AddsReaders holds readers, or [Everyone].
	Removes, AddsReaders []string
	// Sinks holds patterns: the only places where the output is safe. An HTML
	// escaper is no shell sanitizer.
	Sinks []string
	// Lasting says that the output cannot carry instructions, as with an enum
	// or a number, so the release survives reading and later tools. Otherwise
	// it holds only for the exact output, passed by reference.
	Lasting bool
	// Unlabeled lets the sanitizer take input that came with no envelope, which
	// then counts as having no taints and no readers. Forged or revoked input
	// stays TOP. It counts only from an authority that may remove every taint.
	Unlabeled bool
}

type declarationClaims struct {
	Tool        string        `cbor:"2,keyasint"`
	Expires     cwt.Seconds   `cbor:"4,keyasint"`
	NotBefore   cwt.Seconds   `cbor:"5,keyasint"`
	ID          trust.ClaimID `cbor:"7,keyasint"`
	Pin         trust.Pin     `cbor:"-65543,keyasint"`
	Adapter     string        `cbor:"-65544,keyasint"`
	Removes     []string      `cbor:"-65545,keyasint"`
	AddsReaders []string      `cbor:"-65546,keyasint"`
	Sinks       []string      `cbor:"-65547,keyasint"`
	Lasting     bool          `cbor:"-65548,keyasint"`
	Unlabeled   bool          `cbor:"-65549,keyasint"`
}

func (c *declarationClaims) check() error {
	if len(c.Sinks) == 0 {
		return errors.New("a declaration must name the sinks that it is good for")
	}
	if len(c.Removes)+len(c.AddsReaders) == 0 && !c.Unlabeled {
		return errors.New("a declaration must remove a taint, add a reader or take unlabeled input")
	}
	return errors.Join(
		checkCommon(c.Pin, c.NotBefore, c.Expires),
		names.CheckKeyName(c.Adapter),
		names.CheckTool(c.Tool),
		checkSet(c.Removes, lattice.MaxTaints, names.CheckTag),
		checkSet(c.AddsReaders, lattice.MaxReaders, checkAddedReader),
		checkSet(c.Sinks, maxSinks, names.CheckToolPattern),
	)
}

func checkAddedReader(reader string) error {
	if reader == Everyone {
		return nil
	}
	return names.CheckReader(reader)
}

func checkSet(list []string, limit int, check func(string) error) error {
	if len(list) > limit || !slices.Equal(list, asSet(list)) {
		return fmt.Errorf("a list must be sorted, without repeats, and at most %d long", limit)
	}
	return names.CheckAll(list, check)
}

func asSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// Declare signs terms with an authority's key. The id is what to revoke.
func Declare(authority crypto.Signer, terms Terms) (signed []byte, id trust.ClaimID, err error) {
	var removes []string
	for _, tag := range terms.Removes {
		removes = append(removes, names.FoldTag(tag))
	}
	claims := &declarationClaims{
		Tool:        terms.Tool,
		Expires:     cwt.SecondsOf(terms.Expires),
		NotBefore:   cwt.SecondsOf(orNow(terms.NotBefore)),
		ID:          newID(),
		Pin:         terms.Pin,
		Adapter:     terms.Adapter,
		Removes:     asSet(removes),
		AddsReaders: asSet(terms.AddsReaders),
		Sinks:       asSet(terms.Sinks),
		Lasting:     terms.Lasting,
		Unlabeled:   terms.Unlabeled,
	}
	if signed, err = sign(authority, cwt.Declaration, claims); err != nil {
		return nil, trust.ClaimID{}, err
	}
	return signed, claims.ID, nil
}

// An UnverifiedDeclaration is what a declaration says of itself.
type UnverifiedDeclaration struct {
	Terms
	ID    trust.ClaimID
	KeyID keys.ID
}

// InspectDeclaration parses a declaration, and checks no signature.
func InspectDeclaration(data []byte) (UnverifiedDeclaration, error) {
	var claims declarationClaims
	signed, err := parse(data, cwt.Declaration, &claims)
	if err != nil {
		return UnverifiedDeclaration{}, err
	}
	return UnverifiedDeclaration{Terms: claims.terms(), ID: claims.ID, KeyID: signed.KeyID}, nil
}

func (c *declarationClaims) terms() Terms {
	return Terms{
		Pin: c.Pin, Adapter: c.Adapter, Tool: c.Tool,
		NotBefore: c.NotBefore.Time(), Expires: c.Expires.Time(),
		Removes: slices.Clone(c.Removes), AddsReaders: slices.Clone(c.AddsReaders), Sinks: slices.Clone(c.Sinks),
		Lasting: c.Lasting, Unlabeled: c.Unlabeled,
	}
}

// A Declaration is one that an enrolled key has signed. Whether it still
// holds, and where, is for [Declaration.At] to say. The zero Declaration
// releases nothing.
type Declaration struct {
	claims declarationClaims
	signer keys.ID
}

// OpenDeclaration parses a declaration and checks its signature. The error
// wraps a [Reason].
func OpenDeclaration(data []byte, bundle *trust.Bundle, now time.Time) (Declaration, error) {
	var claims declarationClaims
	signed, err := parse(data, cwt.Declaration, &claims)
	if err == nil {
		err = authenticate(signed, bundle, now)
	}
	if err != nil {
		return Declaration{}, err
	}
	return Declaration{claims: claims, signer: signed.KeyID}, nil
}

// ID returns the id by which the declaration is revoked.
func (d Declaration) ID() trust.ClaimID { return d.claims.ID }

// Terms returns a copy of what was signed.
func (d Declaration) Terms() Terms { return d.claims.terms() }
