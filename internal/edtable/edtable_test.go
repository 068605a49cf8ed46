package edtable

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"filippo.io/edwards25519"
	"golang.org/x/crypto/ed25519"
)

// A referee compares us with the standard library. It keeps its last table.
type referee struct{ key *Key }

// verdict fails the test unless both agree, and returns what they say.
func (r *referee) verdict(t *testing.T, public, message, signature []byte) bool {
	t.Helper()
	if r.key == nil || !bytes.Equal(r.key.public[:], public) {
		r.key, _ = New(public) // nil if it is not a point
	}
	got := r.key != nil && r.key.Verify(message, signature)
	if want := len(public) == ed25519.PublicKeySize && ed25519.Verify(public, message, signature); got != want {
		t.Fatalf("valid is %v, and crypto/ed25519 says %v\nkey       %x\nmessage   %x\nsignature %x",
			got, want, public, message, signature)
	}
	return got
}

func TestEdgeCasesAgreeWithTheStandardLibrary(t *testing.T) {
	var r referee
	accepted, refused := map[string]int{}, map[string]int{}
	cases := edgeCases(8)
	for _, c := range cases {
		if r.verdict(t, c.public, c.message, c.signature) {
			accepted[c.family]++
		} else {
			refused[c.family]++
		}
	}
	t.Logf("%d cases", len(cases))

	// Agreement would say little if both refused everything.
	for family, want := range map[string]struct{ accepts, refuses bool }{
		"ordinary key, ordinary R":         {accepts: true},
		"ordinary key, mixed-order R":      {refuses: true},
		"ordinary key, non-canonical R":    {refuses: true},
		"small-order key, non-canonical R": {refuses: true},
		"non-canonical S":                  {refuses: true},
		"ordinary key, small-order R":      {accepts: true, refuses: true},
		"mixed-order key, ordinary R":      {accepts: true, refuses: true},
		"mixed-order key, mixed-order R":   {accepts: true, refuses: true},
		"small-order key, small-order R":   {accepts: true, refuses: true},
		"non-canonical key, ordinary R":    {accepts: true, refuses: true},
	} {
		if accepted[family] > 0 != want.accepts || refused[family] > 0 != want.refuses {
			t.Errorf("%s: %d accepted and %d refused, want %+v", family, accepted[family], refused[family], want)
		}
	}
}

func TestAlteredSignaturesAreRefused(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public, message := private.Public().(ed25519.PublicKey), []byte("message")
	signature := ed25519.Sign(private, message)
	altered := [][]byte{nil, signature[:32], signature[:63], slices.Concat(signature, []byte{0})}
	for bit := range 8 * len(signature) {
		flipped := slices.Clone(signature)
		flipped[bit/8] ^= 1 << (bit % 8)
		altered = append(altered, flipped)
	}
	var r referee
	if !r.verdict(t, public, message, signature) {
		t.Fatal("the signature itself is refused")
	}
	for _, signature := range altered {
		if r.verdict(t, public, message, signature) {
			t.Errorf("accepted %x", signature)
		}
	}
}

func TestNewRefusesWhatIsNotAPoint(t *testing.T) {
	for _, public := range [][]byte{nil, make([]byte, 31), make([]byte, 33), littleEndian(big.NewInt(2))} {
		if _, err := New(public); err == nil {
			t.Errorf("New(%x) succeeded", public)
		}
	}
}

// A hash cannot be steered to the awkward digits, so this sets them directly:
// each byte in each place, alone and at the end of a run that carries.
func TestEveryDigitInEveryPlace(t *testing.T) {
	p := new(edwards25519.Point).ScalarBaseMult(hashToScalar([]byte("point")))
	p.Add(p, smallOrder()[1])
	multiples, zero := newTable(p), edwards25519.NewScalar()
	scalars := []*edwards25519.Scalar{minusOne()}
	for place := range 32 {
		for digit := range 256 {
			for _, below := range []byte{0x00, 0xff} {
				n := make([]byte, 32)
				copy(n, append(bytes.Repeat([]byte{below}, place), byte(digit)))
				if scalar, err := edwards25519.NewScalar().SetCanonicalBytes(n); err == nil {
					scalars = append(scalars, scalar)
				}
			}
		}
	}
	for _, n := range scalars {
		got := edwards25519.NewIdentityPoint()
		multiples.addMultiple(got, n)
		if got.Equal(new(edwards25519.Point).VarTimeDoubleScalarBaseMult(n, p, zero)) != 1 {
			t.Fatalf("wrong multiple for %x", n.Bytes())
		}
	}
}

func TestTableHasTheDocumentedSize(t *testing.T) {
	if size := unsafe.Sizeof(table{}); size != 640<<10 {
		t.Errorf("a table has %d bytes", size)
	}
}

// The file is crypto/ed25519's testdata. A line is private:public:message:signature+message:
func TestGoVectors(t *testing.T) {
	dir := os.Getenv("LABELSEAL_VECTORS")
	if dir == "" {
		t.Skip("LABELSEAL_VECTORS is not set")
	}
	compressed := must(os.ReadFile(filepath.Join(dir, "go-ed25519", "sign.input.gz")))
	lines := bufio.NewScanner(must(gzip.NewReader(bytes.NewReader(compressed))))
	var r referee
	count := 0
	for lines.Scan() {
		count++
		fields := strings.Split(lines.Text(), ":")
		public, message := must(hex.DecodeString(fields[1])), must(hex.DecodeString(fields[2]))
		signature := must(hex.DecodeString(fields[3]))[:ed25519.SignatureSize]
		if !r.verdict(t, public, message, signature) || r.verdict(t, public, append(message, 0), signature) {
			t.Errorf("line %d: want the message accepted, and a longer one refused", count)
		}
	}
	if lines.Err() != nil || count == 0 {
		t.Fatalf("read %d vectors: %v", count, lines.Err())
	}
	t.Logf("%d vectors", count)
}

func FuzzVerify(f *testing.F) {
	seeded := map[string]int{}
	for _, c := range edgeCases(1) {
		if seeded[c.family]++; seeded[c.family] <= 4 {
			f.Add(c.public, c.message, c.signature)
		}
	}
	keys, nonces := spellings("key"), spellings("nonce")
	f.Fuzz(func(t *testing.T, public, message, signature []byte) {
		var r referee
		r.verdict(t, public, message, signature)

		// Mutation alone never finds a valid signature, so the input also
		// picks a kind of key and of R, with which the message is signed.
		if len(signature) < 2 {
			return
		}
		a, nonce := keys[int(signature[0])%len(keys)], nonces[int(signature[1])%len(nonces)]
		s := edwards25519.NewScalar().MultiplyAdd(hashToScalar(nonce.encoded, a.encoded, message),
			a.scalar, nonce.scalar)
		r.verdict(t, a.encoded, message, slices.Concat(nonce.encoded, s.Bytes()))
	})
}

func BenchmarkNew(b *testing.B) {
	public := edwards25519.NewGeneratorPoint().Bytes()
	for b.Loop() {
		must(New(public))
	}
}
