package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/ledger"
	"github.com/labelseal/labelseal/engine/internal/newest"
	"github.com/labelseal/labelseal/engine/internal/quota"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

// Config describes an engine. Only Store is required; with nothing else, the
// engine trusts nobody and denies every call.
type Config struct {
	Store store.Store
	// Trust gives the trust file. Engines that share a Store use the newest that any of them has.
	Trust trust.Source
	// Policy is the policy to start with. [Engine.SetPolicy] replaces it.
	Policy Policy
	// Directory says who is in a group, and who will see a call.
	Directory Directory
	// Agent lets the engine hand tasks to other agents, and take theirs.
	Agent *Agent

	// Audit gets one record for each [Event].
	Audit *slog.Logger
	// Observe is called with each [Event], and must not block.
	Observe func(context.Context, Event)
	// FixedTools says that the runtime checks calls of only the tools that it offers. Without it a tool's name
	// may be a model's text, so [Event.Known] is the policy's entry for the tool, such as "web/*", or empty.
	FixedTools bool

	// SessionTTL is about how long a session lasts unused. The default is 7 days.
	SessionTTL time.Duration
	// ValueTTL is how long a value is held. The default is an hour.
	ValueTTL time.Duration
	// MaxBytes bounds an envelope, a held value, and a call's resolved
	// arguments. The default is [envelope.DefaultMaxBytes].
	MaxBytes int
	// MaxHeldBytes bounds the values and reviews that one session holds, across
	// all replicas. Each process may pass it by 1/256, which it counts in memory.
	// The default is 256 MiB, or 16 times MaxBytes if that is more.
	MaxHeldBytes int64

	// RenderParts turns a held value into the JSON that replaces a reference to it. The
	// default gives one part to [RenderPart], and makes a list of several.
	RenderParts func([]Part) ([]byte, error)
	// Now replaces [time.Now].
	Now func() time.Time
	// Verify holds options for checking envelopes, such as [verify.WithoutTables].
	// For that check alone, they override Now and MaxBytes.
	Verify []verify.Option
}

// An Engine applies one policy to the sessions in one store. It is safe for
// concurrent use, and engines that share a store give the same answers.
type Engine struct {
	config   Config
	policy   atomic.Pointer[loadedPolicy]
	db       record.DB
	trust    *newest.Trust
	verifier *verify.Verifier
	keys     atomic.Pointer[flow.Keys]
	ledger   *ledger.Ledger
	seen     seenState
	quota    *quota.Meter

	documents documents
	// keptLately holds the sums of some texts that were kept as evidence.
	keptLately [1024]atomic.Uint64
	// recorded is when it last looked for answers to record, in Unix nanoseconds.
	recorded atomic.Int64
	// hadUsers is set once we know that some session in the database has had a user.
	hadUsers atomic.Bool
}

// New checks config, and returns an engine. It does not touch the store.
func New(config Config) (*Engine, error) {
	if config.Store == nil {
		return nil, errors.New("an engine needs a store; store.NewMemory makes one for a single process")
	}
	if config.SessionTTL < 0 || config.ValueTTL < 0 {
		return nil, errors.New("a time to live cannot be negative")
	}
	if config.MaxHeldBytes < 0 {
		return nil, errors.New("the quota for held values cannot be negative")
	}
	policy, err := loadPolicy(config.Policy, &config)
	if err != nil {
		return nil, err
	}
	agent, err := config.Agent.checked()
	if err != nil {
		return nil, err
	}
	config.Agent = agent
	config = config.withDefaults()
	options := []verify.Option{verify.WithClock(config.Now), verify.WithMaxBytes(config.MaxBytes)}
	shared := newest.New(config.Trust, config.Store)
	verifier, err := verify.New(shared, append(options, config.Verify...)...)
	if err != nil {
		return nil, err
	}
	e := &Engine{config: config, trust: shared, verifier: verifier}
	e.db = record.DB{Store: config.Store, Now: config.Now, Failure: databaseFailure}
	e.ledger, e.quota = ledger.New(e.db), quota.New(e.db, config.MaxHeldBytes, config.ValueTTL)
	e.policy.Store(policy)
	return e, nil
}

func (c Config) withDefaults() Config {
	c.Policy = Policy{} // use Engine.policy, which SetPolicy can replace
	c.SessionTTL = cmp.Or(c.SessionTTL, 7*24*time.Hour)
	c.ValueTTL = cmp.Or(c.ValueTTL, time.Hour)
	c.MaxBytes = cmp.Or(c.MaxBytes, envelope.DefaultMaxBytes)
	c.MaxHeldBytes = cmp.Or(c.MaxHeldBytes, max(256<<20, 16*min(int64(c.MaxBytes), 1<<40)))
	if c.Trust == nil {
		c.Trust = (*trust.Bundle)(nil)
	}
	if c.RenderParts == nil {
		c.RenderParts = renderEach
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

// Store returns [Config.Store], in which a runtime can keep records of its own, under kinds of its own.
func (e *Engine) Store() store.Store { return e.config.Store }
