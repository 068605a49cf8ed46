package main

import (
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

const (
	adapters    = 16
	revocations = 20
	// warmUp is more verifications than a key needs to earn its table.
	warmUp = 100
)

// A fleet has keys and revocations, so that no look-up is in an empty map.
type fleet struct {
	*operator.Fleet
	keys []*keys.PrivateKey
}

func newFleet() fleet {
	setup := operator.Setup{RootSigners: []crypto.Signer{must(keys.Generate())}, Publisher: must(keys.Generate())}
	f := fleet{Fleet: must(operator.New(setup))}
	for i := range adapters {
		f.keys = append(f.keys, must(keys.Generate()))
		check(f.Enroll(trust.Key{
			Name: fmt.Sprint("web", i), Role: trust.Adapter, Public: f.keys[i].PublicKey(),
			Tools: []string{"web/*"}, Floor: must(lattice.New("web")),
		}))
	}
	for range revocations {
		check(f.RevokeClaim(trust.ClaimID(random(16)), "benchmark"))
	}
	return f
}

// ours is labelseal, by its public API.
type ours struct {
	sealer   *envelope.Sealer
	verifier *verify.Verifier
}

func (f fleet) library(options ...verify.Option) ours {
	return ours{verifier: must(verify.New(f, options...))}.signedBy(f.keys[0])
}

// signedBy shares o's Verifier, and makes it familiar with key.
func (o ours) signedBy(key *keys.PrivateKey, options ...envelope.Option) ours {
	o.sealer = must(envelope.NewSealer(key, append(options, envelope.WithTTL(life))...))
	for _, r := range newResults(warmUp, 1, 0) {
		check(o.verify(o.sign(r), r.nonce))
	}
	return o
}

func (o ours) sign(r result) [][]byte {
	parts := make([]envelope.Part, len(r.items))
	for i, item := range r.items {
		parts[i] = envelope.Part{Label: item.label, ContentType: contentType, Content: item.content}
	}
	return [][]byte{must(o.sealer.Seal(envelope.Header{Tool: tool, Nonce: r.nonce}, parts...))}
}

func (o ours) verify(messages [][]byte, nonce []byte) error {
	_, err := o.verifier.Verify(context.Background(), messages[0], verify.Call{Tool: tool, Nonce: nonce})
	return err
}

// floor is SHA-256 of the content and one operation of the standard library's
// Ed25519, with no format and no claims. Its messages are the signature, then
// the contents.
type floor struct {
	private ed25519.PrivateKey
	public  ed25519.PublicKey
}

func (f floor) sign(r result) [][]byte {
	messages := make([][]byte, 1, 1+len(r.items))
	for _, item := range r.items {
		messages = append(messages, item.content)
	}
	messages[0] = ed25519.Sign(f.private, digest(messages[1:]))
	return messages
}

func (f floor) verify(messages [][]byte, _ []byte) error {
	if !ed25519.Verify(f.public, digest(messages[1:]), messages[0]) {
		return errors.New("bad signature")
	}
	return nil
}

func digest(contents [][]byte) []byte {
	hash := sha256.New()
	for _, content := range contents {
		hash.Write(content)
	}
	return hash.Sum(nil)
}
