package keys

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/crypto/ssh"

	"github.com/labelseal/labelseal/internal/textfile"
)

const maxFileBytes = 64 << 10

// Load reads a private key from a file, as [Parse] does.
func Load(path string) (*PrivateKey, error) { return load(path, Parse) }

// LoadPublic reads a public key from a file, as [ParsePublic] does.
func LoadPublic(path string) (PublicKey, error) { return load(path, ParsePublic) }

func load[K *PrivateKey | PublicKey](path string, parse func([]byte) (K, error)) (K, error) {
	var none K
	if err := checkPath(path); err != nil {
		return none, err
	}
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

// Parse reads one private key: a JWK, PKCS #8 in PEM, or an OpenSSH key. It
// must not be encrypted. No error quotes the data.
func Parse(data []byte) (*PrivateKey, error) {
	key, err := parseAny(data)
	if err != nil {
		return nil, err
	}
	return asPrivate(key)
}

// ParsePublic reads one public key: a JWK, SPKI in PEM, or an OpenSSH line. It
// refuses a private one.
func ParsePublic(data []byte) (PublicKey, error) {
	key, err := parseAny(data)
	if errors.Is(err, errEncrypted) {
		return PublicKey{}, errPrivate
	} else if err != nil {
		return PublicKey{}, err
	}
	return asPublic(key)
}

// parseAny returns a public or a private key, of any algorithm. The libraries'
// own messages can quote the file, and so the secret: none is passed on.
func parseAny(data []byte) (crypto.PublicKey, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, textfile.TooLarge(maxFileBytes))
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	switch text = trimLines(text); {
	case len(text) == 0:
		return nil, invalid("it is empty")
	case text[0] == '{':
		return parseJWK(text)
	case bytes.Contains(text, []byte("-----BEGIN ")):
		return parsePEM(text)
	}
	return parseAuthorizedKey(text)
}

// trimLines undoes indentation, as of a key pasted from YAML, and drops blank
// lines and comments.
func trimLines(text []byte) []byte {
	var lines [][]byte
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = bytes.TrimSpace(line); len(line) != 0 && line[0] != '#' && !bytes.HasPrefix(line, []byte("// ")) {
			lines = append(lines, line)
		}
	}
	return bytes.Join(lines, []byte("\n"))
}

func parseJWK(text []byte) (crypto.PublicKey, error) {
	if !json.Valid(text) {
		return nil, invalid("not well-formed JSON; is it cut short, or is there a stray comma or a second key?")
	}
	var jwk jose.JSONWebKey
	if err := jwk.UnmarshalJSON(text); err != nil {
		return nil, invalid("not one well-formed Ed25519 JWK")
	}
	return jwk.Key, nil
}

func parsePEM(text []byte) (key crypto.PublicKey, err error) {
	block, rest := pem.Decode(text)
	switch {
	case block == nil:
		return nil, invalid("its PEM is damaged or cut short")
	case strings.HasPrefix(block.Type, "EC "), strings.HasPrefix(block.Type, "RSA "):
		return nil, invalid("this is an RSA or ECDSA key; only Ed25519 is supported")
	case bytes.Contains(rest, []byte("-----BEGIN ")):
		return nil, errSeveral
	case block.Type == "ENCRYPTED PRIVATE KEY":
		return nil, errEncrypted
	case block.Type == "PUBLIC KEY":
		key, err = x509.ParsePKIXPublicKey(block.Bytes)
	case block.Type == "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case block.Type == "OPENSSH PRIVATE KEY":
		key, err = ssh.ParseRawPrivateKey(pem.EncodeToMemory(block))
	case block.Type == "CERTIFICATE":
		return nil, errCertificate
	default:
		return nil, errUnknownForm
	}
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errEncrypted
	} else if err != nil {
		return nil, invalid("its PEM holds a damaged key, or one that is not Ed25519")
	}
	return key, nil
}

func parseAuthorizedKey(text []byte) (crypto.PublicKey, error) {
	key, _, _, rest, err := ssh.ParseAuthorizedKey(text)
	if err != nil {
		return nil, errUnknownForm
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(rest); err == nil {
		return nil, errSeveral
	}
	plain, ok := key.(ssh.CryptoPublicKey)
	switch {
	case !ok:
		return nil, errCertificate
	case key.Type() == ssh.KeyAlgoSKED25519:
		return nil, invalid("this is a FIDO key, which does not make plain Ed25519 signatures")
	}
	return plain.CryptoPublicKey(), nil
}
