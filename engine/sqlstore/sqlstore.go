// Package sqlstore keeps an engine's state in SQLite, for the processes of one
// machine, or in PostgreSQL, for replicas.
//
// The rule: a write is on disk before it is acknowledged, and a database that
// does not answer in time is an error. So a crash cannot clean a context, and
// an outage denies.
//
//	sessions, err := sqlstore.OpenSQLite(ctx, "/var/lib/labelseal/sessions.db")
//	...
//	defer sessions.Close()
//	eng, err := engine.New(engine.Config{Store: sessions, Trust: watcher, Policy: rules})
//
// Opening a store creates or migrates its tables. Writes delete expired
// records as they go, so there is no job to schedule.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/labelseal/labelseal/engine/store"
)

const defaultTimeout = 5 * time.Second

// A Store is a [store.Store] in a database. It is safe for concurrent use, and
// reconnects by itself.
type Store struct {
	reader, writer *sql.DB
	dialect        *dialect
	timeout        time.Duration
	// get is prepared, since every decision runs it.
	get *sql.Stmt
	// untilSweep starts at zero, so even a process that writes once sweeps.
	untilSweep atomic.Int64
}

// A dialect is all the SQL that differs between the databases.
type dialect struct {
	// types fills in the column types of a migration.
	types []string
	// countSchemaTables gives 0 in a database that has never been set up.
	countSchemaTables string
	// lockSchema, if set, keeps other migrations waiting until this one ends.
	lockSchema string
	// skipLocked keeps two sweeps from waiting for each other's rows.
	skipLocked string
}

// An Option changes how a store is opened.
type Option func(*Store)

// WithTimeout sets how long a call may wait for the database, or for its turn.
// The default is 5 seconds.
func WithTimeout(timeout time.Duration) Option { return func(s *Store) { s.timeout = timeout } }

func newStore(d *dialect, options []Option) (*Store, error) {
	s := &Store{dialect: d, timeout: defaultTimeout}
	for _, option := range options {
		option(s)
	}
	if s.timeout < time.Millisecond {
		return nil, errors.New("a store's time-out must be a millisecond or more")
	}
	return s, nil
}

// start readies a store whose pools are open.
func (s *Store) start(ctx context.Context) error {
	err := s.migrate(ctx, migrations)
	if err == nil {
		s.get, err = s.reader.PrepareContext(ctx, `SELECT version, expires, data FROM labelseal_records WHERE kind = $1 AND id = $2`)
	}
	return err
}

// Close ends the connections. Every later call fails.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key store.Key) (store.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var record store.Record
	var expires sql.NullInt64
	err := s.get.QueryRowContext(ctx, key.Kind, key.ID).Scan(&record.Version, &expires, &record.Data)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return store.Record{}, nil
	case err != nil:
		return store.Record{}, fmt.Errorf("reading the store: %w", err)
	case expires.Valid:
		record.Expires = time.UnixMicro(expires.Int64)
	}
	return record, nil
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if old == 0 && next.Version == 0 {
		record, err := s.Get(ctx, key)
		return err == nil && record.Version == 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	result, err := s.write(ctx, key, old, next)
	var changed int64
	if err == nil {
		changed, err = result.RowsAffected()
	}
	if err != nil {
		return false, fmt.Errorf("writing to the store: %w", err)
	}
	s.sweepIfDue(ctx, len(next.Data))
	return changed == 1, nil
}

// write is one statement, and so one transaction.
func (s *Store) write(ctx context.Context, key store.Key, old int64, next store.Record) (sql.Result, error) {
	expires := sql.NullInt64{Int64: next.Expires.UnixMicro(), Valid: !next.Expires.IsZero()}
	if next.Data == nil {
		next.Data = []byte{} // nil would be NULL
	}
	switch {
	case old == 0:
		return s.writer.ExecContext(ctx, `INSERT INTO labelseal_records (kind, id, version, expires, data) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			key.Kind, key.ID, next.Version, expires, next.Data)
	case next.Version == 0:
		return s.writer.ExecContext(ctx, `DELETE FROM labelseal_records WHERE kind = $1 AND id = $2 AND version = $3`,
			key.Kind, key.ID, old)
	default:
		return s.writer.ExecContext(ctx, `UPDATE labelseal_records SET version = $1, expires = $2, data = $3 WHERE kind = $4 AND id = $5 AND version = $6`,
			next.Version, expires, next.Data, key.Kind, key.ID, old)
	}
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, kind string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	ids, err := s.list(ctx, kind)
	if err != nil {
		return nil, fmt.Errorf("listing the store: %w", err)
	}
	return ids, nil
}

func (s *Store) list(ctx context.Context, kind string) (ids []string, err error) {
	rows, err := s.reader.QueryContext(ctx, `SELECT id FROM labelseal_records WHERE kind = $1`, kind)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}
