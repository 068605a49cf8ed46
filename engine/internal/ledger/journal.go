package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/verify"
)

const (
	// Past maxUnfinished writes, each that finishes also retires up to sweptAtOnce that are blank and overdue.
	maxUnfinished = 256
	sweptAtOnce   = 8
	// maxWritten bounds the entries that one write adds to the tree.
	maxWritten = 256
)

// A Write is a call that may be writing to a store.
type Write struct {
	ID      string       `json:"id"`
	Tool    string       `json:"tool,omitempty"`
	Paths   []string     `json:"paths"`
	Sources flow.Sources `json:"sources"`
	// Reads holds the places that the call may copy from. Their labels are
	// looked up at each use, as they can rise while the call runs.
	Reads []rule.Place `json:"reads,omitempty"`
	// Stamp is set for a program, which may leave most of Paths as they were.
	Stamp flow.Stamp `json:"stamp,omitzero"`
	// AwaitsLabel says that only the tool's answer can tell what the tool writes of its own.
	AwaitsLabel bool      `json:"awaits_label,omitzero"`
	Began       time.Time `json:"began,omitzero"`
	// Due is when the answer should have come.
	Due time.Time `json:"expires,omitzero"`
}

// Identified returns the write with a new id. That of a clean write says when it is due, so
// that a sweep need not read the others.
func (w Write) Identified(m flow.Moment) Write {
	if w.ID = record.NewID("w"); w.blank(m) {
		w.ID += "-" + strconv.FormatInt(w.Due.Unix(), 10)
	}
	return w
}

// blank reports whether a write has no label of its own, though it may copy one.
func (w *Write) blank(m flow.Moment) bool { return !w.AwaitsLabel && m.Join(w.Sources).IsBottom() }

func journalKind(name string) string { return kindOf(name) + "/journal" }

// key ends in the trail of the write's paths, so a reader can pass over most writes by their ids.
func (w *Write) key(name string) store.Key {
	return store.Key{Kind: journalKind(name), ID: w.ID + "." + trail(w.Paths)}
}

// trail spells the folder that holds all the paths, with a short hash for each name. If two sets
// of paths overlap, the trail of one begins with that of the other.
func trail(paths []string) string {
	const perName, maxNames = 3, 24
	var spelled strings.Builder
	for name := range strings.SplitSeq(storepath.Fold(storepath.Common(paths...)), "/") {
		if name != "" && spelled.Len() < perName*maxNames {
			spelled.WriteString(record.Hash(name)[:perName])
		}
	}
	return spelled.String()
}

// Begin lists a write. It must return before the call is sent, or a reader could see the data first.
// If quiet is set, it changes no version yet, and must be called again without that.
func (l *Ledger) Begin(ctx context.Context, m flow.Moment, name string, w Write, quiet bool) error {
	if err := record.Put(ctx, l.db, w.key(name), &w, time.Time{}); err != nil || quiet {
		return err
	}
	h, err := l.announce(ctx, m, name, w.Paths, !poolable(m, w.Sources))
	cleared := func(opened rule.Place) bool { return opened.Store == name && opened.Clears != h.Clears }
	if err != nil || !slices.ContainsFunc(w.Reads, cleared) {
		return err
	}
	// A clear just before the announcement may have ended the write, though nobody had seen it.
	return record.Put(ctx, l.db, w.key(name), &w, time.Time{})
}

// Finish is for a write whose tool has answered, however late that is.
func (l *Ledger) Finish(ctx context.Context, m flow.Moment, name string, w Write) error {
	// This comes first, so that a clear by someone who looked before the data landed is refused.
	h, err := l.announce(ctx, m, name, w.Paths, false)
	if err != nil {
		return err
	}
	listed, err := l.settle(ctx, m, name, &w, h)
	if err != nil {
		return err
	}
	if err := l.db.Remove(ctx, w.key(name)); err != nil || len(listed) <= maxUnfinished {
		return err
	}
	return l.sweep(ctx, m, name, listed)
}

// Withdraw is for a write whose tool is known never to have run.
func (l *Ledger) Withdraw(ctx context.Context, name string, w Write) error {
	return l.db.Remove(ctx, w.key(name))
}

// GiveUp is for a write whose tool gave no answer. It may still be writing, so it stays
// listed. If its label was to come with the answer, that label is missing, and so TOP.
func (l *Ledger) GiveUp(ctx context.Context, m flow.Moment, name string, w Write) error {
	_, err := l.announce(ctx, m, name, w.Paths, false)
	return cmp.Or(l.missLabel(ctx, name, &w), err)
}

func (l *Ledger) missLabel(ctx context.Context, name string, w *Write) error {
	if !w.AwaitsLabel {
		return nil
	}
	w.AwaitsLabel = false
	w.Sources = w.Sources.With(flow.Source{Origin: flow.Origin{Tool: w.Tool}, Reason: verify.Absent})
	return l.db.Update(ctx, w.key(name), func(stored store.Record) (store.Record, error) {
		if stored.Version == 0 {
			return stored, nil
		}
		return record.New(w, time.Time{})
	})
}

// settle records a write, and all that it may have copied, in the tree or the pool. A clear that
// takes effect meanwhile may remove that, and it is then recorded again. It returns the journal's ids.
func (l *Ledger) settle(ctx context.Context, m flow.Moment, name string, w *Write, h *head) ([]string, error) {
	for {
		r := l.newReader(m, w.ID)
		found, err := r.read(ctx, w.Reads)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(w.Paths, storepath.Root) {
			// What was written to the whole store reaches these paths without a copy.
			found = slices.DeleteFunc(found, func(f Finding) bool { return f.At.Store == name && f.wholeStore })
		}
		written, before := m.Merge(nil, slices.Concat(w.Sources, Inherit(m, found, flow.Stamp{}))), h.Clears
		paths := names.Distinct(storepath.Coarsen(w.Paths, maxWritten)...)
		if poolable(m, written) {
			_, err = l.changeHead(ctx, m, name, func(h *head) bool { return h.pool(m, paths, forPool(written)) })
			return r.ids[name], err
		}
		if err := l.raise(ctx, m, name, paths, written.Stamped(w.Stamp), before); err != nil {
			return nil, err
		}
		if h, err = l.announce(ctx, m, name, nil, true); err != nil || h.Clears == before {
			return r.ids[name], err
		}
	}
}

// poolable reports whether some data is clean, and has no signature that could be revoked.
func poolable(m flow.Moment, written flow.Sources) bool {
	return m.Join(written).IsBottom() && !slices.ContainsFunc(written, func(s flow.Source) bool { return s.Signed() })
}

// forPool keeps only what a change of the policy could raise.
func forPool(clean flow.Sources) (kept flow.Sources) {
	for _, s := range clean {
		if s.Rule != "" {
			s.Origin, s.Stamp = flow.Origin{Tool: s.Origin.Tool}, flow.Stamp{}
			kept = kept.With(s)
		}
	}
	return kept
}

// sweep keeps calls that timed out or crashed from filling the journal. Each keeps what it may
// have copied so far, and is labelled anew if it does finish.
func (l *Ledger) sweep(ctx context.Context, m flow.Moment, name string, ids []string) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		id, _, _ = strings.Cut(id, ".")
		_, text, _ := strings.Cut(id, "-")
		due, err := strconv.ParseInt(text, 10, 64)
		return err != nil || due >= m.Now.Unix()
	})
	for _, id := range ids[:min(len(ids), sweptAtOnce)] {
		w, err := l.loadWrite(ctx, m, name, id)
		if err == nil && w != nil && w.blank(m) {
			var h *head
			if h, err = l.loadHead(ctx, m, name); err == nil {
				_, err = l.settle(ctx, m, name, w, h)
			}
			if err == nil {
				err = l.db.Remove(ctx, w.key(name))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadWrite returns nil if the write has left the journal.
func (l *Ledger) loadWrite(ctx context.Context, m flow.Moment, name, id string) (*Write, error) {
	stored, err := l.db.Get(ctx, store.Key{Kind: journalKind(name), ID: id})
	if err != nil || stored.Version == 0 {
		return nil, err
	}
	w, err := record.Decode[Write](stored.Data)
	if err == nil && (w.Sources == nil || len(w.Paths) == 0) {
		err = errors.New("an unfinished write has no sources")
	}
	if err == nil && !m.Now.Before(w.Due) { // its runtime may have crashed
		err = l.missLabel(ctx, name, w)
	}
	return w, l.db.Failure(err)
}
