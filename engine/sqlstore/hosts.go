package sqlstore

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// hosts connects to whichever of a URL's hosts takes writes. pgx would try them
// one by one, so that silent ones used up the time. Here each gets a head start,
// and the next is then tried alongside it.
type hosts struct {
	connectors []*host
	headStart  time.Duration
	// first is the host that answered last time.
	first atomic.Int64
}

// routes lists each way to connect: a host may have one with TLS and one without.
func routes(config *pgx.ConnConfig) []*pgconn.FallbackConfig {
	main := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	return append([]*pgconn.FallbackConfig{main}, config.Fallbacks...)
}

func address(route *pgconn.FallbackConfig) string { return fmt.Sprint(route.Host, ":", route.Port) }

func addresses(config *pgx.ConnConfig) (all []string) {
	for _, route := range routes(config) {
		if !slices.Contains(all, address(route)) {
			all = append(all, address(route))
		}
	}
	return all
}

func newHosts(config *pgx.ConnConfig, timeout time.Duration) *hosts {
	h := &hosts{}
	for _, name := range addresses(config) {
		own := slices.DeleteFunc(routes(config), func(r *pgconn.FallbackConfig) bool { return address(r) != name })
		one := config.Copy()
		one.Host, one.Port, one.TLSConfig, one.Fallbacks = own[0].Host, own[0].Port, own[0].TLSConfig, own[1:]
		h.connectors = append(h.connectors, &host{config: *one})
	}
	h.headStart = min(500*time.Millisecond, timeout/time.Duration(4*len(h.connectors)))
	return h
}

func (h *hosts) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

type attempt struct {
	host int
	conn driver.Conn
	err  error
}

func (h *hosts) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	first, started, ended := int(h.first.Load()), 0, make(chan attempt)
	var failures []error
	for len(failures) < len(h.connectors) {
		var nextIsDue <-chan time.Time
		if started < len(h.connectors) {
			go h.try(ctx, (first+started)%len(h.connectors), ended)
			started, nextIsDue = started+1, time.After(h.headStart)
		}
		select {
		case <-nextIsDue:
		case <-ctx.Done():
			return nil, errors.Join(append(failures, ctx.Err())...)
		case a := <-ended:
			if a.err == nil {
				h.first.Store(int64(a.host))
				return a.conn, nil
			}
			failures = append(failures, a.err)
		}
	}
	return nil, errors.Join(failures...)
}

func (h *hosts) try(ctx context.Context, index int, ended chan<- attempt) {
	conn, err := h.connectors[index].connect(ctx)
	select {
	case ended <- attempt{host: index, conn: conn, err: adviseOnTLS(err)}:
	case <-ctx.Done():
		if err == nil {
			conn.Close()
		}
	}
}

// A host is a server, or a pooler in front of one.
type host struct {
	config pgx.ConnConfig
	pooler atomic.Bool
}

var errPooler = errors.New("the host is a pooler")

// connect names no prepared statement to a pooler, which may send each transaction to another server process.
func (h *host) connect(ctx context.Context) (driver.Conn, error) {
	config := h.config
	if config.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		return stdlib.GetConnector(config).Connect(ctx)
	}
	if !h.pooler.Load() {
		conn, err := stdlib.GetConnector(config, stdlib.OptionAfterConnect(requireOwnProcess)).Connect(ctx)
		if !errors.Is(err, errPooler) {
			return conn, err
		}
		h.pooler.Store(true)
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	return stdlib.GetConnector(config).Connect(ctx)
}

// requireOwnProcess tells a pooler by the process id that it gives a client, which is not the server's.
func requireOwnProcess(ctx context.Context, conn *pgx.Conn) error {
	var id int64
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&id)
	if err == nil && id != int64(conn.PgConn().PID()) {
		err = errPooler
	}
	if err != nil {
		conn.Close(ctx)
	}
	return err
}
