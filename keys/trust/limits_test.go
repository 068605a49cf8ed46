package trust_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys/trust"
)

func TestTooLargeAFileIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trust.json")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, trustdoc.MaxBytes+1)); err != nil {
		t.Fatal(err)
	}
	var err error
	used := allocated(func() { _, err = trust.Load(path, trust.Pin{1}) })
	if !errors.Is(err, textfile.ErrTooLarge) || used > trustdoc.MaxBytes/8 {
		t.Errorf("got %v, after allocating %d bytes", err, used)
	}
	if _, err := trust.Parse(make([]byte, trustdoc.MaxBytes+1), trust.Pin{1}); err == nil ||
		!strings.Contains(err.Error(), "more than") {
		t.Errorf("Parse: %v", err)
	}
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// The host of a trust file is not trusted, so what it can send without a key
// must cost little more than the bytes themselves, and fill no log.
func TestPastALimitTheRefusalIsCheapAndShort(t *testing.T) {
	const size = 2 << 20
	f, long := newForge(), strings.Repeat("A", size)
	after := func(mark, insert string) []byte { return bytes.Replace(f.file(), []byte(mark), []byte(mark+insert), 1) }
	for _, test := range []struct {
		message string
		file    []byte
		copies  uint64
	}{
		{"more than 1024 roots", after(`"roots":[`, strings.Repeat("{},", size/3)), 1},
		{"more than 64 signatures", after(`"signatures":[`, strings.Repeat("{},", size/3)), 1},
		{"root 1 has more than", after(`"roots":[{"payload":"`, long), 2},
		{"header has more than", after(`"protected":"`, long), 2},
		{"no publisher", after(`"bundle":{"payload":"`, long), 3},
		{"name has more than", after(`{`, `"`+long+`":1,`), 1},
		{"name has more than", after(`"signatures":[{`, `"`+long+`"!`), 1},
		{"JSON string", after(`"roots":[`, `"`+long+`",`), 1},
		{"EOF", []byte(`{"` + long), 1},
	} {
		var err error
		used := allocated(func() { _, err = trust.Parse(test.file, f.pin()) })
		if !errors.Is(err, trust.ErrInvalid) || !strings.Contains(err.Error(), test.message) ||
			len(err.Error()) > 300 || used > test.copies*size {
			t.Errorf("got %.300v after allocating %d bytes, want %q", err, used, test.message)
		}
	}
}
