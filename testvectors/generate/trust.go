package main

import (
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/crypto/ed25519"
)

// Times, in seconds.
const (
	issued = 1800000000
	day    = 24 * 60 * 60
)

// revokedID is the claim id that the bundle revokes.
var revokedID = count(0xe0, 16)

// keyOf returns a test key. Its seed is the SHA-256 of its name, except that
// "web" is the key of RFC 8037, appendix A.1.
func keyOf(name string) ed25519.PrivateKey {
	if name == "web" {
		const seed = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"
		return ed25519.NewKeyFromSeed(must(hex.DecodeString(seed)))
	}
	return ed25519.NewKeyFromSeed(digest(name))
}

func jwk(name string) *jose.JSONWebKey { return &jose.JSONWebKey{Key: keyOf(name).Public()} }
func kid(name string) []byte           { return must(jwk(name).Thumbprint(crypto.SHA256)) }
func kidText(name string) string       { return base64.RawURLEncoding.EncodeToString(kid(name)) }
func date(seconds int64) string        { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }

func digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// count returns n bytes that count up from first.
func count(first byte, n int) []byte {
	counted := make([]byte, n)
	for i := range counted {
		counted[i] = first + byte(i)
	}
	return counted
}

func enrolled(name, role, tools string, terms object) object {
	key := object{
		"name": name, "role": role, "jwk": jwk(name), "tools": list{tools},
		"not_before": date(issued - day), "not_after": date(issued + 365*day),
	}
	maps.Copy(key, terms)
	return key
}

func enrolledKeys() list {
	return list{
		enrolled("web", "adapter", "web/*", object{"floor": public("web")}),
		enrolled("clean", "adapter", "*", object{"floor": bottom}),
		enrolled("private", "adapter", "*", object{"floor": only(nil, "alice", "bob")}),
		enrolled("floorless", "adapter", "*", nil),
		enrolled("stolen", "adapter", "web/*", object{"floor": bottom, "not_after": date(issued + 200)}),
		enrolled("faulty", "adapter", "*", object{"floor": bottom}),
		enrolled("retiring", "adapter", "web/*", object{"floor": bottom, "not_after": date(issued + 100)}),
		enrolled("coming", "adapter", "*", object{"floor": bottom, "not_before": date(issued + 100)}),
		enrolled("security", "authority", "shell/*",
			object{"removes": list{"web", "mail:*"}, "adds_readers": list{"team-*"}}),
		enrolled("chief", "authority", "*", object{"removes": list{"*"}, "adds_readers": list{"*"}}),
		enrolled("powerless", "authority", "*", nil),
		enrolled("former", "authority", "*", object{"removes": list{"*"}, "not_after": date(issued + 100)}),
		enrolled("approver", "approver", "shell/*", nil),
	}
}

func trustFile() (pin []byte, file object) {
	root := must(json.Marshal(object{
		"version": 1, "expires": date(issued + 365*day), "threshold": 1,
		"keys": list{jwk("root")}, "publishers": list{jwk("publisher")},
	}))
	pin = digest(string(root))
	record := func(kind, target string) object {
		return object{"kind": kind, "target": target, "time": date(issued + day), "reason": "a test"}
	}
	bundle := must(json.Marshal(object{
		"root_version": 1, "root_digest": hexBytes(pin), "version": 1,
		"issued": date(issued - day), "expires": date(issued + 6*day),
		"keys": enrolledKeys(),
		"revocations": list{
			record("key", kidText("stolen")), record("revision", "faulty@1.4.2"),
			record("claim", hex.EncodeToString(revokedID)),
		},
	}))
	return pin, object{
		"format": "labelseal-trust/1", "roots": list{jws("root", "root", root)},
		"bundle": jws("publisher", "bundle", bundle),
	}
}

func jws(signer, kind string, payload []byte) object {
	mediaType := jose.ContentType("application/vnd.labelseal." + kind + "+json")
	options := new(jose.SignerOptions).WithType(mediaType).WithHeader("kid", kidText(signer))
	key := jose.SigningKey{Algorithm: jose.EdDSA, Key: keyOf(signer)}
	signed := must(must(jose.NewSigner(key, options)).Sign(payload))
	fields := strings.Split(must(signed.CompactSerialize()), ".")
	return object{"payload": fields[1], "signatures": list{object{"protected": fields[0], "signature": fields[2]}}}
}

// bundleDigestVectors signs the documents of a trust file again, by their digests.
func bundleDigestVectors(file object) list {
	root, bundle := file["roots"].(list)[0].(object), file["bundle"].(object)
	payload := bundle["payload"].(string)
	covering := func(signer, kind string, signed []byte, document object) object {
		return object{"payload": document["payload"], "signatures": jws(signer, kind, signed)["signatures"]}
	}
	entry := func(name string, valid bool, root, bundle object) object {
		return object{
			"name": name, "valid": valid,
			"trust": object{"format": file["format"], "roots": list{root}, "bundle": bundle},
		}
	}
	decoded := must(base64.RawURLEncoding.DecodeString(payload))
	const kind = "bundle-digest"
	return list{
		entry("signed by its digest", true, root, covering("publisher", kind, digest(payload), bundle)),
		entry("by the digest of another", false, root, covering("publisher", kind, digest(payload+"A"), bundle)),
		entry("by a stranger", false, root, covering("stranger", kind, digest(payload), bundle)),
		entry("by its digest, with the plain type", false, root,
			covering("publisher", "bundle", digest(payload), bundle)),
		entry("whole, with the type of a digest", false, root, covering("publisher", kind, decoded, bundle)),
		entry("a root by its digest", false, covering("root", kind, digest(root["payload"].(string)), root), bundle),
	}
}
