package sqlstore

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testpostgres"
)

// roleVariable makes the test binary play one of the processes that a test needs.
const roleVariable = "SQLSTORE_TEST_ROLE"

// quickRecovery spares a restarted server from syncing all its files. Only the
// server crashes in these tests, and the kernel keeps what it wrote.
const quickRecovery = "fsync=off"

// patient keeps a busy machine from looking like an outage.
var patient = WithTimeout(time.Minute)

var (
	sharedServer      *testpostgres.Server
	startSharedServer = sync.OnceValue(func() (err error) {
		sharedServer, err = testpostgres.New()
		return err
	})
)

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "reader":
		readUntilKilled(os.Args[1], os.Args[2], os.Args[3])
	case "replica":
		serveReplica(os.Args[1], os.Args[2], os.Args[3])
	default:
		m.Run()
		if sharedServer != nil {
			sharedServer.Remove()
		}
	}
}

func process(t *testing.T, role string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0"), os.Stderr
	return cmd
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A database is a path or a URL.
type database string

func newSQLite(t testing.TB) database { return database(filepath.Join(t.TempDir(), "sessions.db")) }

func newPostgres(t testing.TB) database {
	testpostgres.Require(t, startSharedServer())
	return database(must(sharedServer.NewSchema()))
}

func (d database) try(ctx context.Context, options ...Option) (*Store, error) {
	options = append([]Option{patient}, options...)
	if strings.HasPrefix(string(d), "postgres://") {
		return OpenPostgres(ctx, string(d), options...)
	}
	return OpenSQLite(ctx, string(d), options...)
}

func (d database) open(t testing.TB) *Store {
	t.Helper()
	s, err := d.try(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

var databases = []struct {
	name  string
	empty func(testing.TB) database
}{{"SQLite", newSQLite}, {"PostgreSQL", newPostgres}}

func onBoth(t *testing.T, test func(t *testing.T, db database)) {
	t.Parallel()
	for _, kind := range databases {
		t.Run(kind.name, func(t *testing.T) { test(t, kind.empty(t)) })
	}
}

func query[T any](s *Store, statement string) (value T) {
	check(s.writer.QueryRow(statement).Scan(&value))
	return value
}

var someKey = store.Key{Kind: "kind", ID: "id"}

func put(ctx context.Context, s store.Store, key store.Key, text string) error {
	swapped, err := s.Swap(ctx, key, 0, store.NewRecord([]byte(text), time.Time{}))
	if err == nil && !swapped {
		return fmt.Errorf("%q exists", key)
	}
	return err
}

var rules = must(policy.Parse([]byte(`
version: 1
sinks:
  shell/exec: {}
  mail/send: {on_deny: review}
  web/fetch: {tolerates: top}
  notes/add: {tolerates: ["*"]}
  text/quote: {tolerates: top}
  memory/write: {tolerates: top, store: memory}
sources:
  memory/read: {label: [], store: memory}
`)))

// outcome names what came of a call: "allowed", or the reason for its denial.
func outcome(ctx context.Context, session *engine.Session, tool string) string {
	if denial := session.EgressTurn(ctx, engine.Request{Tool: tool})[0].Denial; denial != nil {
		return string(denial.Reason)
	}
	return "allowed"
}
