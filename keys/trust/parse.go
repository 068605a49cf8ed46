package trust

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
)

// Errors, for [errors.Is].
var (
	// ErrInvalid reports a trust file that is malformed or not properly signed.
	ErrInvalid = errors.New("invalid trust file")
	// ErrWrongPin reports a trust file of some other fleet.
	ErrWrongPin = errors.New("the trust file does not match the pin")
	// ErrRollback reports a trust file that may not replace one already accepted.
	ErrRollback = errors.New("the trust file would roll back one already accepted")
	// ErrExpired reports a published trust file that was not renewed in time.
	ErrExpired = errors.New("the trust file expired")
	// ErrMemory reports a [Memory] that fails, or whose file is damaged.
	ErrMemory = errors.New("the memory of the newest trust file cannot be used")
)

// Load is [Parse] on the contents of a file.
func Load(path string, pin Pin) (*Bundle, error) {
	data, err := textfile.Read(path, trustdoc.MaxBytes)
	if err != nil {
		return nil, err
	}
	bundle, err := Parse(data, pin)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return bundle, nil
}

// Parse verifies a trust file against pin. It does not read the clock: an
// expired bundle parses, and then trusts nobody. It remembers nothing, so by
// itself it cannot tell that a newer file exists.
func Parse(data []byte, pin Pin) (*Bundle, error) {
	file, err := trustdoc.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	root, chain, err := verifyChain(file.Roots, pin)
	if err != nil {
		return nil, err
	}
	bundle := &Bundle{root: root, chain: chain}
	if err := bundle.read(file.Bundle); err != nil {
		return nil, fmt.Errorf("%w: bundle: %w", ErrInvalid, err)
	}
	bundle.file = bytes.Clone(data)
	return bundle, nil
}

func (b *Bundle) read(document trustdoc.JWS) error {
	if len(document.Signatures) != 1 {
		return errors.New("it must have exactly one signature")
	}
	signers, err := document.Signers(trustdoc.Bundle, b.root.Publishers)
	if err != nil {
		return err
	}
	if len(signers) == 0 {
		return errors.New("no publisher of the newest root signed it")
	}
	payload, err := document.Unverified()
	if err != nil {
		return err
	}
	b.digest = sha256.Sum256(payload)
	limits := json.JoinUnmarshalers(
		atMost[Key](trustdoc.MaxKeys, "keys"),
		atMost[Revocation](trustdoc.MaxRecords, "revocations"),
	)
	if err := trustdoc.Unmarshal(payload, &b.contents, json.WithUnmarshalers(limits)); err != nil {
		return err
	}
	switch c := &b.contents; {
	case c.RootVersion != b.root.Version || c.RootDigest != b.chain[len(b.chain)-1]:
		return errors.New("it names another root than the newest")
	case c.Version < 1 || c.Version > trustdoc.MaxVersion:
		return fmt.Errorf("its version must be from 1 to %d", uint64(trustdoc.MaxVersion))
	case c.Issued.IsZero() || c.Expires.IsZero() || c.Keys == nil || c.Revocations == nil:
		return errors.New("it needs issued, expires, keys and revocations, even if those are empty")
	}
	return b.index()
}

// atMost stops a list at its limit, so that a stolen publisher key cannot use up
// a verifier's memory with millions of empty elements.
func atMost[T Key | Revocation](limit int, what string) *json.Unmarshalers {
	count := 0
	return json.UnmarshalFromFunc(func(*jsontext.Decoder, *T) error {
		if count++; count > limit {
			return fmt.Errorf("more than %d %s", limit, what)
		}
		return errors.ErrUnsupported // decode it as usual
	})
}

func (b *Bundle) index() (err error) {
	b.keys = make(map[keys.ID]*Key, len(b.contents.Keys))
	for i := range b.contents.Keys {
		key := &b.contents.Keys[i]
		if err := key.Check(); err != nil {
			return err
		}
		if other := b.keys[key.Public.ID()]; other != nil {
			return fmt.Errorf("key %s is already enrolled, as %s", key.Public, other.Name)
		}
		b.keys[key.Public.ID()] = key
	}
	b.revoked, err = indexRevocations(b.contents.Revocations)
	return err
}
