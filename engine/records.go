package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The kinds of record. Their JSON is a stored format: add fields, change none.
const (
	sessionKind  = "session"
	valueKind    = "value/"   // followed by the session's epoch
	callKind     = "call/"    // likewise
	consentKind  = "consent/" // likewise
	plansKind    = "plans"
	denialKind   = "denial"
	reviewKind   = "review"
	incidentKind = "incident"
	usersKind    = "users"
)

// historyTTL is how long denials and incidents are kept.
const historyTTL = 7 * 24 * time.Hour

// databaseFailure marks an error as the database's, for errors.Is. A caller
// who gave up is not a fault of the database, and must not raise its alert.
func databaseFailure(err error) error {
	switch {
	case err == nil || errors.Is(err, Canceled) || errors.Is(err, StoreFailed) || errors.Is(err, ErrOtherUser):
		return err
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("%w: %w", Canceled, err)
	}
	return fmt.Errorf("%w: %w", StoreFailed, err)
}
