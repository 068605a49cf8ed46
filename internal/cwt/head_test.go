package cwt

import (
	"bytes"
	"math"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

// headOf has a general encoder write n, and changes its major type.
func headOf(t testing.TB, major Major, n uint64) []byte {
	head, err := cbor.Marshal(n)
	if err != nil {
		t.Fatal(err)
	}
	head[0] |= byte(major)
	return head
}

func FuzzHead(f *testing.F) {
	for _, n := range []uint64{0, 23, 24, 255, 256, 65535, 65536, math.MaxUint32, math.MaxUint32 + 1, math.MaxUint64} {
		f.Add(headOf(f, Bytes, n), n)
	}
	for _, refused := range []string{"", "58", "5817", "5900ff", "5a0000ffff", "5b00000000ffffffff", "5c", "5f", "61"} {
		f.Add(unhex(f, refused), uint64(1))
	}
	f.Fuzz(func(t *testing.T, data []byte, n uint64) {
		rest := Cursor(data)
		if got, ok := rest.Head(Bytes); ok && !bytes.Equal(data[:len(data)-len(rest)], headOf(t, Bytes, got)) {
			t.Errorf("%x was read as %d, but is not its shortest head", data, got)
		}
		want := headOf(t, Array, n)
		rest = want
		if got, ok := rest.Head(Array); !ok || got != n || len(rest) != 0 {
			t.Errorf("%x was read as %d, %t", want, got, ok)
		}
		if n <= math.MaxInt && !bytes.Equal(AppendHead(nil, Array, int(n)), want) {
			t.Errorf("the head of %d is not %x", n, want)
		}
	})
}

func TestAppendingToAStringLeavesTheRestAlone(t *testing.T) {
	rest := Cursor("\x41a\x41b")
	first, _ := rest.Str(Bytes)
	_ = append(first, 0)
	if second, ok := rest.Str(Bytes); !ok || string(second) != "b" {
		t.Errorf("got %q, %t", second, ok)
	}
}
