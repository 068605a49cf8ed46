package operator

import (
	"fmt"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys/trust"
)

// RevokeKey revokes the key with this id, or all keys so far of this name.
func (f *Fleet) RevokeKey(nameOrID, reason string) error {
	return f.change(func(c *trust.Contents) error {
		err := fmt.Errorf("%w: %s", ErrUnknownKey, names.Quote(nameOrID))
		for _, key := range c.Keys {
			if key.Name == nameOrID || key.Public.String() == nameOrID {
				f.record(c, trust.KindKey, key.Public.String(), reason)
				err = nil
			}
		}
		return err
	})
}

// RevokeClaim revokes one declaration or approval.
func (f *Fleet) RevokeClaim(id trust.ClaimID, reason string) error {
	return f.change(func(c *trust.Contents) error {
		f.record(c, trust.KindClaim, id.String(), reason)
		return nil
	})
}

// RevokeRevision revokes all that one release of an adapter signed, and that
// adapter's seals that name no revision.
func (f *Fleet) RevokeRevision(adapter, revision, reason string) error {
	return f.change(func(c *trust.Contents) error {
		f.record(c, trust.KindRevision, adapter+"@"+revision, reason)
		return nil
	})
}

func (f *Fleet) record(c *trust.Contents, kind trust.Kind, target, reason string) {
	c.Revocations = append(c.Revocations, trust.Revocation{Kind: kind, Target: target, Time: f.clock(), Reason: reason})
}
