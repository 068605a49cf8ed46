package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// A write weighs 1, and 1 more for each sweepUnit of its bytes. A sweep may
// delete four times the weight written since the last, so it outruns the writes.
const (
	sweepUnit  = 64 << 10
	sweepEvery = 64
	sweepRows  = 4 * sweepEvery
	sweepBytes = sweepRows * sweepUnit
)

// The outer test of expires spares a record that was renewed meanwhile.
const sweepStatement = `
DELETE FROM labelseal_records WHERE expires <= $1 AND (kind, id) IN (
	SELECT kind, id FROM (
		SELECT kind, id, sum(size) OVER (ORDER BY expires ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
			SELECT kind, id, expires, length(data) AS size FROM labelseal_records
			WHERE expires <= $1 ORDER BY expires LIMIT %d %s
		) AS oldest
	) AS weighed WHERE bytes_before < %d
)`

func (s *Store) sweepIfDue(ctx context.Context, writes, size int) {
	if s.untilSweep.Add(-int64(writes+size/sweepUnit)) > 0 {
		return
	}
	s.untilSweep.Store(sweepEvery)
	// Asking costs far less than a sweep that finds nothing, and each new process comes here.
	const anyExpired = `SELECT 1 FROM labelseal_records WHERE expires <= $1 LIMIT 1`
	if s.writer.QueryRowContext(ctx, anyExpired, time.Now().UnixMicro()).Scan(new(int)) == nil {
		s.sweep(ctx) // the caller's write is durable whatever happens here, and a later one will sweep again
	}
}

// sweep reports whether it deleted anything.
func (s *Store) sweep(ctx context.Context) bool {
	var deleted int64
	err := s.atomically(ctx, func(tx *sql.Tx) error {
		statement := fmt.Sprintf(sweepStatement, sweepRows, s.dialect.skipLocked, sweepBytes)
		result, err := tx.ExecContext(ctx, statement, time.Now().UnixMicro())
		if err == nil {
			deleted, err = result.RowsAffected()
		}
		return err
	})
	return err == nil && deleted > 0
}
