// Package operator writes trust files: it enrolls, rotates and revokes keys.
//
// The rule: a change takes effect only if the file that it makes passes the
// checks of a verifier. A change that fails leaves the fleet as it was.
//
//	fleet, err := operator.New(operator.Setup{RootSigners: []crypto.Signer{root}, Publisher: publisher})
//	...
//	err = fleet.Enroll(trust.Key{
//		Name: "web", Role: trust.Adapter, Public: adapter.PublicKey(),
//		Tools: []string{"web/*"}, Floor: web,
//	})
//	...
//	publish(fleet.File()) // verifiers are given fleet.Pin()
//
// A [Fleet] lives in memory. To keep one, save its file, and give that to [Resume].
package operator

import (
	"cmp"
	"crypto"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/signing"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

const (
	day        = 24 * time.Hour
	rootLife   = 365 * day
	keyLife    = 365 * day
	bundleLife = 7 * day
)

// Setup describes a new fleet.
type Setup struct {
	// RootSigners holds the root keys, all of which sign the first root.
	RootSigners []crypto.Signer
	// OfflineRootKeys stands in for RootSigners when the private halves are
	// elsewhere. The first root is then unsigned; the pin vouches for it.
	OfflineRootKeys []keys.PublicKey
	// Threshold is how many root keys must sign a new root. Zero means all.
	Threshold int
	// Publisher signs bundles. It is the only key that daily work needs.
	Publisher crypto.Signer
	// Now replaces [time.Now].
	Now func() time.Time
}

// A Fleet is a trust file in memory and the key that publishes it. It is safe
// for concurrent use, and is a [trust.Source] that sees each change at once.
type Fleet struct {
	budget budget
	now    func() time.Time
	pin    trust.Pin

	changing sync.Mutex
	current  atomic.Pointer[edition]
}

// An edition is one published trust file, and the key that signs the next.
type edition struct {
	publisher crypto.Signer
	roots     []trustdoc.JWS
	bundle    *trust.Bundle
}

// New returns a fleet with one root and no enrolled keys.
func New(setup Setup) (*Fleet, error) {
	f := &Fleet{budget: fullBudget, now: setup.Now}
	if f.now == nil {
		f.now = time.Now
	}
	publisher, err := signing.Fix(setup.Publisher)
	if err != nil {
		return nil, err
	}
	root := trust.Root{
		Version: 1, Expires: f.clock().Add(rootLife), Threshold: setup.Threshold,
		Publishers: []keys.PublicKey{publisher.Public},
	}
	if len(setup.RootSigners) != 0 && len(setup.OfflineRootKeys) != 0 {
		return nil, errors.New("give the root keys as signers or as public keys, not both")
	}
	root.Keys = slices.Clone(setup.OfflineRootKeys)
	for _, signer := range setup.RootSigners {
		key, err := signing.Fix(signer)
		if err != nil {
			return nil, err
		}
		root.Keys = append(root.Keys, key.Public)
	}
	if root.Threshold == 0 {
		root.Threshold = len(root.Keys)
	}
	if err := root.Check(); err != nil {
		return nil, err
	}
	payload, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	document := trustdoc.NewJWS(payload)
	for _, signer := range setup.RootSigners {
		if err := document.Sign(signer, trustdoc.Root); err != nil {
			return nil, err
		}
	}
	f.pin = sha256.Sum256(payload)
	first := trust.Contents{RootVersion: 1, RootDigest: f.pin}
	if err := f.publish([]trustdoc.JWS{document}, first, setup.Publisher); err != nil {
		return nil, err
	}
	return f, nil
}

// Resume takes up a fleet from the last [Fleet.File] that it made. Give it your
// own copy: a published one may be the work of whoever stole a publisher key.
func Resume(file []byte, pin trust.Pin, publisher crypto.Signer) (*Fleet, error) {
	bundle, err := trust.Parse(file, pin)
	if err != nil {
		return nil, err
	}
	document, err := trustdoc.Parse(file)
	if err != nil {
		return nil, err
	}
	f := &Fleet{budget: fullBudget, now: time.Now, pin: pin}
	f.current.Store(&edition{publisher: publisher, roots: document.Roots, bundle: bundle})
	return f, nil
}

// Pin returns what verifiers must be given to trust this fleet.
func (f *Fleet) Pin() trust.Pin { return f.pin }

// File returns the trust file to publish. The caller must not change it.
func (f *Fleet) File() []byte { return f.current.Load().bundle.File() }

// Bundle returns the trust file as a verifier sees it.
// A nil or zero Fleet trusts nobody.
func (f *Fleet) Bundle() *trust.Bundle {
	if f == nil || f.current.Load() == nil {
		return nil
	}
	return f.current.Load().bundle
}

// Renew publishes the same keys and records with a later expiry.
func (f *Fleet) Renew() error { return f.change(func(*trust.Contents) error { return nil }) }

// RenewFor is [Fleet.Renew] with another life than seven days, which later
// bundles keep. It is how long a revocation can be withheld from a verifier.
func (f *Fleet) RenewFor(life time.Duration) error {
	if life < time.Second {
		return errors.New("a bundle must live for a second or more")
	}
	return f.change(func(c *trust.Contents) error {
		c.Expires = c.Issued.Add(life.Truncate(time.Second))
		return nil
	})
}

func (f *Fleet) clock() time.Time { return f.now().UTC().Truncate(time.Second) }

func (f *Fleet) change(edit func(*trust.Contents) error) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	current := f.current.Load()
	contents := current.bundle.Contents()
	if err := edit(&contents); err != nil {
		return err
	}
	return f.publish(current.roots, contents, current.publisher)
}

// publish signs contents as the next bundle, with the same life as the last.
func (f *Fleet) publish(roots []trustdoc.JWS, contents trust.Contents, publisher crypto.Signer) error {
	contents.Version = nextVersion(contents.Version)
	return f.sign(roots, contents, publisher)
}

func (f *Fleet) sign(roots []trustdoc.JWS, contents trust.Contents, publisher crypto.Signer) error {
	if contents.Version > trustdoc.MaxVersion {
		return errors.New("the bundle's version is at its maximum; a new root starts it again")
	}
	life := cmp.Or(contents.Expires.Sub(contents.Issued), bundleLife)
	contents.Issued = f.clock()
	contents.Expires = contents.Issued.Add(life)
	payload, err := json.Marshal(contents)
	if err != nil {
		return err
	}
	document := trustdoc.NewJWS(payload)
	if err := document.Sign(publisher, trustdoc.Bundle); err != nil {
		return err
	}
	file, err := trustdoc.File{Roots: roots, Bundle: document}.Encode()
	if err != nil {
		return err
	}
	bundle, err := trust.Parse(file, f.pin)
	if err != nil {
		return err
	}
	f.current.Store(&edition{publisher: publisher, roots: roots, bundle: bundle})
	return nil
}
