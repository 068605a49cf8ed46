package cwt

import (
	"encoding/binary"
	"math"
)

// A Major is a CBOR major type.
type Major byte

// The major types that frame signed bytes.
const (
	Bytes Major = 2 << 5
	Text  Major = 3 << 5
	Array Major = 4 << 5
)

const (
	majorMask = 0xe0
	oneByte   = 24 // the first length that does not fit in the head's own byte
)

// Is reports whether the head that begins with b has this type.
func (m Major) Is(b byte) bool { return Major(b&majorMask) == m }

// AppendHead appends the shortest head for a string or array of length n.
func AppendHead(dst []byte, major Major, n int) []byte {
	switch {
	case n < oneByte:
		return append(dst, byte(major)|byte(n))
	case n <= math.MaxUint8:
		return append(dst, byte(major)|oneByte, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, byte(major)|(oneByte+1)), uint16(n))
	case uint64(n) <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, byte(major)|(oneByte+2)), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, byte(major)|(oneByte+3)), uint64(n))
	}
}

// AppendString appends a byte or text string.
func AppendString[S string | []byte](dst []byte, major Major, s S) []byte {
	return append(AppendHead(dst, major, len(s)), s...)
}

// A Cursor is the unread rest of some CBOR. It reads framing without copying,
// which a general decoder cannot do, and accepts only the shortest heads.
type Cursor []byte

// Head reads the head of a string or array, and returns its length.
func (c *Cursor) Head(major Major) (n uint64, ok bool) {
	rest := *c
	if len(rest) == 0 || !major.Is(rest[0]) {
		return 0, false
	}
	info := rest[0] &^ majorMask
	if info < oneByte {
		*c = rest[1:]
		return uint64(info), true
	}
	width := 1 << (info - oneByte)
	if width > 8 || len(rest) <= width {
		return 0, false
	}
	for _, b := range rest[1 : 1+width] {
		n = n<<8 | uint64(b)
	}
	if n < oneByte || n>>(width/2*8) == 0 {
		return 0, false // a shorter head could have held it
	}
	*c = rest[1+width:]
	return n, true
}

// Take reads n bytes.
func (c *Cursor) Take(n uint64) ([]byte, bool) {
	if n > uint64(len(*c)) {
		return nil, false
	}
	taken := (*c)[:n:n]
	*c = (*c)[n:]
	return taken, true
}

// Str reads a byte or text string.
func (c *Cursor) Str(major Major) ([]byte, bool) {
	n, ok := c.Head(major)
	if !ok {
		return nil, false
	}
	return c.Take(n)
}

// Skip reads literal, if that is what comes next.
func (c *Cursor) Skip(literal string) bool {
	if len(*c) < len(literal) || string((*c)[:len(literal)]) != literal {
		return false
	}
	*c = (*c)[len(literal):]
	return true
}
