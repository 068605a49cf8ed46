package audit

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

// A smallDisk writes as much as fits, as a real one does.
type smallDisk struct {
	file
	free       int
	appendOnly bool
}

func (d *smallDisk) Write(data []byte) (int, error) {
	n, err := d.file.Write(data[:min(d.free, len(data))])
	if d.free -= n; err == nil && n < len(data) {
		err = syscall.ENOSPC
	}
	return n, err
}

func (d *smallDisk) Truncate(size int64) error {
	if d.appendOnly {
		return syscall.EPERM
	}
	return d.file.Truncate(size)
}

func wantFile(t *testing.T, path, pattern string) {
	t.Helper()
	if text, err := os.ReadFile(path); err != nil || !regexp.MustCompile("^"+pattern+"$").Match(text) {
		t.Errorf("the file holds\n%s\nwant %s; error %v", text, pattern, err)
	}
}

func TestALostRecordIsReportedAndSpoilsNoOther(t *testing.T) {
	for appendOnly, remnant := range map[bool]string{false: "", true: `\{"time":"\d+\n`} {
		path := filepath.Join(t.TempDir(), "audit.jsonl")
		var heard []error
		trail, err := Open(path, func(err error) { heard = append(heard, err) })
		if err != nil {
			t.Fatal(err)
		}
		disk := &smallDisk{file: trail.file, free: 1000, appendOnly: appendOnly}
		trail.file = disk
		log := slog.New(trail.Handler())
		log.Info("first")
		disk.free = 12
		for range 3 {
			log.Info("missing")
		}
		disk.free = 1000
		log.Info("last")
		if len(heard) != 1 || !errors.Is(heard[0], syscall.ENOSPC) || trail.Lost() != 3 ||
			!errors.Is(trail.Close(), ErrLost) {
			t.Errorf("heard %v, and counted %d", heard, trail.Lost())
		}
		wantFile(t, path, `\{[^{]*"first"\}\n`+remnant+`\{[^{]*"lost","records":3\}\n\{[^{]*"last"\}\n`)
	}
}

func TestALineCutOffEarlierIsEnded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	if err := os.WriteFile(path, []byte("cut"), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		trail, err := Open(path, func(err error) { t.Error(err) })
		if err != nil {
			t.Fatal(err)
		}
		slog.New(trail.Handler()).Info("next")
		if err := trail.Close(); err != nil {
			t.Error(err)
		}
	}
	wantFile(t, path, `cut\n(\{.*"next"\}\n){2}`)
}
