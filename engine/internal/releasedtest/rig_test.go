package releasedtest

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/sqlstore"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testpostgres"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A rig is today's engine on a fresh copy of a release's database.
type rig struct {
	*testing.T
	*engine.Engine
	release  string
	ids      map[string]string
	database store.Store
	readers  int
}

func newRig(t *testing.T, server *testpostgres.Server, release string) *rig {
	r := &rig{T: t, release: release}
	check(json.Unmarshal(r.file("ids.json"), &r.ids))
	url := must(server.NewSchema())
	conn := must(pgx.Connect(t.Context(), url))
	defer conn.Close(t.Context())
	dump := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(r.file("dump.sql.gz"))))))
	must(conn.Exec(t.Context(), string(dump)))
	database := must(sqlstore.OpenPostgres(t.Context(), url, sqlstore.WithTimeout(time.Minute)))
	t.Cleanup(func() { database.Close() })
	r.database = database
	r.restart("trust.json")
	return r
}

func (r *rig) file(name string) []byte {
	return must(os.ReadFile(filepath.Join("testdata", r.release, name)))
}

func (r *rig) restart(trustFile string) {
	r.Engine = must(engine.New(engine.Config{
		Store:  r.database,
		Trust:  must(trust.Parse(r.file(trustFile), must(trust.ParsePin(r.ids["pin"])))),
		Policy: must(policy.Parse(r.file("policy.yaml"))),
		Now:    func() time.Time { return time.Date(2200, 1, 1, 0, 1, 0, 0, time.UTC) },
	}))
}

const allowed engine.Reason = ""

// wantVerdict reports whether the call now waits for review.
func (r *rig) wantVerdict(want engine.Reason, session, tool, arguments string) (waits bool) {
	r.Helper()
	_, err := r.Session(session).Egress(r.Context(), engine.Request{Tool: tool, Arguments: []byte(arguments)})
	if (err == nil) != (want == allowed) || err != nil && !errors.Is(err, want) {
		r.Errorf("%s calling %s %s: got %v, want %q", session, tool, arguments, err, want)
	}
	denial, _ := errors.AsType[*engine.Denial](err)
	return denial != nil && denial.Review
}

func (r *rig) wantSessions(want map[string]lattice.Label) {
	r.Helper()
	for name, label := range want {
		if info, err := r.Describe(r.Context(), name); err != nil || info.Label != label {
			r.Errorf("the session %s is %s (%v), want %s", name, info.Label, err, label)
		}
	}
}

// wantPaths checks what a new session gets by reading each path of a store.
func (r *rig) wantPaths(store string, want map[string]lattice.Label) {
	r.Helper()
	for path, label := range want {
		r.readers++
		session := must(r.NewSession(r.Context(), fmt.Sprint("new-", r.readers)))
		call := must(session.Egress(r.Context(), engine.Request{Tool: store + "/read", Arguments: []byte(at(path))}))
		must(call.RunAndRead(r.Context(), bare))
		if got := must(r.Describe(r.Context(), session.Name())).Label; got != label {
			r.Errorf("%s in %s is %s, want %s", path, store, got, label)
		}
	}
}

func at(path string) string { return fmt.Sprintf(`{"path": %q}`, path) }

func bare(context.Context, engine.Attempt) (engine.Response, error) {
	return engine.Response{Body: []byte("text"), ContentType: "text/plain"}, nil
}
