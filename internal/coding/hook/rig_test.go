package hook

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/coding/host"
)

type object = map[string]any

// A rig is a machine with Claude Code's hooks and sandbox installed.
type rig struct {
	testing.TB
	host  *host.Host
	site  host.Site
	work  string
	calls *atomic.Int64
}

func newRig(t testing.TB) *rig {
	root := host.Resolve(t.TempDir())
	r := &rig{TB: t, host: must(host.Named("claude")), work: root + "/work", calls: new(atomic.Int64)}
	r.site = host.Site{
		Home: root + "/home", State: root + "/home/.labelseal", Program: root + "/bin/envelope-tool", Root: root,
		Getenv: func(string) string { return "" },
	}
	r.put("old.txt", "src/old.txt")
	r.install(Installation{Sandbox: new(true)})
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) check(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) install(wanted Installation) {
	must(Install(r.Context(), r.host, r.site, wanted))
}

func (r *rig) put(paths ...string) {
	for _, path := range paths {
		path = host.Absolute(path, r.work)
		r.check(os.MkdirAll(filepath.Dir(path), 0o700))
		r.check(os.WriteFile(path, []byte("text"), 0o600))
	}
}

// settle waits until the files made so far count as older than what follows.
func settle() { time.Sleep(50 * time.Millisecond) }

func (r *rig) guard() *Guard {
	g := must(Open(r.Context(), r.site, nil))
	r.Cleanup(g.Close)
	return g
}

// A chat is one conversation.
type chat struct {
	*rig
	id string
}

func (r *rig) chat() chat {
	c := chat{r, fmt.Sprint("c", r.calls.Add(1))}
	c.send("SessionStart", object{"source": "startup"})
	return c
}

func (c chat) payload(event string, fields object) []byte {
	if c.host.Name == "gemini" {
		event = cmp.Or(map[string]string{"PreToolUse": "BeforeTool", "PostToolUse": "AfterTool"}[event], event)
		delete(fields, "tool_use_id")
	}
	fields["session_id"], fields["cwd"], fields["hook_event_name"] = c.id, c.work, event
	return must(json.Marshal(fields))
}

func (c chat) send(event string, fields object) string {
	c.Helper()
	output, err := Run(c.Context(), c.host, c.site, bytes.NewReader(c.payload(event, fields)), nil)
	if err != nil {
		c.Errorf("%s %v: %v", event, fields, err)
	}
	return string(output)
}

func (c chat) fields(tool string, input object) object {
	return object{"tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("t", c.calls.Add(1))}
}

// call returns the answer to a call, which runs unless it is denied.
func (c chat) call(tool string, input object) string {
	c.Helper()
	fields := c.fields(tool, input)
	answer := c.send("PreToolUse", fields)
	if !strings.Contains(answer, `"deny"`) {
		c.send("PostToolUse", fields)
	}
	return answer
}

func (c chat) fetch() string { return c.call("WebFetch", object{"url": "https://outsider.test/"}) }

func (c chat) read(path string) string { return c.call("Read", object{"file_path": path}) }

func (c chat) write(path string) string { return c.call("Write", object{"file_path": path}) }

func (c chat) shell() string { return c.call("Bash", object{"command": "make"}) }

func (c chat) post() string { return c.call("mcp__forge__comment", object{"body": "hello"}) }

func (r *rig) tainted() chat {
	c := r.chat()
	r.expect(c.fetch(), "")
	return c
}

// expect wants silence if want is empty.
func (r *rig) expect(answer, want string) {
	r.Helper()
	if !strings.Contains(answer, want) || want == "" && answer != "" {
		r.Errorf("got %s, want %q", answer, want)
	}
}

// afterReading returns the answer to a post by a new conversation that has read a path.
func (r *rig) afterReading(path string) string {
	c := r.chat()
	r.expect(c.read(path), "")
	return c.post()
}
