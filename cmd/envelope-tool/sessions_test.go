package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/internal/testpostgres"
)

// forgetOwnSettings keeps an engine opened in this process away from a developer's own store.
func forgetOwnSettings(t *testing.T) {
	for _, name := range []string{"LABELSEAL_STORE", "LABELSEAL_TRUST", "LABELSEAL_PIN"} {
		if err := os.Unsetenv(name); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSessionScripts(t *testing.T) {
	forgetOwnSettings(t)
	t.Run("SQLite", func(t *testing.T) { testscript.Run(t, sessionScripts("testdata/sessions", nil)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		server := testpostgres.For(t)
		for _, dir := range []string{"testdata/sessions", "testdata/postgres"} {
			testscript.Run(t, sessionScripts(dir, server))
		}
	})
}

// sessionScripts adds the command "runtime", and gives each script an empty
// store on the server, if there is one.
func sessionScripts(dir string, server *testpostgres.Server) testscript.Params {
	params := scriptParams(dir)
	params.Cmds["runtime"] = scriptRuntime
	params.Cmds["advice"] = scriptAdvice
	setup := params.Setup
	params.Setup = func(env *testscript.Env) (err error) {
		env.Setenv("LABELSEAL_STATE", filepath.Join(env.WorkDir, "state"))
		if server != nil {
			var url string
			url, err = server.NewSchema()
			env.Setenv("LABELSEAL_STORE", url)
			env.Setenv("ADDRESS", server.Address)
			env.Setenv("PASSWORD", server.Password)
		}
		return errors.Join(err, setup(env))
	}
	return params
}

// scriptAdvice writes the commands that the last output advises to a shell script, as a user would paste them.
func scriptAdvice(ts *testscript.TestScript, _ bool, args []string) {
	remedy := regexp.MustCompile(`envelope-tool store clear .*? --reason TEXT`)
	commands := remedy.FindAllString(ts.ReadFile("stdout"), -1)
	if len(commands) == 0 {
		ts.Fatalf("no command is advised")
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Join(commands, "\n")), 0o600))
}

// scriptRuntime plays an agent runtime with policy.yaml, on the script's store.
// It prints what happened, and sets $VALUE or $DECISION. A peer, and the tool
// of a call, may have Go's escapes.
//
//	runtime hold SESSION TOOL FILE PEER
//	runtime read SESSION VALUE
//	runtime fork SESSION NAME
//	runtime run SESSION TOOL ARGUMENTS                   calls a tool, and reads its empty result
//	runtime call SESSION TOOL [ARGUMENTS [VALUE NAME]]   attaches VALUE as NAME
func scriptRuntime(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	rules, err := policy.Load(ts.MkAbs("policy.yaml"))
	ts.Check(err)
	f := engineFlags{store: ts.Getenv("LABELSEAL_STORE"), trustFlags: trustFlags{
		state: ts.Getenv("LABELSEAL_STATE"), pin: ts.Getenv("LABELSEAL_PIN"), cmd: &cobra.Command{},
	}}
	if f.pin != "" {
		f.location = ts.MkAbs(ts.Getenv("LABELSEAL_TRUST"))
	}
	eng, closeEngine, err := f.open(ctx, engine.Config{Policy: rules})
	ts.Check(err)
	defer closeEngine()
	unescaped := func(text string) string {
		text, err := strconv.Unquote(`"` + text + `"`)
		ts.Check(err)
		return text
	}

	switch session := eng.Session(args[1]); args[0] {
	case "hold":
		value, err := session.Ingest(ctx, args[2], engine.Response{
			Body: []byte(ts.ReadFile(args[3])), Peer: unescaped(args[4]),
		})
		if held, waits := errors.AsType[*engine.Quarantined](err); waits {
			value.ID, err = held.Value, nil
			ts.Setenv("DECISION", held.Review)
		}
		ts.Check(err)
		ts.Setenv("VALUE", value.ID)
	case "read":
		content, err := session.Read(ctx, args[2])
		fmt.Fprintln(ts.Stdout(), content.Label, err)
	case "fork":
		_, err := session.Fork(ctx, args[2])
		ts.Check(err)
	case "run":
		call, err := session.Egress(ctx, engine.Request{Tool: args[2], Arguments: []byte(args[3])})
		ts.Check(err)
		content, err := call.RunAndRead(ctx, func(context.Context, engine.Attempt) (engine.Response, error) {
			return engine.Response{}, nil
		})
		fmt.Fprintln(ts.Stdout(), content.Label, err)
	case "call":
		request := engine.Request{Tool: unescaped(args[2])}
		if len(args) > 3 {
			request.Arguments = []byte(args[3])
		}
		if len(args) > 5 {
			request.Attachments = []engine.Attachment{{ID: args[4], Argument: args[5]}}
		}
		verdict := session.EgressTurn(ctx, request)[0]
		if verdict.Denial != nil {
			ts.Setenv("DECISION", verdict.Denial.ID)
			fmt.Fprintln(ts.Stdout(), verdict.Denial.Reason)
		} else {
			ts.Setenv("DECISION", verdict.Call.ID())
			fmt.Fprintln(ts.Stdout(), "allowed")
		}
	default:
		ts.Fatalf("no such step")
	}
}

func TestMetricsAreServedWhileTheEngineIsOpen(t *testing.T) {
	forgetOwnSettings(t)
	var f engineFlags
	var stderr strings.Builder
	cmd := &cobra.Command{}
	cmd.SetErr(&stderr)
	f.register(cmd)
	f.registerLasting(cmd)
	if err := cmd.ParseFlags([]string{"--state", t.TempDir(), "--metrics", "127.0.0.1:0"}); err != nil {
		t.Fatal(err)
	}
	observed := 0
	eng, closeEngine, err := f.open(t.Context(), engine.Config{Observe: func(context.Context, engine.Event) {
		observed++
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer closeEngine()
	eng.Session("chat").EgressTurn(t.Context(), engine.Request{Tool: "shell/exec"})

	response, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(stderr.String()))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	want := `labelseal_decisions_total{outcome="denied",reason="unknown-sink"} 1`
	if !strings.Contains(string(page), want) || observed != 1 {
		t.Errorf("the command's own observer saw %d events, and the page is:\n%s", observed, page)
	}
}
