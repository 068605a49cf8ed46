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
// Opening a database creates or migrates its tables. Writes delete expired
// records as they go, so there is no job to schedule.
//
// A database that loses writes would lower labels. So it counts its writes, and
// the count is also kept outside it. If it falls behind that mark, as after a
// restore or a failover to a standby that lagged, every call fails with
// [ErrRolledBack] until a person recovers it.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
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
	// These are prepared, since every decision runs the first, and SQLite's writes the second.
	// The first waits for its first use: a process that only runs a batch needs no reader.
	get          atomic.Pointer[sql.Stmt]
	readProgress *sql.Stmt
	// untilSweep starts at zero, so even a process that writes once sweeps.
	untilSweep atomic.Int64
	// It is a pointer so that Store stays a comparable type.
	*outside
}

// outside is what a Store knows besides the database's contents: its file, and its mark.
type outside struct {
	// file is SQLite's path, and opened the file that was there at the start.
	file   string
	opened os.FileInfo
	// capped says that the file may not grow, for want of freeSpace.
	capped    bool
	freeSpace func(path string) (free, total uint64)

	// folder is from [WithStateFolder]. With no markPath, only this process keeps a mark.
	folder, markPath string
	// turn guards seen, capped, the file at markPath and SQLite's writes.
	turn        turnstile
	seen        mark
	confirmed   atomic.Pointer[confirmation]
	connections atomic.Int64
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
	// tally is an expression for the kind of the records that count writes.
	tally string
	// write runs a statement that changes one record or none, and counts the change.
	write func(s *Store, ctx context.Context, statement string, args []any, size int) (changed bool, err error)
}

// An Option changes how a store is opened.
type Option func(*Store)

// WithTimeout sets how long a call may wait for the database, or for its turn.
// The default is 5 seconds.
func WithTimeout(timeout time.Duration) Option { return func(s *Store) { s.timeout = timeout } }

// WithStateFolder keeps PostgreSQL's mark in dir, so that lost writes are noticed
// even if this process restarts meanwhile. Without it, the mark ends with the
// process. SQLite's mark is always beside its file, and it refuses this option.
func WithStateFolder(dir string) Option { return func(s *Store) { s.folder = dir } }

func newStore(d *dialect, options []Option) (*Store, error) {
	s := &Store{dialect: d, timeout: defaultTimeout, outside: &outside{freeSpace: freeSpace}}
	for _, option := range options {
		option(s)
	}
	if s.timeout < time.Millisecond {
		return nil, errors.New("a store's time-out must be a millisecond or more")
	}
	return s, nil
}

const getStatement = `SELECT version, expires, data FROM labelseal_records WHERE kind = $1 AND id = $2`

// prepare readies a store whose pools are open.
func (s *Store) prepare(ctx context.Context, steps []string) error {
	err := s.migrate(ctx, steps)
	if err == nil {
		s.readProgress, err = s.writer.PrepareContext(ctx, fmt.Sprintf(
			`SELECT kind, id, version, data, kind = %s FROM labelseal_records WHERE kind IN ($1, $2, $3, %[1]s)`,
			s.dialect.tally))
	}
	return err
}

// A starter readies a database for use, or recovers it.
type starter func(*Store, context.Context) error

// start is how a database is opened for use. The caller has the turn.
func (s *Store) start(ctx context.Context) error {
	if err := s.prepare(ctx, migrations[:usualSchema]); err != nil {
		return err
	}
	return s.compare(ctx)
}

// answer decides whether what a query has just read may be believed. It comes
// after the query, which may have been the first on a connection to a new server.
func (s *Store) answer(ctx context.Context, err error) error {
	if err == nil {
		return s.confirm(ctx)
	}
	return s.failed(err)
}

// failed names a better cause than err, if there is one.
func (s *Store) failed(err error) error {
	if s.file == "" && errors.Is(err, context.DeadlineExceeded) {
		// The host may have gone silent, and each idle connection would cost another time-out.
		s.writer.SetMaxIdleConns(0)
		s.writer.SetMaxIdleConns(postgresConnections)
	}
	return cmp.Or(s.checkFile(), err)
}

// Close ends the connections. Every later call fails.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key store.Key) (record store.Record, err error) {
	var expires sql.NullInt64
	query := func(ctx context.Context, get *sql.Stmt) error {
		err := get.QueryRowContext(ctx, key.Kind, key.ID).Scan(&record.Version, &expires, &record.Data)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	}
	if b := s.batchOf(ctx); b != nil {
		err = b.read(ctx, query)
	} else {
		ctx, cancel := context.WithTimeout(ctx, s.timeout)
		defer cancel()
		err = s.answer(ctx, s.read(ctx, query))
	}
	if err != nil {
		return store.Record{}, fmt.Errorf("reading the database: %w", err)
	}
	if expires.Valid {
		record.Expires = time.UnixMicro(expires.Int64)
	}
	return record, nil
}

// read runs query with the statement that gets a record.
func (s *Store) read(ctx context.Context, query func(context.Context, *sql.Stmt) error) error {
	if s.get.Load() == nil {
		get, err := s.reader.PrepareContext(ctx, getStatement)
		if err != nil {
			return err
		}
		if !s.get.CompareAndSwap(nil, get) {
			defer get.Close()
		}
	}
	return query(s.forReading(ctx), s.get.Load())
}

// forReading spares a read of SQLite the two goroutines that would watch ctx,
// which cost more than the read. With a connection free it can wait only for a
// lock, and SQLite's own time-out bounds that.
func (s *Store) forReading(ctx context.Context) context.Context {
	if s.file == "" || ctx.Err() != nil || s.reader.Stats().InUse >= sqliteReaders/2 {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if old == 0 && next.Version == 0 {
		record, err := s.Get(ctx, key)
		return err == nil && record.Version == 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	statement, args := swapStatement(key, old, next)
	changed, err := s.dialect.write(s, ctx, statement, args, len(next.Data))
	if err != nil {
		return false, s.writeFailure(err)
	}
	return changed, nil
}

func (s *Store) writeFailure(err error) error {
	return fmt.Errorf("writing to the database: %w", s.failed(err))
}

func swapStatement(key store.Key, old int64, next store.Record) (statement string, args []any) {
	expires := sql.NullInt64{Int64: next.Expires.UnixMicro(), Valid: !next.Expires.IsZero()}
	if next.Data == nil {
		next.Data = []byte{} // nil would be NULL
	}
	switch {
	case old == 0:
		return `INSERT INTO labelseal_records (kind, id, version, expires, data) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT DO NOTHING`, []any{key.Kind, key.ID, next.Version, expires, next.Data}
	case next.Version == 0:
		return `DELETE FROM labelseal_records WHERE kind = $1 AND id = $2 AND version = $3`,
			[]any{key.Kind, key.ID, old}
	default:
		return `UPDATE labelseal_records SET version = $1, expires = $2, data = $3
			WHERE kind = $4 AND id = $5 AND version = $6`,
			[]any{next.Version, expires, next.Data, key.Kind, key.ID, old}
	}
}

// countStatement adds one to the counter that its query names, and gives a [receipt].
const countStatement = `INSERT INTO labelseal_records (kind, id, version, data) %s
	ON CONFLICT (kind, id) DO UPDATE SET version = labelseal_records.version + 1 RETURNING kind, id, version`

// List implements [store.Store].
func (s *Store) List(ctx context.Context, kind string) (ids []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if b := s.batchOf(ctx); b != nil {
		err = b.do(func() (err error) {
			ids, err = list(context.WithoutCancel(ctx), b.tx, kind)
			return err
		})
	} else {
		ids, err = list(ctx, s.reader, kind)
		err = s.answer(ctx, err)
	}
	if err != nil {
		return nil, fmt.Errorf("listing the database: %w", err)
	}
	return ids, nil
}

func list(ctx context.Context, db querier, kind string) (ids []string, err error) {
	rows, err := db.QueryContext(ctx, `SELECT id FROM labelseal_records WHERE kind = $1`, kind)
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
