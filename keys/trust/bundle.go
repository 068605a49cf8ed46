package trust

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/keys"
)

// A Source gives the bundle that is current. Bundle must be quick and safe for
// concurrent use; a nil result trusts nobody.
type Source interface {
	Bundle() *Bundle
}

// Contents is what a publisher signs.
type Contents struct {
	RootVersion uint64 `json:"root_version"`
	RootDigest  Pin    `json:"root_digest"`
	// Version orders the bundles under one root.
	Version uint64    `json:"version"`
	Issued  time.Time `json:"issued"`
	// Expires bounds how long a revocation can be withheld from a verifier.
	Expires     time.Time    `json:"expires"`
	Keys        []Key        `json:"keys"`
	Revocations []Revocation `json:"revocations"`
}

// A Bundle is a trust file that has been verified against a pin. It is
// immutable. A nil or zero Bundle trusts nobody.
type Bundle struct {
	file     []byte
	chain    []Pin
	root     Root
	contents Contents
	digest   [sha256.Size]byte
	keys     map[keys.ID]*Key
	revoked  revoked
}

var nobody = &Bundle{chain: []Pin{{}}}

func (b *Bundle) orNobody() *Bundle {
	if b == nil || b.chain == nil {
		return nobody
	}
	return b
}

// Bundle returns b, which makes it a [Source] that never changes.
func (b *Bundle) Bundle() *Bundle { return b }

// Pin returns the pin that the bundle was verified against.
func (b *Bundle) Pin() Pin { return b.orNobody().chain[0] }

// File returns the trust file that was parsed. The caller must not change it.
func (b *Bundle) File() []byte { return b.orNobody().file }

// Edition returns the versions of the newest root and of the bundle, which order a fleet's files.
func (b *Bundle) Edition() (root, bundle uint64) {
	return b.orNobody().root.Version, b.orNobody().contents.Version
}

// Digest returns the SHA-256 of what the publisher signed.
func (b *Bundle) Digest() [sha256.Size]byte { return b.orNobody().digest }

// Expires returns the expiry of the bundle or of the newest root, whichever
// comes first.
func (b *Bundle) Expires() time.Time {
	b = b.orNobody()
	if b.root.Expires.Before(b.contents.Expires) {
		return b.root.Expires
	}
	return b.contents.Expires
}

// Fresh reports whether the bundle may be relied on now.
func (b *Bundle) Fresh(now time.Time) bool { return now.Before(b.Expires()) }

// Key returns an enrolled key, even a retired or revoked one. Its slices
// belong to the bundle and must not be changed.
func (b *Bundle) Key(id keys.ID) (key Key, enrolled bool) {
	if found := b.orNobody().keys[id]; found != nil {
		return *found, true
	}
	return Key{}, false
}

// KeyRevoked reports whether a record names this key.
func (b *Bundle) KeyRevoked(id keys.ID) bool { return b.orNobody().revoked.keys[id] }

// ClaimRevoked reports whether a record names this claim.
func (b *Bundle) ClaimRevoked(id ClaimID) bool { return b.orNobody().revoked.claims[id] }

// RevisionRevoked reports whether a record names this revision of the adapter.
// An empty revision is revoked as soon as any of the adapter's is.
func (b *Bundle) RevisionRevoked(adapter, revision string) bool {
	return b.orNobody().revoked.releases[release{adapter, revision}]
}

// Root returns a copy of the newest root.
func (b *Bundle) Root() Root {
	root := b.orNobody().root
	root.Keys, root.Publishers = slices.Clone(root.Keys), slices.Clone(root.Publishers)
	return root
}

// Contents returns a copy of all that the publisher signed.
func (b *Bundle) Contents() Contents {
	contents := b.orNobody().contents
	contents.Keys, contents.Revocations = slices.Clone(contents.Keys), slices.Clone(contents.Revocations)
	for i, key := range contents.Keys {
		contents.Keys[i] = key.clone()
	}
	return contents
}

// Follows returns an [ErrRollback] unless b may replace the accepted bundle:
// it is the same one, or a later one of the same chain. Under one root it must
// keep every revocation. A new root may drop some, since that is how a fleet
// recovers from the records of a stolen publisher key.
func (b *Bundle) Follows(accepted *Bundle) error {
	b, accepted = b.orNobody(), accepted.orNobody()
	if accepted == nobody {
		return nil
	}
	shared := min(len(b.chain), len(accepted.chain))
	version, acceptedVersion := b.contents.Version, accepted.contents.Version
	switch {
	case !slices.Equal(b.chain[:shared], accepted.chain[:shared]):
		return fmt.Errorf("%w: its chain of roots is a fork", ErrRollback)
	case b.root.Version < accepted.root.Version:
		return fmt.Errorf("%w: root %d is older than root %d", ErrRollback, b.root.Version, accepted.root.Version)
	case b.root.Version > accepted.root.Version:
		return nil
	case version < acceptedVersion:
		return fmt.Errorf("%w: bundle %d is older than bundle %d", ErrRollback, version, acceptedVersion)
	case version == acceptedVersion && b.digest != accepted.digest:
		return fmt.Errorf("%w: it is another bundle with the same version, %d", ErrRollback, version)
	case !b.revoked.includes(accepted.revoked):
		return fmt.Errorf("%w: it drops a revocation record", ErrRollback)
	}
	return nil
}
