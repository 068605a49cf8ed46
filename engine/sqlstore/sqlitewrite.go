package sqlstore

import (
	"cmp"
	"context"
	"errors"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/labelseal/labelseal/engine/store"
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

// transact commits work, and moves the marks up to it. Work that is repeatable may run
// again: after a comparison, or once a sweep has made room. The caller has the turn.
func (s *Store) transact(ctx context.Context, size int, repeatable bool, work func(*batch)) error {
	if !repeatable || !s.isOnlyWriter() {
		if err := s.compare(ctx); err != nil {
			return err
		}
	}
	b, err := s.commitSQLite(ctx, size, work)
	if errors.Is(err, errMiscounted) && repeatable {
		if err = s.compare(ctx); err == nil {
			b, err = s.commitSQLite(ctx, size, work)
		}
	}
	for sqliteCode(err) == sqlite3.SQLITE_FULL && s.sweep(ctx) && repeatable {
		b, err = s.commitSQLite(ctx, size, work)
	}
	if err != nil || b.writes == 0 {
		return err
	}
	s.seen.Tally, s.seen.Counts = sqliteTally, map[string]int64{sqliteCounter.ID: s.seen.Counts[sqliteCounter.ID] + 1}
	if err := s.saveMark(); err != nil {
		return err
	}
	s.sweepIfDue(ctx, b.writes, b.size)
	return nil
}

// isOnlyWriter reports whether the database was compared lately, and no other process has moved the mark since.
func (s *Store) isOnlyWriter() bool {
	saved, found, _ := s.savedMark() // a comparison would meet any error again
	return found && saved.equal(s.seen) && s.isConfirmed(sqliteTally) && s.checkFile() == nil
}

const sqliteTally = "writes/file"

var (
	sqliteCounter = store.Key{Kind: sqliteTally, ID: "0"}
	errMiscounted = errors.New("the database's count of writes is not the one last seen")
)

func (s *Store) commitSQLite(ctx context.Context, size int, work func(*batch)) (b *batch, err error) {
	if err := s.keepReserve(ctx, size); err != nil {
		return nil, err
	}
	b = &batch{}
	if b.conn, err = s.writer.Conn(ctx); err != nil {
		return nil, err
	}
	returned := false
	defer func() {
		err = b.end(ctx, func() error {
			if !returned {
				return errors.New("the work panicked")
			}
			return cmp.Or(ctx.Err(), s.count(ctx, b))
		})
	}()
	if _, b.failure = b.exec(ctx, change{statement: `BEGIN IMMEDIATE`}); b.failure == nil {
		work(b)
	}
	returned = true
	return b, nil
}

// count lets a batch commit only on top of the count in this process's mark. SQLite
// has one tally, so a new write could otherwise stand in for a lost one.
func (s *Store) count(ctx context.Context, b *batch) error {
	if b.writes == 0 {
		return nil
	}
	count := s.seen.Counts[sqliteCounter.ID]
	if counted, err := b.exec(ctx, swap(sqliteCounter, count, store.Record{Version: count + 1})); !counted {
		return cmp.Or(err, errMiscounted)
	}
	return nil
}

// sqliteCode returns the primary result code of an error of SQLite's, or 0.
func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}
