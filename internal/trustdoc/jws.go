package trustdoc

import (
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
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
)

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

// Sign adds a signature.
func (j *JWS) Sign(signer crypto.Signer, typ Type) error {
	key, err := signing.Fix(signer)
	if err != nil {
		return err
	}
	payload, err := j.Unverified()
	if err != nil {
		return err
	}
	options := new(jose.SignerOptions).WithType(jose.ContentType(typ))
	joseSigner, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: opaque{key}}, options)
	if err != nil {
		return err
	}
	signed, err := joseSigner.Sign(payload)
	if err != nil {
		return err
	}
	detached, err := signed.DetachedCompactSerialize()
	if err != nil {
		return err
	}
	protected, signature, _ := strings.Cut(detached, "..")
	j.Signatures = append(j.Signatures, Signature{Protected: protected, Signature: signature})
	return nil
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
		id, err := signature.keyID(typ)
		if err != nil {
			return nil, err
		}
		if key, wanted := unsigned[id]; wanted && j.signedBy(signature, key) {
			signers = append(signers, key)
			delete(unsigned, id)
		}
	}
	return signers, nil
}

func (s Signature) keyID(want Type) (keys.ID, error) {
	if len(s.Protected) > maxHeaderBytes {
		return keys.ID{}, fmt.Errorf("a protected header has more than %d bytes", maxHeaderBytes)
	}
	var h header
	raw, err := decode(s.Protected)
	if err != nil || Unmarshal(raw, &h) != nil {
		return keys.ID{}, errors.New("a protected header must hold alg, typ and a key id as kid, and nothing else")
	}
	if h.Algorithm != jose.EdDSA {
		return keys.ID{}, errors.New("a signature's algorithm is not EdDSA")
	}
	if h.Type != want {
		return keys.ID{}, fmt.Errorf("a signature's type is not %s", want)
	}
	return h.KeyID, nil
}

// signedBy does without go-jose, which would copy a large payload several times
// before it knew that the signature was forged.
func (j JWS) signedBy(s Signature, key keys.PublicKey) bool {
	signature, err := decode(s.Signature)
	return err == nil && key.Verify([]byte(s.Protected+"."+j.Payload), signature)
}
