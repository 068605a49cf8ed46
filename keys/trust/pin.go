package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/internal/textfile"
)

// A Pin is the SHA-256 of a root's decoded payload. The pin of the first root
// names a fleet, and never changes.
type Pin [sha256.Size]byte

// ParsePin reads a pin in hexadecimal, as typed or as read from a file.
func ParsePin(text string) (Pin, error) {
	var pin Pin
	decoded, err := textfile.Decode([]byte(text))
	if err != nil || !decodeHex(pin[:], string(decoded)) {
		return Pin{}, fmt.Errorf("a pin is %d hexadecimal digits: the contents of the operator's pin file", 2*len(pin))
	}
	return pin, nil
}

// String returns the pin in hexadecimal.
func (p Pin) String() string { return hex.EncodeToString(p[:]) }

// MarshalText writes the pin in hexadecimal.
func (p Pin) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText is [ParsePin].
func (p *Pin) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePin(string(text))
	return err
}

func decodeHex(dst []byte, text string) bool {
	raw, err := hex.DecodeString(strings.TrimSpace(text))
	copy(dst, raw)
	return err == nil && len(raw) == len(dst)
}
