package keys

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
)

// An ID names a key: it is the RFC 7638 SHA-256 thumbprint of its JWK.
type ID [32]byte

// ParseID reads an ID in base64url.
func ParseID(text string) (ID, error) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != len(ID{}) {
		return ID{}, fmt.Errorf("%w: %s is not a key id, which is 43 characters of base64url",
			ErrInvalid, names.Quote(text))
	}
	return ID(raw), nil
}

// String returns the ID in base64url. It can begin with "-".
func (id ID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText writes the ID in base64url.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is [ParseID].
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}
