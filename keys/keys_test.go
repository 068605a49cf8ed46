package keys_test

import (
	"bytes"
	"crypto"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"filippo.io/edwards25519"
	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/keys"
)

// smallOrder returns the eight points whose order divides eight. Multiplying by
// the group's prime order leaves only a point's small part.
func smallOrder() (points [][]byte) {
	one := must(edwards25519.NewScalar().SetCanonicalBytes(append([]byte{1}, make([]byte, 31)...)))
	orderLessOne := edwards25519.NewScalar().Negate(one)
	for y := byte(2); len(points) < 8; y++ {
		point, err := new(edwards25519.Point).SetBytes(append([]byte{y}, make([]byte, 31)...))
		if err != nil {
			continue
		}
		small := point.Add(point, new(edwards25519.Point).ScalarMult(orderLessOne, point)).Bytes()
		if !slices.ContainsFunc(points, func(seen []byte) bool { return bytes.Equal(seen, small) }) {
			points = append(points, small)
		}
	}
	return points
}

func TestWeakKeysEnterByNoPath(t *testing.T) {
	offCurve := append([]byte{2}, make([]byte, 31)...)
	notReduced := slices.Concat([]byte{0xf0}, bytes.Repeat([]byte{0xff}, 30), []byte{0x7f}) // y = p + 3
	for _, x := range append(smallOrder(), nil, public[:31], append(slices.Clone(public), 0), offCurve, notReduced) {
		_, err := keys.NewPublicKey(ed25519.PublicKey(x))
		wantRefusal(t, err, nil, "")
		for _, file := range [][]byte{publicJWK(x), spki(x), authorizedKey(x)} {
			_, err := keys.ParsePublic(file)
			wantRefusal(t, err, nil, "")
		}
		key := must(keys.NewPublicKey(public))
		if wantRefusal(t, key.UnmarshalJSON(publicJWK(x)), nil, ""); !key.IsZero() {
			t.Errorf("%x: the old key stayed", x)
		}
	}
}

func TestZeroValuesSignAndVerifyNothing(t *testing.T) {
	// Under the all-zero point, this passes for about one message in four.
	forged := append([]byte{1}, make([]byte, 63)...)
	for message := range byte(64) {
		if (keys.PublicKey{}).Verify([]byte{message}, forged) {
			t.Fatal("the zero key verified a signature")
		}
	}
	if _, err := (keys.PublicKey{}).MarshalJSON(); err == nil {
		t.Error("the zero key was written out")
	}
	for _, signer := range []crypto.Signer{
		(*keys.PrivateKey)(nil), &keys.PrivateKey{}, (*keys.File)(nil), &keys.File{},
	} {
		_, publicErr := keys.NewPublicKey(signer.Public())
		if _, err := signer.Sign(nil, nil, crypto.Hash(0)); err == nil || publicErr == nil {
			t.Errorf("%T: %v; %v", signer, err, publicErr)
		}
	}
}

func TestAPrivateKeyNeverPrints(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "key", privateForms["JWK"])
	key := must(keys.Load("key"))
	var out bytes.Buffer
	for _, value := range []any{key, *key, struct{ hidden keys.PrivateKey }{*key}, must(keys.Follow("key"))} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb, value)
		}
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", value)
		out.Write(must(stdjson.Marshal(value)))
	}
	seed := secret.Seed()[:6]
	for _, spelling := range []string{
		string(seed), b64(seed), hex.EncodeToString(seed), strings.Trim(fmt.Sprintf("%d", seed), "[]"),
		fmt.Sprintf("%#x, %#x, %#x", seed[0], seed[1], seed[2]),
	} {
		if strings.Contains(out.String(), spelling) {
			t.Errorf("the secret shows as %q", spelling)
		}
	}
	if !strings.Contains(out.String(), "private key "+key.PublicKey().String()) {
		t.Error("the id does not show")
	}
}

func TestSaveNeverOverwrites(t *testing.T) {
	t.Chdir(t.TempDir())
	key, other := must(keys.Generate()), must(keys.Generate())
	if path := must(key.Save("web.jwk")); path != "web.pub.jwk" || must(keys.LoadPublic(path)) != key.PublicKey() {
		t.Errorf("the public half went to %s", path)
	}
	if mode := must(os.Stat("web.jwk")).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("mode %s", mode)
	}
	for _, path := range []string{"web.jwk", "web"} {
		if _, err := other.Save(path); !errors.Is(err, os.ErrExist) {
			t.Errorf("%s: %v", path, err)
		}
	}
	if len(must(os.ReadDir("."))) != 2 ||
		must(keys.Load("web.jwk")).PublicKey() != must(keys.LoadPublic("web.pub.jwk")) {
		t.Error("a refused Save changed the folder")
	}
}

func TestParseID(t *testing.T) {
	id := keys.ID{0xfb, 0xe0}
	if text := id.String(); !strings.HasPrefix(text, "--") || must(keys.ParseID(" "+text+"\r\n")) != id {
		t.Errorf("%s does not come back", text)
	}
	for _, text := range []string{
		"", "web", id.String()[1:], id.String() + "A", id.String() + "=", id.String()[:42] + "B",
	} {
		_, err := keys.ParseID(text)
		wantRefusal(t, err, nil, "not a key id")
	}
}
