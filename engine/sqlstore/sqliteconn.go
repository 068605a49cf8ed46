package sqlstore

import (
	"context"
	"database/sql/driver"
	"errors"
)

// A sqliteConnector makes connections that keep their statements prepared, as
// PostgreSQL's driver does by itself. Preparing one costs more than running it.
type sqliteConnector struct{ driver.Connector }

func (c sqliteConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &sqliteConn{driverConn: conn.(driverConn), prepared: map[string]driverStatement{}}, nil
}

// These are what SQLite's driver implements.
type (
	driverConn interface {
		driver.Conn
		driver.ConnBeginTx
		driver.ConnPrepareContext
		driver.SessionResetter
		driver.Validator
	}
	driverStatement interface {
		driver.Stmt
		driver.StmtExecContext
		driver.StmtQueryContext
	}
)

type sqliteConn struct {
	driverConn
	// prepared stays small, since values are never written into a statement's text.
	prepared map[string]driverStatement
}

func (c *sqliteConn) statement(ctx context.Context, text string) (driverStatement, error) {
	if c.prepared[text] == nil {
		statement, err := c.PrepareContext(ctx, text)
		if err != nil {
			return nil, err
		}
		c.prepared[text] = statement.(driverStatement)
	}
	return c.prepared[text], nil
}

func (c *sqliteConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := c.statement(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args)
}

func (c *sqliteConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.statement(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args)
}

func (c *sqliteConn) Close() (err error) {
	for _, statement := range c.prepared {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.driverConn.Close())
}
