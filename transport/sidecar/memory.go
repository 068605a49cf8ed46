package sidecar

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// annotationMemory keeps an empty file for each tool and thoroughness that it has seen. It
// writes nothing for a server that labels nothing, so such a sidecar needs no writable disk.
type annotationMemory struct {
	// folder is empty if the memory need not outlast the process.
	folder string
	seen   sync.Map
}

func (m *annotationMemory) Raise(
	_ context.Context, tool string, to mcpwire.Thoroughness,
) (mcpwire.Thoroughness, error) {
	for level := mcpwire.Thorough; level > mcpwire.Silent; level-- {
		name := fmt.Sprintf("%x.%d", sha256.Sum256([]byte(tool)), level)
		seen, err := m.has(name)
		if err == nil && !seen && level == to {
			seen, err = true, m.add(name)
		}
		if seen || err != nil {
			return level, err
		}
	}
	return mcpwire.Silent, nil
}

func (m *annotationMemory) has(name string) (bool, error) {
	if _, seen := m.seen.Load(name); seen || m.folder == "" {
		return seen, nil
	}
	_, err := os.Stat(filepath.Join(m.folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (m *annotationMemory) add(name string) error {
	if m.folder != "" {
		if err := os.MkdirAll(m.folder, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(m.folder, name), nil, 0o600); err != nil {
			return err
		}
	}
	m.seen.Store(name, true)
	return nil
}
