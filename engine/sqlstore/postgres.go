package sqlstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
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
	isStandby:  `pg_is_in_recovery()`,
	settings:   postgresSettings,
	write:      (*Store).writePostgres,
}

// postgresSettings overrides the server's defaults for one transaction, since a pooler
// may give the connection to another client after it. A stricter isolation would
// turn a lost race into an error, and only remote_apply is stronger than on.
func postgresSettings(timeout time.Duration) []string {
	return []string{
		`SET TRANSACTION ISOLATION LEVEL READ COMMITTED`,
		fmt.Sprintf(`SELECT set_config('statement_timeout', '%d', true), set_config('synchronous_commit',
			CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)`,
			timeout.Milliseconds()),
	}
}

// OpenPostgres connects to a postgres:// URL. As with psql, the PG variables
// and the password file supply what it leaves out. No error repeats the URL.
//
// Unless the URL or PGSSLMODE sets sslmode, a host that is not this machine must
// show a valid certificate, as with verify-full. The host may be a pooler.
//
// A standby is refused, since it may not have seen the latest read. List
// several hosts to follow a failover.
func OpenPostgres(ctx context.Context, url string, options ...Option) (*Store, error) {
	return openPostgres(ctx, url, options, (*Store).start)
}

func openPostgres(ctx context.Context, url string, options []Option, start starter) (*Store, error) {
	config, err := parsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	return connectPostgres(ctx, config, options, start)
}

func connectPostgres(ctx context.Context, config *pgx.ConnConfig, options []Option, start starter) (*Store, error) {
	s, err := newStore(&postgresDialect, options)
	if err != nil {
		return nil, err
	}
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, s.timeout/2) // leaves time for a name's next address
	if err := s.placeMark(config); err != nil {
		return nil, err
	}
	s.writer = limit(sql.OpenDB(newHosts(config, s.timeout)), postgresConnections)
	s.writer.SetConnMaxIdleTime(5 * time.Minute)
	s.reader = s.writer

	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// Connecting comes before the turn, which other processes may be waiting for.
	if err = s.writer.PingContext(ctx); err == nil {
		err = s.turn.with(ctx, func() error { return start(s, ctx) })
	} else if mayPass(err) {
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("opening the PostgreSQL database: %w", s.namingFullDisk(err))
	}
	return s, nil
}

// ErrUnreachable reports that no PostgreSQL server took a connection, for a reason that may pass by itself.
var ErrUnreachable = errors.New("no server is ready")

// mayPass is false for such as a wrong password or certificate.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		class := refusal.Code[:min(2, len(refusal.Code))]
		return class == "53" || class == "57" // it is full, starting or stopping
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, pgconn.ErrReadOnlyConnection)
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
	s.markFile.path, s.turn = path+".mark", newTurnstile(path)
	return s.namingFullDisk(os.MkdirAll(dir, 0o700))
}
