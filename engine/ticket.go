package engine

import (
	"context"
	"errors"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
)

// ErrTicketSpent reports a ticket that a session does not have.
var ErrTicketSpent = errors.New("the ticket has been redeemed, has expired, or is another session's")

// A ticket is stored as a consent record, under an id that no question can have.
func ticketKey(epoch, ticket string) store.Key {
	return store.Key{Kind: consentKind + epoch, ID: "ticket/" + record.Hash(ticket)}
}

// Ticket is for a runtime that saves its state while a [Question] or a review
// waits. Saved state can be loaded twice, and would then make the call twice. So
// save a ticket with it, and go on only if [Session.Redeem] takes the ticket. It
// lasts as long as the session would if it were left idle.
func (s *Session) Ticket(ctx context.Context) (string, error) {
	current, err := s.load(ctx)
	if err != nil {
		return "", err
	}
	if current.lost() {
		return "", UnknownSession
	}
	ticket := record.NewID("t")
	stored, err := record.New(&consentRecord{}, current.expires)
	if err == nil {
		err = s.engine.db.Insert(ctx, ticketKey(current.Epoch, ticket), stored)
	}
	if err != nil {
		return "", err
	}
	return ticket, nil
}

// Redeem uses up a ticket. Of any number of callers, on any replica, one
// succeeds. The others get [ErrTicketSpent].
func (s *Session) Redeem(ctx context.Context, ticket string) error {
	current, err := s.load(ctx)
	if err != nil {
		return err
	}
	var found *consentRecord
	now := s.engine.config.Now()
	key := ticketKey(current.Epoch, ticket)
	err = s.engine.db.Update(ctx, key, func(stored store.Record) (_ store.Record, err error) {
		found, err = record.DecodeLive[consentRecord](stored, now)
		return store.Record{}, err
	})
	if err == nil && found == nil {
		return ErrTicketSpent
	}
	return err
}
