package hook

import (
	"bytes"
	"database/sql"
	"testing"
)

// The model gets a tool's output even if the later hook fails.
func TestAFaultAfterAToolLosesNoLabelThatCouldBeRecorded(t *testing.T) {
	for name, fault := range map[string]struct{ statement, want string }{
		"the call cannot be ended": {
			`CREATE TRIGGER fault BEFORE DELETE ON labelseal_records BEGIN SELECT RAISE(ABORT, 'a fault'); END`,
			"by way of the files",
		},
		"a file's label cannot be read": {
			`UPDATE labelseal_records SET expires = 'never' WHERE kind LIKE 'store/%'`, "nobody vouches for",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c := r.chat()
			running := c.fields("Bash", object{"command": "make"})
			c.send("PreToolUse", running)
			r.tainted().write("new.txt")
			database := must(sql.Open("sqlite", r.site.State+"/sessions.db"))
			defer database.Close()
			must(database.ExecContext(t.Context(), fault.statement))
			payload := bytes.NewReader(c.payload("PostToolUse", running))
			if _, err := Run(t.Context(), r.host, r.site, payload, nil); err == nil {
				t.Error("the fault was not reported")
			}
			must(database.ExecContext(t.Context(), `DROP TRIGGER IF EXISTS fault;
				UPDATE labelseal_records SET expires = NULL WHERE expires = 'never'`))
			r.expect(c.post(), fault.want)
			r.expect(r.afterReading("/elsewhere.txt"), "")
		})
	}
}

func TestABatchThatIsUndoneMakesNothingTop(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	running := c.fields("Bash", object{"command": "make"})
	c.send("PreToolUse", running)
	r.tainted().write("new.txt")
	database := must(sql.Open("sqlite", r.site.State+"/sessions.db"))
	defer database.Close()
	// This refuses the commit of a batch that has both raised a session and ended a write.
	must(database.ExecContext(t.Context(), `CREATE TABLE changed (kind);
		CREATE TRIGGER note AFTER UPDATE ON labelseal_records BEGIN INSERT INTO changed VALUES (new.kind); END;
		CREATE TRIGGER fault AFTER UPDATE ON labelseal_records WHEN new.kind = 'writes/file' BEGIN
			SELECT RAISE(ABORT, 'a fault') FROM changed a, changed b WHERE a.kind = 'session' AND b.kind = 'store';
			DELETE FROM changed;
		END`))
	c.send("PostToolUse", running)
	must(database.ExecContext(t.Context(), `DROP TRIGGER fault`))
	r.expect(must(r.guard().Status(t.Context(), r.work, c.id)).Line(), "labelseal: web |")
	r.expect(r.afterReading("/elsewhere.txt"), "")
}
