package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// Batch lets all that work writes reach the disk in one commit, which suits a
// process that lives for one decision. Give work's context to each call that it
// makes on s, or on an engine that uses s. A call with another context would
// wait for the batch, and time out.
//
// Nothing is durable until Batch has returned, so act on what work decided only
// after that, and only if the error is nil. What work wrote is committed even if
// it returns an error, since that may be a label. Other writers wait meanwhile,
// and [WithTimeout] bounds the whole batch.
//
// If the database fails, or work panics, all of the batch may be undone. Do not go
// on with an engine that work used: it would miss those writes, and make their
// sessions and stores TOP.
//
// On PostgreSQL, each write is still committed by itself.
func (s *Store) Batch(ctx context.Context, work func(context.Context) error) error {
	if s.file == "" || s.batchOf(ctx) != nil {
		return work(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var outcome error
	err := s.turn.with(ctx, func() error {
		return s.transact(ctx, 0, false, func(b *batch) { outcome = work(context.WithValue(ctx, batchKey{s}, b)) })
	})
	if err != nil {
		return errors.Join(s.writeFailure(ctx, err), outcome)
	}
	return outcome
}

type batchKey struct{ database *Store }

func (s *Store) batchOf(ctx context.Context) *batch {
	b, _ := ctx.Value(batchKey{s}).(*batch)
	return b
}

// A batch is a transaction of SQLite's. It is not a [sql.Tx], which starts a goroutine for each.
type batch struct {
	conn *sql.Conn

	mutex sync.Mutex
	// writes counts the statements that changed a record, and size their bytes.
	writes, size int
	// failure ends the batch. After an error SQLite may have rolled back by
	// itself, and a later write would then be committed without the earlier ones.
	failure error
}

// do runs one statement at a time, and none after a failure.
func (b *batch) do(statement func() error) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.failure == nil {
		b.failure = statement()
	}
	return b.failure
}

func (b *batch) write(ctx context.Context, c change) (made bool, err error) {
	err = b.do(func() (err error) {
		if made, err = b.exec(ctx, c); made {
			b.writes, b.size = b.writes+1, b.size+c.size
		}
		return err
	})
	return made, err
}

// exec ignores the end of ctx, since a cancelled statement would undo the whole batch.
func (b *batch) exec(ctx context.Context, c change) (made bool, err error) {
	result, err := b.conn.ExecContext(context.WithoutCancel(ctx), c.statement, c.args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows != 0, err
}

// end commits the batch if last succeeds, and otherwise undoes it. No statement runs after it.
func (b *batch) end(ctx context.Context, last func() error) (err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err, b.failure = b.failure, sql.ErrTxDone; err == nil {
		err = last()
	}
	if err == nil {
		_, err = b.exec(ctx, change{statement: `COMMIT`})
	}
	if err != nil {
		_, _ = b.exec(ctx, change{statement: `ROLLBACK`}) // SQLite may have done so by itself
	}
	b.conn.Close()
	return err
}
