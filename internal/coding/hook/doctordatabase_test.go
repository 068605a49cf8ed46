package hook

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
)

// A full disk is one such cause, if another process keeps the database open.
func TestTheDoctorFindsADatabaseThatOpensButTakesNoWrites(t *testing.T) {
	r := newRig(t)
	r.chat()
	database := must(sql.Open("sqlite", filepath.Join(r.site.State, "sessions.db")))
	defer database.Close()
	must(database.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON labelseal_records
		BEGIN SELECT RAISE(ABORT, 'the cause'); END`))
	report := fmt.Sprint(Examine(t.Context(), r.host, r.site, r.work))
	r.expect(report, "broken database every call is stopped")
	r.expect(report, "the cause")
}
