// Package nonce holds the one rule for a caller's nonce, on every transport.
package nonce

import "encoding/hex"

// The bounds on a nonce, in bytes.
const (
	Min = 16
	Max = 64
)

// Valid reports whether a seal can carry nonce.
func Valid(nonce []byte) bool { return Min <= len(nonce) && len(nonce) <= Max }

// FromHex reads a nonce in hexadecimal, of either case.
func FromHex(text string) (nonce []byte, ok bool) {
	nonce, err := hex.DecodeString(text)
	if err != nil || !Valid(nonce) {
		return nil, false
	}
	return nonce, true
}
