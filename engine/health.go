package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

var healthKey = store.Key{Kind: "health", ID: "probe"}

// Health returns nil if the engine can serve calls. The error wraps
// [StoreFailed] if the database cannot be read or written, and
// [verify.StaleTrust] if the engine has a trust source but no fresh bundle.
// It costs one write. Its text may name hosts and paths, so it is for operators.
func (e *Engine) Health(ctx context.Context) error {
	return errors.Join(databaseFailure(e.probeDatabase(ctx)), e.checkTrustIsFresh())
}

func (e *Engine) probeDatabase(ctx context.Context) error {
	old, err := e.db.Get(ctx, healthKey)
	if err != nil {
		return err
	}
	// Losing the race is healthy too: another probe has just written.
	_, err = e.db.Swap(ctx, healthKey, old.Version, store.NewRecord(nil, e.config.Now().Add(time.Hour)))
	return err
}

func (e *Engine) checkTrustIsFresh() error {
	if e.config.Trust == (*trust.Bundle)(nil) || e.config.Trust == (*trust.Watcher)(nil) {
		return nil // the deployment has no signed tools
	}
	switch bundle := e.trust.Bundle(); {
	case e.trust.Conflict() != nil:
		return fmt.Errorf("%w: %w", verify.StaleTrust, e.trust.Conflict())
	case bundle == nil:
		return fmt.Errorf("%w: there is no trust file in use", verify.StaleTrust)
	case !bundle.Fresh(e.config.Now()):
		expired := bundle.Expires().UTC().Format(time.RFC3339)
		return fmt.Errorf("%w: the trust file expired at %s; renew and publish it", verify.StaleTrust, expired)
	}
	return nil
}
