package envelope

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/labelseal/labelseal/lattice"
)

var someDigest = "\x58\x20" + strings.Repeat("d", 32)

func onePartLabelled(label string) string { return "\x81\x83" + label + "\x61t" + someDigest }

// otherPartEncodings are near misses, which a lenient decoder would take.
var otherPartEncodings = map[string]string{
	"null":               "\xf6",
	"no parts":           "\x80",
	"null label":         onePartLabelled("\xf6"),
	"null taints":        onePartLabelled("\x82\xf6\xf5"),
	"false readers":      onePartLabelled("\x82\x80\xf4"),
	"lower-case top":     onePartLabelled("\x63top"),
	"unsorted taints":    onePartLabelled("\x82\x82\x61b\x61a\xf5"),
	"repeated taint":     onePartLabelled("\x82\x82\x61a\x61a\xf5"),
	"capital in a taint": onePartLabelled("\x82\x81\x61A\xf5"),
	"space in a taint":   onePartLabelled("\x82\x81\x62a \xf5"),
	"empty taint":        onePartLabelled("\x82\x81\x60\xf5"),
	"taint as bytes":     onePartLabelled("\x82\x81\x41a\xf5"),
	"long head":          onePartLabelled("\x82\x81\x78\x01a\xf5"),
	"unsorted readers":   onePartLabelled("\x82\x80\x82\x61b\x61a"),
	"repeated reader":    onePartLabelled("\x82\x80\x82\x61a\x61a"),
	"wildcard reader":    onePartLabelled("\x82\x80\x81\x61*"),
	"reader with a NUL":  onePartLabelled("\x82\x80\x81\x63a\x00b"),
	"type not UTF-8":     "\x81\x83\x63TOP\x61\xff" + someDigest,
	"short digest":       "\x81\x83\x63TOP\x61t\x58\x1f" + someDigest[3:],
	"trailing byte":      onePartLabelled("\x63TOP") + "\x00",
}

func TestPartsHaveOneEncoding(t *testing.T) {
	parts, err := parseParts([]byte(onePartLabelled("\x82\x82\x61a\x61b\x82\x61x\x61y")))
	want := lattice.Must(lattice.Must(lattice.New("a", "b")).OnlyFor("x", "y"))
	if err != nil || parts[0].Label != want {
		t.Fatalf("got %v, %v; want %v", parts, err, want)
	}
	for name, encoded := range otherPartEncodings {
		if parts, err := parseParts([]byte(encoded)); !errors.Is(err, ErrMalformed) || parts != nil {
			t.Errorf("%s: got %v, %v", name, parts, err)
		}
	}
}

// Whatever parseParts accepts is, byte for byte, what a general CBOR encoder
// writes for the value that it returns.
func FuzzParseParts(f *testing.F) {
	for _, encoded := range otherPartEncodings {
		f.Add([]byte(encoded))
	}
	private := lattice.Must(lattice.Must(lattice.New("mail", "web")).OnlyFor("alice", "bob"))
	valid, err := encodeParts([]Part{{}, {Label: lattice.Bottom()}, {Label: private, ContentType: "text/plain"}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(valid)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		parts, err := parseParts(encoded)
		if err != nil {
			return
		}
		var list []any
		for _, part := range parts {
			var label any = "TOP"
			if taints, stated := part.Label.Taints(); stated {
				label = []any{taints, true}
				if readers, public := part.Label.Readers(); !public {
					label = []any{taints, readers}
				}
			}
			list = append(list, []any{label, part.ContentType, part.Digest[:]})
		}
		if again, err := cbor.Marshal(list); err != nil || !bytes.Equal(again, encoded) {
			t.Fatalf("accepted %x, which encodes as %x (%v)", encoded, again, err)
		}
	})
}
