package sqlstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/testpostgres"
)

func engineOn(s store.Store) *engine.Engine {
	return must(engine.New(engine.Config{Store: s, Policy: rules}))
}

// readPage taints the session "chat", and through it the store "memory".
func readPage(t *testing.T, s store.Store) {
	t.Helper()
	ctx, chat := t.Context(), engineOn(s).Session("chat")
	must(chat.Read(ctx, must(chat.Vouch(ctx, "web/fetch", testfleet.Tainted("web"), engine.Part{})).ID))
	must(chat.Egress(ctx, engine.Request{Tool: "memory/write"}))
	wantShell(t, s, "tainted")
}

func wantShell(t *testing.T, s store.Store, want string) {
	t.Helper()
	if got := outcome(t.Context(), engineOn(s).Session("chat"), "shell/exec"); got != want {
		t.Fatalf("the shell is %s, want %s", got, want)
	}
}

func wantRolledBack(t *testing.T, err error, cause string) {
	t.Helper()
	text := fmt.Sprint(err)
	if !errors.Is(err, ErrRolledBack) || !strings.Contains(text, cause) || !strings.Contains(text, "database recover") {
		t.Fatalf("got %v, want a rollback, %q and the cure", err, cause)
	}
}

// crashImage returns the files as kill -9 would leave them: the session is in
// the database's file, and what it has read is only in the log.
func crashImage(t *testing.T) (path string, backup []byte) {
	db := newSQLite(t)
	first := db.open(t)
	must(engineOn(first).NewSession(t.Context(), "chat"))
	check(first.Close())
	backup = must(os.ReadFile(string(db)))
	readPage(t, db.open(t))
	image := t.TempDir()
	check(os.CopyFS(image, os.DirFS(filepath.Dir(string(db)))))
	return filepath.Join(image, "sessions.db"), backup
}

func TestSQLiteThatLostWritesDoesNotOpen(t *testing.T) {
	t.Parallel()
	whole, _ := crashImage(t)
	wantShell(t, database(whole).open(t), "tainted")
	remove := func(suffixes ...string) func(string, []byte) {
		return func(path string, _ []byte) {
			for _, suffix := range suffixes {
				os.Remove(path + suffix)
			}
		}
	}
	for name, test := range map[string]struct {
		damage func(path string, backup []byte)
		cause  string
	}{
		"no log":         {remove("-wal"), "sessions.db-wal"},
		"only the file":  {remove("-wal", "-shm", ".mark"), "sessions.db.mark is missing"},
		"no file":        {remove("", "-wal", "-shm"), "is missing"},
		"only the log":   {remove("", ".mark"), "is missing"},
		"a log cut off":  {func(path string, _ []byte) { check(os.Truncate(path+"-wal", 5000)) }, "sessions.db-wal"},
		"an empty file":  {func(path string, _ []byte) { check(os.Truncate(path, 0)) }, "is empty"},
		"a damaged mark": {func(path string, _ []byte) { check(os.WriteFile(path+".mark", nil, 0o600)) }, "is damaged"},
		"a damaged log": {func(path string, _ []byte) {
			log := must(os.ReadFile(path + "-wal"))
			log[100] ^= 1
			check(os.WriteFile(path+"-wal", log, 0o600))
		}, "sessions.db-wal"},
		"a backup": {func(path string, backup []byte) {
			check(errors.Join(os.Remove(path+"-wal"), os.WriteFile(path, backup, 0o600)))
		}, "backup"},
	} {
		t.Run(name, func(t *testing.T) {
			path, backup := crashImage(t)
			test.damage(path, backup)
			for range 2 { // a refusal must not make the next start look new
				_, err := database(path).try(t.Context())
				wantRolledBack(t, err, test.cause)
			}
			check(RecoverSQLite(t.Context(), path, patient))
			wantRecovered(t, database(path).open(t))
		})
	}
}

// wantRecovered checks that no label is lower for the loss, and that work can go on.
func wantRecovered(t *testing.T, s store.Store) {
	t.Helper()
	wantShell(t, s, "top")
	for _, part := range []store.Store{s, must(store.Namespace(s, "tenant"))} {
		eng := engineOn(part)
		shellAfterRecalling := func(name string) string {
			session := must(eng.NewSession(t.Context(), name))
			must(session.Read(t.Context(), must(session.Ingest(t.Context(), "memory/read", engine.Response{})).ID))
			return outcome(t.Context(), session, "shell/exec")
		}
		if got := shellAfterRecalling("before"); got != "top" {
			t.Errorf("with the store's writes lost, the shell is %s", got)
		}
		check(eng.ClearStore(t.Context(), "memory", flow.Clearance{Reason: "emptied", Unfinished: true}))
		if got := shellAfterRecalling("after"); got != "allowed" {
			t.Errorf("with the store cleared, the shell is %s", got)
		}
	}
}

func TestAnEmptyFileIsNotANewDatabase(t *testing.T) {
	db := newSQLite(t)
	check(os.WriteFile(string(db), nil, 0o600))
	for range 2 {
		_, err := db.try(t.Context())
		wantRolledBack(t, err, "is empty")
	}
}

func TestANewWriteDoesNotStandInForALostOne(t *testing.T) {
	db := newSQLite(t)
	s := db.open(t)
	check(put(t.Context(), s, someKey, "lost"))
	check(put(t.Context(), s, store.Key{Kind: "kind", ID: "other"}, "lost"))
	// As sqlite3's .restore does, under a running process.
	must(s.writer.Exec(`DELETE FROM labelseal_records WHERE kind = 'kind';
		UPDATE labelseal_records SET version = 1 WHERE kind = 'writes/file'`))
	wantRolledBack(t, put(t.Context(), s, someKey, "new"), "backup")
	_, err := db.try(t.Context())
	wantRolledBack(t, err, "backup")
}

func TestAProcessStopsWhenItsFolderIsDeleted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not delete an open file")
	}
	db := newSQLite(t)
	s := db.open(t)
	must(engineOn(s).NewSession(t.Context(), "chat"))
	check(os.RemoveAll(filepath.Dir(string(db))))
	s.confirmed.Store(&confirmation{at: time.Now().Add(time.Hour), tally: sqliteTally}) // so that no comparison is due
	_, err := s.Get(t.Context(), someKey)
	wantRolledBack(t, err, "deleted or replaced")
	for range 2 {
		wantShell(t, s, "store-failed")
		wantRolledBack(t, put(t.Context(), s, someKey, "text"), "deleted or replaced")
		_, err = db.try(t.Context()) // a new database there would have clean stores
		wantRolledBack(t, err, "another process")
	}
}

// failover lets a standby stop at a clean session, or else catch up, and promotes it.
func failover(t *testing.T, lagging bool, options ...Option) (db database, running *Store) {
	primary := testpostgres.For(t)
	must(engineOn(database(primary.URL()).open(t)).NewSession(t.Context(), "chat"))
	standby := primary.Standby(t)
	db = database(strings.Replace(primary.URL(), primary.Address, primary.Address+","+standby.Address, 1))
	if lagging {
		standby.Crash()
	} else {
		check(primary.Exec("ALTER SYSTEM SET synchronous_standby_names = '*'"))
		primary.Crash()
		check(primary.Start(quickRecovery))
	}
	running = must(db.try(t.Context(), options...))
	t.Cleanup(func() { running.Close() })
	readPage(t, running)
	primary.Crash()
	if lagging {
		check(standby.Start(quickRecovery))
	}
	check(standby.Promote())
	return db, running
}

// afterReconnecting returns the first answer that is not a dead connection's.
func afterReconnecting(t *testing.T, s *Store) (err error) {
	for range 2 * postgresConnections {
		if _, err = s.Get(t.Context(), someKey); err == nil || errors.Is(err, ErrRolledBack) {
			break
		}
	}
	return err
}

func TestAFailoverThatLosesNothingNeedsNoHelp(t *testing.T) {
	t.Parallel()
	folder := WithStateFolder(t.TempDir())
	db, running := failover(t, false, folder)
	check(afterReconnecting(t, running))
	wantShell(t, running, "tainted")
	restarted := must(db.try(t.Context(), folder))
	defer restarted.Close()
	wantShell(t, restarted, "tainted")
}

func TestAFailoverToALaggingStandbyStopsEveryReplica(t *testing.T) {
	t.Parallel()
	db, running := failover(t, true)
	// A replica that knows nothing of the lost writes counts more than were lost, on every counter.
	newcomer := db.open(t)
	must(newcomer.writer.Exec(`INSERT INTO labelseal_records (kind, id, version, data)
		SELECT ` + postgresTally + `, n::text, 1000, '' FROM generate_series(0, 31) AS n
		ON CONFLICT (kind, id) DO UPDATE SET version = 1000`))
	wantRolledBack(t, afterReconnecting(t, running), "standby")
	wantShell(t, running, "store-failed")
	_, err := db.try(t.Context())
	wantRolledBack(t, err, "another process")
	newcomer.confirmed.Store(nil) // as a second later
	wantShell(t, newcomer, "store-failed")

	check(RecoverPostgres(t.Context(), string(db), patient))
	wantRecovered(t, running)
	wantShell(t, newcomer, "top")
}

func TestARestoredBackupIsNoticedAfterARestart(t *testing.T) {
	t.Parallel()
	server, folder := testpostgres.For(t), WithStateFolder(t.TempDir())
	db := database(server.URL())
	s := must(db.try(t.Context(), folder))
	must(engineOn(s).NewSession(t.Context(), "chat"))
	check(server.Dump())
	readPage(t, s)
	check(s.Close())
	check(server.Restore())
	_, err := db.try(t.Context(), folder)
	wantRolledBack(t, err, "backup")

	check(RecoverPostgres(t.Context(), string(db), patient)) // from another machine
	s = must(db.try(t.Context(), folder))
	wantRecovered(t, s)
	check(s.Close())

	check(server.Restore())
	_, err = db.try(t.Context(), folder)
	wantRolledBack(t, err, "before its last recovery")
}

func TestAnotherDatabaseAtOneURLIsRefusedAndLeftAlone(t *testing.T) {
	db, folder := newPostgres(t), WithStateFolder(t.TempDir())
	s := must(db.try(t.Context(), folder))
	must(s.writer.Exec("DROP TABLE labelseal_records, labelseal_schema"))
	check(s.Close())
	db.open(t)
	_, err := db.try(t.Context(), folder)
	wantRolledBack(t, err, "not the database")
	check(put(t.Context(), db.open(t), someKey, "text"))
}

func TestAProcessThatOnlyReadsNoticesALoss(t *testing.T) {
	s := newSQLite(t).open(t)
	check(put(t.Context(), s, someKey, "lost"))
	must(s.writer.Exec(`DELETE FROM labelseal_records WHERE kind <> 'database'`))
	s.confirmed.Store(&confirmation{at: time.Now().Add(-confirmEvery), tally: sqliteTally})
	_, err := s.Get(t.Context(), someKey)
	wantRolledBack(t, err, "writes are missing")
}

func TestADatabaseThatLostItsIdentityIsNotNew(t *testing.T) {
	db := newSQLite(t)
	s := db.open(t)
	must(s.writer.Exec(`DELETE FROM labelseal_records`))
	_, err := db.try(t.Context())
	wantRolledBack(t, err, "not the database that was here")
	if query[int](s, `SELECT count(*) FROM labelseal_records`) != 0 {
		t.Error("it was given a new identity")
	}
}

func TestSQLiteTakesNoOtherFolderForItsMark(t *testing.T) {
	if _, err := newSQLite(t).try(t.Context(), WithStateFolder(t.TempDir())); err == nil {
		t.Error("the option was ignored")
	}
}
