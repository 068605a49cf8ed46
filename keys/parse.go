package keys

import (
	"crypto"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/labelseal/labelseal/internal/textfile"
)

const maxFileBytes = 64 << 10

// Load reads a private key from a file.
func Load(path string) (*PrivateKey, error) { return load(path, Parse) }

// LoadPublic reads a public key from a file. It refuses a private one.
func LoadPublic(path string) (PublicKey, error) { return load(path, ParsePublic) }

func load[K *PrivateKey | PublicKey](path string, parse func([]byte) (K, error)) (K, error) {
	var none K
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return none, err
	}
	key, err := parse(data)
	if err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// Parse reads a private key from the contents of a key file.
func Parse(data []byte) (*PrivateKey, error) {
	key, err := parseAny(data)
	if err != nil {
		return nil, err
	}
	return asPrivate(key)
}

// ParsePublic reads a public key from the contents of a key file. It refuses a
// private one.
func ParsePublic(data []byte) (PublicKey, error) {
	key, err := parseAny(data)
	if err != nil {
		return PublicKey{}, err
	}
	return asPublic(key)
}

// parseAny returns a public or a private key, of any algorithm.
func parseAny(data []byte) (crypto.PublicKey, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return parseJWK(text)
}

func parseJWK(text []byte) (crypto.PublicKey, error) {
	var jwk jose.JSONWebKey
	if err := jwk.UnmarshalJSON(text); err != nil {
		// The parser's own message can quote the file, and so the secret.
		return nil, fmt.Errorf("%w: not a well-formed Ed25519 JWK", ErrInvalid)
	}
	return jwk.Key, nil
}
