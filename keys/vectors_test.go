package keys_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/keys"
)

func vectors(t *testing.T, name string) []byte {
	dir := os.Getenv("LABELSEAL_VECTORS")
	if dir == "" {
		t.Skip("LABELSEAL_VECTORS is not set")
	}
	return must(os.ReadFile(filepath.Join(dir, name)))
}

func TestRFC8037(t *testing.T) {
	var example struct {
		JWK        jsontext.Value `json:"private_jwk"`
		Thumbprint string         `json:"thumbprint_sha256"`
		JWS        string         `json:"jws"`
	}
	if err := json.Unmarshal(vectors(t, "rfc8037/appendix_a.json"), &example); err != nil {
		t.Fatal(err)
	}
	key := must(keys.Parse(example.JWK))
	if id := key.PublicKey().ID().String(); id != example.Thumbprint {
		t.Errorf("id %s, want %s", id, example.Thumbprint)
	}
	signed := example.JWS[:strings.LastIndex(example.JWS, ".")]
	if jws := signed + "." + b64(must(key.Sign(nil, []byte(signed), crypto.Hash(0)))); jws != example.JWS {
		t.Errorf("signed %s, want %s", jws, example.JWS)
	}
}

// A line is seed+public:public:message:signature+message:
func TestGoSignatureVectors(t *testing.T) {
	lines := bufio.NewScanner(must(gzip.NewReader(bytes.NewReader(vectors(t, "go-ed25519/sign.input.gz")))))
	count := 0
	for ; lines.Scan(); count++ {
		field := func(i int) []byte { return must(hex.DecodeString(strings.Split(lines.Text(), ":")[i])) }
		key := must(keys.Parse(fmt.Appendf(nil, `{"kty":"OKP","crv":"Ed25519","d":%q,"x":%q}`,
			b64(field(0)[:32]), b64(field(1)))))
		signature := must(key.Sign(nil, field(2), crypto.Hash(0)))
		if !bytes.Equal(signature, field(3)[:64]) || !key.PublicKey().Verify(field(2), signature) ||
			key.PublicKey().Verify(append(field(2), 0), signature) {
			t.Errorf("line %d", count+1)
		}
	}
	if lines.Err() != nil || count == 0 {
		t.Fatalf("read %d vectors: %v", count, lines.Err())
	}
}
