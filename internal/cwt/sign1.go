// Package cwt is the one codec for our signed CBOR objects: a COSE_Sign1
// (RFC 9052) with Ed25519, in exactly one encoding.
package cwt

import (
	"context"
	"crypto"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/internal/signing"
	"github.com/labelseal/labelseal/keys"
)

// A Type is the protected header that keeps one kind of object from standing
// for another.
type Type string

// The kinds of signed object.
const (
	Seal        Type = "application/vnd.labelseal.seal+cwt"
	Declaration Type = "application/vnd.labelseal.declaration+cwt"
	Approval    Type = "application/vnd.labelseal.approval+cwt"
	Delegation  Type = "application/vnd.labelseal.delegation+cwt"
)

// MaxBytes bounds a signed object.
const MaxBytes = 256 << 10

// The ways in which bytes fail to be a signed object.
var (
	ErrTooLarge    = errors.New("too large")
	ErrUnsupported = errors.New("unsupported")
	ErrMalformed   = errors.New("malformed")
)

// The fixed bytes of our profile.
const (
	sign1Head   = "\xd2\x84" // tag 18, an array of four
	algLabel    = "\xa3\x01" // a map of three; key 1
	algEdDSA    = "\x27"     // -8: we emit this, as today's libraries refuse -19
	algEd25519  = "\x32"     // -19
	keyIDLabel  = "\x04"
	typeLabel   = "\x10"
	unprotected = "\xa0"
	signedHead  = "\x84\x6aSignature1"
	noExternal  = "\x40"

	headRoom = 32 // for the heads and fixed bytes above
)

// A Sign1 is a parsed object whose signature has not been checked. Its slices
// point into the parsed bytes.
type Sign1 struct {
	KeyID     keys.ID
	Claims    []byte
	Signature []byte
	protected []byte
}

// Sign returns encoded claims as a signed object of this type.
func Sign(signer crypto.Signer, typ Type, claims []byte) ([]byte, error) {
	return SignContext(context.Background(), signer, typ, claims)
}

// SignContext is [Sign] for a signer that ctx may cancel.
func SignContext(ctx context.Context, signer crypto.Signer, typ Type, claims []byte) ([]byte, error) {
	key, err := signing.Fix(signer)
	if err != nil {
		return nil, err
	}
	id := key.Public.ID()
	protected := append(make([]byte, 0, 128), algLabel+algEdDSA+keyIDLabel...)
	protected = append(AppendString(protected, Bytes, id[:]), typeLabel...)
	protected = AppendString(protected, Text, string(typ))

	object := make([]byte, 0, len(protected)+len(claims)+ed25519.SignatureSize+headRoom)
	object = append(AppendString(append(object, sign1Head...), Bytes, protected), unprotected...)
	object = AppendHead(AppendString(object, Bytes, claims), Bytes, ed25519.SignatureSize)
	if len(object)+ed25519.SignatureSize > MaxBytes {
		return nil, fmt.Errorf("%w: the signed claims pass %d bytes", ErrTooLarge, MaxBytes)
	}
	signature, err := key.SignContext(ctx, Sign1{protected: protected, Claims: claims}.Signed())
	if err != nil {
		return nil, err
	}
	return append(object, signature...), nil
}

// Parse reads a signed object, which must be of this type.
func Parse(data []byte, typ Type) (Sign1, error) {
	if len(data) > MaxBytes {
		return Sign1{}, fmt.Errorf("%w: a signed object may have %d bytes", ErrTooLarge, MaxBytes)
	}
	rest := Cursor(data)
	if !rest.Skip(sign1Head) {
		return Sign1{}, fmt.Errorf("%w: not a tagged COSE_Sign1", ErrMalformed)
	}
	protected, _ := rest.Str(Bytes)
	id, ok := parseProtected(protected, typ)
	switch {
	case !ok && namesOtherAlgorithm(protected):
		return Sign1{}, fmt.Errorf("%w: signed with an algorithm other than Ed25519", ErrUnsupported)
	case !ok:
		return Sign1{}, fmt.Errorf("%w: the protected header is not that of %s", ErrMalformed, typ)
	case !rest.Skip(unprotected):
		return Sign1{}, fmt.Errorf("%w: the unprotected header is not empty", ErrMalformed)
	}
	claims, hasClaims := rest.Str(Bytes)
	signature, _ := rest.Str(Bytes)
	if !hasClaims || len(signature) != ed25519.SignatureSize || len(rest) != 0 {
		return Sign1{}, fmt.Errorf("%w: want claims, a 64-byte signature, and nothing more", ErrMalformed)
	}
	return Sign1{KeyID: id, Claims: claims, Signature: signature, protected: protected}, nil
}

func parseProtected(header Cursor, want Type) (keys.ID, bool) {
	if !header.Skip(algLabel+algEdDSA+keyIDLabel) && !header.Skip(algLabel+algEd25519+keyIDLabel) {
		return keys.ID{}, false
	}
	id, _ := header.Str(Bytes)
	if len(id) != len(keys.ID{}) || !header.Skip(typeLabel) {
		return keys.ID{}, false
	}
	typ, _ := header.Str(Text)
	return keys.ID(id), string(typ) == string(want) && len(header) == 0
}

func namesOtherAlgorithm(protected []byte) bool {
	var header struct {
		Algorithm any `cbor:"1,keyasint"` // COSE allows an integer or a text string
	}
	if cbor.Unmarshal(protected, &header) != nil {
		return false
	}
	switch algorithm := header.Algorithm.(type) {
	case int64:
		return algorithm != -8 && algorithm != -19
	case uint64, string:
		return true
	default:
		return false
	}
}

// Signed returns the bytes that the signature covers: COSE's Sig_structure.
func (s Sign1) Signed() []byte {
	signed := make([]byte, 0, len(s.protected)+len(s.Claims)+headRoom)
	signed = append(AppendString(append(signed, signedHead...), Bytes, s.protected), noExternal...)
	return AppendString(signed, Bytes, s.Claims)
}
