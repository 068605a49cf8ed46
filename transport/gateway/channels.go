package gateway

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/mcpauth"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/oidc"
)

// Limits on the users' channels to one server.
const (
	maxConnections = 1024
	maxProcesses   = 64
	channelLife    = 30 * time.Minute
)

const errUnknownParty refusal = "the gateway could not tell whose session this is"

// A party is whom a request is for. The zero party is unknown, and reaches only a server that is shared.
type party struct {
	known bool
	// desktop is the person who started the gateway.
	desktop bool
	user    string
}

// party is the caller, or else over HTTP the session's user.
func (request hostRequest) party(ctx context.Context) party {
	if caller, proved := engine.CallerOf(ctx); proved || request.Header == nil {
		return party{known: true, desktop: !proved, user: caller.Name}
	}
	user, err := request.session.User(ctx)
	return party{known: err == nil, user: user}
}

// A channel is one party's way to a server. It has its own process or connection, MCP session,
// tokens, and view of the server's lists.
type channel struct {
	client *mcpclient.Client
	// tokens is set if the server gets the user's credentials.
	tokens *mcpauth.UserTokens
	// standings maps a *kind to its *standing.
	standings sync.Map

	// The pool's mutex guards the rest.
	requests int
	used     time.Time
	expiry   *time.Timer
}

// A pool holds the channels to one server. None starts anything before its first request.
type pool struct {
	access *access
	// common serves requests over HTTP that have no user, and all if the entry is shared.
	desktop, common *channel
	limit           int
	life            time.Duration
	closing         sync.WaitGroup
	// busy counts the users' channels that have requests, and queues the users for whom there is no room.
	busy *semaphore.Weighted

	mutex sync.Mutex
	// users is nil once the gateway is closed.
	users map[string]*channel
}

func newPool(a *access) *pool {
	c := &pool{
		access: a, desktop: a.channel(true), common: a.channel(false), limit: maxConnections, life: channelLife,
		users: map[string]*channel{},
	}
	if a.entry.URL == "" {
		c.limit = maxProcesses
	}
	c.busy = semaphore.NewWeighted(int64(c.limit))
	return c
}

// lasting returns a party's channel if it is not a user's own.
func (c *pool) lasting(p party) *channel {
	switch {
	case p.desktop:
		return c.desktop
	case p.known && p.user == "", c.access.entry.Shared:
		return c.common
	}
	return nil
}

// find returns the channel that a party has now, or nil.
func (c *pool) find(p party) *channel {
	if ch := c.lasting(p); ch != nil {
		return ch
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.users[p.user]
}

// lister returns the party on whose channel a list is checked. The host is given only pinned text, and each call
// is checked again. So a list needs no known party, and starts no process of a user's, which could push out another's.
func (c *pool) lister(p party, k *kind) party {
	if !p.known || k != resources && c.access.entry.URL == "" && c.find(p) == nil {
		return party{known: true}
	}
	return p
}

// use runs do on the party's channel, which is not closed meanwhile.
func (c *pool) use(ctx context.Context, p party, do func(context.Context, *channel) error) error {
	token, hasToken := oidc.TokenOf(ctx)
	caller, _ := engine.CallerOf(ctx)
	switch entry := c.access.entry; {
	case !p.known && !entry.Shared:
		return errUnknownParty
	case !p.desktop && isLoginBridge(entry):
		return errBridge
	case entry.OAuth.Grant == mcpauth.Exchange && (!hasToken || caller.Name != p.user):
		return mcpauth.NoCaller
	}
	ch := c.lasting(p)
	if ch == nil {
		var err error
		if ch, err = c.await(ctx, p.user); err != nil {
			return err
		}
		defer c.release(ch)
	}
	if ch.tokens != nil {
		ctx = ch.tokens.Present(ctx, token.RevealToIssuer(), token.Expires)
	}
	return do(ctx, ch)
}

// await returns the user's channel, in their turn. It has no timeout, since each call ahead has its own.
func (c *pool) await(ctx context.Context, user string) (*channel, error) {
	if ch := c.join(user); ch != nil {
		return ch, nil
	}
	if c.busy.Acquire(ctx, 1) != nil {
		return nil, mcpclient.Cancelled
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	ch := c.users[user]
	switch {
	case c.users == nil:
		c.busy.Release(1)
		return nil, mcpclient.Gone
	case ch == nil:
		if len(c.users) >= c.limit {
			c.drop(c.longestIdle())
		}
		ch = c.access.channel(false)
		ch.expiry = time.AfterFunc(c.life, func() { c.expire(user, ch) })
		c.users[user] = ch
	case ch.requests != 0:
		c.busy.Release(1) // another of the user's requests came first
	}
	ch.requests++
	return ch, nil
}

// join returns the user's channel if it is busy already.
func (c *pool) join(user string) *channel {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if ch := c.users[user]; ch != nil && ch.requests != 0 {
		ch.requests++
		return ch
	}
	return nil
}

func (c *pool) release(ch *channel) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if ch.requests--; ch.requests == 0 {
		ch.used = time.Now()
		ch.expiry.Reset(c.life)
		c.busy.Release(1)
	}
}

func (c *pool) expire(user string, ch *channel) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.users[user] == ch && ch.requests == 0 && time.Since(ch.used) >= c.life {
		c.drop(user)
	}
}

func (c *pool) longestIdle() (longest string) {
	for user, ch := range c.users {
		if ch.requests == 0 && (longest == "" || ch.used.Before(c.users[longest].used)) {
			longest = user
		}
	}
	return longest
}

func (c *pool) drop(user string) {
	c.users[user].expiry.Stop()
	c.closing.Go(c.users[user].client.Close)
	delete(c.users, user)
}

func (c *pool) close() {
	c.mutex.Lock()
	for user := range c.users {
		c.drop(user)
	}
	c.users = nil
	c.mutex.Unlock()
	c.desktop.client.Close()
	c.common.client.Close()
	c.closing.Wait()
}
