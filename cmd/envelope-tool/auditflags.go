package main

import (
	"fmt"
	"log/slog"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/audit"
)

// openAudit sends config's audit trail to the file at path. Call it before open. The closeEngine
// that open returns closes the file, and reports any lost records.
func (f *engineFlags) openAudit(path string, config *engine.Config) (err error) {
	if f.trail, err = audit.Open(path, f.warnOfAudit); err != nil {
		return fmt.Errorf("--audit: %w", err)
	}
	config.Audit = slog.New(f.trail.Handler())
	return nil
}

func (f *engineFlags) warnOfAudit(err error) { f.warning("--audit: " + err.Error()) }

func (f *engineFlags) closeAudit() {
	if f.trail == nil {
		return
	}
	if err := f.trail.Close(); err != nil {
		f.warnOfAudit(err)
	}
}
