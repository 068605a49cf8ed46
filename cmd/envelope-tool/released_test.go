package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// Each folder of testdata/released is a state folder that the hooks of that commit
// left. Add one for a new release, and never change an old one.
func TestReleasedStateFoldersOpenWhole(t *testing.T) {
	params := scriptParams("testdata/released")
	params.Cmds["restore"], params.Cmds["event"] = scriptRestore, scriptEvent
	testscript.Run(t, params)
}

// scriptRestore is "restore COMMIT TIME", which copies a state folder into HOME as if TIME were now.
func scriptRestore(ts *testscript.TestScript, _ bool, args []string) {
	state := filepath.Join(ts.Getenv("HOME"), ".labelseal")
	ts.Check(os.Mkdir(state, 0o700))
	ts.Check(os.CopyFS(state, os.DirFS(filepath.Join("testdata", "released", args[0]))))
	made, err := time.Parse(time.RFC3339, args[1])
	ts.Check(err)
	ts.Check(shiftTimes(filepath.Join(state, sessionsFile), time.Since(made)))
}

var storedTime = regexp.MustCompile(`"written":(\d+)|"(\d{4}-\d\d-\d\dT[\d:.]+Z)"`)

// shiftTimes moves every time in a database, so that nothing in it has expired.
func shiftTimes(path string, by time.Duration) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer db.Close()
	shift := func(text string) string {
		match := storedTime.FindStringSubmatch(text)
		if nanoseconds, err := strconv.ParseInt(match[1], 10, 64); err == nil {
			return fmt.Sprint(`"written":`, nanoseconds+by.Nanoseconds())
		}
		old, _ := time.Parse(time.RFC3339, match[2]) // the pattern has matched
		return strconv.Quote(old.Add(by).Format(time.RFC3339Nano))
	}
	for row := 0; ; {
		var data string
		err := db.QueryRow(`SELECT rowid, data FROM labelseal_records WHERE rowid > ? ORDER BY rowid`, row).
			Scan(&row, &data)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		_, err = db.Exec(`UPDATE labelseal_records SET expires = expires + ?, data = CAST(? AS BLOB) WHERE rowid = ?`,
			by.Microseconds(), storedTime.ReplaceAllStringFunc(data, shift), row)
		if err != nil {
			return err
		}
	}
}

// scriptEvent is "event HOST:CONVERSATION EVENT MEMBERS", which runs a hook in the workspace $APP.
func scriptEvent(ts *testscript.TestScript, _ bool, args []string) {
	host, conversation, _ := strings.Cut(args[0], ":")
	payload := fmt.Sprintf(`{"session_id": %q, "cwd": %q, "hook_event_name": %q, %s}`,
		conversation, ts.Getenv("APP"), args[1], args[2])
	ts.Check(os.WriteFile(ts.MkAbs("payload"), []byte(payload), 0o600))
	ts.Check(ts.Exec("sh", "-c", "envelope-tool hook run --host "+host+" < payload"))
}
