package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/moby/sys/atomicwriter"
	"github.com/tailscale/hujson"

	"github.com/labelseal/labelseal/internal/textfile"
)

const maxSettingsBytes = 8 << 20

// readSettings returns nothing for a file that does not exist. A sandbox puts
// a plain file in the place of a missing folder while a command runs.
func readSettings(file string) ([]byte, error) {
	data, err := textfile.Read(file, maxSettingsBytes)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}

// readJSON decodes a file, which may have comments, into each of the targets.
func readJSON(file string, targets ...any) error {
	text, err := readSettings(file)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return err
	}
	text, err = hujson.Standardize(append(text, '\n'))
	for i := 0; err == nil && i < len(targets); i++ {
		err = json.Unmarshal(text, targets[i])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// quoted returns a string as both JSON and TOML write it.
func quoted(text string) string {
	encoded, _ := json.Marshal(text, lenient) // a string always encodes
	return string(encoded)
}

// checkWritable reports why a file that exists may not be changed. It heeds a read-only mode even for root.
func checkWritable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // only making the file can tell
	}
	if info.Mode().Perm()&0o222 == 0 {
		return errors.New("it is read-only")
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

// writeSettings keeps a file's mode, and the link that a dotfile manager made. A new file gets newMode.
func writeSettings(path string, data []byte, newMode fs.FileMode) error {
	path = Resolve(path)
	mode := newMode
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), newMode|newMode&0o444>>2); err != nil {
		return err
	}
	err := atomicwriter.WriteFile(path, data, mode)
	// A file that is mounted, or lies in a read-only folder, can be written but not replaced.
	if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		return os.WriteFile(path, data, mode)
	}
	return err
}
