package capability

import (
	"crypto"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// Redeclare signs the terms of a declaration again, with a later key of the
// same authority. A declaration lapses when its key retires, since otherwise
// whoever found an old key could backdate new ones. The terms and the expiry stay
// as they were, and the id is new. A revoked declaration is not carried over.
func Redeclare(authority crypto.Signer, declaration []byte, bundle *trust.Bundle, now time.Time) ([]byte, error) {
	old, err := OpenDeclaration(declaration, bundle, now)
	if err != nil {
		return nil, err
	}
	public, err := keys.NewPublicKey(authority.Public())
	if err != nil {
		return nil, err
	}
	terms := old.Terms()
	switch {
	case terms.Pin != bundle.Pin():
		return nil, WrongPin
	case bundle.KeyRevoked(old.signer) || bundle.ClaimRevoked(old.ID()):
		return nil, fmt.Errorf("%w: the declaration, or the key that signed it", Revoked)
	case !now.Before(terms.Expires):
		return nil, Expired
	}
	if err := checkSuccessor(old.signer, public.ID(), bundle, now); err != nil {
		return nil, fmt.Errorf("%w: %w", NotPermitted, err)
	}
	signed, _, err := Declare(authority, terms)
	return signed, err
}

// checkSuccessor makes sure that the new declaration releases no more than the old one did.
func checkSuccessor(oldID, nextID keys.ID, bundle *trust.Bundle, now time.Time) error {
	old, _ := bundle.Key(oldID)
	switch next, enrolled := bundle.Key(nextID); {
	case !enrolled:
		return fmt.Errorf("the new key is not in the published trust file; enroll it as %s, and publish", old.Name)
	case next.Name != old.Name || old.Role != trust.Authority || next.Role != trust.Authority:
		return fmt.Errorf("it was signed by %s (%s), and this key is of %s (%s)",
			old.Name, old.Role, next.Name, next.Role)
	case nextID == oldID || next.Retired(now) || bundle.KeyRevoked(nextID):
		return fmt.Errorf("give the newest key of %s", old.Name)
	case !slices.Equal(next.Tools, old.Tools) || !slices.Equal(next.Removes, old.Removes) ||
		!slices.Equal(next.AddsReaders, old.AddsReaders):
		return fmt.Errorf("the scope of %s has changed since, so declare it afresh", old.Name)
	}
	return nil
}
