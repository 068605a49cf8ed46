package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/loss"
)

// RecoverSQLite makes a database usable after it has lost writes, as a restored
// backup has. In every namespace, it ends all sessions, drops held values,
// reviews and approvals, and makes each store TOP until a person clears it. So
// no label is lower for the loss. A missing file is made anew.
//
// Call it when a person decides to, and never at each start. A large database
// may need [WithTimeout].
func RecoverSQLite(ctx context.Context, path string, options ...Option) error {
	return closeRecovered(openSQLite(ctx, path, options, (*Store).recoverSQLite))
}

// RecoverPostgres is [RecoverSQLite] for PostgreSQL. One call serves all the
// replicas, which resume by themselves.
func RecoverPostgres(ctx context.Context, url string, options ...Option) error {
	return closeRecovered(openPostgres(ctx, url, options, (*Store).recover))
}

func closeRecovered(s *Store, err error) error {
	if err != nil {
		return err
	}
	return s.Close()
}

func (s *Store) recoverSQLite(ctx context.Context) error {
	if !exists(s.file) {
		// A process may still have these open, for the file that is gone.
		for _, suffix := range []string{"-wal", "-shm"} {
			if err := os.Remove(s.file + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if err := s.openFile(); err != nil {
		return err
	}
	return s.recover(ctx)
}

func (s *Store) recover(ctx context.Context) error {
	if err := s.migrate(ctx, migrations); err != nil {
		return err
	}
	saved, _, _ := s.savedMark() // a damaged one is replaced
	now, err := s.progress(ctx, "", "")
	if err != nil {
		return err
	}
	recovered := identity{
		ID:        cmp.Or(now.identity.ID, rand.Text()),
		Recovered: max(time.Now().UnixMicro(), now.identity.Recovered+1, saved.Database.Recovered+1),
	}
	if err := s.forget(ctx, recovered); err != nil || s.markFile.path == "" {
		return err
	}
	return mark{Database: recovered}.create(s.markFile.path)
}

// forget deletes what a session could be resumed from, and records the loss, all or none.
func (s *Store) forget(ctx context.Context, recovered identity) error {
	return s.atomically(ctx, func(tx *sql.Tx) error {
		const forget = `DELETE FROM labelseal_records WHERE expires IS NOT NULL OR kind = $1 OR kind = $2 AND id = $3`
		if _, err := tx.ExecContext(ctx, forget, loss.Kind, identityKey.Kind, identityKey.ID); err != nil {
			return err
		}
		if err := recovered.replacing(0).in(ctx, tx); err != nil {
			return err
		}
		return swap(store.Key{Kind: loss.Kind, ID: loss.ID}, 0, store.NewRecord(nil, time.Time{})).in(ctx, tx)
	})
}
