package trust

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
)

// A ClaimID names a signed claim: a declaration, an approval or a seal.
type ClaimID [16]byte

// ParseClaimID reads a claim's id in hexadecimal.
func ParseClaimID(text string) (ClaimID, error) {
	var id ClaimID
	if !decodeHex(id[:], text) {
		return ClaimID{}, fmt.Errorf("%s is not a claim's id, which is %d hexadecimal digits",
			names.Quote(text), 2*len(id))
	}
	return id, nil
}

// String returns the id in hexadecimal.
func (id ClaimID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText writes the id in hexadecimal.
func (id ClaimID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is [ParseClaimID].
func (id *ClaimID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseClaimID(string(text))
	return err
}

// A Kind says what sort of thing a [Revocation] names.
type Kind string

// The kinds of revocation, and the form of their targets.
const (
	KindKey      Kind = "key"      // a key's id
	KindClaim    Kind = "claim"    // a claim's id
	KindRevision Kind = "revision" // NAME@REVISION
)

// A Revocation is permanent and retroactive: it holds whatever time the
// revoked object claims. Time and Reason are for people.
type Revocation struct {
	Kind   Kind      `json:"kind"`
	Target string    `json:"target"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
}

type release struct{ adapter, revision string }

// revoked indexes revocation records, so that a look-up takes the same time
// however many there are.
type revoked struct {
	keys     map[keys.ID]bool
	claims   map[ClaimID]bool
	releases map[release]bool
}

func indexRevocations(records []Revocation) (revoked, error) {
	index := revoked{keys: map[keys.ID]bool{}, claims: map[ClaimID]bool{}, releases: map[release]bool{}}
	for _, record := range records {
		// A record that we cannot read might be the one that matters.
		if err := index.add(record); err != nil {
			return revoked{}, fmt.Errorf("a revocation record: %w", err)
		}
	}
	return index, nil
}

func (r revoked) add(record Revocation) error {
	switch record.Kind {
	case KindKey:
		id, err := keys.ParseID(record.Target)
		r.keys[id] = true
		return err
	case KindClaim:
		id, err := ParseClaimID(record.Target)
		r.claims[id] = true
		return err
	case KindRevision:
		adapter, revision, _ := strings.Cut(record.Target, "@")
		r.releases[release{adapter, revision}] = true
		// A seal that names no revision may have come from the faulty one.
		r.releases[release{adapter, ""}] = true
		return errors.Join(names.CheckKeyName(adapter), names.CheckRevision(revision))
	default:
		return fmt.Errorf("unknown kind %s", names.Quote(string(record.Kind)))
	}
}

func (r revoked) includes(other revoked) bool {
	return includes(r.keys, other.keys) && includes(r.claims, other.claims) && includes(r.releases, other.releases)
}

func includes[K comparable](set, subset map[K]bool) bool {
	for member := range subset {
		if !set[member] {
			return false
		}
	}
	return true
}
