package envelope_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ed25519"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

var (
	adapterKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	fetch      = envelope.Header{Tool: "web/fetch"}
	hello      = envelope.Part{Label: testfleet.Tainted("web"), ContentType: "text/plain", Content: []byte("hello")}
)

func newSealer(t testfleet.T, options ...envelope.Option) *envelope.Sealer {
	t.Helper()
	sealer, err := envelope.NewSealer(adapterKey, options...)
	if err != nil {
		t.Fatal(err)
	}
	return sealer
}

func seal(t testfleet.T, header envelope.Header, parts ...envelope.Part) []byte {
	t.Helper()
	sealed, err := newSealer(t).Seal(header, parts...)
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

var anyPart = rapid.Custom(func(t *rapid.T) envelope.Part {
	part := envelope.Part{
		ContentType: rapid.StringN(1, -1, 256).Draw(t, "type"),
		Content:     make([]byte, rapid.SampledFrom([]int{0, 1, 23, 24, 255, 256, 65535, 65536}).Draw(t, "size")),
	}
	if rapid.Bool().Draw(t, "stated") {
		taints := rapid.SliceOfN(rapid.StringMatching(`[a-z][a-z:]{0,30}`), 0, 30).Draw(t, "taints")
		part.Label = testfleet.Tainted(taints...)
	}
	if rapid.Bool().Draw(t, "private") {
		readers := rapid.SliceOfN(rapid.StringMatching(`[a-zA-Zé@ ]{1,30}`), 0, 3).Draw(t, "readers")
		part.Label = lattice.Must(part.Label.OnlyFor(readers...))
	}
	return part
})

var anyHeader = rapid.Custom(func(t *rapid.T) envelope.Header {
	h := envelope.Header{
		Tool:   rapid.StringMatching(`[A-Za-z/]{1,40}`).Draw(t, "tool"),
		Status: rapid.Ptr(rapid.Int(), true).Draw(t, "status"),
	}
	if rapid.Bool().Draw(t, "bound") {
		h.Nonce = rapid.SliceOfN(rapid.Byte(), 16, 64).Draw(t, "nonce")
		h.Request = envelope.DigestOf(h.Nonce)
	}
	if rapid.Bool().Draw(t, "noted") {
		h.Notes = rapid.MapOfN(rapid.String(), rapid.String(), 1, 5).Draw(t, "notes")
	}
	if rapid.Bool().Draw(t, "sanitized") {
		h.Declaration, h.Inputs = []byte("opaque"), []envelope.Digest{{2}, {1}}
	}
	return h
})

func TestInspectReturnsWhatWasSealed(t *testing.T) {
	issued := time.Unix(1800000000, 0)
	sealer := newSealer(t, envelope.WithRevision("1.4.2"), envelope.WithTTL(time.Hour),
		envelope.WithClock(func() time.Time { return issued }))
	rapid.Check(t, func(t *rapid.T) {
		header, parts := anyHeader.Draw(t, "header"), rapid.SliceOfN(anyPart, 1, 3).Draw(t, "parts")
		var sealed bytes.Buffer
		if err := sealer.SealTo(&sealed, header, parts...); err != nil {
			t.Fatal(err)
		}
		u, err := envelope.Inspect(sealed.Bytes())
		if err != nil || !reflect.DeepEqual(u.Header, header) || len(u.Claims) != len(parts) {
			t.Fatalf("got %+v, %v", u.Header, err)
		}
		if u.Revision != "1.4.2" || !u.Issued.Equal(issued) || !u.Expires.Equal(issued.Add(time.Hour)) {
			t.Errorf("revision %q, from %v to %v", u.Revision, u.Issued, u.Expires)
		}
		for i, part := range parts {
			want := envelope.PartClaim{
				Label: part.Label, ContentType: part.ContentType, Digest: envelope.DigestOf(part.Content),
			}
			if u.Claims[i] != want || !bytes.Equal(u.Contents[i], part.Content) {
				t.Errorf("part %d came back as %+v", i, u.Claims[i])
			}
		}
		checkCanonical(t, sealed.Bytes(), u)
	})
}

func TestTheZeroPartIsSignedAsTop(t *testing.T) {
	u, err := envelope.Inspect(seal(t, fetch, envelope.Part{}))
	if err != nil || !u.Claims[0].Label.IsTop() || u.Claims[0].ContentType != "application/octet-stream" {
		t.Errorf("got %+v, %v", u.Claims, err)
	}
}

func TestSealerRefusesWhatAVerifierWould(t *testing.T) {
	type draft struct {
		envelope.Header
		parts []envelope.Part
	}
	manyNotes := map[string]string{}
	for i := range 1025 {
		manyNotes[fmt.Sprint(i)] = ""
	}
	for want, faults := range map[error]map[string]func(*draft){
		envelope.ErrMalformed: {
			"no tool":           func(d *draft) { d.Tool = "" },
			"pattern as tool":   func(d *draft) { d.Tool = "web/*" },
			"short nonce":       func(d *draft) { d.Nonce = make([]byte, 15) },
			"long nonce":        func(d *draft) { d.Nonce = make([]byte, 65) },
			"no parts":          func(d *draft) { d.parts = nil },
			"long content type": func(d *draft) { d.parts[0].ContentType = strings.Repeat("a", 257) },
			"binary type":       func(d *draft) { d.parts[0].ContentType = "\xff" },
			"binary note":       func(d *draft) { d.Notes = map[string]string{"a": "\xff"} },
			"1025 notes":        func(d *draft) { d.Notes = manyNotes },
			"declaration alone": func(d *draft) { d.Declaration = []byte{1} },
			"inputs alone":      func(d *draft) { d.Inputs = []envelope.Digest{{1}} },
			"1025 inputs":       func(d *draft) { d.Declaration, d.Inputs = []byte{1}, make([]envelope.Digest, 1025) },
		},
		envelope.ErrTooLarge: {
			"1025 parts": func(d *draft) { d.parts = make([]envelope.Part, 1025) },
			"large seal": func(d *draft) { d.Notes = map[string]string{"a": strings.Repeat("a", 256<<10)} },
			"64 GiB": func(d *draft) {
				d.parts = slices.Repeat([]envelope.Part{{Content: make([]byte, 64<<20)}}, 1024)
			},
		},
	} {
		for name, fault := range faults {
			d := draft{fetch, []envelope.Part{hello}}
			fault(&d)
			var out bytes.Buffer
			if err := newSealer(t).SealTo(&out, d.Header, d.parts...); !errors.Is(err, want) || out.Len() != 0 {
				t.Errorf("%s: wrote %d bytes, %v; want %v", name, out.Len(), err, want)
			}
		}
	}
}

func TestLimitsAreInclusive(t *testing.T) {
	if u, err := envelope.Inspect(seal(t, fetch, make([]envelope.Part, envelope.MaxParts)...)); err != nil ||
		len(u.Contents) != 1024 {
		t.Errorf("1024 parts: %v", err)
	}
	size := len(seal(t, fetch, hello))
	if _, err := newSealer(t, envelope.WithMaxBytes(size)).Seal(fetch, hello); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	tight := newSealer(t, envelope.WithMaxBytes(size-1))
	if sealed, err := tight.Seal(fetch, hello); !errors.Is(err, envelope.ErrTooLarge) || sealed != nil {
		t.Errorf("past the limit: %v", err)
	}
}

func TestNewSealerRefusesBadSetUp(t *testing.T) {
	for name, option := range map[string]envelope.Option{
		"no life": envelope.WithTTL(0), "no size": envelope.WithMaxBytes(0), "no clock": envelope.WithClock(nil),
		"long revision": envelope.WithRevision(strings.Repeat("1", 257)),
	} {
		if _, err := envelope.NewSealer(adapterKey, option); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	for _, signer := range []crypto.Signer{nil, (*keys.PrivateKey)(nil), new(keys.PrivateKey), p256} {
		if _, err := envelope.NewSealer(signer); !errors.Is(err, keys.ErrInvalid) {
			t.Errorf("%T: %v", signer, err)
		}
	}
	for _, sealer := range []*envelope.Sealer{nil, {}} {
		if _, err := sealer.Seal(fetch, hello); err == nil {
			t.Error("a zero Sealer sealed")
		}
	}
}

func TestSealToReportsAFailedWrite(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := newSealer(t).SealTo(writer, fetch, hello); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// allocated returns the bytes that work takes from the heap.
func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestContentIsNotCopied(t *testing.T) {
	large := envelope.Part{Content: make([]byte, 8<<20)}
	sealer, sealed := newSealer(t), seal(t, fetch, large)
	var err error
	used := allocated(func() {
		_, err = envelope.Inspect(sealed)
		err = errors.Join(err, sealer.SealTo(io.Discard, fetch, large))
	})
	if err != nil || used > 1<<20 {
		t.Errorf("allocated %d bytes, %v", used, err)
	}
}
