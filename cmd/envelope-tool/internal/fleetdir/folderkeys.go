package fleetdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

// A NextPublisher says who signs the bundles under a new root. The zero one changes nothing.
type NextPublisher struct {
	// Make makes a key in the folder, and Spec names one outside it.
	Make bool
	Spec string
}

// ProposeRoot is [operator.Fleet.ProposeRoot], signed by the folder's own root key if
// it has one. The present publisher signs until the proposal is applied.
func (d Folder) ProposeRoot(change operator.RootChange, next NextPublisher) (*operator.Proposal, error) {
	fleet, err := d.Read()
	if err != nil {
		return nil, err
	}
	var publisher heldKey
	if next.Spec != "" {
		publisher, err = d.outsidePublisher(next.Spec)
	} else if next.Make {
		publisher, err = d.makePublisher(fleet.Bundle().Root().Version + 1)
	}
	if err != nil {
		return nil, err
	}
	change.Publisher = cmp.Or(publisher.public, change.Publisher)
	proposal, err := fleet.ProposeRoot(change)
	if err != nil {
		return nil, err
	}
	if err := d.signWithOwnRoot(proposal); err != nil {
		return nil, err
	}
	if publisher.signer != nil {
		err = publisher.keep()
	}
	return proposal, err
}

func (d Folder) makePublisher(rootVersion uint64) (heldKey, error) {
	key, err := keys.Generate()
	if err != nil {
		return heldKey{}, err
	}
	id := key.PublicKey().ID()
	return ownKey(d.private(fmt.Sprintf("publisher-%d-%x.jwk", rootVersion, id[:8])), key)
}

func (d Folder) signWithOwnRoot(proposal *operator.Proposal) error {
	key, err := keys.Load(d.RootKeyFile())
	if err == nil {
		err = proposal.Sign(key)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, operator.ErrUnknownKey) {
		return nil // it has gone offline, or been replaced
	}
	return err
}

// ApplyRoot is [operator.Fleet.ApplyRoot], with the folder's key for the new root.
func (d Folder) ApplyRoot(ctx context.Context, proposal *operator.Proposal) (*trust.Bundle, error) {
	return d.Update(ctx, func(fleet *operator.Fleet) error {
		return fleet.ApplyRoot(proposal, d.PublisherFor(proposal.Root()))
	})
}

// loadOrGenerate reuses a key that an interrupted start left behind, so that none is lost.
func loadOrGenerate(path string) (heldKey, error) {
	key, err := keys.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		key, err = keys.Generate()
	}
	if err != nil {
		return heldKey{}, err
	}
	return ownKey(path, key)
}
