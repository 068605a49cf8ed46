package sqlstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const postgresConnections = 16

// postgresTally changes when a server starts, as a standby has, or the table is restored.
const postgresTally = `('writes/' || (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint
	|| '/' || to_regclass('labelseal_records')::oid)`

var postgresDialect = dialect{
	types: []string{"{ascii}", `TEXT COLLATE "C"`, "{bytes}", "BYTEA"},
	countSchemaTables: `SELECT count(*) FROM pg_tables
		WHERE tablename = 'labelseal_schema' AND schemaname = ANY (current_schemas(false))`,
	lockSchema: `SELECT pg_advisory_xact_lock(hashtext('labelseal_schema'))`,
	skipLocked: `FOR UPDATE SKIP LOCKED`,
	tally:      postgresTally,
	write:      (*Store).writePostgres,
}

// postgresCount spreads writes over 32 counters, so that few wait for another's commit.
var postgresCount = fmt.Sprintf(countStatement,
	`SELECT `+postgresTally+`, (pg_backend_pid() % 32)::text, 1, '' FROM changed`)

// sessionSettings overrides the server's defaults. Only remote_apply is
// stronger than on, and a stricter isolation would turn a lost race into an error.
const sessionSettings = `SELECT
	set_config('synchronous_commit', CASE current_setting('synchronous_commit')
		WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false),
	set_config('default_transaction_isolation', 'read committed', false),
	set_config('statement_timeout', $1, false)`

// OpenPostgres connects to a postgres:// URL. As with psql, the PG variables
// and the password file supply what it leaves out. No error repeats the URL.
//
// A standby is refused, since it may not have seen the latest read. List
// several hosts to follow a failover.
func OpenPostgres(ctx context.Context, url string, options ...Option) (*Store, error) {
	return openPostgres(ctx, url, options, (*Store).start)
}

func openPostgres(ctx context.Context, url string, options []Option, start starter) (*Store, error) {
	s, err := newStore(&postgresDialect, options)
	if err != nil {
		return nil, err
	}
	config, err := parsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, s.timeout/2) // leaves time for a name's next address
	if err := s.placeMark(config); err != nil {
		return nil, err
	}
	s.writer = limit(sql.OpenDB(newHosts(config, s.timeout, s.configure)), postgresConnections)
	s.writer.SetConnMaxIdleTime(5 * time.Minute)
	s.reader = s.writer

	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// Connecting comes before the turn, which other processes may be waiting for.
	if err = s.writer.PingContext(ctx); err == nil {
		err = s.turn.with(ctx, func() error { return start(s, ctx) })
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("opening the PostgreSQL database: %w", err)
	}
	return s, nil
}

// placeMark names the mark for where the URL leads, so that one folder can serve several databases.
func (s *Store) placeMark(config *pgx.ConnConfig) error {
	if s.folder == "" {
		s.turn = newTurnstile("")
		return nil
	}
	dir, err := filepath.Abs(filepath.Join(s.folder, "postgres"))
	if err != nil {
		return err
	}
	place := sha256.Sum256(fmt.Appendf(nil, "%q %q", slices.Sorted(slices.Values(addresses(config))), []string{
		config.User, config.Database, config.RuntimeParams["search_path"], config.RuntimeParams["options"],
	}))
	path := filepath.Join(dir, hex.EncodeToString(place[:16]))
	s.markPath, s.turn = path+".mark", newTurnstile(path)
	return os.MkdirAll(dir, 0o700)
}

// writePostgres is one statement, and so one transaction.
func (s *Store) writePostgres(ctx context.Context, statement string, args []any, size int) (bool, error) {
	if err := s.confirm(ctx); err != nil {
		return false, err
	}
	var r receipt
	row := s.writer.QueryRowContext(ctx, "WITH changed AS ("+statement+" RETURNING 1) "+postgresCount, args...)
	err := row.Scan(&r.tally, &r.counter, &r.count)
	if errors.Is(err, sql.ErrNoRows) {
		return false, s.confirm(ctx)
	}
	if err == nil {
		err = s.turn.with(ctx, func() error { return s.advance(ctx, r) })
	}
	s.sweepIfDue(ctx, 1, size) // after a failure too, which may be for want of space
	return err == nil, err
}

func (s *Store) configure(ctx context.Context, conn *pgx.Conn) error {
	s.connections.Add(1)
	_, err := conn.Exec(ctx, sessionSettings, fmt.Sprint(s.timeout.Milliseconds()))
	if err != nil {
		conn.Close(ctx)
	}
	return err
}

func parsePostgresURL(url string) (*pgx.ConnConfig, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(url), "://")
	if scheme = strings.ToLower(scheme); !found || scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the database's URL must begin with postgres://")
	}
	// Part of such a password would be taken for a host or a database, and printed as one.
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "@/?") {
		return nil, errors.New("the database's URL is ambiguous; " +
			"in a name or a password, write @ as %40, / as %2F and ? as %3F")
	}
	config, err := pgx.ParseConfig(scheme + "://" + rest)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a file that the database's URL names: %w", unread)
	}
	if err != nil {
		// pgx quotes the URL, and does not promise to mask the password of a bad one.
		return nil, errors.New("the database's URL, or a PG variable, is not valid; " +
			"expected postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with % written as %25")
	}
	return config, nil
}
