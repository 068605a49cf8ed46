// Package textfile reads files that people edit: keys, pins, policies and
// trust files. Signed bytes never pass through it.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLarge reports input past the caller's limit.
var ErrTooLarge = errors.New("too large")

// TooLarge returns an [ErrTooLarge] that states the limit.
func TooLarge(limit int) error { return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit) }

// Decode returns data as UTF-8, following and dropping a byte-order mark.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// ReadAll reads r to its end, and stops as soon as it passes limit bytes.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, TooLarge(limit)
	}
	return data, nil
}

// Read returns the bytes of a file of at most limit bytes.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > int64(limit) {
		return nil, fmt.Errorf("%s: %w", path, TooLarge(limit))
	}
	data, err := ReadAll(file, limit)
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}
