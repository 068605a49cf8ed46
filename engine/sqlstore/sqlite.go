package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const sqliteReaders = 8

var sqliteDialect = dialect{
	types:             []string{"{ascii}", "TEXT", "{bytes}", "BLOB"},
	countSchemaTables: `SELECT count(*) FROM sqlite_schema WHERE name = 'labelseal_schema'`,
	tally:             "'" + sqliteTally + "'",
	isStandby:         `false`,
	settings:          func(time.Duration) []string { return nil },
	write:             (*Store).writeSQLite,
}

// OpenSQLite opens the database file at path, which any number of processes
// may share. A new file, and its folder, are private to the user. A network
// file system is refused, since SQLite cannot be shared over one.
//
// Files whose names begin with path are part of the database: move or copy
// them together. An empty file is [ErrRolledBack], and not a new database.
func OpenSQLite(ctx context.Context, path string, options ...Option) (*Store, error) {
	return openSQLite(ctx, path, options, (*Store).startSQLite)
}

func openSQLite(ctx context.Context, path string, options []Option, start starter) (*Store, error) {
	s, err := newStore(&sqliteDialect, options)
	switch {
	case err != nil:
		return nil, err
	case path == "":
		return nil, errors.New("the database's path is empty")
	case s.folder != "":
		return nil, errors.New("WithStateFolder is for PostgreSQL; SQLite keeps its mark beside its file")
	}
	if err := s.connectSQLite(ctx, path, start); err != nil {
		if code := sqliteCode(err); code == sqlite3.SQLITE_NOTADB || code == sqlite3.SQLITE_CORRUPT {
			err = fmt.Errorf(`%w; if it was the database, move it away and run "envelope-tool database recover"`, err)
		}
		return nil, fmt.Errorf("opening %s: %w", path, s.namingFullDisk(err))
	}
	return s, nil
}

func (s *Store) connectSQLite(ctx context.Context, path string, start starter) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// The pool opens connections later, perhaps from another working directory.
	if s.file, err = filepath.Abs(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.file), 0o700); err != nil {
		return err
	}
	// SQLite follows a link, so every name for the file must lead to one mark too.
	if target, err := filepath.EvalSymlinks(s.file); err == nil {
		s.file = target
	}
	if err := s.requireLocalDisk(); err != nil {
		return err
	}
	s.markFile.path, s.turn = s.file+".mark", newTurnstile(s.file)
	connector, err := sqlite.NewConnector(s.sqliteURL(s.file))
	if err != nil {
		return err
	}
	s.reader = limit(sql.OpenDB(sqliteConnector{connector}), sqliteReaders)
	s.writer = limit(sql.OpenDB(sqliteConnector{connector}), 1)
	// One at a time: of two processes that switch to WAL at once, SQLite fails one without waiting.
	if err = s.turn.with(ctx, func() error { return start(s, ctx) }); err != nil {
		s.Close()
	}
	return err
}

func (s *Store) sqliteURL(path string) string {
	settings := url.Values{
		"mode":          {"rw"}, // a file that has vanished is not made again, empty
		"_busy_timeout": {fmt.Sprint(s.timeout.Milliseconds())},
		"_journal_mode": {"WAL"},
		"_synchronous":  {"FULL"},
		"_txlock":       {"immediate"},
		"_pragma":       {"fullfsync(1)", "journal_size_limit(16777216)"},
	}
	rooted := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") // as in /C:/state
	return (&url.URL{Scheme: "file", Path: rooted, RawQuery: settings.Encode()}).String()
}

// startSQLite tells a new database from one that has lost everything. A blank
// mark is made before the file, so a kill in between is taken for neither.
func (s *Store) startSQLite(ctx context.Context) error {
	saved, hasMark, err := s.savedMark()
	if err != nil {
		return err
	}
	if saved.Database.Lost {
		return errReportedLost
	}
	if !exists(s.file) {
		if !saved.blank() || exists(s.file+"-wal") {
			return rolledBack(s.file + " is missing")
		}
		if err := s.saveMark(); err != nil {
			return err
		}
		hasMark = true
	}
	if err := s.openFile(); err != nil {
		return err
	}
	var tables int
	if err := s.writer.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema`).Scan(&tables); err != nil {
		return err
	}
	if beingMade := hasMark && saved.blank(); tables == 0 && !beingMade {
		return rolledBack(fmt.Sprintf("%s is empty, or %[1]s-wal is lost", s.file))
	}
	err = s.start(ctx)
	s.started = err == nil
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// openFile makes the file if there is none, and notes which file it is.
func (s *Store) openFile() (err error) {
	// Closing a file that is there already would drop this process's locks on it.
	if !exists(s.file) {
		// SQLite gives its other files the mode of this one.
		file, err := os.OpenFile(s.file, os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Chmod(0o600), file.Close()); err != nil {
			return err
		}
	}
	s.opened, err = os.Stat(s.file)
	return err
}

// checkFile stops a process from working on a file that no other can see.
func (s *Store) checkFile() error {
	if s.file == "" {
		return nil
	}
	info, err := os.Stat(s.file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(info, s.opened) {
		return fmt.Errorf("%w; then restart this process", rolledBack(s.file+" was deleted or replaced while in use"))
	}
	return err
}

// reportGone leaves word of a deleted or replaced file where the next process will look.
func (s *Store) reportGone(ctx context.Context, gone error) error {
	if !errors.Is(gone, ErrRolledBack) {
		return gone
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout)
	defer cancel()
	err := os.MkdirAll(filepath.Dir(s.file), 0o700)
	if err == nil {
		err = s.turn.with(ctx, s.reportLossInMark)
	}
	return errors.Join(gone, err)
}

// reportLossInMark makes every process refuse the database until it is recovered. A count
// would not do, since new writes could make up for the lost ones. The caller has the turn.
func (s *Store) reportLossInMark() error {
	saved, _, err := s.savedMark()
	if err != nil || saved.Database.Lost || saved.Database.Recovered > s.seen.Database.Recovered {
		return err
	}
	report := s.seen
	report.Database.Lost = true
	return s.markFile.save(report)
}

// lookBeforeClosing notices a folder that was restored while this process was
// idle, as no other could. A folder that is gone is not made again for that.
func (s *Store) lookBeforeClosing() {
	if s.file == "" || !s.started || !exists(s.file) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	if err := s.confirm(ctx, sqliteTally); err != nil {
		_ = s.failed(ctx, err) // the next process to open the database says what is wrong
	}
}

func limit(db *sql.DB, connections int) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}
