package operator

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/signing"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// Errors, for [errors.Is].
var (
	// ErrLockout reports a root under which the operator could not go on.
	ErrLockout = errors.New("this root would lock you out")
	// ErrUnsigned reports a proposal that too few root keys have signed.
	ErrUnsigned = errors.New("the proposal needs more signatures")
)

// A RootChange says how the next root differs. The zero RootChange renews the
// root for a year.
type RootChange struct {
	Add    []keys.PublicKey
	Remove []keys.ID
	// Threshold, if not zero, replaces the threshold.
	Threshold int
	// Publisher, if not zero, replaces every publisher.
	Publisher keys.PublicKey
	// Life, if not zero, replaces the year.
	Life time.Duration
}

// ProposeRoot drafts the next root. Nothing changes until [Fleet.ApplyRoot].
func (f *Fleet) ProposeRoot(change RootChange) (*Proposal, error) {
	current := f.current.Load()
	root, err := change.applyTo(current.bundle, f.clock())
	if err != nil {
		return nil, err
	}
	if err := root.Check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLockout, err)
	}
	payload, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	return newProposal(proposalFile{
		Format: proposalFormat, Previous: current.roots[len(current.roots)-1].Payload, Root: trustdoc.NewJWS(payload),
	})
}

func (c RootChange) applyTo(bundle *trust.Bundle, now time.Time) (trust.Root, error) {
	root := bundle.Root()
	root.Version, root.Previous = root.Version+1, bundle.Contents().RootDigest
	root.Threshold = cmp.Or(c.Threshold, root.Threshold)
	root.Expires = now.Add(cmp.Or(c.Life, rootLife)).Truncate(time.Second)
	if !root.Expires.After(now) {
		return root, fmt.Errorf("%w: it would have expired already", ErrLockout)
	}
	for _, id := range c.Remove {
		at := slices.IndexFunc(root.Keys, func(key keys.PublicKey) bool { return key.ID() == id })
		if at < 0 {
			return root, fmt.Errorf("%w: %s is not a root key", ErrUnknownKey, id)
		}
		root.Keys = slices.Delete(root.Keys, at, at+1)
	}
	root.Keys = append(root.Keys, c.Add...)
	entering := slices.Clone(c.Add)
	if !c.Publisher.IsZero() {
		root.Publishers, entering = []keys.PublicKey{c.Publisher}, append(entering, c.Publisher)
	}
	for _, key := range entering {
		if err := unused(bundle, key); err != nil {
			return root, err
		}
	}
	return root, nil
}

// ApplyRoot puts a signed proposal in force, and publishes the fleet's own keys
// and records under it. Publisher signs from then on.
//
// The result outranks every bundle of earlier roots, so this is also the way
// back from a stolen publisher key, whatever the thief has published.
func (f *Fleet) ApplyRoot(proposal *Proposal, publisher crypto.Signer) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	current, root := f.current.Load(), proposal.Root()
	contents := current.bundle.Contents()
	switch previous, proposed := proposal.Missing(); {
	case proposal.Digest() == contents.RootDigest:
		return fmt.Errorf("%w: it is already in force", ErrProposal)
	case root.Previous != contents.RootDigest:
		return fmt.Errorf("%w: it does not follow this fleet's root %d; propose again",
			ErrProposal, contents.RootVersion)
	case previous+proposed != 0:
		return fmt.Errorf("%w: %d from the keys of root %d, and %d from those of root %d",
			ErrUnsigned, previous, contents.RootVersion, proposed, root.Version)
	case !root.Expires.After(f.clock()):
		return fmt.Errorf("%w: it has expired; propose again", ErrLockout)
	}
	key, err := signing.Fix(publisher)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrLockout, err)
	}
	if !slices.Contains(root.Publishers, key.Public) {
		return fmt.Errorf("%w: %s is not one of its publishers", ErrLockout, key.Public)
	}
	contents.RootVersion, contents.RootDigest = root.Version, proposal.Digest()
	contents.Version = beforeFirst(contents.Version)
	return f.publish(append(slices.Clip(current.roots), proposal.file.Root), contents, publisher)
}
