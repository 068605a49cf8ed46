package hook

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/sqlstore"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/lattice"
)

// A gateway serves all of a host's conversations, and a call does not say which it is from. So the hook stores a
// handoff, which names the call's session. The gateway takes it, judges the call in that session, and stores an
// ack, which the hook looks for once the tool has run.

const (
	handoffTTL = time.Hour
	// anonymousTTL is for a call with no id. Its handoff keeps other
	// conversations from making the same call, so it must not stay long.
	anonymousTTL = 5 * time.Minute
	// ackTTL is longer than any host waits for a tool.
	ackTTL = 48 * time.Hour
)

// A handoff counts a session's identical calls that no gateway has taken yet.
type handoff struct {
	Session string `json:"session"`
	Count   int    `json:"count"`
}

func handoffKey(callID, tool string, arguments []byte) store.Key {
	if callID != "" {
		return store.Key{Kind: handoffKind, ID: digest(callID)} // hosts respell a tool's name
	}
	return store.Key{Kind: handoffKind, ID: digest(tool, canonical(arguments))}
}

func (c *conversation) handoffKey() (store.Key, time.Duration) {
	call := &c.event.Call
	if call.ID == "" {
		return handoffKey("", call.Name, call.Input), anonymousTTL
	}
	return handoffKey(call.ID, "", nil), handoffTTL
}

func (c *conversation) goesToGateway() bool {
	server := c.event.Call.Server
	return server != "" && slices.ContainsFunc(c.options.Gateways, func(name string) bool {
		return hostfacts.SameServer(server, name)
	})
}

func (c *conversation) leaveHandoff(ctx context.Context) error {
	var clash bool
	key, ttl := c.handoffKey()
	err := change(ctx, c.database, key, ttl, func(old *handoff) *handoff {
		if clash = old != nil && old.Count != 0 && old.Session != c.session.Name(); clash {
			return old
		}
		return &handoff{Session: c.session.Name(), Count: cmp.Or(old, &handoff{}).Count + 1}
	})
	if err == nil && clash {
		return refusal("another conversation is making this very call, and the gateway could not tell them apart; " +
			"try again later")
	}
	return err
}

// take marks a handoff as used, and returns its session. A handoff for a call's
// id stays, as the gateway sees that call again once the user has answered a question.
func take(ctx context.Context, db store.Store, key store.Key, hasID bool) (session string, err error) {
	err = change(ctx, db, key, handoffTTL, func(old *handoff) *handoff {
		if session = ""; old == nil {
			return nil
		}
		if session = old.Session; old.Count <= 1 && !hasID {
			return nil
		}
		return &handoff{Session: old.Session, Count: max(0, old.Count-1)}
	})
	if err != nil {
		return "", err
	}
	return session, nil
}

// ackKey names the record that counts how often a gateway has judged this call in a session. A missing handoff
// would not prove that, since it may have expired.
func ackKey(key store.Key, session string) store.Key {
	return store.Key{Kind: ackKind, ID: digest(key.ID, session)}
}

// checkHandoff makes the context TOP if no gateway judged the call, since then nobody has labelled the result.
func (c *conversation) checkHandoff(ctx context.Context) error {
	key, _ := c.handoffKey()
	left, err := load[handoff](ctx, c.database, key)
	if err != nil {
		return err
	}
	untaken, judged := left != nil && left.Count != 0 && left.Session == c.session.Name(), false
	err = change(ctx, c.database, ackKey(key, c.session.Name()), ackTTL, func(old *handoff) *handoff {
		if judged = old != nil; !judged || old.Count <= 1 {
			return nil
		}
		return &handoff{Session: old.Session, Count: old.Count - 1}
	})
	if err != nil || judged && !untaken {
		return err
	}
	unlabelled := engine.Response{Annotation: new(lattice.Top())}
	if _, err := c.session.IngestSeen(ctx, toolName(&c.event.Call), unlabelled); err != nil || !untaken {
		return err
	}
	_, err = take(ctx, c.database, key, false)
	return err
}

// Handoffs tells a gateway which session each call belongs to.
type Handoffs struct{ database *sqlstore.Store }

// OpenHandoffs opens those that the hooks leave in a state folder.
func OpenHandoffs(ctx context.Context, state string) (*Handoffs, error) {
	database, err := openDatabase(ctx, state)
	return &Handoffs{database}, err
}

// Close ends the use of the database.
func (t *Handoffs) Close() error { return t.database.Close() }

// Place returns the name of a call's session, or nothing if the call has no
// handoff. The arguments and the request's _meta are JSON.
func (t *Handoffs) Place(ctx context.Context, tool string, arguments, meta []byte) string {
	id := hostfacts.CallID(meta)
	key := handoffKey(id, tool, arguments)
	session, _ := take(ctx, t.database, key, id != "")
	if session != "" {
		// Without the ack, the later hook makes the conversation TOP.
		_ = change(ctx, t.database, ackKey(key, session), ackTTL, func(old *handoff) *handoff {
			return &handoff{Session: session, Count: cmp.Or(old, &handoff{}).Count + 1}
		})
	}
	return session
}
