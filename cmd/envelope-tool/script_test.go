package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"envelope-tool": main})
}

func TestScripts(t *testing.T) { testscript.Run(t, scriptParams("testdata/script")) }

func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			// The race detector would otherwise sleep for a second as each command ends.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.Mkdir(env.Getenv("HOME"), 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   scriptExits,
			"envfile": scriptEnvFile,
			"envjson": scriptEnvJSON,
		},
	}
}

// scriptExits is "exits STATUS COMMAND...", which tells a refusal from a failure.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// scriptEnvFile is "envfile NAME FILE", which sets a variable to a file's text.
func scriptEnvFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile(args[1])))
}

// scriptEnvJSON is "envjson NAME KEY...", which sets a variable to the string
// at that path in the last command's output.
func scriptEnvJSON(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for _, key := range args[1:] {
		switch container := value.(type) {
		case map[string]any:
			value = container[key]
		case []any:
			index, err := strconv.Atoi(key)
			ts.Check(err)
			value = container[index]
		}
	}
	text, ok := value.(string)
	if !ok {
		ts.Fatalf("%v is %v, not a string", args[1:], value)
	}
	ts.Setenv(args[0], text)
}
