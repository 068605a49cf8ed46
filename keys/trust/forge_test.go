package trust_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// These helpers write trust files from docs/trust-format.md, with none of the
// operator's code, so that they can also write the files that it never would.

type object = map[string]any

const (
	rootType   = "application/vnd.labelseal.root+json"
	bundleType = "application/vnd.labelseal.bundle+json"
)

var (
	alice, bob, carol = seeded(1), seeded(2), seeded(3)
	publisher, thief  = seeded(4), seeded(5)
	web               = seeded(6)

	start = time.Now().UTC().Truncate(time.Second)
	b64   = base64.RawURLEncoding.EncodeToString
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type signer struct{ ed25519.PrivateKey }

func seeded(n byte) signer { return signer{ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32))} }

func (s signer) id() keys.ID { return must(keys.NewPublicKey(s.Public())).ID() }

func (s signer) jwk() object { return jwkOf(s.Public().(ed25519.PublicKey)) }

func jwkOf(x []byte) object { return object{"kty": "OKP", "crv": "Ed25519", "x": b64(x)} }

func (s signer) header(typ string) object {
	return object{"alg": "EdDSA", "kid": s.id().String(), "typ": typ}
}

// A draft is a document, and who signs it under what header.
type draft struct {
	body    object
	typ     string
	signers []signer
	header  func(object)
	// stray is text to follow each encoded string.
	stray struct{ payload, protected, signature string }
}

func encode(value any) []byte { return must(json.Marshal(value, json.Deterministic(true))) }

// padded fills base64's last group, so that a stray character costs none of the text.
func padded(text []byte) []byte { return append(text, "  "[:(3-len(text)%3)%3]...) }

func (d *draft) digest() trust.Pin { return sha256.Sum256(encode(d.body)) }

func (d *draft) jws() object {
	payload, signatures := b64(encode(d.body))+d.stray.payload, []object{}
	for _, s := range d.signers {
		header := s.header(d.typ)
		if d.header != nil {
			d.header(header)
		}
		protected := b64(padded(encode(header))) + d.stray.protected
		signature := ed25519.Sign(s.PrivateKey, []byte(protected+"."+payload))
		if header["alg"] == "none" {
			signature = nil
		}
		signatures = append(signatures, object{"protected": protected, "signature": b64(signature) + d.stray.signature})
	}
	return object{"payload": payload, "signatures": signatures}
}

type forge struct {
	roots     []*draft
	bundle    *draft
	container func(object)
}

// newForge returns a valid file: two roots of 2 in 3, and one adapter.
func newForge() *forge {
	f := &forge{bundle: &draft{typ: bundleType, signers: []signer{publisher}, body: object{
		"version": 5, "issued": start, "expires": start.Add(time.Hour),
		"keys": []object{adapter("web", web.jwk())}, "revocations": []object{},
	}}}
	return f.addRoot().addRoot()
}

func adapter(name string, jwk object) object {
	return object{
		"name": name, "role": "adapter", "jwk": jwk, "tools": []string{"web/*"}, "floor": []string{},
		"not_before": start, "not_after": start.Add(time.Hour),
	}
}

func record(kind, target string) object {
	return object{"kind": kind, "target": target, "time": start, "reason": "test"}
}

func (f *forge) addRoot() *forge {
	f.roots = append(f.roots, &draft{typ: rootType, signers: []signer{alice, bob}, body: object{
		"version": len(f.roots) + 1, "expires": start.Add(24 * time.Hour), "threshold": 2,
		"keys": []object{alice.jwk(), bob.jwk(), carol.jwk()}, "publishers": []object{publisher.jwk()},
	}})
	return f.link()
}

// link makes each document name the root before it, as that now stands.
func (f *forge) link() *forge {
	for i, root := range f.roots[1:] {
		root.body["previous"] = f.roots[i].digest().String()
	}
	f.bundle.body["root_version"] = f.newest().body["version"]
	f.bundle.body["root_digest"] = f.newest().digest().String()
	return f
}

func (f *forge) newest() *draft { return f.roots[len(f.roots)-1] }

func (f *forge) key() object { return f.bundle.body["keys"].([]object)[0] }

func (f *forge) authority() object {
	f.key()["role"], f.key()["floor"] = "authority", nil
	return f.key()
}

func (f *forge) set(name string, value any) *forge {
	f.bundle.body[name] = value
	return f
}

func (f *forge) setRoot(name string, value any) *forge {
	f.newest().body[name] = value
	return f.link()
}

func (f *forge) revoke(records ...object) *forge {
	return f.set("revocations", slices.Concat(f.bundle.body["revocations"].([]object), records))
}

func (f *forge) pin() trust.Pin { return f.roots[0].digest() }

func (f *forge) file() []byte {
	var roots []object
	for _, root := range f.roots {
		roots = append(roots, root.jws())
	}
	file := object{"format": "labelseal-trust/1", "roots": roots, "bundle": f.bundle.jws()}
	if f.container != nil {
		f.container(file)
	}
	return encode(file)
}

func (f *forge) parsed() *trust.Bundle { return must(trust.Parse(f.file(), f.pin())) }
