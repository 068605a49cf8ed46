package interop

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/veraison/go-cose"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// frame is an envelope, as a general CBOR library sees it.
type frame struct {
	_        struct{} `cbor:",toarray"`
	Version  string
	Seal     []byte
	Contents [][]byte
}

func typeOf(kind string) string { return "application/vnd.labelseal." + kind + "+cwt" }

func TestGoCOSEVerifiesWhatWeSign(t *testing.T) {
	fleet, key := testfleet.New(t), testfleet.Key(t)
	expires := fleet.Now().Add(time.Hour)
	declaration, _, err := capability.Declare(key, capability.Terms{
		Pin: fleet.Pin(), Adapter: "quote", Tool: "text/quote", Removes: []string{"web"},
		Sinks: []string{"shell/*"}, Expires: expires,
	})
	fleet.Must(err)
	approval, _, err := capability.Approve(key, capability.Grant{
		Pin:     fleet.Pin(),
		Subject: capability.Subject{Denial: "d1", Session: "chat", Sink: "text/quote", Reason: "tainted"},
		Expires: expires,
	})
	fleet.Must(err)
	var sealed frame
	fleet.Must(cbor.Unmarshal(fleet.Seal(fleet.Sealer(key, envelope.WithTTL(time.Hour), envelope.WithRevision("1")),
		envelope.Header{
			Tool: "text/quote", Nonce: envelope.NewNonce(), Request: envelope.DigestOf(nil), Status: new(200),
			Notes: map[string]string{"trace": "abc"}, Declaration: declaration, Inputs: []envelope.Digest{{1}},
		}, testfleet.Tainted("web"), "hello"), &sealed))

	verifier, err := cose.NewVerifier(cose.AlgorithmEdDSA, key.Public())
	fleet.Must(err)
	id := key.PublicKey().ID()
	for kind, object := range map[string][]byte{"seal": sealed.Seal, "declaration": declaration, "approval": approval} {
		var message cose.Sign1Message
		var claims map[int]any
		fleet.Must(message.UnmarshalCBOR(object))
		if err := errors.Join(message.Verify(nil, verifier), cbor.Unmarshal(message.Payload, &claims)); err != nil {
			t.Fatalf("%s: %v", kind, err)
		}
		header := message.Headers.Protected
		kid, _ := header[cose.HeaderLabelKeyID].([]byte)
		if !bytes.Equal(kid, id[:]) || header[cose.HeaderLabelType] != typeOf(kind) {
			t.Errorf("%s: the header is %v", kind, header)
		}
		if claims[2] != "text/quote" || claims[4] != uint64(expires.Unix()) {
			t.Errorf("%s: the subject is %v, and the expiry %v", kind, claims[2], claims[4])
		}
		message.Payload[len(message.Payload)-1] ^= 1
		if err := message.Verify(nil, verifier); !errors.Is(err, cose.ErrVerification) {
			t.Errorf("%s with changed claims: %v", kind, err)
		}
	}
}

// ed25519Signer names algorithm -19, which go-cose has no signer for. The
// signatures are those of -8.
type ed25519Signer struct{ cose.Signer }

func (ed25519Signer) Algorithm() cose.Algorithm { return -19 }

func signers(fleet *testfleet.Fleet, key crypto.Signer) []cose.Signer {
	signer, err := cose.NewSigner(cose.AlgorithmEdDSA, key)
	fleet.Must(err)
	return []cose.Signer{signer, ed25519Signer{signer}}
}

func TestWeVerifyWhatGoCOSESigns(t *testing.T) {
	fleet := testfleet.New(t)
	key := fleet.Add(trust.Key{Name: "web", Role: trust.Adapter, Tools: []string{"web/*"}, Floor: lattice.Bottom()})
	verifier, err := verify.New(fleet, verify.WithClock(fleet.Now))
	fleet.Must(err)
	deterministic, err := cbor.CoreDetEncOptions().EncMode()
	fleet.Must(err)
	id, nonce, content := key.PublicKey().ID(), envelope.NewNonce(), []byte("hello")
	claims, err := deterministic.Marshal(map[int]any{
		2: "web/fetch", 4: fleet.Now().Unix() + 300, 6: fleet.Now().Unix(), 7: [16]byte{1}, 10: nonce,
		-65537: []any{[]any{[]any{[]string{"web"}, []string{"alice"}}, "text/plain", sha256.Sum256(content)}},
	})
	fleet.Must(err)

	for _, signer := range signers(fleet, key) {
		header := cose.ProtectedHeader{
			cose.HeaderLabelAlgorithm: signer.Algorithm(), cose.HeaderLabelKeyID: id[:],
			cose.HeaderLabelType: typeOf("seal"),
		}
		seal, err := cose.Sign1(rand.Reader, signer, cose.Headers{Protected: header}, claims, nil)
		fleet.Must(err)
		sealed, err := cbor.Marshal(frame{Version: "labelseal/1", Seal: seal, Contents: [][]byte{content}})
		fleet.Must(err)
		result, err := verifier.Verify(t.Context(), sealed, verify.Call{Tool: "web/fetch", Nonce: nonce})
		if err != nil || result.Label().String() != `{web} for ["alice"]` ||
			!bytes.Equal(result.Parts()[0].Content(), content) {
			t.Errorf("algorithm %d: %v, %v", signer.Algorithm(), result.Label(), err)
		}
	}
}
