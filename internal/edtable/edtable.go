// Package edtable verifies Ed25519 signatures with precomputed multiples of a
// public key, which pays when one key signs many messages.
//
// The rule: it accepts exactly what crypto/ed25519 accepts. It takes the same
// steps, and differs only in how it adds up [S]B - [k]A: from tables, with no
// doublings. All arithmetic is filippo.io/edwards25519's.
//
//	key, err := edtable.New(public)
//	...
//	valid := key.Verify(message, signature)
//
// Its timing depends on its inputs, all of which are public. It never signs.
package edtable

import (
	"bytes"
	"crypto/sha512"
	"sync"

	"filippo.io/edwards25519"
	"golang.org/x/crypto/ed25519"
)

// A Key is a public key and its table, of 640 KiB. It is immutable.
type Key struct {
	public [ed25519.PublicKeySize]byte
	minusA *table
}

// base is the table of the base point, which all keys share.
var base = sync.OnceValue(func() *table { return newTable(edwards25519.NewGeneratorPoint()) })

// New builds the table for public. Like crypto/ed25519 it takes any point of
// the curve: refusing weak keys is the job of the keys package.
func New(public ed25519.PublicKey) (*Key, error) {
	a, err := new(edwards25519.Point).SetBytes(public)
	if err != nil {
		return nil, err
	}
	// Negate the point, not k: the two differ if A has a small-order component.
	return &Key{public: [ed25519.PublicKeySize]byte(public), minusA: newTable(a.Negate(a))}, nil
}

// Verify reports whether signature is the key's signature of message, by the
// equation of RFC 8032, section 5.1.7, without the cofactor.
func (key *Key) Verify(message, signature []byte) bool {
	if len(signature) != ed25519.SignatureSize {
		return false
	}
	r := signature[:32]
	s, err := edwards25519.NewScalar().SetCanonicalBytes(signature[32:])
	if err != nil {
		return false
	}

	hash := sha512.New()
	hash.Write(r)
	hash.Write(key.public[:])
	hash.Write(message)
	k, err := edwards25519.NewScalar().SetUniformBytes(hash.Sum(make([]byte, 0, sha512.Size)))
	if err != nil {
		return false
	}

	sum := edwards25519.NewIdentityPoint()
	base().addMultiple(sum, s)
	key.minusA.addMultiple(sum, k)
	// Comparing bytes, not points, refuses an R that is not canonical.
	return bytes.Equal(sum.Bytes(), r)
}

// A table of P holds [(j+1) * 256^i]P at [i][j]: a row for each byte of a
// scalar, and a column for each size of digit.
type table [32][128]edwards25519.Point

func newTable(p *edwards25519.Point) *table {
	t := new(table)
	unit := new(edwards25519.Point).Set(p)
	for i := range t {
		row := &t[i]
		row[0].Set(unit)
		for j := 1; j < len(row); j++ {
			row[j].Add(&row[j-1], unit)
		}
		unit.Double(&row[len(row)-1])
	}
	return t
}

// addMultiple adds [n]P to sum. It reads n in base 256 with digits from -127
// to 128, which halves the table. A scalar is below 2^253, so its last byte
// leaves no carry.
func (t *table) addMultiple(sum *edwards25519.Point, n *edwards25519.Scalar) {
	// The terms are copied out before any is added, so that the processor
	// fetches them from memory together, not one after another.
	var terms [len(t)]edwards25519.Point
	var digits [len(t)]int
	carry := 0
	for i, b := range n.Bytes() {
		digit := int(b) + carry
		carry = (digit + 127) >> 8 // 1 if the digit is above 128
		digits[i] = digit - 256*carry
		terms[i] = t[i][max(digits[i], -digits[i], 1)-1]
	}
	for i, digit := range digits {
		switch {
		case digit > 0:
			sum.Add(sum, &terms[i])
		case digit < 0:
			sum.Subtract(sum, &terms[i])
		}
	}
}
