package hook

import (
	"context"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
)

// A subagent or a command in the background outlives a clear. Its calls and its
// words then come under the new conversation's id, though it keeps all that it has read.

// A subagent record names the session whose label covers all that the subagent has read.
type subagent struct {
	Session string `json:"session"`
}

func (c *conversation) subagentKey(id string) store.Key {
	return store.Key{Kind: subagentKind, ID: digest(c.host.Name, id)}
}

// followSubagent brings a subagent's label into the conversation that it now speaks in.
func (c *conversation) followSubagent(ctx context.Context) error {
	if c.event.Agent == "" {
		return nil
	}
	key := c.subagentKey(c.event.Agent)
	known, err := load[subagent](ctx, c.database, key)
	if err != nil || known != nil && known.Session == c.session.Name() {
		return err
	}
	if known != nil {
		if err := c.inherit(ctx, known.Session); err != nil {
			return err
		}
	}
	return change(ctx, c.database, key, sessionTTL, func(*subagent) *subagent {
		return &subagent{Session: c.session.Name()}
	})
}

// takeInNotices labels the notices that background tasks have put in a prompt. A task that is not a known subagent
// counts as a command.
func (c *conversation) takeInNotices(ctx context.Context) error {
	for _, task := range c.event.Notifiers() {
		known, err := load[subagent](ctx, c.database, c.subagentKey(task))
		if err != nil {
			return err
		}
		if known == nil {
			err = c.takeIn(ctx, listEverything())
		} else if known.Session != c.session.Name() {
			err = c.inherit(ctx, known.Session)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// anticipateLateOutput takes on the label of command output in advance. In some hosts, a background command of an
// earlier conversation can speak with no event. Only a host that has just started is sure to have none running.
func (c *conversation) anticipateLateOutput(ctx context.Context) error {
	if c.event.Fresh && !c.event.Cleared || c.host.LateOutput(c.site, c.event.Workspace) == "" {
		return nil
	}
	last, err := load[latest](ctx, c.database, latestKey(c.event.Workspace))
	if err != nil || last != nil && last.Session == c.session.Name() {
		return err
	}
	return c.takeIn(ctx, listEverything())
}

// inherit adds another session's context to this one, by reading an empty text that it wrote.
func (c *conversation) inherit(ctx context.Context, session string) error {
	if err := c.countOpenCalls(ctx, session); err != nil {
		return err
	}
	other := c.engine.Session(session)
	written, err := other.Output(ctx, engine.Part{ContentType: "text/plain"})
	if err != nil {
		return err
	}
	given, err := other.Give(ctx, written.ID, c.session)
	if err != nil {
		return err
	}
	_, err = c.session.Read(ctx, given.ID)
	return err
}
