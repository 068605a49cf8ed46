package sqlstore

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine/store"
)

// Killing a process loses nothing that the kernel has, so only the settings
// speak for a power cut.
func TestSQLiteSyncsEachCommit(t *testing.T) {
	s := newSQLite(t).open(t)
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1"} {
		if got := query[string](s, "PRAGMA "+pragma); got != want {
			t.Errorf("%s is %s, want %s", pragma, got, want)
		}
	}
}

func TestSQLiteFilesArePrivateAndWhereTheyWereAskedFor(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these modes nor these names")
	}
	dir := filepath.Join(t.TempDir(), "my state%41 #1?mode=memory&é")
	check(put(t.Context(), database(filepath.Join(dir, "sessions.db")).open(t), someKey, "text"))
	for _, name := range []string{".", "sessions.db", "sessions.db-wal", "sessions.db-shm"} {
		info := must(os.Stat(filepath.Join(dir, name)))
		if info.Mode().Perm()&0o077 != 0 || !info.IsDir() && info.Size() == 0 {
			t.Errorf("%s has mode %v and %d bytes", name, info.Mode(), info.Size())
		}
	}
}

func TestSQLiteLeavesAnotherFileAlone(t *testing.T) {
	path, text := string(newSQLite(t)), strings.Repeat("not a database\n", 100)
	check(os.WriteFile(path, []byte(text), 0o600))
	if _, err := database(path).try(t.Context()); !strings.Contains(fmt.Sprint(err), path) {
		t.Errorf("got %v, want an error that names the file", err)
	}
	if string(must(os.ReadFile(path))) != text {
		t.Error("the file was changed")
	}
	if _, err := OpenSQLite(t.Context(), ""); err == nil {
		t.Error("an empty path, which SQLite takes for a temporary store, was accepted")
	}
}

func TestSQLiteFileStopsGrowing(t *testing.T) {
	t.Parallel()
	s, data := newSQLite(t).open(t), make([]byte, 16<<10)
	pagesAfter := func(round string, writes int) int {
		for i := range writes {
			must(s.Swap(t.Context(), store.Key{Kind: round, ID: fmt.Sprint(i)}, 0, store.NewRecord(data, time.Now())))
		}
		return query[int](s, "PRAGMA page_count")
	}
	if early, late := pagesAfter("early", 2*sweepEvery), pagesAfter("late", 8*sweepEvery); late > early+early/10 {
		t.Errorf("the file grew from %d pages to %d", early, late)
	}
}
