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
// a copy of the count, called the mark, is kept outside it. If the database falls
// behind the mark, as after a restore or a failover to a standby that lagged,
// every call fails with [ErrRolledBack] until a person recovers it.
package sqlstore

import (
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

// A Store is an open database, as a [store.Store]. It is safe for concurrent use,
// and reconnects by itself.
type Store struct {
	reader, writer                     *sql.DB
	dialect                            *dialect
	timeout                            time.Duration
	getQuery, listQuery, progressQuery string
	// untilSweep starts at zero, so even a process that writes once sweeps.
	untilSweep atomic.Int64

	// file is SQLite's path, and opened the file that was there at the start.
	file   string
	opened os.FileInfo
	// started says that the file was found fit for use.
	started      bool
	diskOf       func(path string) disk
	sqliteWrites *group[*sqliteWrite]

	// folder is from [WithStateFolder]. With no markFile, only this process keeps a mark.
	folder    string
	receipts  *group[receipt]
	confirmed atomic.Pointer[confirmation]

	// turn guards the fields below it, and SQLite's writes.
	turn     turnstile
	markFile markFile
	// seen is this process's own mark.
	seen mark
	// capped says that SQLite's file may not grow, as its disk is nearly full.
	capped bool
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
	// isStandby is an expression that is true on a server which only follows another.
	isStandby string
	// settings are the statements with which each transaction that writes must begin.
	settings func(timeout time.Duration) []string
	// write makes a change, and counts it.
	write func(*Store, context.Context, change) (made bool, err error)
}

// An Option changes how a database is opened.
type Option func(*Store)

// WithTimeout sets how long a call may wait for the database, or for its turn.
// The default is 5 seconds.
func WithTimeout(timeout time.Duration) Option { return func(s *Store) { s.timeout = timeout } }

// WithStateFolder keeps PostgreSQL's mark in dir, so that lost writes are noticed
// even if this process restarts meanwhile. Without it, the mark ends with the
// process. SQLite's mark is always beside its file, and it refuses this option.
func WithStateFolder(dir string) Option { return func(s *Store) { s.folder = dir } }

func newStore(d *dialect, options []Option) (*Store, error) {
	s := &Store{
		dialect: d, timeout: defaultTimeout, diskOf: diskOf,
		sqliteWrites: newGroup[*sqliteWrite](), receipts: newGroup[receipt](),
	}
	s.getQuery = d.selecting(`version, expires, data`, `kind = $1 AND id = $2`)
	s.listQuery = d.selecting(`id`, `kind = $1`)
	s.progressQuery = d.selecting(d.isStandby+`, kind, id, version, data`, `kind IN ($1, $2, $3, `+d.tally+`)`)
	for _, option := range options {
		option(s)
	}
	if s.timeout < time.Millisecond {
		return nil, errors.New("the database's time-out must be a millisecond or more")
	}
	return s, nil
}

// selecting returns a query whose first column is the current tally, even if no record
// matches. That tells which server answered, as a pooler can change it between any two queries.
func (d *dialect) selecting(columns, condition string) string {
	return fmt.Sprintf(`SELECT %s, %s FROM (SELECT 1) AS one LEFT JOIN labelseal_records ON %s`,
		d.tally, columns, condition)
}

// atomically runs work in one transaction, which is not counted as a write.
func (s *Store) atomically(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	for _, setting := range s.dialect.settings(s.timeout) {
		if _, err := tx.ExecContext(ctx, setting); err != nil {
			return err
		}
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// A starter readies a database for use, or recovers it.
type starter func(*Store, context.Context) error

// start is how a database is opened for use. The caller has the turn.
func (s *Store) start(ctx context.Context) error {
	if err := s.migrate(ctx, migrations); err != nil {
		return err
	}
	return s.compare(ctx)
}

// failed names the cause of err, where a better one is known.
func (s *Store) failed(ctx context.Context, err error) error {
	if s.file == "" && errors.Is(err, context.DeadlineExceeded) {
		// The host may have gone silent, and each idle connection would cost another time-out.
		s.writer.SetMaxIdleConns(0)
		s.writer.SetMaxIdleConns(postgresConnections)
	}
	if gone := s.checkFile(); gone != nil && s.batchOf(ctx) == nil {
		return s.reportGone(ctx, gone)
	}
	return s.namingFullDisk(err)
}

// Close ends the connections. Every later call fails.
func (s *Store) Close() error {
	s.lookBeforeClosing()
	return errors.Join(s.reader.Close(), s.writer.Close())
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key store.Key) (record store.Record, err error) {
	var version, expires sql.NullInt64
	err = s.read(ctx, s.getQuery, []any{key.Kind, key.ID}, func(rows *sql.Rows, tally *string) error {
		return rows.Scan(tally, &version, &expires, &record.Data)
	})
	if err != nil {
		return store.Record{}, fmt.Errorf("reading the database: %w", err)
	}
	if record.Version = version.Int64; expires.Valid {
		record.Expires = time.UnixMicro(expires.Int64)
	}
	return record, nil
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, kind string) (ids []string, err error) {
	err = s.read(ctx, s.listQuery, []any{kind}, func(rows *sql.Rows, tally *string) error {
		var id sql.NullString
		err := rows.Scan(tally, &id)
		if id.Valid {
			ids = append(ids, id.String)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing the database: %w", err)
	}
	return ids, nil
}

// read gives scan each row of a query, and then confirms that the rows may be believed.
func (s *Store) read(ctx context.Context, query string, args []any, scan func(*sql.Rows, *string) error) (err error) {
	var tally string
	readFrom := func(ctx context.Context, db querier) error {
		rows, err := db.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := scan(rows, &tally); err != nil {
				return err
			}
		}
		return rows.Err()
	}
	if b := s.batchOf(ctx); b != nil {
		return s.namingFullDisk(b.do(func() error { return readFrom(context.WithoutCancel(ctx), b.conn) }))
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if err = s.withReader(query, func(db querier) error { return readFrom(s.forReading(ctx), db) }); err == nil {
		err = s.confirm(ctx, tally)
	}
	if err != nil {
		return s.failed(ctx, err)
	}
	return nil
}

// withReader gets a record through SQLite's writer if that is idle. Each commit
// empties the readers' caches, and leaves the writer's full.
func (s *Store) withReader(query string, read func(querier) error) error {
	if s.file != "" && query == s.getQuery && s.turn.tryInProcess() {
		defer s.turn.leaveInProcess()
		return read(s.writer)
	}
	return read(s.reader)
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
	made, err := s.dialect.write(s, ctx, swap(key, old, next))
	if err != nil {
		return false, s.writeFailure(ctx, err)
	}
	return made, nil
}

func (s *Store) writeFailure(ctx context.Context, err error) error {
	return fmt.Errorf("writing to the database: %w", s.failed(ctx, err))
}

// A change is a statement that writes one record or none.
type change struct {
	statement string
	args      []any
	// size is that of the record's data.
	size int
}

const (
	insertStatement = `INSERT INTO labelseal_records (kind, id, version, expires, data) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT DO NOTHING`
	updateStatement = `UPDATE labelseal_records SET version = $3, expires = $4, data = $5
		WHERE kind = $1 AND id = $2 AND version = $6`
	deleteStatement = `DELETE FROM labelseal_records WHERE kind = $1 AND id = $2 AND version = $3`
)

func swap(key store.Key, old int64, next store.Record) change {
	expires := sql.NullInt64{Int64: next.Expires.UnixMicro(), Valid: !next.Expires.IsZero()}
	if next.Data == nil {
		next.Data = []byte{} // nil would be NULL
	}
	switch {
	case old == 0:
		return change{insertStatement, []any{key.Kind, key.ID, next.Version, expires, next.Data}, len(next.Data)}
	case next.Version == 0:
		return change{deleteStatement, []any{key.Kind, key.ID, old}, 0}
	default:
		return change{updateStatement, []any{key.Kind, key.ID, next.Version, expires, next.Data, old}, len(next.Data)}
	}
}

func (c change) in(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, c.statement, c.args...)
	return err
}
