package engine

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

// Errors of running a call, for [errors.Is].
var (
	// ErrNotAllowed reports a call that was denied, has already run, or waited too long.
	ErrNotAllowed = errors.New("the call was not allowed, has already run, or waited too long")
	// ErrToolFailed reports a [Tool] that returned an error. That error is
	// wrapped but not printed, since it may hold a peer's text.
	ErrToolFailed = errors.New("the tool failed")
)

// A Tool sends one attempt at a call, and returns what came back. It returns
// an error only if nothing did: a peer's error message is content too.
type Tool func(ctx context.Context, attempt Attempt) (Response, error)

// An Attempt is what a [Tool] must send. It must not be changed.
type Attempt struct {
	Tool string
	// Arguments is the JSON object that was checked, with references resolved.
	Arguments []byte
	// Nonce is new for each attempt. The tool's seal must carry it.
	Nonce []byte
	// Inputs holds each part that was passed by reference, attachments first.
	// A sanitizer's seal must name them all.
	Inputs []Part
	// Envelope is set in place of Arguments and Inputs if the sink has
	// SealRequest. Send it as the whole body of the request.
	Envelope []byte
}

// A Call has passed egress. Run it at once, as the check grows stale. It runs
// only once, within [Config.ValueTTL], and a nil Call not at all.
type Call struct {
	intake     intake
	arguments  []byte
	inputs     []*held
	handoff    handoff
	label      lattice.Label
	overridden *Denial
	// expires is when the check grows too stale, and kept how long the call waits if it is suspended.
	expires, kept time.Time
	// acting is the decision, if the call acts on a store.
	acting *decision
	// quiet says that its writes are listed, and have yet to change any version.
	quiet bool
	// user is nil if the session has none.
	user *User
	// sent is the nonce of a call that was sent before it was resumed.
	sent    []byte
	started atomic.Bool
}

// ID returns the id of the decision, as in the audit trail.
func (c *Call) ID() string { return c.intake.Call }

// Arguments returns the JSON object that was checked, with references
// resolved. It holds content that the model has not read.
func (c *Call) Arguments() []byte { return c.arguments }

// Label returns the label of the context and of all that the call passes on.
func (c *Call) Label() lattice.Label { return c.label }

// PassTo is for a tool that gives its arguments to a subagent. It adds the values that the call
// passes by reference to that one's context. The error is [Unreadable] if its user may not read them.
func (c *Call) PassTo(ctx context.Context, subagent *Session) error {
	if _, err := subagent.load(ctx); err != nil {
		return err
	}
	passed := func() flow.Sources { return c.intake.Passed }
	if err := subagent.mayRead(ctx, passed, nameOf(subagent.reader(ctx)) == nameOf(c.user)); err != nil {
		return err
	}
	return subagent.raise(ctx, passed())
}

// Overridden returns the denial that audit mode, an approver or the user set aside, if any.
func (c *Call) Overridden() *Denial { return c.overridden }

// Run calls the tool, and holds its result. A result that is TOP is no error,
// unless the policy quarantines it: the error is then a [*Quarantined]. So it is
// if the session's user may not read the result.
//
// If the sink acts on a store that has gained something since the check, and that
// does not fit, the tool is not called and the error is a [*Denial]. Like one from
// [Session.Egress], it can have a question or a review.
func (c *Call) Run(ctx context.Context, tool Tool) (Value, error) {
	result, err := c.run(ctx, tool)
	if err != nil {
		return Value{}, err
	}
	return c.intake.session.engine.hold(ctx, c.intake.Epoch, result.Origin.Result, result)
}

// RunAndRead calls the tool, and returns what the model may be given, which has
// by then joined the context. That is the whole result, unless the call's rule
// holds some of it, or it inherits a new taint from a value that was passed unread:
// [Content.Held] is then set, and references take its place.
func (c *Call) RunAndRead(ctx context.Context, tool Tool) (Content, error) {
	result, err := c.run(ctx, tool)
	if err != nil {
		return Content{}, err
	}
	content, err := c.intake.show(ctx, result)
	content.LeftOut = result.LeftOut
	return content, err
}

func (c *Call) run(ctx context.Context, tool Tool) (*held, error) {
	if err := c.start(); err != nil {
		return nil, err
	}
	if c.acting != nil {
		if err := c.acting.recheck(ctx, &c.intake); err != nil {
			return nil, err
		}
	}
	return c.finish(ctx, tool)
}

// start uses up the call.
func (c *Call) start() error {
	if c == nil || c.intake.session == nil || c.started.Swap(true) {
		return ErrNotAllowed
	}
	// A call that was sent has written what it wrote, however late its answer comes.
	if c.sent == nil && !c.intake.session.engine.config.Now().Before(c.expires) {
		return ErrNotAllowed
	}
	return nil
}

// newAttempt is the last step before a call is sent.
func (c *Call) newAttempt(ctx context.Context) (_ Attempt, err error) {
	if c.quiet {
		if err := c.intake.beginWrites(ctx, false); err != nil {
			return Attempt{}, err
		}
		c.quiet = false
	}
	attempt := Attempt{Tool: c.intake.Tool, Arguments: c.arguments, Nonce: c.sent}
	if attempt.Nonce == nil {
		attempt.Nonce = envelope.NewNonce()
	}
	if c.handoff.demanded {
		attempt.Arguments = nil
		attempt.Envelope, err = c.sealRequest(ctx)
		return attempt, err
	}
	for _, input := range c.inputs {
		attempt.Inputs = append(attempt.Inputs, input.copyOfParts()...)
	}
	return attempt, nil
}

// finish calls the tool, and tells its stores how that ended.
func (c *Call) finish(ctx context.Context, tool Tool) (*held, error) {
	result, err := c.attemptAll(ctx, tool)
	if err != nil {
		_ = c.intake.endWrites(ctx, false) // on error, a reader does the same once the call is overdue
		return nil, err
	}
	err = c.intake.settle(ctx, result)
	return result.held, cmp.Or(c.intake.endWrites(ctx, true), err)
}

// attemptAll calls the tool until quarantine has a result to rule on.
func (c *Call) attemptAll(ctx context.Context, tool Tool) (arrival, error) {
	in := &c.intake
	for number := 1; ; number++ {
		attempt, err := c.newAttempt(ctx)
		if err != nil {
			return arrival{}, err
		}
		began := time.Now()
		response, err := tool(ctx, attempt)
		took := time.Since(began)
		if err != nil {
			in.session.emit(ctx, Event{
				Kind: IngestEvent, Outcome: OutcomeFailed, Call: in.Call, Tool: in.Tool, Attempt: number, Took: took,
			})
			return arrival{}, toolFailure{err}
		}
		// A store needs the result's label even if the caller no longer waits.
		result, err := in.take(context.WithoutCancel(ctx), response, attempt.Nonce)
		if err != nil {
			return arrival{}, err
		}
		in.answered(result)
		if result.event.Attempt, result.event.Took = number, took; !in.shouldRefetch(result) {
			return result, nil
		}
		if err := in.record(ctx, result, OutcomeRefetched); err != nil {
			return arrival{}, err
		}
	}
}

// Withdraw is for a call whose tool is known never to have run, as when a user has refused it.
// Its stores then keep nothing of it.
func (c *Call) Withdraw(ctx context.Context) error {
	if c == nil || c.intake.session == nil || c.started.Swap(true) {
		return ErrNotAllowed
	}
	return c.intake.withdrawWrites(ctx)
}

type toolFailure struct{ cause error }

func (toolFailure) Error() string     { return ErrToolFailed.Error() }
func (f toolFailure) Unwrap() []error { return []error{ErrToolFailed, f.cause} }
