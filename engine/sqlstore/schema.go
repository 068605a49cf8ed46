package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/outage"
)

// migrations[n] takes the schema from version n to n+1. Add to the end, and
// change none. An expiry is in microseconds since 1970, or NULL for never.
var migrations = []string{`
	CREATE TABLE labelseal_schema (version BIGINT NOT NULL);
	INSERT INTO labelseal_schema VALUES (0);
	CREATE TABLE labelseal_records (
		kind    {ascii} NOT NULL,
		id      {ascii} NOT NULL,
		version BIGINT  NOT NULL CHECK (version > 0),
		expires BIGINT,
		data    {bytes} NOT NULL,
		PRIMARY KEY (kind, id)
	);
	CREATE INDEX labelseal_records_expires ON labelseal_records (expires);`,
	// Version 2 was given to a database that had been recovered. It changes no table.
	`SELECT 1`,
	// Version 3 has records that earlier releases would take for clean.
	`INSERT INTO labelseal_records (kind, id, version, data) VALUES ('database', 'schema', 3, '{"schema":true}')`,
}

// schemaKey names a record whose version is the schema's. It is read along with
// the identity, so that a migration also stops the processes that are running.
var schemaKey = store.Key{Kind: identityKey.Kind, ID: "schema"}

// A querier is a connection, a pool of them, or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// migrate applies the steps that the database lacks, all or none. If it lacks
// none, that takes no lock and no right to create tables.
func (s *Store) migrate(ctx context.Context, steps []string) error {
	if version, err := s.schemaVersion(ctx, s.writer, len(steps)); err != nil || version == len(steps) {
		return err
	}
	err := s.atomically(ctx, func(tx *sql.Tx) error { return s.applySteps(ctx, tx, steps) })
	const insufficientPrivilege = "42501"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == insufficientPrivilege {
		return fmt.Errorf(`its tables must be made or migrated, which this role may not do; `+
			`run "envelope-tool database check" once as their owner: %w`, err)
	}
	return err
}

func (s *Store) applySteps(ctx context.Context, tx *sql.Tx, steps []string) error {
	if s.dialect.lockSchema != "" {
		if _, err := tx.ExecContext(ctx, s.dialect.lockSchema); err != nil {
			return err
		}
	}
	// Another process may have come first.
	version, err := s.schemaVersion(ctx, tx, len(steps))
	if err != nil || version == len(steps) {
		return err
	}
	for ; version < len(steps); version++ {
		if _, err := tx.ExecContext(ctx, strings.NewReplacer(s.dialect.types...).Replace(steps[version])); err != nil {
			return fmt.Errorf("migrating to schema %d: %w", version+1, err)
		}
	}
	if _, err := tx.ExecContext(ctx, `UPDATE labelseal_schema SET version = $1`, version); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE labelseal_records SET version = $1 WHERE kind = $2 AND id = $3`,
		version, schemaKey.Kind, schemaKey.ID)
	return err
}

func (s *Store) schemaVersion(ctx context.Context, db querier, newest int) (version int, err error) {
	var tables int
	if err := db.QueryRowContext(ctx, s.dialect.countSchemaTables).Scan(&tables); err != nil || tables == 0 {
		return 0, err
	}
	err = db.QueryRowContext(ctx, `SELECT version FROM labelseal_schema WHERE version > 0`).Scan(&version)
	if err != nil {
		return 0, fmt.Errorf("reading the schema's version: %w", err)
	}
	return version, checkSchema(int64(version), newest)
}

func checkSchema(version int64, newest int) error {
	if version > int64(newest) {
		return fmt.Errorf("%w: its schema is version %d, and this release knows up to %d; upgrade this program",
			outage.ErrNewerSchema, version, newest)
	}
	return nil
}
