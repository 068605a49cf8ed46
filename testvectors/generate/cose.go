package main

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/crypto/ed25519"
)

var deterministic = must(cbor.CoreDetEncOptions().EncMode())

func encode(value any) []byte { return must(deterministic.Marshal(value)) }

// raw is CBOR that an encoder would not write.
func raw(digits string) cbor.RawMessage {
	return must(hex.DecodeString(strings.ReplaceAll(digits, " ", "")))
}

// A sign1 is a COSE_Sign1 that a vector may spoil before it is signed.
type sign1 struct {
	signer                         string
	protected, unprotected, claims map[int]any
	// respell changes the encoded claims before signing, and forge the signature after.
	respell, forge func([]byte) []byte
	untagged       bool
}

func newSign1(kind, signer string, claims map[int]any) sign1 {
	same := func(data []byte) []byte { return data }
	return sign1{
		signer: signer, claims: claims, unprotected: map[int]any{}, respell: same, forge: same,
		protected: map[int]any{1: -8, 16: typeOf(kind)},
	}
}

func typeOf(kind string) string { return "application/vnd.labelseal." + kind + "+cwt" }

// sign returns the object, and its diagnostic notation.
func (s *sign1) sign() (data []byte, diagnostic string) {
	if _, set := s.protected[4]; !set {
		s.protected[4] = kid(s.signer)
	}
	protected, claims := encode(s.protected), s.respell(encode(s.claims))
	signature := s.forge(ed25519.Sign(keyOf(s.signer), encode(list{"Signature1", protected, []byte{}, claims})))
	var value any = list{protected, s.unprotected, claims, signature}
	if !s.untagged {
		value = cbor.Tag{Number: 18, Content: value}
	}
	data = encode(value)
	return data, embed(embed(diagnose(data), protected, diagnose(protected)), claims, diagnose(claims))
}

// diagnose returns nothing for bytes that are not well-formed CBOR.
func diagnose(data []byte) string {
	diagnostic, err := cbor.Diagnose(data)
	if err != nil {
		return ""
	}
	return diagnostic
}

// embed spells out a byte string that holds CBOR.
func embed(outer string, inner []byte, diagnostic string) string {
	if diagnostic == "" {
		return outer
	}
	return strings.Replace(outer, fmt.Sprintf("h'%x'", inner), "<<"+diagnostic+">>", 1)
}

// swap returns an edit that replaces the first old, which must be there.
func swap(old, with string) func([]byte) []byte {
	return func(data []byte) []byte {
		before, after, found := strings.Cut(string(data), old)
		if !found {
			check(fmt.Errorf("%x is not in %x", old, data))
		}
		return []byte(before + with + after)
	}
}

func flipFirstBit(data []byte) []byte { return append([]byte{data[0] ^ 1}, data[1:]...) }
