package sqlstore

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// goldenMark is a stored format. Never change it.
const goldenMark = `{"database":{"id":"FX3Q","recovered":1798272000000000},"tally":"writes/file","counts":{"0":42}}`

func TestAStoredMarkIsReadAndWrittenAsEver(t *testing.T) {
	file := fmt.Sprintf("%-1024s", goldenMark)
	want := mark{identity{ID: "FX3Q", Recovered: 1798272000000000}, "writes/file", map[string]int64{"0": 42}}
	if got, ok := decodeMark([]byte(file)); !ok || !got.equal(want) || string(must(want.encode())) != file {
		t.Errorf("read %+v, and wrote %s", got, must(want.encode()))
	}
}

func TestTheLargestMarkFitsItsFile(t *testing.T) {
	m := mark{identity{ID: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", Recovered: 1 << 62}, "writes/1798272000000000/4294967295", nil}
	m.Counts = map[string]int64{}
	for counter := range 32 {
		m.Counts[fmt.Sprint(counter)] = 1 << 62
	}
	if size := len(must(m.encode())); size != markBytes {
		t.Errorf("it has %d bytes", size)
	}
}

func FuzzDecodeMark(f *testing.F) {
	f.Add(fmt.Appendf(nil, "%-1024s", goldenMark))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, ok := decodeMark(data); ok {
			if again, ok := decodeMark(must(m.encode())); !ok || !again.equal(m) {
				t.Errorf("%+v came back as %+v", m, again)
			}
		}
	})
}

func TestAMarkThatIsNotWholeIsDamaged(t *testing.T) {
	whole := string(must(mark{Database: identity{ID: "id"}}.encode()))
	for _, damaged := range []string{
		strings.TrimSpace(whole), strings.Repeat("\x00", markBytes), strings.Replace(whole, `"tally"`, `"later"`, 1),
	} {
		db := newSQLite(t)
		check(os.WriteFile(string(db)+".mark", []byte(damaged), 0o600))
		_, err := db.try(t.Context())
		wantRolledBack(t, err, "is damaged")
	}
}

func TestAMarkThatFellBehindCatchesUp(t *testing.T) {
	db := newSQLite(t)
	s := db.open(t)
	check(put(t.Context(), s, someKey, "first"))
	behind := must(os.ReadFile(s.markFile.path))
	check(put(t.Context(), s, otherKey, "second"))
	check(os.WriteFile(s.markFile.path, behind, 0o600)) // as a power cut would leave it
	must(db.open(t).writer.Exec(`UPDATE labelseal_records SET version = 1 WHERE kind = 'writes/file'`))
	_, err := db.try(t.Context())
	wantRolledBack(t, err, "writes are missing")
}

func TestAMarkOutlastsAServerThatHasNotYetWritten(t *testing.T) {
	before := mark{Tally: "before", Counts: map[string]int64{"0": 7}}
	restarted := progress{counts: map[string]map[string]int64{before.Tally: before.Counts}}
	if got := restarted.mark(before); !got.equal(before) {
		t.Errorf("the mark is now %v", got)
	}
}

// A process can be killed between its commit and the saving of the mark.
func TestAWriteThatNoMarkCountsIsNotInTheWay(t *testing.T) {
	s := newSQLite(t).open(t)
	check(put(t.Context(), s, someKey, "first"))
	must(s.writer.Exec(`UPDATE labelseal_records SET version = 2 WHERE kind = 'writes/file'`))
	s.confirmed.Store(&confirmation{at: time.Now().Add(time.Hour), tally: sqliteTally}) // so that no comparison is due
	err := put(t.Context(), s, otherKey, "third")
	if saved, _, _ := s.savedMark(); err != nil || saved.Counts["0"] != 3 {
		t.Errorf("got %v, and the mark %v", err, saved)
	}
}
