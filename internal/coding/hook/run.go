package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
)

const (
	maxPayloadBytes = 32 << 20
	// deadline is well inside a host's time-out, after which it would run the call.
	deadline = 20 * time.Second
)

// Run answers one payload. The output is empty for a call that passes. An
// error must reach the host as exit status 2, with text on standard error.
func Run(ctx context.Context, h *host.Host, site host.Site, payload io.Reader, warn func(error)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(engine.WithoutUser(ctx), deadline)
	defer cancel()
	type result struct {
		output []byte
		err    error
	}
	done := make(chan result, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- result{err: fmt.Errorf("the hook has a bug: %v", cause)}
			}
		}()
		output, err := answer(ctx, h, site, payload, warn)
		done <- result{output, err}
	}()
	select {
	case r := <-done:
		return r.output, r.err
	case <-ctx.Done():
		return nil, errors.New("the hook ran out of time")
	}
}

func answer(ctx context.Context, h *host.Host, site host.Site, payload io.Reader, warn func(error)) ([]byte, error) {
	data, err := textfile.ReadAll(payload, maxPayloadBytes)
	if err != nil {
		return nil, fmt.Errorf("the payload: %w", err)
	}
	if h.Borrowed(site, data) {
		return nil, nil
	}
	event, err := h.Parse(site, data)
	if err != nil {
		return nil, err
	}
	g, err := readSettings(ctx, site)
	if err != nil {
		return nil, err
	}
	defer g.Close()
	c := &conversation{Guard: g, host: h, event: event, checked: map[string]bool{}}
	if c.links = sync.OnceValue(c.findLinks); event.Call.Paths != nil {
		c.links() // while the database opens
	}
	if err := c.addRulesForCall(ctx); err != nil {
		return nil, err
	}
	if err := g.startEngine(ctx, warn); err != nil {
		return nil, err
	}
	if event.Conversation == host.TrialConversation {
		return h.Deny(event, host.TrialReason)
	}
	c.session = g.engine.Session(SessionName(h, event.Conversation))
	return c.answer(ctx)
}

func (c *conversation) answer(ctx context.Context) ([]byte, error) {
	event := c.event
	err := errors.Join(c.catchUp(ctx), c.followSubagent(ctx), c.takeInHostedSearch(ctx), c.followSchedule(ctx))
	if err != nil {
		return nil, err
	}
	if event.Call.OffersPlan {
		if err := c.followOffer(ctx); err != nil {
			return nil, err
		}
	}
	switch event.Kind {
	case host.Start:
		return c.introduce(ctx, c.start(ctx))
	case host.Prompt:
		if event.Agent != "" { // Codex's subagents have no start
			return c.introduce(ctx, c.prompt(ctx))
		}
		return nil, c.prompt(ctx)
	case host.Loaded:
		return nil, c.readExisting(ctx, []string{host.Absolute(event.File, event.Cwd)})
	case host.Subagent:
		return nil, nil
	case host.BeforeTool:
		return c.before(ctx)
	default:
		return nil, c.after(ctx)
	}
}

// A conversation is a host's conversation, at one event.
type conversation struct {
	*Guard
	host    *host.Host
	event   *host.Event
	session *engine.Session
	links   func() map[string][]string
	// checked holds the checkouts whose commits we have looked at.
	checked map[string]bool
}

// SessionName returns the name of the session that follows a conversation.
func SessionName(h *host.Host, conversation string) string {
	if name := h.Name + ":" + conversation; names.CheckSession(name) == nil {
		return name
	}
	return h.Name + "/" + digest(conversation)
}

// prompt labels what enters with no tool call. That is done for each prompt, as
// hosts load instructions again, and a fault here stops the prompt.
func (c *conversation) prompt(ctx context.Context) error {
	err := errors.Join(c.followOffer(ctx), c.followMove(ctx), c.endIfInherited(ctx), c.takeInNotices(ctx),
		c.anticipateLateOutput(ctx), c.takeInPrompt(ctx))
	if err != nil {
		return err
	}
	if err := c.readExisting(ctx, c.host.Instructions(c.site, c.event)); err != nil {
		return err
	}
	return change(ctx, c.database, latestKey(c.event.Workspace), sessionTTL, func(old *latest) *latest {
		if old != nil && old.Session == c.session.Name() {
			return old
		}
		return &latest{Session: c.session.Name()}
	})
}

// latest names the conversation that last spoke in a workspace.
type latest struct {
	Session string `json:"session"`
}

func latestKey(workspace string) store.Key { return store.Key{Kind: latestKind, ID: digest(workspace)} }

// readExisting takes in those of some files that exist. The model sees them
// whatever the policy says, so a denial is a fault.
func (c *conversation) readExisting(ctx context.Context, instructions []string) error {
	return c.takeIn(ctx, c.loading(ctx, instructions, nil)...)
}
