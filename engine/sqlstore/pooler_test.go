package sqlstore

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testpostgres"
)

// requireSettings makes the server refuse any write that is not durable, or has other settings than ours.
const requireSettings = `
CREATE FUNCTION require_settings() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	ASSERT current_setting('synchronous_commit') = 'on', 'the write is not durable';
	ASSERT current_setting('transaction_isolation') = 'read committed', 'the isolation is the default';
	ASSERT current_setting('statement_timeout') <> '0', 'there is no time-out';
	RETURN NULL;
END $$;
CREATE TRIGGER require_settings BEFORE INSERT OR UPDATE OR DELETE ON labelseal_records
	EXECUTE FUNCTION require_settings()`

func TestAPoolerNeitherLosesOurSettingsNorPassesThemOn(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), testpostgres.For(t)
	server.Crash()
	check(server.Start(quickRecovery, "synchronous_commit=off", "default_transaction_isolation=serializable"))
	db := database(server.Pooler(t))
	handles := []*Store{db.open(t), db.open(t)}
	check(server.Exec(requireSettings))

	var all sync.WaitGroup
	for n := range 32 {
		all.Go(func() {
			s, key := handles[n%2], store.Key{Kind: "kind", ID: fmt.Sprint(n)}
			if err := put(ctx, s, key, "text"); err != nil {
				t.Error(err)
			} else if record, err := s.Get(ctx, key); string(record.Data) != "text" {
				t.Errorf("read %q, %v", record.Data, err)
			}
		})
	}
	all.Wait()
	must(handles[0].Swap(ctx, someKey, 0, store.NewRecord(nil, time.Unix(1, 0))))
	if handles[0].sweep(ctx); len(must(handles[1].List(ctx, "kind"))) != 32 {
		t.Error("the expired record was not swept")
	}
	check(RecoverPostgres(ctx, string(db), patient))

	other := must(pgx.Connect(ctx, string(db)))
	defer other.Close(ctx)
	for range 4 { // the pooler gives its server processes in turn
		var got string
		check(other.QueryRow(ctx, `SELECT concat_ws(' ', current_setting('synchronous_commit'),
			current_setting('transaction_isolation'), current_setting('statement_timeout'),
			(SELECT count(*) FROM pg_prepared_statements))`, pgx.QueryExecModeExec).Scan(&got))
		if want := "off serializable 0 0"; got != want {
			t.Errorf("another client has %q, want %q", got, want)
		}
	}
}

// The connection to the pooler stays open, so only the answer shows that the server has changed.
func TestAFailoverBehindAPoolerIsNoticedAtOnce(t *testing.T) {
	t.Parallel()
	primary := testpostgres.For(t)
	s := database(primary.Pooler(t)).open(t)
	standby := primary.Standby(t)
	standby.Crash()
	check(put(t.Context(), s, someKey, "lost"))
	notDue := *s.confirmed.Load()
	notDue.at = time.Now().Add(time.Hour)
	primary.Crash()
	standby.Address = primary.Address
	check(standby.Start(quickRecovery))

	s.confirmed.Store(&notDue)
	if _, err := s.Get(t.Context(), someKey); !strings.Contains(fmt.Sprint(err), "is a standby") {
		t.Errorf("reading from the standby gave %v", err)
	}
	check(standby.Promote())
	s.confirmed.Store(&notDue)
	_, err := s.Get(t.Context(), someKey)
	wantRolledBack(t, err, "writes are missing")
}
