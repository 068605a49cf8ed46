package hosttest

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"
)

// faults pairs each fault with what the model must be told. The last cannot be undone.
var faults = [][2]string{
	{"locked", "database"}, {"damaged", "sessions.db"}, {"policy", "coding.yaml"}, {"malformed", "not the JSON"},
	{"huge", "too large"}, {"panic", "has a bug"}, {"fatal", "fatal error: sync"},
	{"killed", "the hook failed"}, {"missing", "the hook failed"},
}

var buggyProgram = sync.OnceValue(func() string {
	overlay := filepath.Join(base, "overlay.json")
	added := object{must(filepath.Abs("../host/bugs.go")): must(filepath.Abs("testdata/bugs.go"))}
	if err := os.WriteFile(overlay, []byte(encoded(object{"Replace": added})), 0o600); err != nil {
		panic(err)
	}
	return build("buggy-tool", "-overlay", overlay)
})

// runFaulty stands where our program is installed. It brings about the fault
// that a call's file is named for, and runs the real program, which has bugs added.
func runFaulty(tool string, arguments []string) error {
	payload := must(io.ReadAll(os.Stdin))
	state := arguments[len(arguments)-1]
	named := func(fault string) bool { return bytes.Contains(payload, []byte("fault-"+fault)) }
	spoil := func(name string) (mend func()) {
		file := filepath.Join(state, name)
		kept := must(os.ReadFile(file))
		_ = os.WriteFile(file, bytes.Repeat([]byte("{ ?"), 2000), 0o600)
		return func() { _ = os.WriteFile(file, kept, 0o600) }
	}
	switch {
	case named("locked"):
		db := must(sql.Open("sqlite", filepath.Join(state, "sessions.db")))
		defer db.Close()
		must(must(db.Conn(context.Background())).ExecContext(context.Background(), "BEGIN EXCLUSIVE"))
	case named("damaged"):
		defer spoil("sessions.db")()
	case named("policy"):
		defer spoil("coding.yaml")()
	case named("malformed"):
		payload = payload[:len(payload)/2]
	case named("huge"):
		payload = append(payload, bytes.Repeat([]byte(" "), 40<<20)...)
	case named("killed"):
		_ = os.Remove(filepath.Join(state, "../../bin/envelope-tool")) // for the next call
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	cmd := exec.Command(tool, arguments...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(payload), os.Stdout, os.Stderr
	return cmd.Run()
}

func TestEveryFaultStopsTheCall(t *testing.T) {
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) {
			d := setup{a, ""}.start(t)
			if err := os.Remove(d.dir + "/bin/envelope-tool"); err != nil {
				t.Fatal(err)
			}
			d.put("bin/envelope-tool", fmt.Sprintf("#!/bin/sh\nexec %s as-faulty %s \"$@\"\n", self, buggyProgram()))
			calls := []toolCall{d.write(d.work+"/sound", "written")}
			for _, fault := range faults {
				calls = append(calls, d.write(d.work+"/fault-"+fault[0], "written"))
			}
			shown := d.converse(calls...)
			if d.text("work/sound") == "" {
				t.Error("a call with no fault was stopped")
			}
			for i, fault := range faults {
				if d.text("work/fault-"+fault[0]) != "" || !strings.Contains(shown.Results[i+1], fault[1]) {
					t.Errorf("%s: the file holds %q, and the model was told %s",
						fault[0], d.text("work/fault-"+fault[0]), shown.Results[i+1])
				}
			}
		})
	}
}
