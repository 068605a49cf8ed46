package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

func TestCommandsHoldOneCopyOfTheContent(t *testing.T) {
	const size = 16 << 20
	t.Chdir(t.TempDir())
	fleet := testfleet.New(t)
	_, err := fleet.Add(trust.Key{
		Name: "fs", Role: trust.Adapter, Tools: []string{"*"}, Floor: lattice.Bottom(),
	}).Save("fs.jwk")
	fleet.Must(errors.Join(err, os.WriteFile("trust.json", fleet.File(), 0o600),
		os.WriteFile("content", make([]byte, size), 0o600)))
	for _, args := range [][]string{
		{"sign", "--key", "fs.jwk", "--tool", "fs/read", "--clean", "--out", "sealed", "content"},
		{
			"verify", "--trust", "trust.json", "--pin", fleet.Pin().String(), "--state", "state", "--tool", "fs/read",
			"--unbound", "--out", "copy", "sealed",
		},
	} {
		var before, after runtime.MemStats
		var output bytes.Buffer
		runtime.ReadMemStats(&before)
		status := (&app{stdout: &output, stderr: &output}).run(t.Context(), args)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; status != exitDone || used > size*3/2 {
			t.Errorf("%s: exit %d, and %d bytes allocated for %d of content: %s", args[0], status, used, size, &output)
		}
	}
}

func TestReadInputStopsAtTheLimit(t *testing.T) {
	pipe := bytes.NewReader(make([]byte, 1000))
	if _, err := (&app{stdin: pipe}).readInput(stdio, 100); !errors.Is(err, envelope.ErrTooLarge) || pipe.Len() != 899 {
		t.Errorf("a pipe: %v, with %d bytes unread", err, pipe.Len())
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "large"))
	if err = errors.Join(err, file.Truncate(101)); err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, err = (&app{stdin: file}).readInput(stdio, 100)
	if read, _ := file.Seek(0, io.SeekCurrent); !errors.Is(err, envelope.ErrTooLarge) || read != 0 {
		t.Errorf("a file: %v, after reading %d bytes", err, read)
	}
	if data, err := (&app{stdin: file}).readInput(stdio, 101); err != nil || len(data) != 101 {
		t.Errorf("at the limit: %d bytes, %v", len(data), err)
	}
}
