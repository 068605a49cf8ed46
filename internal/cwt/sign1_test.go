package cwt

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/keys"
)

var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func signed(t testing.TB, typ Type, claims []byte) []byte {
	t.Helper()
	object, err := Sign(testKey, typ, claims)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestNoKindOfObjectStandsForAnother(t *testing.T) {
	types := []Type{Seal, Declaration, Approval}
	for _, made := range types {
		for _, wanted := range types {
			_, err := Parse(signed(t, made, []byte{0xa0}), wanted)
			if errors.Is(err, ErrMalformed) == (made == wanted) {
				t.Errorf("%s read as %s: %v", made, wanted, err)
			}
		}
	}
}

func TestSizeLimitIsExact(t *testing.T) {
	overhead := len(signed(t, Seal, make([]byte, 1<<17))) - 1<<17
	largest := signed(t, Seal, make([]byte, MaxBytes-overhead))
	if _, err := Parse(largest, Seal); err != nil || len(largest) != MaxBytes {
		t.Errorf("%d bytes: %v", len(largest), err)
	}
	if _, err := Parse(append(largest, 0), Seal); !errors.Is(err, ErrTooLarge) {
		t.Errorf("Parse: %v", err)
	}
	if _, err := Sign(testKey, Seal, make([]byte, MaxBytes-overhead+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("Sign: %v", err)
	}
}

// The example is outside our profile, so it checks the signed bytes and the
// signature, and must itself be refused.
func TestCOSEWorkingGroupExample(t *testing.T) {
	dir := os.Getenv("LABELSEAL_VECTORS")
	if dir == "" {
		t.Skip("LABELSEAL_VECTORS is not set")
	}
	var example struct {
		Input struct {
			Sign0 struct {
				Key struct {
					X string `json:"x_hex"`
				} `json:"key"`
			} `json:"sign0"`
		} `json:"input"`
		Intermediates map[string]string `json:"intermediates"`
		Output        map[string]string `json:"output"`
	}
	data, err := os.ReadFile(filepath.Join(dir, "cose-wg-examples", "eddsa-sig-01.json"))
	if err = errors.Join(err, json.Unmarshal(data, &example)); err != nil {
		t.Fatal(err)
	}
	object := unhex(t, example.Output["cbor"])
	var fields []any
	if err := cbor.Unmarshal(object, &fields); err != nil {
		t.Fatal(err)
	}
	toBeSigned := Sign1{protected: fields[0].([]byte), Claims: fields[2].([]byte)}.Signed()
	if want := unhex(t, example.Intermediates["ToBeSign_hex"]); !bytes.Equal(toBeSigned, want) {
		t.Errorf("signed bytes %x, want %x", toBeSigned, want)
	}
	key, err := keys.NewPublicKey(ed25519.PublicKey(unhex(t, example.Input.Sign0.Key.X)))
	if err != nil || !key.Verify(toBeSigned, fields[3].([]byte)) {
		t.Errorf("the signature does not verify: %v", err)
	}
	if _, err := Parse(object, Seal); !errors.Is(err, ErrMalformed) {
		t.Errorf("Parse: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	genuine := signed(f, Seal, []byte{0xa1, 2, 0x61, 'x'})
	f.Add(genuine)
	f.Add(signed(f, Approval, nil))
	f.Add(bytes.Replace(genuine, []byte{0xa3, 1, 0x27}, []byte{0xa3, 1, 0x32}, 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		object, err := Parse(data, Seal)
		if err != nil {
			if !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrUnsupported) && !errors.Is(err, ErrTooLarge) {
				t.Fatalf("an error with no class: %v", err)
			}
			return
		}
		again, err := cbor.Marshal(cbor.Tag{
			Number: 18, Content: []any{object.protected, map[int]int{}, object.Claims, object.Signature},
		})
		if err != nil || !bytes.Equal(again, data) {
			t.Fatalf("accepted %x, which a general encoder writes as %x (%v)", data, again, err)
		}
		public := testKey.Public().(ed25519.PublicKey)
		if ed25519.Verify(public, object.Signed(), object.Signature) != bytes.Equal(data, genuine) {
			t.Fatalf("the signature's verdict on %x is wrong", data)
		}
	})
}
