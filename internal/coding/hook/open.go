package hook

import (
	"context"
	"errors"
	"slices"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
)

// No hook follows a call that is refused or interrupted, so we list the calls that are open and look for their
// endings. A call with no evidence of one counts as having run, and as still writing.

// maxOpenCalls bounds the list. A call that drops off it stays unfinished.
const maxOpenCalls = 32

// An openCall has been suspended in the engine.
type openCall struct {
	Session   string     `json:"session"`
	Key       string     `json:"key"`
	Workspace string     `json:"workspace"`
	Trace     host.Trace `json:"trace"`
	Peer      string     `json:"peer,omitempty"`
	// Writes says that it may write a store. Any other call is finished as soon as it is counted.
	Writes bool `json:"writes,omitzero"`
	// Uncounted says that its result's label is not yet in the session, since the user may refuse it.
	// It is counted before the session's label is next used.
	Uncounted bool `json:"uncounted,omitzero"`
}

type openCalls struct {
	Calls []openCall `json:"calls"`
}

var openKey = store.Key{Kind: openKind, ID: "calls"}

func (g *Guard) openCalls(ctx context.Context) ([]openCall, error) {
	open, err := load[openCalls](ctx, g.database, openKey)
	if open == nil {
		return nil, err
	}
	return open.Calls, err
}

// replaceOpen puts some calls, or none, in the place of a call on the list.
func (g *Guard) replaceOpen(ctx context.Context, old openCall, with ...openCall) error {
	return change(ctx, g.database, openKey, 2*sessionTTL, func(open *openCalls) *openCalls {
		var calls []openCall
		if open != nil {
			calls = open.Calls
		}
		return &openCalls{append(slices.DeleteFunc(calls, old.is), with...)}
	})
}

func (o openCall) is(other openCall) bool { return o.Session == other.Session && o.Key == other.Key }

// keepOpen suspends a call that is about to run, and sees to it that its label will count.
func (c *conversation) keepOpen(ctx context.Context, call *engine.Call, in intent) error {
	trace, traced := c.host.Trace(c.event, len(in.gaps) == 0)
	open := openCall{
		Session: c.session.Name(), Key: c.callKey(), Workspace: c.event.Workspace, Trace: trace,
		Peer: in.act.response.Peer, Writes: in.lasts, Uncounted: traced && c.host.ShowsRefusals(),
	}
	if !open.Writes && !open.Uncounted {
		return finish(ctx, call, in.act.response)
	}
	if _, err := call.Suspend(ctx, open.Key); err != nil || !traced {
		return call.Expect(ctx) // one that was not suspended only stays listed as unfinished
	}
	if !open.Uncounted {
		if err := call.Expect(ctx); err != nil {
			return err
		}
	}
	calls, err := c.openCalls(ctx)
	if err == nil && len(calls) >= maxOpenCalls {
		if err = c.count(ctx, calls[0]); err == nil {
			err = c.replaceOpen(ctx, calls[0])
		}
	}
	if err != nil {
		return err
	}
	return c.replaceOpen(ctx, open, open)
}

// countOpenCalls gives a session the labels of all its calls that may have run.
func (g *Guard) countOpenCalls(ctx context.Context, session string) error {
	calls, err := g.openCalls(ctx)
	for i := 0; i < len(calls) && err == nil; i++ {
		if calls[i].Session == session {
			err = g.count(ctx, calls[i])
		}
	}
	return err
}

func (g *Guard) count(ctx context.Context, open openCall) error {
	if !open.Uncounted {
		return nil
	}
	return g.database.Batch(ctx, func(ctx context.Context) error {
		if !open.Writes {
			return g.close(ctx, open, host.Ended)
		}
		call, err := g.resume(ctx, open)
		if call == nil {
			return err
		}
		if _, err := call.Suspend(ctx, open.Key); err != nil {
			return errors.Join(err, call.Expect(ctx))
		}
		if err := call.Expect(ctx); err != nil {
			return err
		}
		open.Uncounted = false
		return g.replaceOpen(ctx, open, open)
	})
}

// resume returns no call, and no error, if another process has finished it or its session is gone.
func (g *Guard) resume(ctx context.Context, open openCall) (*engine.Call, error) {
	call, err := g.engine.Session(open.Session).Resume(ctx, open.Key)
	if errors.Is(err, engine.ErrNotAllowed) || errors.Is(err, engine.UnknownSession) {
		return nil, nil
	}
	return call, err
}

// closeEnded finishes or withdraws those of some open calls that their host shows to have ended.
func (g *Guard) closeEnded(ctx context.Context, prompt string, concerns func(openCall) bool) error {
	calls, err := g.openCalls(ctx)
	for i := 0; i < len(calls) && err == nil; i++ {
		open := calls[i]
		if !concerns(open) {
			continue
		}
		if ending := open.Trace.Ending(prompt); ending != host.MayRun {
			err = g.database.Batch(ctx, func(ctx context.Context) error { return g.close(ctx, open, ending) })
		} else if open.Trace != calls[i].Trace {
			err = g.replaceOpen(ctx, open, open)
		}
	}
	return err
}

// closeEndedIn is for a person's look at a workspace or, for "", at all.
func (g *Guard) closeEndedIn(ctx context.Context, workspace string) error {
	return g.closeEnded(ctx, "", func(open openCall) bool { return host.Within(open.Workspace, workspace) })
}

func (g *Guard) close(ctx context.Context, open openCall, ending host.Ending) error {
	call, err := g.resume(ctx, open)
	if call != nil && ending == host.NeverRan {
		err = call.Withdraw(ctx)
	} else if call != nil {
		err = finish(ctx, call, engine.Response{Peer: open.Peer})
	}
	if err != nil {
		return err
	}
	return g.replaceOpen(ctx, open)
}

// closeCall is for the hook after a call. One whose command runs on in the background stays open, so that a clear
// keeps the label of what it has yet to write.
func (c *conversation) closeCall(ctx context.Context, response engine.Response) error {
	open := openCall{Session: c.session.Name(), Key: c.callKey(), Peer: response.Peer}
	calls, err := c.openCalls(ctx)
	at := slices.IndexFunc(calls, open.is)
	if at >= 0 && c.event.RunsOn() {
		open = calls[at]
		if err := c.count(ctx, open); err != nil {
			return err
		}
		open.Uncounted, open.Trace.Background = false, true
		return c.replaceOpen(ctx, open, open)
	} else if at >= 0 {
		return c.close(ctx, open, host.Ended)
	}
	call, resumeErr := c.resume(ctx, open)
	if call == nil {
		return errors.Join(err, resumeErr)
	}
	return errors.Join(err, finish(ctx, call, response))
}
