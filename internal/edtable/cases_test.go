package edtable

import (
	"bytes"
	"crypto/sha512"
	"fmt"
	"math/big"
	"slices"

	"filippo.io/edwards25519"
)

// An edgeCase is a signature on which Ed25519 verifiers are apt to disagree.
type edgeCase struct {
	family                     string
	public, message, signature []byte
}

var (
	fieldPrime = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(19))
	groupOrder = new(big.Int).Add(integer(minusOne().Bytes()), big.NewInt(1))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func integer(littleEndian []byte) *big.Int {
	reversed := slices.Clone(littleEndian)
	slices.Reverse(reversed)
	return new(big.Int).SetBytes(reversed)
}

func littleEndian(n *big.Int) []byte {
	encoded := n.FillBytes(make([]byte, 32))
	slices.Reverse(encoded)
	return encoded
}

func minusOne() *edwards25519.Scalar {
	one := must(edwards25519.NewScalar().SetCanonicalBytes(littleEndian(big.NewInt(1))))
	return one.Negate(one)
}

func hashToScalar(pieces ...[]byte) *edwards25519.Scalar {
	digest := sha512.Sum512(bytes.Join(pieces, nil))
	return must(edwards25519.NewScalar().SetUniformBytes(digest[:]))
}

// smallOrder returns the eight points whose order divides 8, identity first.
// Multiplying any point by the group's order leaves one of them.
func smallOrder() []*edwards25519.Point {
	for y := int64(2); ; y++ {
		p, err := new(edwards25519.Point).SetBytes(littleEndian(big.NewInt(y)))
		if err != nil {
			continue
		}
		p.Add(p, new(edwards25519.Point).ScalarMult(minusOne(), p))
		points := []*edwards25519.Point{edwards25519.NewIdentityPoint()}
		for i := range 7 {
			points = append(points, new(edwards25519.Point).Add(points[i], p))
		}
		if points[4].Equal(points[0]) == 0 {
			return points
		}
	}
}

// encodings returns every way to write p, the canonical one first. The others
// add the prime to y, or give a sign to an x of zero.
func encodings(p *edwards25519.Point) [][]byte {
	y := integer(p.Bytes())
	y.SetBit(y, 255, 0)
	found := [][]byte{p.Bytes()}
	for _, y := range []*big.Int{y, new(big.Int).Add(y, fieldPrime)} {
		for sign := range uint(2) {
			candidate := littleEndian(new(big.Int).SetBit(y, 255, sign))
			q, err := new(edwards25519.Point).SetBytes(candidate)
			if err == nil && q.Equal(p) == 1 && !bytes.Equal(candidate, found[0]) {
				found = append(found, candidate)
			}
		}
	}
	return found
}

// A spelling is the point [scalar]B plus a small-order point, in one encoding.
type spelling struct {
	kind    string
	scalar  *edwards25519.Scalar
	encoded []byte
}

func spellings(seed string) []spelling {
	var all []spelling
	scalar := hashToScalar([]byte(seed))
	for i, small := range smallOrder() {
		p, kind := new(edwards25519.Point).ScalarBaseMult(scalar), "mixed-order"
		if i == 0 {
			kind = "ordinary"
		}
		all = append(all, spelling{kind, scalar, p.Add(p, small).Bytes()})
		kind = "small-order"
		for _, encoded := range encodings(small) {
			all = append(all, spelling{kind, edwards25519.NewScalar(), encoded})
			kind = "non-canonical"
		}
	}
	return all
}

// edgeCases signs with each kind of key and each kind of R. All of these
// satisfy the equation with the cofactor; only some satisfy it without.
func edgeCases(messages int) []edgeCase {
	var cases []edgeCase
	nonces := spellings("nonce")
	for _, a := range spellings("key") {
		for _, r := range nonces {
			for i := range messages {
				message := fmt.Appendf(nil, "message %d", i)
				s := edwards25519.NewScalar().MultiplyAdd(hashToScalar(r.encoded, a.encoded, message),
					a.scalar, r.scalar)
				c := edgeCase{
					a.kind + " key, " + r.kind + " R", a.encoded, message, slices.Concat(r.encoded, s.Bytes()),
				}
				cases = append(cases, c)
				if a.kind == "ordinary" && r.kind == "ordinary" {
					cases = append(cases, withLargerS(c)...)
				}
			}
		}
	}
	return cases
}

// withLargerS adds to S each multiple of the group's order that fits.
func withLargerS(c edgeCase) []edgeCase {
	var cases []edgeCase
	s := integer(c.signature[32:])
	for s.Add(s, groupOrder).BitLen() <= 256 {
		cases = append(cases, edgeCase{
			"non-canonical S", c.public, c.message, slices.Concat(c.signature[:32], littleEndian(s)),
		})
	}
	return cases
}
