package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/mcpauth"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/oidc"
)

// Limits on the users' channels to one server.
const (
	maxConnections = 1024
	maxProcesses   = 64
	channelLife    = 30 * time.Minute
	// crowdPatience is how long a request waits while every channel is in use.
	crowdPatience = time.Minute
)

const (
	errCrowded      refusal = "the server is busy with too many other users; try again later"
	errUnknownParty refusal = "the gateway could not tell whose session this is"
)

// A party is whom a request is for. The zero party is unknown, and reaches no server.
type party struct {
	known bool
	// desktop is the person who started the gateway.
	desktop bool
	user    string
}

// newRequest finds the party: the caller, or else over HTTP the session's user.
func (g *Gateway) newRequest(ctx context.Context, request *mcpserve.Request, session *engine.Session) hostRequest {
	caller, proved := engine.CallerOf(ctx)
	p := party{known: true, desktop: !proved && request.Header == nil, user: caller.Name}
	if !proved && !p.desktop {
		info, err := g.engine.Describe(ctx, session.Name())
		p = party{known: err == nil || errors.Is(err, engine.UnknownSession), user: info.User}
	}
	return hostRequest{request, session, p}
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

	mutex sync.Mutex
	// users is nil once the gateway is closed.
	users map[string]*channel
	// freed is closed and replaced whenever a channel falls idle.
	freed chan struct{}
}

func newPool(a *access) *pool {
	c := &pool{
		access: a, desktop: a.channel(true), common: a.channel(false), limit: maxConnections, life: channelLife,
		users: map[string]*channel{}, freed: make(chan struct{}),
	}
	if a.entry.URL == "" {
		c.limit = maxProcesses
	}
	return c
}

// lasting returns a party's channel if it is not a user's own.
func (c *pool) lasting(p party) *channel {
	switch {
	case p.desktop:
		return c.desktop
	case p.known && (p.user == "" || c.access.entry.Shared):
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

// use runs do on the party's channel, which is not closed meanwhile.
func (c *pool) use(ctx context.Context, p party, do func(context.Context, *channel) error) error {
	token, hasToken := oidc.TokenOf(ctx)
	caller, _ := engine.CallerOf(ctx)
	switch entry := c.access.entry; {
	case !p.known:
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

func (c *pool) await(ctx context.Context, user string) (*channel, error) {
	for patience := time.After(crowdPatience); ; {
		ch, freed, err := c.take(user)
		if ch != nil || err != nil {
			return ch, err
		}
		select {
		case <-freed:
		case <-patience:
			return nil, errCrowded
		case <-ctx.Done():
			return nil, errCrowded
		}
	}
}

// take returns the user's channel. If there is no room for it, it says when to try again.
func (c *pool) take(user string) (ch *channel, freed <-chan struct{}, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.users == nil {
		return nil, nil, mcpclient.Gone
	}
	if ch = c.users[user]; ch == nil {
		if len(c.users) >= c.limit && !c.dropLongestIdle() {
			return nil, c.freed, nil
		}
		ch = c.access.channel(false)
		ch.expiry = time.AfterFunc(c.life, func() { c.expire(user, ch) })
		c.users[user] = ch
	}
	ch.requests++
	return ch, nil, nil
}

func (c *pool) release(ch *channel) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if ch.requests--; ch.requests == 0 {
		ch.used = time.Now()
		ch.expiry.Reset(c.life)
		close(c.freed)
		c.freed = make(chan struct{})
	}
}

func (c *pool) expire(user string, ch *channel) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.users[user] == ch && ch.requests == 0 && time.Since(ch.used) >= c.life {
		c.drop(user)
	}
}

func (c *pool) dropLongestIdle() (dropped bool) {
	var longest string
	for user, ch := range c.users {
		if ch.requests == 0 && (longest == "" || ch.used.Before(c.users[longest].used)) {
			longest = user
		}
	}
	if longest != "" {
		c.drop(longest)
	}
	return longest != ""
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
