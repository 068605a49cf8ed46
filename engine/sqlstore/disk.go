package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/labelseal/labelseal/internal/outage"
)

// A disk is the file system that holds a path.
type disk struct {
	free, total uint64
	// network is its name, if other machines serve it.
	network string
}

// unknownDisk is one that the system will not describe. It counts as local and roomy.
var unknownDisk = disk{free: 1 << 62, total: 1 << 62}

// disk describes the one that SQLite's files are on.
func (s *Store) disk() disk { return s.diskOf(filepath.Dir(s.file)) }

// requireLocalDisk refuses a network file system. SQLite's processes share memory
// through a file, so those on two machines would each miss the other's writes.
func (s *Store) requireLocalDisk() error {
	if name := s.disk().network; name != "" {
		return fmt.Errorf("it is on a network file system (%s), where SQLite can lose writes; move the state folder "+
			"to a local disk, and name it with --state or LABELSEAL_STATE, or use PostgreSQL", name)
	}
	return nil
}

// sqliteReserve is the space that the database leaves free on its disk.
const sqliteReserve = 16 << 20

// keepReserve stops the file growing when its disk is nearly full. Deleting
// needs room in the log, so a database that took the last byte could never shrink.
func (s *Store) keepReserve(ctx context.Context, size int) error {
	d := s.disk()
	// The data is written to the log, and then copied to the file.
	low := d.free < min(sqliteReserve, d.total/2)+2*uint64(max(0, size))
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

// namingFullDisk puts the cause first, if err came of a full disk.
func (s *Store) namingFullDisk(err error) error {
	if errors.Is(err, outage.ErrDiskFull) || !s.isDiskFull(err) {
		return err
	}
	return fmt.Errorf("%w; free some space on it (%w)", outage.ErrDiskFull, err)
}

func (s *Store) isDiskFull(err error) bool {
	const postgresDiskFull, nearlyNothing = "53100", 1 << 20
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code == postgresDiskFull
	}
	switch sqliteCode(err) {
	case sqlite3.SQLITE_FULL:
		return true
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN: // SQLite does not pass on the system's error
		failure, _ := errors.AsType[*sqlite.Error](err)
		return failure.Code() == sqlite3.SQLITE_IOERR_SHMSIZE || s.disk().free < nearlyNothing
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
