package main

import (
	"fmt"
	"log/slog"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/audit"
)

// openAudit sends config's audit trail to the file that --audit names, if it names one.
func (f *engineFlags) openAudit(config *engine.Config) (err error) {
	if f.audit == "" {
		return nil
	}
	if f.trail, err = audit.Open(f.audit, f.warnOfAudit); err != nil {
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
