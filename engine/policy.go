package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
)

// A Directory looks up group members and audiences that a policy cannot list in advance. It is
// asked again for each decision, so cache the answers if they are slow. An error denies the call,
// with [LookupFailed]. Either function may be nil.
type Directory struct {
	// Members returns the members of a group, besides those in the policy's Groups.
	// The name has no "group:" before it, but a member that is itself a group does.
	Members func(ctx context.Context, group string) ([]string, error)
	// Audience returns who will see a call, such as those in the channel that it
	// names, besides the sink's audience and recipients. It is given the resolved
	// arguments. For a tool that it knows nothing of, it returns the zero Audience.
	Audience func(ctx context.Context, tool string, arguments []byte) (rule.Audience, error)
}

// A loadedPolicy is the policy in force.
type loadedPolicy struct {
	*rule.Loaded
	// digest is empty if no event is recorded, since it takes long for a short process.
	digest string
}

func loadPolicy(p Policy, config *Config) (*loadedPolicy, error) {
	loaded, err := rule.Load(p)
	if err = cmp.Or(err, config.Agent.canServe(p)); err != nil {
		return nil, fmt.Errorf("policy: %w", err)
	}
	if config.Observe == nil && config.Audit == nil {
		return &loadedPolicy{Loaded: loaded}, nil
	}
	return &loadedPolicy{Loaded: loaded, digest: p.Digest()}, nil
}

// Policy returns a copy of the policy that the engine applies.
func (e *Engine) Policy() Policy { return e.policy.Load().Clone() }

// SetPolicy replaces the policy, for all sessions at once. If the new one is not
// valid or has another name, the old one stays. Each decision is made under one policy or the other,
// and a call that was allowed ends under the rule that allowed it.
func (e *Engine) SetPolicy(ctx context.Context, policy Policy) error {
	loaded, err := loadPolicy(policy, &e.config)
	if err != nil {
		return err
	}
	if was := e.policy.Load().Name; was != policy.Name {
		return fmt.Errorf("policy: its name was %q; under another, it could not raise what has been read", was)
	}
	if old := e.policy.Swap(loaded); old.digest != loaded.digest {
		e.emit(ctx, Event{Kind: PolicyEvent, Policy: loaded.digest})
	}
	return nil
}

// A moment is what one decision is made by.
type moment struct {
	flow.Moment
	policy *loadedPolicy
}

func (e *Engine) moment() moment { return e.momentUnder(e.policy.Load()) }

// catchUp gives m the newest trust file, for sources that were read from a store after it began.
func (e *Engine) catchUp(ctx context.Context, m *moment) error {
	err := e.syncTrust(ctx)
	*m = e.momentUnder(m.policy)
	return err
}

func (e *Engine) momentUnder(policy *loadedPolicy) moment {
	known := e.keys.Load()
	current := known.For(e.trust.Bundle())
	if current != known {
		e.keys.Store(current)
	}
	return moment{Moment: flow.At(e.config.Now(), policy.Loaded, current), policy: policy}
}
