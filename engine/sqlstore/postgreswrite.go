package sqlstore

import (
	"context"
	"errors"
	"maps"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// A receipt is the counter that a write added to, and its new value. One that changed nothing has only a tally.
type receipt struct {
	tally, counter string
	count          int64
}

// postgresCount spreads writes over 32 counters, so that few wait for another's commit.
const postgresCount = `INSERT INTO labelseal_records (kind, id, version, data)
	SELECT ` + postgresTally + `, (pg_backend_pid() % 32)::text, 1, '' FROM changed
	ON CONFLICT (kind, id) DO UPDATE SET version = labelseal_records.version + 1 RETURNING id, version`

func (s *Store) writePostgres(ctx context.Context, c change) (made bool, err error) {
	if last := s.confirmed.Load(); last == nil || !s.isConfirmed(last.tally) {
		if _, err := s.Get(ctx, identityKey); err != nil { // which confirms
			return false, err
		}
	}
	r, err := s.commitPostgres(ctx, c)
	if err == nil && r.count == 0 {
		return false, s.confirm(ctx, r.tally)
	}
	if err == nil {
		err = s.receipts.join(ctx, s.turn, r, func(receipts []receipt) error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout) // it serves other callers too
			defer cancel()
			return s.advance(ctx, receipts)
		})
	}
	s.sweepIfDue(ctx, 1, c.size) // after a failure too, which may be for want of space
	return err == nil, err
}

// commitPostgres sends a whole transaction in one round trip.
func (s *Store) commitPostgres(ctx context.Context, c change) (r receipt, err error) {
	var transaction pgx.Batch
	transaction.Queue(`BEGIN`)
	for _, setting := range postgresSettings(s.timeout) {
		transaction.Queue(setting)
	}
	transaction.Queue(`WITH changed AS (`+c.statement+` RETURNING 1), counted AS (`+postgresCount+`)
		SELECT `+postgresTally+`, coalesce(max(id), ''), coalesce(max(version), 0) FROM counted`, c.args...).
		QueryRow(func(row pgx.Row) error { return row.Scan(&r.tally, &r.counter, &r.count) })
	transaction.Queue(`COMMIT`)

	pooled, err := s.writer.Conn(ctx)
	if err != nil {
		return r, err
	}
	defer pooled.Close()
	err = pooled.Raw(func(driverConn any) error {
		conn := driverConn.(*stdlib.Conn).Conn()
		err := conn.SendBatch(ctx, &transaction).Close()
		if err != nil && !conn.IsClosed() && conn.PgConn().TxStatus() != 'I' {
			_, failure := conn.Exec(ctx, `ROLLBACK`)
			return errors.Join(err, failure)
		}
		return err
	})
	return r, err
}

// advance moves the marks up to some writes, which may then be acknowledged. The caller has the turn.
func (s *Store) advance(ctx context.Context, receipts []receipt) error {
	saved, _, err := s.savedMark()
	if err != nil {
		return err
	}
	tally := receipts[0].tally
	if !s.isConfirmed(tally) || saved.Database != s.seen.Database || s.seen.Tally != tally || saved.Tally != tally {
		if err := s.compare(ctx); err != nil {
			return err
		}
		saved = s.seen
	}
	counts := map[string]int64{}
	maps.Copy(counts, s.seen.Counts)
	for counter, count := range saved.Counts {
		counts[counter] = max(counts[counter], count)
	}
	for _, r := range receipts {
		if r.tally != s.seen.Tally {
			return errServerChanged // so the write may be lost
		}
		counts[r.counter] = max(counts[r.counter], r.count)
	}
	s.seen.Counts = counts
	return s.saveMark()
}
