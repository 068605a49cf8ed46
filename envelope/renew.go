package envelope

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/signing"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

// DefaultDelegateTTL is how long a key in memory may seal for a remote one.
const DefaultDelegateTTL = time.Hour

// Fractions of that time: renewal is due after a third, so two thirds are left to
// outlast an outage, in which it is tried again and again.
const renewalsPerTTL, retriesPerTTL = 3, 120

// ErrDelegation reports a delegation that does not let this key seal this result now.
var ErrDelegation = errors.New("the delegation does not hold")

// WithDelegation makes each seal carry a delegation to the Sealer's key, from [Delegate].
func WithDelegation(signed []byte) Option {
	return func(s *Sealer) { s.given = append([]byte{}, signed...) }
}

// WithDelegateTTL makes the Sealer sign with a key in memory, to which its own key
// delegates for this long. It replaces both in good time. That is the default for
// a key from the remote package, with [DefaultDelegateTTL]. Zero turns it off.
func WithDelegateTTL(ttl time.Duration) Option { return func(s *Sealer) { s.delegateTTL = &ttl } }

// WithRenewalErrors calls report each time that a delegation could not be renewed.
// Sealing goes on until the last one expires.
func WithRenewalErrors(report func(error)) Option { return func(s *Sealer) { s.report = report } }

// A delegate is a key, and the delegation that it seals under.
type delegate struct {
	key    crypto.Signer
	signed []byte
	terms  Terms
}

// setUpDelegation chooses between the signer itself, a given delegation, and renewed ones.
func (s *Sealer) setUpDelegation(key signing.Key) error {
	if s.given != nil {
		d, err := InspectDelegation(s.given)
		switch {
		case err != nil:
			return fmt.Errorf("the delegation: %w", err)
		case s.delegateTTL != nil && *s.delegateTTL != 0:
			return errors.New("a delegation cannot be passed on")
		case !d.To.Equal(key.Public.Ed25519()):
			return fmt.Errorf("%w: it is for another key", ErrDelegation)
		}
		s.fixed = &delegate{key: key.Signer(), signed: s.given, terms: d.Terms}
		return nil
	}
	var ttl time.Duration
	if s.delegateTTL != nil {
		ttl = *s.delegateTTL
	} else if key.Remote() && s.ttl <= MaxDelegationTTL-DefaultDelegateTTL {
		ttl = DefaultDelegateTTL
	}
	switch {
	case ttl == 0:
		return nil
	case ttl < time.Second || ttl > MaxDelegationTTL-s.ttl:
		return errors.New("a key in memory must last a second, and it and a seal together at most a day")
	}
	s.renewer = &renewer{parent: s.signer, ttl: ttl, sealTTL: s.ttl, now: s.now, report: s.report}
	_, err := s.renewer.current(context.Background())
	return err
}

// signerFor returns the key that seals a tool's result now, and its delegation if it needs one.
func (s *Sealer) signerFor(ctx context.Context, tool string) (d *delegate, err error) {
	switch {
	case s.renewer != nil:
		return s.renewer.current(ctx)
	case s.fixed == nil:
		return &delegate{key: s.signer}, nil
	case s.fixed.terms.Ended(s.now()):
		return nil, fmt.Errorf("%w: it expired at %s", ErrDelegation, s.fixed.terms.Expires.Format(time.RFC3339))
	case !names.MatchAny(s.fixed.terms.Tools, tool):
		return nil, fmt.Errorf("%w: it does not cover the tool %s", ErrDelegation, names.Quote(tool))
	}
	return s.fixed, nil
}

// A renewer keeps a key in memory delegated to. No seal waits for the parent
// while the last delegation holds.
type renewer struct {
	parent       crypto.Signer
	ttl, sealTTL time.Duration
	now          func() time.Time
	report       func(error)
	held         atomic.Pointer[delegate]

	mu      sync.Mutex
	due     time.Time
	running *renewal
	timer   *time.Timer
}

type renewal struct {
	done chan struct{}
	err  error
}

func (r *renewer) current(ctx context.Context) (*delegate, error) {
	held, now := r.held.Load(), r.now()
	// A clock that was set back leaves a delegation that verifiers take for one from the future.
	if held != nil && !held.terms.Ended(now) && !cwt.TooEarly(now, held.terms.NotBefore) {
		r.start(false) // the timer stands still while the machine sleeps
		return held, nil
	}
	attempt := r.start(true)
	select {
	case <-attempt.done:
		return r.held.Load(), attempt.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// start begins a renewal if one is due or forced, and returns the one that is under way.
func (r *renewer) start(force bool) *renewal {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil && (force || !r.now().Before(r.due)) {
		r.running = &renewal{done: make(chan struct{})}
		go r.finish(r.running)
	}
	return r.running
}

func (r *renewer) finish(attempt *renewal) {
	defer close(attempt.done)
	wait := r.ttl / renewalsPerTTL
	if attempt.err = r.renew(); attempt.err != nil {
		attempt.err = fmt.Errorf("delegating to a key in memory: %w", attempt.err)
		wait = r.ttl / retriesPerTTL
	}
	started := r.held.Load() != nil // otherwise NewSealer fails, and nothing is to go on
	if attempt.err != nil && started && r.report != nil {
		r.report(attempt.err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running, r.due = nil, r.now().Round(0).Add(wait)
	if r.timer != nil {
		r.timer.Stop()
	}
	if started {
		// An idle Sealer renews too. The pointer is weak, so that one which is dropped stops.
		self := weak.Make(r)
		r.timer = time.AfterFunc(wait, func() {
			if r := self.Value(); r != nil {
				r.start(true)
			}
		})
	}
}

// renew makes a new key each time, so that a stolen one does not gain by later delegations.
func (r *renewer) renew() error {
	key, err := keys.Generate()
	if err != nil {
		return err
	}
	now := r.now().Truncate(time.Second)
	terms := Terms{
		Tools: []string{names.Wildcard}, Floor: lattice.Bottom(),
		NotBefore: now, Expires: now.Add(r.ttl + r.sealTTL).Truncate(time.Second),
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	signed, err := Delegate(ctx, r.parent, key.PublicKey(), terms)
	if err == nil {
		r.held.Store(&delegate{key: key, signed: signed, terms: terms})
	}
	return err
}
