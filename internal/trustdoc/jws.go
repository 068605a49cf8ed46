package trustdoc

import (
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/labelseal/labelseal/internal/signing"
	"github.com/labelseal/labelseal/keys"
)

// A Type is the protected header that keeps a root from standing for a bundle.
type Type string

// The kinds of signed document.
const (
	Root   Type = "application/vnd.labelseal.root+json"
	Bundle Type = "application/vnd.labelseal.bundle+json"
	// bundleDigest is a bundle whose signature covers its payload's digest.
	bundleDigest Type = "application/vnd.labelseal.bundle-digest+json"
)

// smallMessage is what any key service signs. AWS's takes no more.
const smallMessage = 4096

var base64url = base64.RawURLEncoding.Strict()

// A JWS is a document in the general JSON serialization of RFC 7515, which
// lets each holder of a root key add a signature on their own machine.
type JWS struct {
	Payload    string        `json:"payload"`
	Signatures signatureList `json:"signatures"`
}

// A Signature is one signature of a [JWS].
type Signature struct {
	Protected string `json:"protected"`
	Signature string `json:"signature"`
}

type header struct {
	Algorithm jose.SignatureAlgorithm `json:"alg"`
	KeyID     keys.ID                 `json:"kid"`
	Type      Type                    `json:"typ"`
}

// NewJWS returns payload as a document with no signatures yet.
func NewJWS(payload []byte) JWS { return JWS{Payload: base64url.EncodeToString(payload)} }

// Unverified returns the decoded payload.
func (j JWS) Unverified() ([]byte, error) { return decode(j.Payload) }

// decode refuses the line breaks that Go's decoder skips, so that signed bytes
// have one encoding.
func decode(text string) ([]byte, error) {
	if strings.Contains(text, "\n") || strings.Contains(text, "\r") {
		return nil, errors.New("a line break in base64url")
	}
	return base64url.DecodeString(text)
}

// Sign adds a signature. A bundle that is too large for a key service is signed by its
// digest. That is a last resort, since older verifiers refuse it.
func (j *JWS) Sign(signer crypto.Signer, typ Type) error {
	key, err := signing.Fix(signer)
	if err != nil {
		return err
	}
	payload, err := j.Unverified()
	if err != nil {
		return err
	}
	signature, err := sign(key, typ, payload)
	if err != nil && typ == Bundle && key.Remote() && len(j.Payload) > smallMessage-maxHeaderBytes {
		// Services word the refusal differently, so tell it from an outage by asking for both.
		short, shortErr := sign(key, bundleDigest, j.digest())
		if shortErr != nil {
			return err
		}
		if signature, err = sign(key, typ, payload); err != nil {
			signature, err = short, nil
		}
	}
	if err == nil {
		j.Signatures = append(j.Signatures, signature)
	}
	return err
}

func (j JWS) digest() []byte {
	digest := sha256.Sum256([]byte(j.Payload))
	return digest[:]
}

// ByDigest reports whether a bundle was signed by its digest.
func (j JWS) ByDigest() bool {
	return slices.ContainsFunc(j.Signatures, func(s Signature) bool {
		h, _ := s.header(Bundle)
		return h.Type == bundleDigest
	})
}

func sign(key signing.Key, typ Type, payload []byte) (Signature, error) {
	options := new(jose.SignerOptions).WithType(jose.ContentType(typ))
	joseSigner, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: opaque{key}}, options)
	if err != nil {
		return Signature{}, err
	}
	signed, err := joseSigner.Sign(payload)
	if err != nil {
		return Signature{}, err
	}
	detached, err := signed.DetachedCompactSerialize()
	protected, signature, _ := strings.Cut(detached, "..")
	return Signature{Protected: protected, Signature: signature}, err
}

// opaque lets go-jose sign with any crypto.Signer.
type opaque struct{ key signing.Key }

func (o opaque) Public() *jose.JSONWebKey {
	return &jose.JSONWebKey{Key: o.key.Public.Ed25519(), KeyID: o.key.Public.String()}
}

func (opaque) Algs() []jose.SignatureAlgorithm { return []jose.SignatureAlgorithm{jose.EdDSA} }

func (o opaque) SignPayload(payload []byte, _ jose.SignatureAlgorithm) ([]byte, error) {
	return o.key.Sign(payload)
}

// Signers returns those of candidates that signed j as a document of this
// type. A key that signed twice is returned once.
func (j JWS) Signers(typ Type, candidates []keys.PublicKey) ([]keys.PublicKey, error) {
	unsigned := make(map[keys.ID]keys.PublicKey, len(candidates))
	for _, key := range candidates {
		unsigned[key.ID()] = key
	}
	var signers []keys.PublicKey
	for _, signature := range j.Signatures {
		h, err := signature.header(typ)
		if err != nil {
			return nil, err
		}
		if key, wanted := unsigned[h.KeyID]; wanted && j.signedBy(signature, h.Type, key) {
			signers = append(signers, key)
			delete(unsigned, h.KeyID)
		}
	}
	return signers, nil
}

func (s Signature) header(want Type) (header, error) {
	if len(s.Protected) > maxHeaderBytes {
		return header{}, fmt.Errorf("a protected header has more than %d bytes", maxHeaderBytes)
	}
	var h header
	raw, err := decode(s.Protected)
	if err != nil || Unmarshal(raw, &h) != nil {
		return header{}, errors.New("a protected header must hold alg, typ and a key id as kid, and nothing else")
	}
	if h.Algorithm != jose.EdDSA {
		return header{}, errors.New("a signature's algorithm is not EdDSA")
	}
	if h.Type != want && (want != Bundle || h.Type != bundleDigest) {
		return header{}, fmt.Errorf("a signature's type is not %s", want)
	}
	return h, nil
}

// signedBy does without go-jose, which would copy a large payload several times
// before it knew that the signature was forged.
func (j JWS) signedBy(s Signature, typ Type, key keys.PublicKey) bool {
	covered := j.Payload
	if typ == bundleDigest {
		covered = base64url.EncodeToString(j.digest())
	}
	signature, err := decode(s.Signature)
	return err == nil && key.Verify([]byte(s.Protected+"."+covered), signature)
}
