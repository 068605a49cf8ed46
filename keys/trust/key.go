package trust

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

// A Role is the one kind of thing that an enrolled key may sign.
type Role string

// The roles.
const (
	Adapter   Role = "adapter"   // seals the results of tools
	Authority Role = "authority" // declares sanitizers
	Approver  Role = "approver"  // approves denied calls
)

// A Key is an enrolled key and what it may do. Whatever is left out gives it
// less power, never more.
type Key struct {
	// Name is shared by the keys that replace one another in rotation.
	Name   string         `json:"name"`
	Role   Role           `json:"role"`
	Public keys.PublicKey `json:"jwk"`
	// The key signs from NotBefore until NotAfter, by the verifier's clock.
	NotBefore time.Time `json:"not_before"`
	NotAfter  time.Time `json:"not_after"`
	// Tools holds patterns: the tools that an adapter may sign for, or the
	// sinks that an authority or approver may release to.
	Tools []string `json:"tools"`
	// Floor is joined into every label that an adapter signs, so a stolen key
	// cannot call its output cleaner than this. Unset, it is TOP.
	Floor lattice.Label `json:"floor,omitzero"`
	// Removes and AddsReaders hold patterns: the taints and readers that an
	// authority's declarations may name.
	Removes     []string `json:"removes,omitempty"`
	AddsReaders []string `json:"adds_readers,omitempty"`
}

// Permits reports whether the key has this role, and tool in its scope.
func (k Key) Permits(role Role, tool string) bool {
	return k.Role == role && names.MatchAny(k.Tools, tool)
}

// Retired reports whether the key's window has ended.
func (k Key) Retired(now time.Time) bool { return !now.Before(k.NotAfter) }

// Pending reports whether the key's window is still to begin, allowing for
// clock skew.
func (k Key) Pending(now time.Time) bool { return cwt.TooEarly(now, k.NotBefore) }

// Check reports what, if anything, would make a bundle with this key invalid.
func (k Key) Check() error {
	if err := names.CheckKeyName(k.Name); err != nil {
		return err
	}
	if _, err := keys.ParseID(k.Name); err == nil {
		return fmt.Errorf("name %s could be taken for a key's id", k.Name)
	}
	var problem error
	switch {
	case k.Role != Adapter && k.Role != Authority && k.Role != Approver:
		problem = fmt.Errorf("role %s is not %s, %s or %s", names.Quote(string(k.Role)), Adapter, Authority, Approver)
	case k.Public.IsZero():
		problem = errors.New("it has no public key")
	case k.NotBefore.IsZero() || k.NotAfter.IsZero():
		problem = errors.New("it has no validity window")
	case k.Role != Adapter && !k.Floor.IsTop():
		problem = errors.New("only an adapter has a floor")
	case k.Role != Authority && len(k.Removes)+len(k.AddsReaders) != 0:
		problem = errors.New("only an authority removes taints or adds readers")
	default:
		problem = errors.Join(
			names.CheckAll(k.Tools, names.CheckToolPattern),
			names.CheckAll(k.Removes, names.CheckTagPattern),
			names.CheckAll(k.AddsReaders, names.CheckReaderPattern),
		)
	}
	if problem != nil {
		return fmt.Errorf("key %s: %w", k.Name, problem)
	}
	return nil
}

func (k Key) clone() Key {
	k.Tools, k.Removes, k.AddsReaders = slices.Clone(k.Tools), slices.Clone(k.Removes), slices.Clone(k.AddsReaders)
	return k
}
