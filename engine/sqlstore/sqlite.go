package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"

	"github.com/labelseal/labelseal/internal/lockfile"
)

const sqliteReaders = 8

var sqliteDialect = dialect{
	types:             []string{"{ascii}", "TEXT", "{bytes}", "BLOB"},
	countSchemaTables: `SELECT count(*) FROM sqlite_schema WHERE name = 'labelseal_schema'`,
}

// OpenSQLite opens the database file at path, which any number of processes
// may share. A new file, and its folder, are private to the user. It must be
// on a local disk, since SQLite's locks do not work over a network.
func OpenSQLite(ctx context.Context, path string, options ...Option) (*Store, error) {
	s, err := newStore(&sqliteDialect, options)
	if err != nil {
		return nil, err
	}
	if path == "" {
		return nil, errors.New("the store's path is empty")
	}
	if err := s.openSQLite(ctx, path); err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return s, nil
}

func (s *Store) openSQLite(ctx context.Context, path string) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// The pool opens connections later, perhaps from another working directory.
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	connector, err := sqlite.NewConnector(s.sqliteURL(path))
	if err != nil {
		return err
	}
	// Writers queue here in turn; inside SQLite they would poll, and some starve.
	s.reader, s.writer = limit(sql.OpenDB(connector), sqliteReaders), limit(sql.OpenDB(connector), 1)
	if err = s.createSQLite(ctx, path); err == nil {
		err = s.start(ctx)
	}
	if err != nil {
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

// createSQLite lets one process at a time start a new file: of two that switch
// to WAL at once, SQLite fails one without waiting.
func (s *Store) createSQLite(ctx context.Context, path string) error {
	if started(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return lockfile.With(ctx, path+".lock", func() error {
		if started(path) {
			return nil // and closing it here would drop this process's locks on it
		}
		// SQLite gives its other files the mode of this one.
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Chmod(0o600), file.Close()); err != nil {
			return err
		}
		return s.writer.PingContext(ctx)
	})
}

func started(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() != 0
}

func limit(db *sql.DB, connections int) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}
