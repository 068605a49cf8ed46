package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
)

// A Root says who may publish bundles, and who may sign the next root.
type Root struct {
	// Version counts from 1.
	Version uint64 `json:"version"`
	// Previous is the digest of the root before, so that a root signed for one
	// fleet cannot extend the chain of another. The first root has none.
	Previous Pin `json:"previous,omitzero"`
	// Expires counts only in the newest root.
	Expires time.Time `json:"expires"`
	// Threshold is how many distinct Keys must sign this root, and the next.
	Threshold  int              `json:"threshold"`
	Keys       []keys.PublicKey `json:"keys"`
	Publishers []keys.PublicKey `json:"publishers"`
}

// verifyChain returns the newest root, and the digest of each.
func verifyChain(documents []trustdoc.JWS, pin Pin) (newest Root, chain []Pin, err error) {
	var previous Pin
	for _, document := range documents {
		version := newest.Version + 1
		if len(document.Payload) > trustdoc.MaxRootBytes {
			return Root{}, nil, fmt.Errorf("%w: root %d has more than %d bytes",
				ErrInvalid, version, trustdoc.MaxRootBytes)
		}
		payload, err := document.Unverified()
		if err != nil {
			return Root{}, nil, fmt.Errorf("%w: root %d: %w", ErrInvalid, version, err)
		}
		digest := Pin(sha256.Sum256(payload))
		if version == 1 && digest != pin {
			return Root{}, nil, ErrWrongPin
		}
		if newest, err = newest.next(document, payload, previous); err != nil {
			return Root{}, nil, fmt.Errorf("%w: root %d: %w", ErrInvalid, version, err)
		}
		chain, previous = append(chain, digest), digest
	}
	return newest, chain, nil
}

// next verifies the root that follows r, whose digest is given. The zero Root
// comes before the first, for which the pin vouches.
func (r Root) next(document trustdoc.JWS, payload []byte, digest Pin) (Root, error) {
	if r.Version != 0 {
		if err := r.authorizes(document); err != nil {
			return Root{}, fmt.Errorf("of the previous root's keys, %w", err)
		}
	}
	var next Root
	if err := trustdoc.Unmarshal(payload, &next); err != nil {
		return Root{}, err
	}
	if next.Version != r.Version+1 || next.Previous != digest {
		return Root{}, errors.New("it does not follow the root before it")
	}
	if err := next.Check(); err != nil {
		return Root{}, err
	}
	// A fleet can begin from the public halves of root keys that stay offline.
	if next.Version == 1 && len(document.Signatures) == 0 {
		return next, nil
	}
	if err := next.authorizes(document); err != nil {
		return Root{}, fmt.Errorf("of its own keys, %w", err)
	}
	return next, nil
}

func (r Root) authorizes(document trustdoc.JWS) error {
	signers, err := document.Signers(trustdoc.Root, r.Keys)
	if err == nil && len(signers) < r.Threshold {
		err = fmt.Errorf("%d signed and %d must", len(signers), r.Threshold)
	}
	return err
}

// Check reports what, if anything, makes the root's own terms invalid. It says
// nothing of signatures.
func (r Root) Check() error {
	switch {
	case r.Threshold < 1 || r.Threshold > len(r.Keys):
		return fmt.Errorf("the threshold is %d; it must be from 1 to the number of root keys, %d",
			r.Threshold, len(r.Keys))
	case r.Expires.IsZero():
		return errors.New("it has no expiry")
	}
	if err := checkKeyList(r.Keys); err != nil {
		return fmt.Errorf("root keys: %w", err)
	}
	if err := checkKeyList(r.Publishers); err != nil {
		return fmt.Errorf("publishers: %w", err)
	}
	return nil
}

func checkKeyList(list []keys.PublicKey) error {
	if len(list) == 0 || len(list) > trustdoc.MaxRootKeys {
		return fmt.Errorf("there must be 1 to %d", trustdoc.MaxRootKeys)
	}
	seen := map[keys.PublicKey]bool{}
	for _, key := range list {
		if key.IsZero() || seen[key] {
			return fmt.Errorf("%s is empty or listed twice", key)
		}
		seen[key] = true
	}
	return nil
}
