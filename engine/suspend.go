package engine

import (
	"context"
	"errors"
	"time"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

// callRecord is a call that has been sent, and waits for its result.
type callRecord struct {
	Intake  intake        `json:"intake"`
	Nonce   []byte        `json:"nonce"`
	Label   lattice.Label `json:"label"`
	Expires time.Time     `json:"expires"`
}

func callKey(epoch, key string) store.Key {
	return store.Key{Kind: callKind + epoch, ID: envelope.DigestOf([]byte(key)).String()}
}

// Suspend is for a call that another process will finish. It stores the call
// under a key of the caller's choice, and returns the attempt to send. The call
// can then be finished only through [Session.Resume], for as long as an idle session lasts.
// A key that names a
// waiting call of the same session is an error. Unlike [Call.Run], it does not
// look again at a store that the call acts on, so use it straight after the check.
func (c *Call) Suspend(ctx context.Context, key string) (Attempt, error) {
	if err := c.start(); err != nil {
		return Attempt{}, err
	}
	attempt, err := c.newAttempt(ctx)
	if err != nil {
		return Attempt{}, err
	}
	waiting := callRecord{Intake: c.intake, Nonce: attempt.Nonce, Label: c.label, Expires: c.expires}
	waiting.Intake.Rule.ForbidRefetch()
	stored, err := record.New(&waiting, c.kept)
	if err == nil {
		err = c.intake.session.engine.db.Insert(ctx, callKey(c.intake.Epoch, key), stored)
	}
	if err != nil {
		return Attempt{}, err
	}
	return attempt, nil
}

// Resume returns the call that was suspended under key, to one caller only.
// Run it with a [Tool] that returns the response; it is not called twice, and
// its attempt has no arguments. The error is [ErrNotAllowed] if no call waits.
func (s *Session) Resume(ctx context.Context, key string) (*Call, error) {
	current, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	var waiting *callRecord
	now := s.engine.config.Now()
	err = s.engine.db.Update(ctx, callKey(current.Epoch, key), func(stored store.Record) (_ store.Record, err error) {
		waiting, err = record.DecodeLive[callRecord](stored, now)
		if waiting != nil && len(waiting.Nonce) == 0 {
			err = errors.New("a suspended call has no nonce")
		}
		return store.Record{}, err
	})
	if err != nil {
		return nil, err
	}
	if waiting == nil {
		return nil, ErrNotAllowed
	}
	waiting.Intake.session = s
	return &Call{intake: waiting.Intake, label: waiting.Label, expires: waiting.Expires, sent: waiting.Nonce}, nil
}
