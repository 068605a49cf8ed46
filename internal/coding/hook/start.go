package hook

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
)

// start makes a session if the model's history is empty, or holds only an accepted offer. It never replaces a
// session. A conversation that gets none is TOP.
func (c *conversation) start(ctx context.Context) error {
	offered, err := load[offer](ctx, c.database, c.offerKey())
	switch {
	case err != nil:
	case c.event.Cleared && offered != nil:
		_, err = c.engine.Session(offered.Session).Fork(ctx, c.session.Name())
	case c.event.Fresh:
		_, err = c.engine.NewSession(ctx, c.session.Name())
	}
	if err != nil && !errors.Is(err, engine.ErrSessionExists) {
		return err
	}
	defer c.noteBaseline(ctx, c.event.Workspace)
	return errors.Join(c.prompt(ctx), c.takeInNewNames(ctx))
}

// introduce readies a new model's commands, and tells it of the sandbox. It says nothing if the start failed.
func (c *conversation) introduce(ctx context.Context, failure error) ([]byte, error) {
	if failure != nil {
		return nil, failure
	} else if err := c.prepareCommands(ctx); err != nil {
		return nil, err
	}
	note, warning := c.sandboxNotes()
	if overlooked := c.host.Overlooked(c.site, c.event.Workspace); overlooked != nil {
		note += fmt.Sprintf("\nBecause of its sandbox, %s could not load %s. That holds this project's instructions, "+
			"so read it before you begin.", c.host.Title, strings.Join(overlooked, " and "))
	}
	return c.host.Tell(c.event, note, warning)
}

// An offer is what the model proposes in the host's plan mode, while it waits for the user. One way to accept it
// clears the conversation and passes the text to the next one. The host reports that as an ordinary clear.
type offer struct {
	Session string `json:"session"`
}

func (c *conversation) offerKey() store.Key {
	return store.Key{Kind: offerKind, ID: digest(c.event.Workspace, c.event.Process)}
}

// followOffer stores an offer when a call makes one. It deletes the offer when a clear takes it, or when its own
// conversation finishes that call or gets a prompt.
func (c *conversation) followOffer(ctx context.Context) error {
	return change(ctx, c.database, c.offerKey(), sessionTTL, func(old *offer) *offer {
		switch own := old != nil && old.Session == c.session.Name(); {
		case c.event.Kind == host.BeforeTool:
			return &offer{Session: c.session.Name()}
		case c.event.Cleared || own && c.event.Kind != host.Start:
			return nil
		}
		return old
	})
}

// endIfInherited makes the conversation TOP if the host has copied in the words of another that we cannot
// identify.
func (c *conversation) endIfInherited(ctx context.Context) error {
	inherited, err := c.host.Inherited(ctx, c.event, c.database)
	if !inherited {
		return err
	}
	if err := c.session.End(ctx); !errors.Is(err, engine.UnknownSession) {
		return err
	}
	return nil
}
