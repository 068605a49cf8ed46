package fleetdir

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

// ProposeRoot is [operator.Fleet.ProposeRoot], signed by the folder's own root key if
// it has one. With newPublisher, it makes the next publisher key and keeps it
// in the folder; the present one signs until the proposal is applied.
func (d Folder) ProposeRoot(change operator.RootChange, newPublisher bool) (*operator.Proposal, error) {
	fleet, err := d.Read()
	if err != nil {
		return nil, err
	}
	var publisher *keys.PrivateKey
	if newPublisher {
		if publisher, err = keys.Generate(); err != nil {
			return nil, err
		}
		change.Publisher = publisher.PublicKey()
	}
	proposal, err := fleet.ProposeRoot(change)
	if err != nil {
		return nil, err
	}
	if err := d.signWithOwnRoot(proposal); err != nil {
		return nil, err
	}
	if newPublisher {
		id := change.Publisher.ID()
		name := fmt.Sprintf("publisher-%d-%x.jwk", proposal.Root().Version, id[:8])
		if err := writeSecret(d.private(name), publisher); err != nil {
			return nil, err
		}
	}
	return proposal, nil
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
		return fleet.ApplyRoot(proposal, d.publisherFor(proposal.Root()))
	})
}

// publisherFor returns a key in the folder that may publish under root.
func (d Folder) publisherFor(root trust.Root) crypto.Signer {
	entries, err := os.ReadDir(d.private(""))
	problems := []error{fmt.Errorf("%s holds no publisher key of root %d; see trust root propose --new-publisher",
		d.private(""), root.Version), err}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "publisher") || filepath.Ext(entry.Name()) != ".jwk" {
			continue
		}
		key, err := keys.Load(d.private(entry.Name()))
		if err == nil && slices.Contains(root.Publishers, key.PublicKey()) {
			return key
		}
		problems = append(problems, err)
	}
	return missingKey{errors.Join(problems...)}
}

// missingKey puts off an error until a signature is needed, so that a folder
// which has lost its publisher key can still be listed, and given a new one.
type missingKey struct{ why error }

func (m missingKey) Current() (*keys.PrivateKey, error) { return nil, m.why }

func (missingKey) Public() crypto.PublicKey { return nil }

func (m missingKey) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) { return nil, m.why }

// loadOrGenerate reuses a key that an interrupted start left behind, so that none is lost.
func loadOrGenerate(path string) (*keys.PrivateKey, error) {
	key, err := keys.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return keys.Generate()
	}
	return key, err
}

func writeSecret(path string, key *keys.PrivateKey) error {
	secret, err := key.ExportSecretJWK()
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, append(secret, '\n'), 0o600)
}
