package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// ErrNewerSchema reports a database that a later release has migrated.
var ErrNewerSchema = errors.New("the database was written by a newer release")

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
	// This changes no table. Releases that know only version 1 would take the
	// stores of a recovered database for clean, and it makes them refuse it.
	`SELECT 1`,
}

// usualSchema is the version of a database that has never been recovered.
const usualSchema = 1

// A querier is a pool of connections, or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// migrate applies the steps that the database lacks, all or none. If it lacks
// none, that takes no lock and no right to create tables.
func (s *Store) migrate(ctx context.Context, steps []string) error {
	newest := max(len(steps), len(migrations))
	if version, err := s.schemaVersion(ctx, s.writer, newest); err != nil || version >= len(steps) {
		return err
	}
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	if s.dialect.lockSchema != "" {
		if _, err := tx.ExecContext(ctx, s.dialect.lockSchema); err != nil {
			return err
		}
	}
	// Another process may have come first.
	version, err := s.schemaVersion(ctx, tx, newest)
	if err != nil || version >= len(steps) {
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
	return tx.Commit()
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
	if version > newest {
		return 0, fmt.Errorf("%w: its schema is version %d, and this release knows up to %d; upgrade this program",
			ErrNewerSchema, version, newest)
	}
	return version, nil
}
