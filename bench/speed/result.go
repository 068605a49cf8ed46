package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

const (
	tool        = "web/fetch"
	contentType = "text/plain"
	life        = time.Hour
)

// A result is one answer of a tool, which every library is given to carry.
type result struct {
	nonce []byte
	items []item
}

type item struct {
	taints  []string
	label   lattice.Label // the same taints
	content []byte
}

// newResults returns distinct results. The items of one have distinct labels.
func newResults(count, items, size int) []result {
	results := make([]result, count)
	for i := range results {
		results[i].nonce = envelope.NewNonce()
		for n := range items {
			taints := []string{"web"}
			if items > 1 {
				taints = []string{fmt.Sprintf("site:%d.example", n), "web"}
			}
			results[i].items = append(results[i].items, item{taints, must(lattice.New(taints...)), random(size)})
		}
	}
	return results
}

func random(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// A library signs a result as one or more messages, and verifies them.
type library interface {
	sign(r result) [][]byte
	verify(messages [][]byte, nonce []byte) error
}

// claims is what a seal says, for the peers to carry.
type claims struct {
	Tool        string   `cbor:"2,keyasint"`
	Expires     int64    `cbor:"4,keyasint"`
	Issued      int64    `cbor:"6,keyasint"`
	ID          []byte   `cbor:"7,keyasint"`
	Nonce       []byte   `cbor:"10,keyasint"`
	Taints      []string `cbor:"-65537,keyasint"`
	ContentType string   `cbor:"-65538,keyasint"`
}

func newClaims(nonce []byte, taints []string) claims {
	now := time.Now()
	return claims{tool, now.Add(life).Unix(), now.Unix(), random(16), nonce, taints, contentType}
}

// check is the least that a peer's caller must do after the signature.
func (c *claims) check(nonce []byte) error {
	if c.Tool != tool || !bytes.Equal(c.Nonce, nonce) || time.Now().Unix() > c.Expires || len(c.Taints) == 0 {
		return errors.New("the claims do not answer the call")
	}
	return nil
}
