package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/ledger"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/verify"
)

// A Program describes a call that runs one, whose arguments do not say all that it touches.
type Program struct {
	// Reads holds more absolute paths that it may read, in each store that it writes.
	Reads []string
	// Began, if set, is now, by the file system that it writes to. See [Response.Changed].
	Began flow.Stamp
}

// describeWrite says what a call writes, if anything.
func (in *intake) describeWrite(m moment, read flow.Sources, began flow.Stamp, due time.Time) {
	stores := &in.Rule.Stores
	if len(stores.Writes) == 0 {
		return
	}
	sent := slices.Concat(read, stores.PathLabels).Through("tool " + in.Tool)
	in.Write = ledger.Write{
		Tool: in.Tool, Sources: m.Merge(nil, slices.Concat(sent, in.Passed, in.brought(m))), Reads: stores.Reads,
		Stamp: began, Began: m.Now.UTC(), Due: due.UTC(),
		AwaitsLabel: stores.Brings == nil && in.Rule.Stated.Awaited(),
	}.Identified(m.Moment)
}

// beginWrites lists a call in each store that it writes. quiet is as in [ledger.Ledger.Begin].
func (in *intake) beginWrites(ctx context.Context, quiet bool) error {
	return in.eachWrite(func(l *ledger.Ledger, name string, w ledger.Write) error {
		return l.Begin(ctx, in.session.engine.moment().Moment, name, w, quiet)
	})
}

// brought returns what the tool writes of its own, such as a download. Unless
// the policy states that, it is at least the label that its result will have.
func (in *intake) brought(m moment) flow.Sources {
	switch {
	case in.Rule.Stores.Brings != nil:
		return flow.Sources{*in.Rule.Stores.Brings}
	case in.Rule.Stated != nil:
		return in.statedSources()
	default:
		return m.FloorsOf(in.Tool)
	}
}

func (in *intake) writeTo(name string) ledger.Write {
	w := in.Write
	w.Paths = in.Rule.Stores.In(name).Paths
	return w
}

func (in *intake) eachWrite(do func(l *ledger.Ledger, store string, w ledger.Write) error) error {
	for _, name := range in.Rule.Stores.Writes {
		if err := do(in.session.engine.ledger, name, in.writeTo(name)); err != nil {
			return err
		}
	}
	return nil
}

// answered adds a result's label to what the call wrote, unless the policy states that.
// It does so whatever becomes of the result, since quarantine does not unwrite a file.
func (in *intake) answered(result arrival) {
	if len(in.Rule.Stores.Writes) == 0 || in.Rule.Stores.Brings != nil {
		return
	}
	fromStore := func(s flow.Source) bool { return s.Origin.Stored.Store != "" } // the ledger adds those itself
	own := slices.DeleteFunc(result.sources().Reworked(), fromStore)
	in.Write.Sources = slices.Concat(own, result.unsifted, in.Write.Sources)
}

// endWrites tells the ledger whether the tool has answered. The data is written
// whether or not the caller still waits.
func (in *intake) endWrites(ctx context.Context, answered bool) error {
	ctx = context.WithoutCancel(ctx)
	return in.eachWrite(func(l *ledger.Ledger, name string, w ledger.Write) error {
		if answered {
			return l.Finish(ctx, in.session.engine.moment().Moment, name, w)
		}
		return l.GiveUp(ctx, in.session.engine.moment().Moment, name, w)
	})
}

func (in *intake) withdrawWrites(ctx context.Context) error {
	return in.eachWrite(func(l *ledger.Ledger, name string, w ledger.Write) error { return l.Withdraw(ctx, name, w) })
}

// storedSources returns what a result inherits from the stores of its tool.
func (in *intake) storedSources(ctx context.Context, changed flow.Stamp) (flow.Sources, error) {
	e, stores := in.session.engine, &in.Rule.Stores
	if len(stores.Reads) == 0 {
		return nil, nil
	}
	m := e.moment().Moment
	found, err := e.ledger.Read(ctx, m, stores.Reads, in.Write.ID)
	if err != nil {
		return nil, err
	}
	for _, name := range stores.Writes {
		if in.Write.ID != "" { // a result that answers no call has written nothing
			found = append(found, in.writeTo(name).Finding(name))
		}
	}
	if stores.NamesOnly {
		return ledger.Inherit(m, found, changed), nil
	}
	return stores.PathLabels.With(ledger.Inherit(m, found, changed)...), nil
}

// actedOn returns what lies in the store that a call runs or sends. Each place
// is listed apart, so that a denial can name all that must be cleared.
//
// If the call is about to run, its own write is left out, and another's that has no label yet is TOP.
func (e *Engine) actedOn(ctx context.Context, m moment, r *rule.Rule, about *intake) (flow.Sources, error) {
	if r.Sink.ActsOnStore == "" {
		return nil, nil
	}
	places := r.ActedOn()
	if err := e.ledger.Open(ctx, m.Moment, places); err != nil {
		return nil, err
	}
	found, err := e.ledger.Read(ctx, m.Moment, places, cmp.Or(about, &intake{}).Write.ID)
	elsewhere := func(s flow.Source) bool { return s.Origin.Stored.Store != r.Sink.ActsOnStore }
	all := slices.DeleteFunc(slices.Clone(r.Result.Stores.PathLabels), elsewhere)
	for _, f := range found {
		if all = append(all, m.Merge(nil, f.Sources())...); f.Awaited && about != nil {
			all = append(all, flow.Source{Origin: flow.Origin{Stored: f.At}, Reason: verify.Absent})
		}
	}
	return all, err
}
