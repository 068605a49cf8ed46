// Package statedir keeps a verifier's newest trust file in a folder.
//
// The rule: once a revocation has been seen, no restart forgets it. Processes
// that share the folder share what they have seen.
//
//	watcher, err := trust.Watch(ctx, trust.Config{
//		Location: url, Pin: pin, Memory: statedir.Memory("/var/lib/labelseal"),
//	})
package statedir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"

	"github.com/labelseal/labelseal/internal/lockfile"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys/trust"
)

// A Memory is the path of a folder, which is made when first needed. Each
// pin's file is trust/PIN.json within it.
type Memory string

// UpdateTrust implements [trust.Memory].
func (m Memory) UpdateTrust(ctx context.Context, pin trust.Pin, update func(newest []byte) ([]byte, error)) error {
	if m == "" {
		return errors.New("the state folder's path is empty")
	}
	dir := filepath.Join(string(m), "trust")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, pin.String()+".json")
	return lockfile.With(ctx, filepath.Join(dir, "lock"), func() error {
		newest, err := textfile.Read(path, trustdoc.MaxBytes)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		file, err := update(newest)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if file == nil {
			return nil
		}
		return maybe.WriteFile(path, file, 0o600)
	})
}
