package hook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
)

// An oldWaiting is a stopped call as an earlier release stored it. Today the engine keeps those.
type oldWaiting struct {
	Waiting
	Allowed bool `json:"allowed"`
}

// spendOldYes uses up the user's yes to such a call, if they gave one. One to a command
// is void, since nothing recorded what the command would have run.
func (c *conversation) spendOldYes(ctx context.Context, denial *engine.Denial) (allowed bool, err error) {
	id := digest(c.session.Name(), denial.Sink, c.event.Cwd, canonical(c.event.Call.Input), denial.Label.String())
	err = change(ctx, c.database, store.Key{Kind: waitingKind, ID: id}, 0, func(old *oldWaiting) *oldWaiting {
		if allowed = old != nil && old.Allowed && !denial.Question().ActsOnStore(); allowed {
			return nil
		}
		return old
	})
	return allowed, err
}

func (g *Guard) allowOld(ctx context.Context, id string, confirm func(Waiting) error) error {
	calls, err := g.oldWaiting(ctx, "")
	i := slices.IndexFunc(calls, func(call Waiting) bool { return call.ID == id })
	if err != nil || i < 0 {
		return cmp.Or(err,
			fmt.Errorf(`no call waits under %s; "envelope-tool status" lists those that do`, names.Quote(id)))
	}
	if err := confirm(calls[i]); err != nil {
		return err
	}
	return change(ctx, g.database, store.Key{Kind: waitingKind, ID: id}, time.Hour, func(*oldWaiting) *oldWaiting {
		return &oldWaiting{Waiting: calls[i], Allowed: true}
	})
}

// oldWaiting lists those of a session that have no answer. With no session, it lists those of all.
func (g *Guard) oldWaiting(ctx context.Context, session string) (calls []Waiting, err error) {
	ids, err := g.database.List(ctx, waitingKind)
	for i := 0; i < len(ids) && err == nil; i++ {
		var call *oldWaiting
		call, err = load[oldWaiting](ctx, g.database, store.Key{Kind: waitingKind, ID: ids[i]})
		if call != nil && !call.Allowed && cmp.Or(session, call.Session) == call.Session {
			calls = append(calls, call.Waiting)
		}
	}
	return calls, err
}
