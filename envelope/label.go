package envelope

import (
	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/lattice"
)

const (
	topLabel  = "\x63TOP"
	pairHead  = "\x82"
	anyReader = "\xf5" // true
)

// A wireLabel is "TOP" or [taints, readers], a union that struct tags cannot
// express. Decoding is lenient about order, repeats and case; the comparison
// with the label's own encoding, in cwt.Decode, refuses those.
type wireLabel struct{ label lattice.Label }

func (w *wireLabel) MarshalCBOR() ([]byte, error) {
	taints, stated := w.label.Taints()
	if !stated {
		return []byte(topLabel), nil
	}
	encoded := appendNames(append(make([]byte, 0, 32), pairHead...), taints)
	readers, public := w.label.Readers()
	if public {
		return append(encoded, anyReader...), nil
	}
	return appendNames(encoded, readers), nil
}

func appendNames(dst []byte, list []string) []byte {
	dst = cwt.AppendHead(dst, cwt.Array, len(list))
	for _, name := range list {
		dst = cwt.AppendString(dst, cwt.Text, name)
	}
	return dst
}

func (w *wireLabel) UnmarshalCBOR(data []byte) (err error) {
	w.label, err = parseLabel(data)
	return err
}

func parseLabel(rest cwt.Cursor) (lattice.Label, error) {
	if rest.Skip(topLabel) {
		return lattice.Top(), nil
	}
	if !rest.Skip(pairHead) {
		return lattice.Top(), ErrMalformed
	}
	taints, ok := readNames(&rest, make([]string, 0, 8))
	if !ok {
		return lattice.Top(), ErrMalformed
	}
	label, err := lattice.Bottom().WithTaints(taints...)
	if err != nil || rest.Skip(anyReader) {
		return label, err
	}
	readers, ok := readNames(&rest, taints[:0])
	if !ok {
		return lattice.Top(), ErrMalformed
	}
	return label.OnlyFor(readers...)
}

func readNames(rest *cwt.Cursor, list []string) ([]string, bool) {
	count, ok := rest.Head(cwt.Array)
	for ; ok && count > 0; count-- {
		var name []byte
		name, ok = rest.Str(cwt.Text)
		list = append(list, string(name))
	}
	return list, ok
}
