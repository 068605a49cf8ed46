package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/internal/textfile"
)

const (
	policyPoll = time.Second
	// maxPolicyBytes only bounds the read. The parser has the real limit.
	maxPolicyBytes = 16 << 20
)

func (g *Gateway) warnOf(rules engine.Policy) {
	for _, finding := range policy.Lint(rules, g.lock.Tools()...) {
		g.log.Warn("the policy: " + finding.String())
	}
}

// setPolicy replaces the engine's policy, and tells hosts on stdio to list the tools again.
func (g *Gateway) setPolicy(ctx context.Context, rules engine.Policy) error {
	if g.amend != nil {
		rules = g.amend(rules)
	}
	old := g.engine.Policy()
	if err := g.engine.SetPolicy(ctx, rules); err != nil || reflect.DeepEqual(g.engine.Policy(), old) {
		return err
	}
	g.log.Info("the policy has changed")
	g.warnOf(rules)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for host := range g.hosts {
		go host.AnnounceTools() // a host that is not reading must not hold up the others
	}
	return nil
}

// FollowPolicy keeps the engine's policy as the file at path has it, until ctx
// ends. A file that cannot be used is logged, and the last good policy stays.
func (g *Gateway) FollowPolicy(ctx context.Context, path string) {
	ticker := time.NewTicker(policyPoll)
	defer ticker.Stop()
	for last, applied := "", ""; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		data, err := textfile.Read(path, maxPolicyBytes)
		// Half of a file may be a valid and looser policy, so it must read the same twice.
		now := fmt.Sprint(sha256.Sum256(data), err)
		if settled := now == last; !settled || now == applied {
			last = now
			continue
		}
		var rules engine.Policy
		if applied = now; err == nil {
			rules, err = policy.Parse(data)
		}
		if err == nil {
			err = g.setPolicy(ctx, rules)
		}
		if err != nil {
			g.log.Warn("the policy file cannot be used, so the last good policy stays", "file", path, "error", err)
		}
	}
}
