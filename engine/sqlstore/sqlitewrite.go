package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

func (s *Store) writeSQLite(ctx context.Context, statement string, args []any, size int) (changed bool, err error) {
	if b := s.batchOf(ctx); b != nil {
		return b.write(ctx, statement, args, size)
	}
	err = s.transact(ctx, size, true, func(b *batch) {
		changed, _ = b.write(ctx, statement, args, size) // the batch keeps the error
	})
	return changed, err
}

// transact compares before each commit, since SQLite has one tally, and a new
// write would otherwise stand in for a lost one. Work that is repeatable runs
// again if the disk was full and a sweep has made room.
func (s *Store) transact(ctx context.Context, size int, repeatable bool, work func(*batch)) error {
	return s.turn.with(ctx, func() error {
		if err := s.checkFile(); err != nil {
			return err
		}
		if err := s.compare(ctx); err != nil {
			return err
		}
		b, r, err := s.commitSQLite(ctx, size, work)
		for sqliteCode(err) == sqlite3.SQLITE_FULL {
			if !s.sweep(ctx) || !repeatable {
				return fmt.Errorf("%w; free some space, or wait for held values to expire", err)
			}
			b, r, err = s.commitSQLite(ctx, size, work)
		}
		if err != nil || b.writes == 0 {
			return err
		}
		if err := s.advance(ctx, r); err != nil {
			return err
		}
		s.sweepIfDue(ctx, b.writes, b.size)
		return nil
	})
}

var sqliteCount = fmt.Sprintf(countStatement, `VALUES ('writes/file', '0', 1, x'')`)

func (s *Store) commitSQLite(ctx context.Context, size int, work func(*batch)) (b *batch, r receipt, err error) {
	if err := s.keepReserve(ctx, size); err != nil {
		return nil, r, err
	}
	b = &batch{}
	if b.tx, err = s.writer.BeginTx(ctx, nil); err != nil {
		return nil, r, err
	}
	defer b.tx.Rollback() //nolint:errcheck // it does nothing after Commit
	work(b)
	err = b.do(func() error {
		if b.writes == 0 {
			return nil
		}
		if err := b.tx.QueryRowContext(ctx, sqliteCount).Scan(&r.tally, &r.counter, &r.count); err != nil {
			return err
		}
		return b.tx.Commit()
	})
	return b, r, err
}

// sqliteReserve is the space that the database leaves free on its disk.
const sqliteReserve = 16 << 20

// unknownSpace stands for a disk whose size cannot be had, and so keeps no reserve.
const unknownSpace = 1 << 62

// keepReserve stops the file growing when its disk is nearly full. Deleting
// needs room in the log, so a database that took the last byte could never shrink.
func (s *Store) keepReserve(ctx context.Context, size int) error {
	free, total := s.freeSpace(s.file)
	// The data is written to the log, and then copied to the file.
	low := free < min(sqliteReserve, total/2)+2*uint64(max(0, size))
	if !low && !s.capped {
		return nil
	}
	statement := `PRAGMA max_page_count = 4294967294`
	if low {
		statement = `PRAGMA wal_checkpoint; PRAGMA max_page_count = 1` // which SQLite raises to the present count
	}
	_, err := s.writer.ExecContext(ctx, statement)
	s.capped = low || err != nil
	return err
}

// sqliteCode returns the primary result code of an error of SQLite's, or 0.
func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}
