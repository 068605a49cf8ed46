package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-jose/go-jose/v4"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/secure-systems-lab/go-securesystemslib/signerverifier"
	"github.com/veraison/go-cose"
	"golang.org/x/crypto/ed25519"
)

// keyID is as long as ours. A peer's verifier is made once and given its key:
// it pays for no look-up, revocation or scope.
const keyID = "0123456789abcdef0123456789abcdef"

// A peer has one label to a message, so it sends each item by itself.
type peer struct {
	seal func(c claims, content []byte) []byte
	open func(message []byte) (claims, error)
}

func (p peer) sign(r result) [][]byte {
	messages := make([][]byte, len(r.items))
	for i, item := range r.items {
		messages[i] = p.seal(newClaims(r.nonce, item.taints), item.content)
	}
	return messages
}

func (p peer) verify(messages [][]byte, nonce []byte) error {
	for _, message := range messages {
		c, err := p.open(message)
		if err != nil {
			return err
		}
		if err := c.check(nonce); err != nil {
			return err
		}
	}
	return nil
}

// pack is the cheapest payload that holds both: the claims in CBOR, then the
// content as it is. It spares a peer from encoding or copying the content to
// read it back, as a field of the claims would need.
func pack(c claims, content []byte) []byte { return append(must(cbor.Marshal(c)), content...) }

func unpack(payload []byte) (c claims, err error) {
	_, err = cbor.UnmarshalFirst(payload, &c)
	return c, err
}

// cosePeers returns go-cose with the claims in the payload, which is quicker
// for small content, and in a protected header, which saves a copy of large.
func cosePeers(private ed25519.PrivateKey) (inPayload, inHeader peer) {
	const claimsLabel = int64(-65537)
	signer := must(cose.NewSigner(cose.AlgorithmEdDSA, private))
	verifier := must(cose.NewVerifier(cose.AlgorithmEdDSA, private.Public()))
	sign := func(protected cose.ProtectedHeader, payload []byte) []byte {
		protected[cose.HeaderLabelAlgorithm], protected[cose.HeaderLabelKeyID] = cose.AlgorithmEdDSA, []byte(keyID)
		return must(cose.Sign1(rand.Reader, signer, cose.Headers{Protected: protected}, payload, nil))
	}
	opener := func(encodedClaims func(*cose.Sign1Message) []byte) func([]byte) (claims, error) {
		return func(data []byte) (claims, error) {
			var message cose.Sign1Message
			if err := message.UnmarshalCBOR(data); err != nil {
				return claims{}, err
			}
			if err := message.Verify(nil, verifier); err != nil {
				return claims{}, err
			}
			return unpack(encodedClaims(&message))
		}
	}
	inPayload = peer{
		seal: func(c claims, content []byte) []byte { return sign(cose.ProtectedHeader{}, pack(c, content)) },
		open: opener(func(m *cose.Sign1Message) []byte { return m.Payload }),
	}
	inHeader = peer{
		seal: func(c claims, content []byte) []byte {
			return sign(cose.ProtectedHeader{claimsLabel: pack(c, nil)}, content)
		},
		open: opener(func(m *cose.Sign1Message) []byte {
			encoded, _ := m.Headers.Protected[claimsLabel].([]byte)
			return encoded
		}),
	}
	return inPayload, inHeader
}

func josePeer(private ed25519.PrivateKey) peer {
	options := new(jose.SignerOptions).WithHeader("kid", keyID)
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, options))
	public, algorithms := private.Public(), []jose.SignatureAlgorithm{jose.EdDSA}
	return peer{
		seal: func(c claims, content []byte) []byte {
			return []byte(must(must(signer.Sign(pack(c, content))).CompactSerialize()))
		},
		open: func(data []byte) (claims, error) {
			message, err := jose.ParseSignedCompact(string(data), algorithms)
			if err != nil {
				return claims{}, err
			}
			payload, err := message.Verify(public)
			if err != nil {
				return claims{}, err
			}
			return unpack(payload)
		},
	}
}

func dssePeer(private ed25519.PrivateKey) peer {
	const payloadType = "application/vnd.labelseal.benchmark"
	key := must(signerverifier.NewED25519SignerVerifierFromSSLibKey(&signerverifier.SSLibKey{
		KeyID: keyID,
		KeyVal: signerverifier.KeyVal{
			Private: hex.EncodeToString(private), Public: hex.EncodeToString(private[ed25519.SeedSize:]),
		},
	}))
	signer, verifier := must(dsse.NewEnvelopeSigner(key)), must(dsse.NewEnvelopeVerifier(key))
	return peer{
		seal: func(c claims, content []byte) []byte {
			return must(json.Marshal(must(signer.SignPayload(context.Background(), payloadType, pack(c, content)))))
		},
		open: func(data []byte) (claims, error) {
			var message dsse.Envelope
			if err := json.Unmarshal(data, &message); err != nil {
				return claims{}, err
			}
			_, payload, err := verifier.VerifyAndDecode(context.Background(), &message)
			if err != nil {
				return claims{}, err
			}
			if message.PayloadType != payloadType {
				return claims{}, errors.New("another type of payload")
			}
			return unpack(payload)
		},
	}
}
