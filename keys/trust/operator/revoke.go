package operator

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// RevokeKey revokes the key with this id, or all keys so far of this name.
// Like the other revocations, it adds no record that is already there.
func (f *Fleet) RevokeKey(nameOrID, reason string) error {
	return f.change(func(c *trust.Contents) error {
		var ids []string
		for _, key := range find(c.Keys, nameOrID) {
			ids = append(ids, key.Public.String())
		}
		if len(ids) != 0 {
			return f.record(c, trust.KindKey, ids, reason)
		}
		root := f.Bundle().Root()
		isNamed := func(key keys.PublicKey) bool { return key.String() == nameOrID }
		if slices.ContainsFunc(slices.Concat(root.Keys, root.Publishers), isNamed) {
			return errors.New("that is a root or publisher key, which only a new root can replace: " +
				"see trust root propose")
		}
		return unknownKey(nameOrID)
	})
}

// find returns the key with this id, or the keys of this name, oldest first.
// No name has the form of an id.
func find(enrolled []trust.Key, nameOrID string) (found []trust.Key) {
	for _, key := range enrolled {
		if key.Name == nameOrID || key.Public.String() == nameOrID {
			found = append(found, key)
		}
	}
	return found
}

// RevokeClaim revokes one declaration, approval or seal. A revoked seal no
// longer verifies, but data already taken in from it keeps its label.
func (f *Fleet) RevokeClaim(id trust.ClaimID, reason string) error {
	return f.change(func(c *trust.Contents) error {
		return f.record(c, trust.KindClaim, []string{id.String()}, reason)
	})
}

// RevokeRevision revokes all that one release of an adapter signed, and that
// adapter's seals that name no revision.
func (f *Fleet) RevokeRevision(adapter, revision, reason string) error {
	return f.change(func(c *trust.Contents) error {
		if err := names.CheckRevision(revision); err != nil {
			return err
		}
		// A misspelled name would seem to work, and leave the release trusted.
		isNamed := func(key trust.Key) bool { return key.Name == adapter && key.Role == trust.Adapter }
		if !slices.ContainsFunc(c.Keys, isNamed) {
			return fmt.Errorf("%w: no adapter is named %s", ErrUnknownKey, names.Quote(adapter))
		}
		return f.record(c, trust.KindRevision, []string{adapter + "@" + revision}, reason)
	})
}

func (f *Fleet) record(c *trust.Contents, kind trust.Kind, targets []string, reason string) error {
	recorded := map[string]bool{}
	for _, record := range c.Revocations {
		if record.Kind == kind {
			recorded[record.Target] = true
		}
	}
	// A reason is never why a revocation fails.
	reason = fmt.Sprintf("%.*s", maxReason, strings.ToValidUTF8(reason, "\uFFFD"))
	before := len(c.Revocations)
	for _, target := range targets {
		if !recorded[target] {
			c.Revocations = append(c.Revocations, trust.Revocation{
				Kind: kind, Target: target, Time: f.clock(), Reason: reason,
			})
		}
	}
	fits, err := f.budget.fitRecords(c.Revocations)
	if err == nil && !fits && kind != trust.KindKey && len(c.Revocations) > before {
		return fmt.Errorf("%w: revoke the key that signed it, for which there is always room", ErrFull)
	}
	return err
}
