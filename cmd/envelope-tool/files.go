package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/textfile"
)

// stdio is the path that stands for standard input or output.
const stdio = "-"

// Modes of the files that commands write.
const (
	// contentMode is for files that hold a result, whose label may restrict its readers.
	contentMode fs.FileMode = 0o600
	claimMode   fs.FileMode = 0o644
)

// readInput returns the bytes of a file, or of standard input for "-". Past
// limit it stops with an [envelope.ErrTooLarge].
func (a *app) readInput(path string, limit int) ([]byte, error) {
	source := a.stdin
	if path != stdio {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	tooLarge := fmt.Errorf("%s: %w: the limit is %d bytes", inputName(path), envelope.ErrTooLarge, limit)
	size, known := sizeOf(source)
	if size > int64(limit) {
		return nil, tooLarge
	}
	if !known {
		// Growing would copy the content; pages that stay untouched cost nothing.
		size = int64(min(limit, envelope.DefaultMaxBytes))
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+1+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(source, max(int64(limit), int64(limit)+1))); err != nil {
		return nil, err
	}
	if buffer.Len() > limit {
		return nil, tooLarge
	}
	return buffer.Bytes(), nil
}

func sizeOf(source io.Reader) (size int64, known bool) {
	if file, ok := source.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size(), true
		}
	}
	return 0, false
}

func inputName(path string) string {
	if path == stdio {
		return "standard input"
	}
	return path
}

// stdinOnce refuses a second "-" among a command's inputs, which would read as empty.
func stdinOnce(paths ...[]string) error {
	all := slices.Concat(paths...)
	if first := slices.Index(all, stdio); first >= 0 && slices.Contains(all[first+1:], stdio) {
		return errors.New("standard input can be read only once; give - for one file at most")
	}
	return nil
}

// writeOutput lets write fill a file, or standard output for "-". The file
// appears whole or not at all, provided that write does all that can fail
// before it starts writing.
func (a *app) writeOutput(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if path == stdio {
		return write(a.stdout)
	}
	file, err := atomicwriter.New(path, mode)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return cmp.Or(write(file), file.Close())
}

// claimStdout gives standard output to the data if out is "-", and returns the
// app that reports: then one that speaks on standard error.
func (a *app) claimStdout(out string) (reporter *app, err error) {
	switch {
	case out != stdio:
		return a, nil
	case a.json:
		return nil, errors.New("--json and --out - both need standard output; give --out a file")
	}
	return &app{stdout: a.stderr, stderr: a.stderr}, nil
}

// refuseOverwrite stops a command whose --out is a file that it needs, such as its key.
func refuseOverwrite(out string, needed ...string) error {
	target, err := os.Stat(out)
	exists := err == nil && out != stdio
	if exists && slices.ContainsFunc(needed, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, target)
	}) {
		return fmt.Errorf("--out %s would overwrite a file that this command reads", out)
	}
	return nil
}

func readSecret(path string, maxBytes int) (string, error) {
	data, err := textfile.Read(path, maxBytes)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	secret := strings.TrimSpace(string(data))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s holds no secret", path)
	}
	return secret, err
}
