package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const postgresConnections = 16

var postgresDialect = dialect{
	types:             []string{"{ascii}", `TEXT COLLATE "C"`, "{bytes}", "BYTEA"},
	countSchemaTables: `SELECT count(*) FROM pg_tables WHERE tablename = 'labelseal_schema' AND schemaname = ANY (current_schemas(false))`,
	lockSchema:        `SELECT pg_advisory_xact_lock(hashtext('labelseal_schema'))`,
	skipLocked:        `FOR UPDATE SKIP LOCKED`,
}

// sessionSettings overrides the server's defaults. Only remote_apply is
// stronger than on, and a stricter isolation would turn a lost race into an error.
const sessionSettings = `SELECT
	set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false),
	set_config('default_transaction_isolation', 'read committed', false),
	set_config('statement_timeout', $1, false)`

// OpenPostgres connects to a postgres:// URL. As with psql, the PG variables
// and the password file supply what it leaves out. No error repeats the URL.
//
// A standby is refused, since it may not have seen the latest read. List
// several hosts to follow a failover.
func OpenPostgres(ctx context.Context, url string, options ...Option) (*Store, error) {
	s, err := newStore(&postgresDialect, options)
	if err != nil {
		return nil, err
	}
	config, err := parsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = s.timeout / 2 // leaves time for the next host
	}
	s.writer = limit(stdlib.OpenDB(*config, stdlib.OptionAfterConnect(s.configure)), postgresConnections)
	s.writer.SetConnMaxIdleTime(5 * time.Minute)
	s.reader = s.writer

	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	return s, nil
}

func (s *Store) configure(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, sessionSettings, fmt.Sprint(s.timeout.Milliseconds()))
	if err != nil {
		conn.Close(ctx)
	}
	return err
}

func parsePostgresURL(url string) (*pgx.ConnConfig, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(url), "://")
	if scheme = strings.ToLower(scheme); !found || scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the store's URL must begin with postgres://")
	}
	// Part of such a password would be taken for a host or a database, and printed as one.
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "@/?") {
		return nil, errors.New("the store's URL is ambiguous; in a name or a password, write @ as %40, / as %2F and ? as %3F")
	}
	config, err := pgx.ParseConfig(scheme + "://" + rest)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a file that the store's URL names: %w", unread)
	}
	if err != nil {
		// pgx quotes the URL, and does not promise to mask the password of a bad one.
		return nil, errors.New("the store's URL, or a PG variable, is not valid; expected postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with % written as %25")
	}
	return config, nil
}
