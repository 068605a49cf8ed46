package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// largestShared bounds a write that shares its commit. A larger one goes alone,
// so that it takes no others with it if it does not fit on the disk.
const largestShared = 64 << 10

// A sqliteWrite is a change, and whether it was made.
type sqliteWrite struct {
	change
	made bool
}

func (s *Store) writeSQLite(ctx context.Context, c change) (made bool, err error) {
	if b := s.batchOf(ctx); b != nil {
		return b.write(ctx, c)
	}
	commit := func(writes []*sqliteWrite) error {
		// It serves other callers too. With the turn it can wait only for a lock, which SQLite's time-out bounds.
		ctx, size := context.WithoutCancel(ctx), 0
		for _, w := range writes {
			size += w.size
		}
		return s.transact(ctx, size, true, func(b *batch) {
			for _, w := range writes {
				w.made, _ = b.write(ctx, w.change) // the batch keeps the error
			}
		})
	}
	w := &sqliteWrite{change: c}
	if c.size > largestShared {
		err = s.turn.with(ctx, func() error { return commit([]*sqliteWrite{w}) })
	} else {
		err = s.sqliteWrites.join(ctx, s.turn, w, commit)
	}
	return err == nil && w.made, err
}

// transact compares before each commit, since SQLite has one tally, and a new
// write would otherwise stand in for a lost one. Work that is repeatable runs
// again if the disk was full and a sweep has made room. The caller has the turn.
func (s *Store) transact(ctx context.Context, size int, repeatable bool, work func(*batch)) error {
	if err := s.compare(ctx); err != nil {
		return err
	}
	b, err := s.commitSQLite(ctx, size, work)
	for sqliteCode(err) == sqlite3.SQLITE_FULL && s.sweep(ctx) && repeatable {
		b, err = s.commitSQLite(ctx, size, work)
	}
	if err != nil || b.writes == 0 {
		return err
	}
	// Nobody else has had a turn since the comparison, so this commit is all that the mark lacks.
	s.seen.Tally, s.seen.Counts = sqliteTally, map[string]int64{"0": s.seen.Counts["0"] + 1}
	if err := s.saveMark(); err != nil {
		return err
	}
	s.sweepIfDue(ctx, b.writes, b.size)
	return nil
}

const sqliteTally = "writes/file"

var sqliteCount = fmt.Sprintf(countStatement, `VALUES ('`+sqliteTally+`', '0', 1, x'')`)

func (s *Store) commitSQLite(ctx context.Context, size int, work func(*batch)) (b *batch, err error) {
	if err := errors.Join(s.keepReserve(ctx, size), s.prepareBatches(ctx)); err != nil {
		return nil, err
	}
	b = &batch{statements: s.statements}
	if b.tx, err = s.writer.BeginTx(ctx, nil); err != nil {
		return nil, err
	}
	defer b.tx.Rollback() //nolint:errcheck // it does nothing after Commit
	work(b)
	return b, b.do(func() error {
		if b.writes == 0 {
			return nil
		}
		if _, err := b.exec(ctx, sqliteCount); err != nil {
			return err
		}
		return b.tx.Commit()
	})
}

// prepareBatches comes before a transaction, which takes the writer's only connection.
func (s *Store) prepareBatches(ctx context.Context) error {
	if s.statements != nil {
		return nil
	}
	prepared := map[string]*sql.Stmt{}
	texts := []string{insertStatement, updateStatement, deleteStatement, sqliteCount, s.get.text, s.list.text}
	for _, text := range texts {
		statement, err := s.writer.PrepareContext(ctx, text)
		if err != nil {
			return err
		}
		prepared[text] = statement
	}
	s.statements = prepared
	return nil
}

// sqliteCode returns the primary result code of an error of SQLite's, or 0.
func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}
