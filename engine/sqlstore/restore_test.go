package sqlstore

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
)

// restoredUnder returns a running process whose whole folder, mark included, has
// gone back to when the session "chat" was clean.
func restoredUnder(t *testing.T) (db database, running *Store) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not delete an open file")
	}
	db = newSQLite(t)
	folder, backup := filepath.Dir(string(db)), t.TempDir()
	first := db.open(t)
	must(engineOn(first).NewSession(t.Context(), "chat"))
	check(first.Close())
	check(os.CopyFS(backup, os.DirFS(folder)))
	running = db.open(t)
	readPage(t, running)
	check(os.RemoveAll(folder))
	check(os.CopyFS(folder, os.DirFS(backup)))
	return db, running
}

func TestARestoredFolderIsRememberedAfterARestart(t *testing.T) {
	t.Parallel()
	for name, notice := range map[string]func(*Store){
		"a read":  func(s *Store) { _, _ = s.Get(t.Context(), someKey) },
		"a write": func(s *Store) { _ = put(t.Context(), s, someKey, "text") },
		"the end": func(s *Store) { s.Close() },
	} {
		t.Run("noticed at "+name, func(t *testing.T) {
			db, running := restoredUnder(t)
			newcomer := db.open(t)
			for n := range 20 { // more writes than were lost
				check(put(t.Context(), newcomer, store.Key{Kind: "new", ID: fmt.Sprint(n)}, "text"))
			}
			notice(running)
			_, err := db.try(t.Context())
			wantRolledBack(t, err, "another process")
			wantRolledBack(t, put(t.Context(), newcomer, someKey, "text"), "another process")

			check(RecoverSQLite(t.Context(), string(db), patient))
			notice(running) // which must not undo the recovery
			wantRecovered(t, db.open(t))
		})
	}
}

func TestAFolderRestoredInPlaceIsRememberedAfterARestart(t *testing.T) {
	db := newSQLite(t)
	running := db.open(t)
	backup := must(os.ReadFile(string(db) + ".mark"))
	check(put(t.Context(), running, someKey, "lost"))
	must(running.writer.Exec(`DELETE FROM labelseal_records WHERE kind <> 'database'`))
	check(os.WriteFile(string(db)+".mark", backup, 0o600))
	wantRolledBack(t, put(t.Context(), running, someKey, "new"), "writes are missing")
	_, err := db.try(t.Context())
	wantRolledBack(t, err, "another process")
}

// toldToModel returns what a model hears of a call that is denied, and of a result that cannot be held.
func toldToModel(t *testing.T, s *Store) []string {
	session, request := engineOn(s).Session("chat"), engine.Request{Tool: "memory/write"}
	_, err := session.Ingest(t.Context(), "web/fetch", engine.Response{Body: make([]byte, 1<<20)})
	return []string{
		guard.ExplainError(err),
		guard.Explain(t.Context(), session, request, session.EgressTurn(t.Context(), request)[0].Denial),
	}
}

func TestAModelIsToldOfARestoreAndOfNoPath(t *testing.T) {
	db, running := restoredUnder(t)
	for i, text := range toldToModel(t, running) {
		if !strings.Contains(text, "restored") || strings.Contains(text, "database check") != (i == 1) ||
			strings.Contains(text, "again later") || strings.Contains(text, filepath.Dir(string(db))) {
			t.Errorf("the model is told: %s", text)
		}
	}
}
