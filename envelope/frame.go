package envelope

import (
	"bytes"
	"fmt"

	"github.com/labelseal/labelseal/internal/cwt"
)

const (
	family = "labelseal/"
	// magic begins version 1: an array of three, then its name.
	magic = "\x83\x6b" + family + "1"
)

// frame returns the pieces of an envelope in order, without copying content.
func frame(seal []byte, parts []Part) [][]byte {
	const longestHead = 9
	heads := make([]byte, 0, len(magic)+len(seal)+longestHead*(2+len(parts)))
	heads = cwt.AppendHead(cwt.AppendString(append(heads, magic...), cwt.Bytes, seal), cwt.Array, len(parts))
	pieces := make([][]byte, 0, 2*len(parts))
	for _, part := range parts {
		heads = cwt.AppendHead(heads, cwt.Bytes, len(part.Content))
		pieces = append(pieces, heads, part.Content)
		heads = heads[len(heads):]
	}
	return pieces
}

// unframe splits an envelope without copying. It returns the seal if it got
// that far, and the contents only if the whole frame is sound.
func unframe(data []byte) (seal []byte, contents [][]byte, err error) {
	rest := cwt.Cursor(data)
	if !rest.Skip(magic) {
		return nil, nil, notVersionOne(data)
	}
	size, ok := rest.Head(cwt.Bytes)
	if size > cwt.MaxBytes {
		return nil, nil, fmt.Errorf("%w: a seal may have %d bytes", ErrTooLarge, cwt.MaxBytes)
	}
	seal, whole := rest.Take(size)
	if !ok || !whole {
		return nil, nil, malformed("the seal is missing or cut short")
	}
	count, _ := rest.Head(cwt.Array)
	if count > MaxParts {
		return nil, nil, errTooManyParts
	}
	if count == 0 {
		return seal, nil, malformed("the contents are missing")
	}
	contents = make([][]byte, count)
	for i := range contents {
		if contents[i], ok = rest.Str(cwt.Bytes); !ok {
			return seal, nil, malformed("a part is cut short, or is not a byte string")
		}
	}
	if len(rest) != 0 {
		return seal, nil, malformed("bytes follow the envelope; was a newline added?")
	}
	return seal, contents, nil
}

var errTooManyParts = fmt.Errorf("%w: an envelope may have %d parts", ErrTooLarge, MaxParts)

func notVersionOne(data []byte) error {
	switch {
	case len(data) < 2 || !cwt.Array.Is(data[0]) || !cwt.Text.Is(data[1]) || !bytes.HasPrefix(data[2:], []byte(family)):
		return absent(data)
	case len(data) < len(magic) || string(data[1:len(magic)]) == magic[1:]:
		return malformed("the envelope is cut short, or is not an array of three")
	default:
		return fmt.Errorf("%w: another version of the envelope format; this is version 1", ErrUnsupported)
	}
}

// mangled lists how an envelope begins after the usual accidents.
var mangled = []struct{ trace, accident string }{
	{"g2tsYWJlbHNlYWwv", "in base64; decode it first"},
	{"836b6c6162656c7365616c2f", "in hexadecimal; decode it first"},
	{"836B6C6162656C7365616C2F", "in hexadecimal; decode it first"},
	{"k" + family, "that a shell or editor has rewritten as text; move it as binary"},
	{"l\x00a\x00b\x00e\x00l\x00s\x00e\x00a\x00l\x00/", "that a shell has rewritten as UTF-16; move it as binary"},
}

func absent(data []byte) error {
	start := data[:min(len(data), 32)]
	for _, form := range mangled {
		if bytes.Contains(start, []byte(form.trace)) {
			return fmt.Errorf("%w: this looks like one %s", ErrAbsent, form.accident)
		}
	}
	return ErrAbsent
}
