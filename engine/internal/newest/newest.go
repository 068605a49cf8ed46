// Package newest lets the engines on one database share the newest trust file.
//
// The rule: an engine calls [Trust.Offer] before it stores a source, and [Trust.Sync]
// after it has read one. So none judges a source under a file older than the one that verified it.
package newest

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
)

// The file's record is the one that [store.TrustMemory] keeps. A file can be large, so each
// decision reads only the edition's, which is written after it.
const fileKind, editionKind = "trust", "trust-edition"

// A Trust is a [trust.Source] that has the newer of an engine's own file and the database's.
type Trust struct {
	own   trust.Source
	db    store.Store
	last  atomic.Pointer[comparison]
	merge sync.Mutex
}

// A comparison is what came of the engine's own file and one version of the edition's record.
type comparison struct {
	own, shared *trust.Bundle
	version     int64
	// conflict is set if neither file follows the other. Each may then lack a revocation.
	conflict error
}

// New does not touch the database. A [trust.Watcher] then offers each file as it arrives, even to an idle engine.
func New(own trust.Source, db store.Store) *Trust {
	t := &Trust{own: own, db: db}
	t.last.Store(&comparison{})
	if watcher, ok := own.(*trust.Watcher); ok {
		self := weak.Make(t) // the Watcher may outlive the engine
		watcher.AfterRefresh(func(ctx context.Context) bool {
			t := self.Value()
			if t != nil {
				t.Offer(ctx)
			}
			return t != nil
		})
	}
	return t
}

// Bundle returns the newest file so far. It is nil while the engine's own source trusts nobody.
func (t *Trust) Bundle() *trust.Bundle {
	own, last := t.own.Bundle(), t.last.Load()
	switch {
	case own == nil || last.conflict != nil:
		return nil
	case own == last.own || last.shared.Pin() == own.Pin() && editionOf(last.shared) > editionOf(own):
		return last.shared
	}
	return own
}

// Conflict says why nobody is trusted, if that is the database's doing.
func (t *Trust) Conflict() error { return t.last.Load().conflict }

// Recheck is for a verifier that has met an unknown key or an expired file.
func (t *Trust) Recheck(ctx context.Context) *trust.Bundle {
	before := t.Bundle()
	_ = t.Sync(ctx) // on error the verifier refuses, as it was about to
	if source, ok := t.own.(interface {
		Recheck(context.Context) *trust.Bundle
	}); ok && t.Bundle() == before {
		source.Recheck(ctx)
	}
	return t.Bundle()
}

// Offer is Sync if the engine's own file has changed, and otherwise costs nothing.
func (t *Trust) Offer(ctx context.Context) {
	if t.own.Bundle() != t.last.Load().own {
		_ = t.Sync(ctx) // the next tries again; until then others deny what they cannot verify
	}
}

// Sync leaves the newer file in both the engine and the database. It usually costs one small read.
func (t *Trust) Sync(ctx context.Context) error {
	own := t.own.Bundle()
	if own.Pin() == (trust.Pin{}) {
		return nil
	}
	key := store.Key{Kind: editionKind, ID: own.Pin().String()}
	edition, err := t.db.Get(ctx, key)
	if last := t.last.Load(); err != nil || last.own == own && last.version == edition.Version {
		return err
	}
	t.merge.Lock()
	defer t.merge.Unlock()
	next := comparison{own: t.own.Bundle()}
	if next.own.Pin() != own.Pin() {
		return nil // it has stopped trusting anybody
	}
	err = store.Update(ctx, t.db, key, func(edition store.Record) (_ store.Record, err error) {
		next.shared, next.conflict = t.newer(next.own), nil
		if string(edition.Data) != editionOf(next.shared) {
			err = t.exchange(ctx, &next, string(edition.Data))
		}
		if err == nil && next.conflict == nil && string(edition.Data) != editionOf(next.shared) {
			edition = store.NewRecord([]byte(editionOf(next.shared)), time.Time{})
		}
		next.version = edition.Version
		return edition, err
	})
	if err == nil {
		t.last.Store(&next)
	}
	return err
}

// newer keeps the file that we last shared, in case the database has since lost it.
func (t *Trust) newer(own *trust.Bundle) *trust.Bundle {
	if shared := t.last.Load().shared; shared.Pin() == own.Pin() && shared.Follows(own) == nil {
		return shared
	}
	return own
}

// exchange stores c.shared if it is newer than the database's file, and otherwise takes that.
func (t *Trust) exchange(ctx context.Context, c *comparison, edition string) error {
	ours := c.shared
	key := store.Key{Kind: fileKind, ID: ours.Pin().String()}
	return store.Update(ctx, t.db, key, func(file store.Record) (store.Record, error) {
		c.shared, c.conflict = ours, nil
		stored, err := trust.Parse(file.Data, ours.Pin())
		switch {
		case err != nil && edition > editionOf(ours): // lost or damaged, and not ours to replace
			c.conflict = fmt.Errorf("the database's trust file: %w", err)
		case err == nil && stored.Follows(ours) == nil:
			c.shared = stored
		case ours.Follows(stored) == nil:
			return store.NewRecord(ours.File(), time.Time{}), nil
		default:
			c.conflict = fmt.Errorf("against the database's: %w", ours.Follows(stored))
		}
		return file, nil
	})
}

// editionOf names a file, such that a newer one sorts later.
func editionOf(b *trust.Bundle) string {
	root, version := b.Edition()
	return fmt.Sprintf("%016x.%016x.%x", root, version, b.Digest())
}
