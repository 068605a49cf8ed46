package envelope

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

// The key of RFC 8037, appendix A.1.
const exampleKey = `{"kty":"OKP","crv":"Ed25519","d":"nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}`

var exampleEnvelope = strings.Join([]string{
	"83", "6b6c6162656c7365616c2f31", // ["labelseal/1",
	"59010b", "d284", // a seal of 267 bytes: 18([
	"584b", "a3", "0127", // protected {1: -8,
	"04582090facafea9b1556698540f70c0117a22ea37bd5cf3ed3c47093c1707282b4b89",     // 4: kid,
	"1078226170706c69636174696f6e2f766e642e6c6162656c7365616c2e7365616c2b637774", // 16: type},
	"a0",                                   // {},
	"5877", "a6", "02697765622f6665746368", // claims {2: "web/fetch",
	"041a6b49d32c", "061a6b49d200", // 4: 1800000300, 6: 1800000000,
	"0750000102030405060708090a0b0c0d0e0f", // 7: id,
	"0a50101112131415161718191a1b1c1d1e1f", // 10: nonce,
	"3a00010000", "8183", "828163776562f5", // -65537: [[[["web"], true],
	"6a746578742f706c61696e", // "text/plain",
	"58202cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824", // digest]]},
	"58406f5fd363b5953d77fb2ced337ff0840bccc93b07ebe603b92d579f413789909d",
	"31a465531a171d1054e1dcf367e5a47ce0e9f1f764c86394088cbc486e6fbd05", // signature]),
	"814568656c6c6f", // ['hello']]
}, "")

func TestSealReproducesTheSpecifiedExample(t *testing.T) {
	key, err := keys.Parse([]byte(exampleKey))
	if err != nil {
		t.Fatal(err)
	}
	sealer, err := NewSealer(key, WithClock(func() time.Time { return time.Unix(1800000000, 0) }))
	if err != nil {
		t.Fatal(err)
	}
	sealer.newID = func() ID { return ID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} }
	nonce := []byte{16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31}

	sealed, err := sealer.Seal(Header{Tool: "web/fetch", Nonce: nonce},
		Part{Label: lattice.Must(lattice.New("web")), ContentType: "text/plain", Content: []byte("hello")})
	if got := hex.EncodeToString(sealed); err != nil || got != exampleEnvelope {
		t.Fatalf("Seal: %v\n got %s\nwant %s", err, got, exampleEnvelope)
	}
}
