package mcpclient

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

func TestMain(m *testing.M) { mcptest.Main(m) }

func start(t *testing.T, config Config) *Client {
	if config.StartTimeout = time.Minute; config.URL == "" && config.Command.Args == nil {
		config.Command.Args, config.Command.Env = mcptest.Command()
	}
	c := New(config)
	t.Cleanup(c.Close)
	return c
}

func toolCall(name, text string) Call {
	arguments := jsonrpc.Object{"text": jsonrpc.String(text)}
	return Call{Method: mcpwire.CallTool, Params: jsonrpc.Object{
		"name": jsonrpc.String(name), "arguments": arguments.Encode(),
	}}
}

func mustCall(t *testing.T, c *Client, name, text string) string {
	t.Helper()
	reply, err := c.Call(t.Context(), toolCall(name, text))
	if err != nil || reply.Error != nil {
		t.Fatalf("%s: %v %s", name, err, reply.Error)
	}
	return mcptest.Reply{Reply: reply}.Text()
}

const shortTimeout = 2 * time.Second

func TestOnlyAHungServerIsStartedAgain(t *testing.T) {
	t.Parallel()
	for tool, restarted := range map[string]bool{"freeze": true, "hang": false} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			c := start(t, Config{Timeout: shortTimeout})
			before := mustCall(t, c, "pid", "")
			_, err := c.Call(t.Context(), toolCall(tool, ""))
			if !errors.Is(err, TimedOut) || !errors.Is(err, ErrMayHaveRun) {
				t.Fatal(err)
			}
			if after := mustCall(t, c, "pid", ""); (after != before) != restarted {
				t.Errorf("process %s was followed by %s", before, after)
			}
		})
	}
}

func TestHungServerIsNoticedThoughItsCallerGaveUpFirst(t *testing.T) {
	t.Parallel()
	c := start(t, Config{Timeout: shortTimeout})
	before := mustCall(t, c, "pid", "")
	mcptest.Eventually(t, "the server is started again", func() bool {
		tool := "pid"
		if c.heard.Load() == 2 && !c.current.watched.Load() {
			tool = "freeze"
		}
		ctx, cancel := context.WithTimeout(t.Context(), shortTimeout/4)
		defer cancel()
		reply, err := c.Call(ctx, toolCall(tool, ""))
		return err == nil && mcptest.Reply{Reply: reply}.Text() != before
	})
}

func TestProgressExtendsTheDeadlineThoughNobodyListens(t *testing.T) {
	t.Parallel()
	mustCall(t, start(t, Config{Timeout: shortTimeout}), "toil", "60")
}

func TestProgressCannotExtendTheDeadlineForEver(t *testing.T) {
	ctx, d := startDeadline(t.Context(), time.Minute)
	defer d.stop()
	d.last = time.Now()
	d.extend()
	if <-ctx.Done(); time.Since(d.last) > time.Minute/2 || interruption(ctx) != TimedOut {
		t.Error(context.Cause(ctx))
	}
}

func TestBatchFromAServerIsTakenApart(t *testing.T) {
	var got []string
	New(Config{}).receive([]byte(`[{"jsonrpc":"2.0","method":"a"},{"jsonrpc":"2.0","id":1,"result":{}}]`),
		func(m jsonrpc.Message, _ error) {
			got = append(got, m.Method+string(m.ID))
		})
	if strings.Join(got, " ") != "a 1" {
		t.Error(got)
	}
}

func TestWhoIsGivenWhichRoots(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	file := filepath.Join(folder, "server.js")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	const hosts, none = `"roots":[{"uri":"file:///host"}]`, "-32601"
	for name, c := range map[string]struct {
		roots Roots
		arg   string
		want  string
	}{
		"no folder":          {Roots{}, file, hosts},
		"a package":          {Roots{}, "@scope/server", hosts},
		"a folder":           {Roots{}, folder, none},
		"a folder in a flag": {Roots{}, "--root=" + folder, none},
		"a missing folder":   {Roots{}, filepath.Join(folder, "later"), none},
		"a folder at home":   {Roots{}, "~/notes", none},
		"asked for":          {Roots{FromHost: true}, folder, hosts},
		"turned off":         {Roots{Folders: []string{}}, file, none},
		"its own": {
			Roots{Folders: []string{"/srv/a b#1"}}, file, `"roots":[{"uri":"file:///srv/a%20b%231"}]`,
		},
	} {
		args, env := mcptest.Command()
		client := start(t, Config{Roots: c.roots, Command: Command{Args: append(args, c.arg), Env: env}})
		client.SetHostRoots([]byte(`[{"uri":"file:///host"}]`))
		if got := mustCall(t, client, "ask", mcpwire.ListRoots); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
