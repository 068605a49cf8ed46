package envelope_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

// checkCanonical encodes u again, with a general CBOR library and from the
// specification, and wants the bytes that u was parsed from.
func checkCanonical(t rapid.TB, data []byte, u envelope.Unverified) {
	t.Helper()
	mode, err := cbor.CoreDetEncOptions().EncMode()
	encode := func(value any) []byte {
		encoded, encodeErr := mode.Marshal(value)
		err = errors.Join(err, encodeErr)
		return encoded
	}
	var parts []any
	for _, claim := range u.Claims {
		parts = append(parts, []any{wireForm(claim.Label), claim.ContentType, claim.Digest[:]})
	}
	claims := map[int]any{2: u.Tool, 4: u.Expires.Unix(), 6: u.Issued.Unix(), 7: u.ID[:], -65537: parts}
	optional := func(key int, present bool, value any) {
		if present {
			claims[key] = value
		}
	}
	optional(10, len(u.Nonce) != 0, u.Nonce)
	optional(-65538, !u.Request.IsZero(), u.Request[:])
	optional(-65539, u.Revision != "", u.Revision)
	optional(-65540, u.Status != nil, u.Status)
	optional(-65541, len(u.Inputs) != 0, []any{u.Declaration, u.Inputs})
	optional(-65542, len(u.Notes) != 0, u.Notes)
	for _, algorithm := range []int{-8, -19} {
		protected := encode(map[int]any{1: algorithm, 4: u.KeyID[:], 16: "application/vnd.labelseal.seal+cwt"})
		seal := encode(cbor.Tag{Number: 18, Content: []any{protected, map[int]int{}, encode(claims), u.Signature}})
		if bytes.Equal(encode([]any{"labelseal/1", seal, u.Contents}), data) &&
			bytes.Equal(encode([]any{"Signature1", protected, []byte{}, encode(claims)}), u.Signed) {
			return
		}
	}
	t.Fatalf("accepted bytes that are not the encoding of what they were read as (%v): %x", err, data)
}

func wireForm(label lattice.Label) any {
	taints, stated := label.Taints()
	readers, public := label.Readers()
	switch {
	case !stated:
		return "TOP"
	case public:
		return []any{taints, true}
	}
	return []any{taints, readers}
}

func checkInspect(t rapid.TB, data []byte) {
	t.Helper()
	u, err := envelope.Inspect(data)
	if err == nil {
		checkCanonical(t, data, u)
		return
	}
	classes := 0
	for _, class := range []error{
		envelope.ErrAbsent, envelope.ErrUnsupported, envelope.ErrMalformed, envelope.ErrTooLarge,
	} {
		if errors.Is(err, class) {
			classes++
		}
	}
	if classes != 1 || u.Claims != nil {
		t.Fatalf("%v is of %d classes, and came with the claims %v", err, classes, u.Claims)
	}
}

// everyClaim returns an envelope that leaves nothing out.
func everyClaim(t testing.TB) []byte {
	header := envelope.Header{
		Tool: "web/fetch", Nonce: envelope.NewNonce(), Request: envelope.DigestOf(nil), Status: new(-32601),
		Notes: map[string]string{"b": "1", "aa": ""}, Declaration: []byte{1}, Inputs: []envelope.Digest{{1}},
	}
	private := envelope.Part{Label: lattice.Must(lattice.Must(lattice.New("a", "b")).OnlyFor("c", "d"))}
	sealed, err := newSealer(t, envelope.WithRevision("1")).Seal(header, hello, private, envelope.Part{})
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func TestWhateverIsAcceptedEncodesToTheSameBytes(t *testing.T) {
	sealed := everyClaim(t)
	for at, original := range sealed {
		for _, b := range []byte{
			original + 1, original - 1, original ^ 0x20, 0x00, 0x40, 0x60, 0x80, 0xa0, 0xf4, 0xf5, 0xf6,
		} {
			sealed[at] = b
			checkInspect(t, sealed)
		}
		sealed[at] = original
	}
	rapid.Check(t, func(t *rapid.T) {
		changed := bytes.Clone(sealed)
		copy(changed[rapid.IntRange(0, len(sealed)-1).Draw(t, "at"):],
			rapid.SliceOfN(rapid.Byte(), 1, 4).Draw(t, "bytes"))
		checkInspect(t, changed)
	})
}

func FuzzInspect(f *testing.F) {
	f.Add(everyClaim(f))
	f.Add(seal(f, fetch, hello))
	f.Add([]byte("<html>"))
	f.Fuzz(func(t *testing.T, data []byte) { checkInspect(t, data) })
}

func TestAMangledEnvelopeGetsAHint(t *testing.T) {
	sealed := seal(t, fetch, hello)
	asText := strings.ToValidUTF8(string(sealed), "\ufffd")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(asText)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		data, hint string
		class      error
	}{
		{base64.StdEncoding.EncodeToString(sealed), "base64", envelope.ErrAbsent},
		{`"` + base64.RawURLEncoding.EncodeToString(sealed) + `"`, "base64", envelope.ErrAbsent},
		{hex.EncodeToString(sealed), "hexadecimal", envelope.ErrAbsent},
		{strings.ToUpper(hex.EncodeToString(sealed)), "hexadecimal", envelope.ErrAbsent},
		{asText, "as text", envelope.ErrAbsent},
		{"\ufeff" + string(sealed), "as text", envelope.ErrAbsent},
		{utf16, "UTF-16", envelope.ErrAbsent},
		{string(sealed) + "\r\n", "newline", envelope.ErrMalformed},
		{string(sealed[:100]), "cut short", envelope.ErrMalformed},
	} {
		_, err := envelope.Inspect([]byte(c.data))
		if !errors.Is(err, c.class) || !strings.Contains(err.Error(), c.hint) {
			t.Errorf("%.20q: got %v, want %v and a word of %s", c.data, err, c.class, c.hint)
		}
	}
}

func TestAClaimedSizeIsRefusedBeforeItIsAllocated(t *testing.T) {
	const start, huge = "\x83\x6blabelseal/1", "\x7f\xff\xff\xff\xff\xff\xff\xff"
	for data, want := range map[string]error{
		start + "\x5a\x00\x04\x00\x01": envelope.ErrTooLarge,
		start + "\x5a\x00\x04\x00\x00": envelope.ErrMalformed,
		start + "\x5b" + huge:          envelope.ErrTooLarge,
		start + "\x41a\x99\x04\x01":    envelope.ErrTooLarge,
		start + "\x41a\x99\x04\x00":    envelope.ErrMalformed,
		start + "\x41a\x9b" + huge:     envelope.ErrTooLarge,
		start + "\x41a\x81\x5b" + huge: envelope.ErrMalformed,
	} {
		var err error
		used := allocated(func() { _, err = envelope.Inspect([]byte(data)) })
		if !errors.Is(err, want) || used > 128<<10 {
			t.Errorf("%x: allocated %d bytes, %v; want %v", data, used, err, want)
		}
	}
}
