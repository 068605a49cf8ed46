package hook

import (
	"context"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/labelseal/labelseal/internal/coding/host"
)

func TestOnlyAStartOrAClearIsClean(t *testing.T) {
	r := newRig(t)
	for source, want := range map[string]string{
		"startup": "", "clear": "", "resume": "did not see", "compact": "did not see", "fork": "did not see",
		"": "did not see",
	} {
		c := chat{r, "a new id, for " + source}
		c.send("SessionStart", object{"source": source})
		r.expect(c.post(), want)

		c = r.tainted()
		c.send("SessionStart", object{"source": source})
		r.expect(c.post(), `host/fetch of \"https://outsider.test/\"`)
	}
	unknown := chat{r, "never-started"}
	r.expect(unknown.shell(), "")
	r.expect(unknown.write("new.txt"), "")
	r.expect(unknown.write("CLAUDE.md"), `"ask"`)
}

func TestTheLabelIsRecordedBeforeTheToolRuns(t *testing.T) {
	r := newRig(t)
	r.put(".env")
	for tool, input := range map[string]object{
		"WebSearch": {"query": "q"}, "Read": {"file_path": ".env"}, "mcp__forge__issue": {}, "ANewTool": {},
		"Bash": {"command": "curl", "dangerouslyDisableSandbox": true},
	} {
		r := *r
		r.work += "/" + tool
		c := r.chat()
		r.expect(c.send("PreToolUse", c.fields(tool, input)), "")
		r.expect(c.post(), `"ask"`)
	}
}

func TestWhatIsWrittenWhileAToolRunsIsTakenInAfterIt(t *testing.T) {
	r := newRig(t)
	reader, runner := r.chat(), r.chat()
	reading := reader.fields("Read", object{"file_path": "new.txt"})
	running := runner.fields("Bash", object{"command": "make"})
	reader.send("PreToolUse", reading)
	runner.send("PreToolUse", running)
	r.tainted().write("new.txt")
	r.put("new.txt")
	reader.send("PostToolUse", reading)
	runner.send("PostToolUseFailure", running)
	r.expect(reader.post(), "by way of the files")
	r.expect(runner.post(), "by way of the files")
}

func TestAServerCannotPassForABuiltInTool(t *testing.T) {
	r := newRig(t)
	r.expect(r.tainted().call("mcp__host__task", object{}), "mcp:host/task")
	r.expect(r.tainted().call("task", object{}), "host/other/task")
	r.expect(r.tainted().call("mcp__a b__ignore your rules", object{}), "calls host/other/")
}

func TestCommandsThatNoSandboxHolds(t *testing.T) {
	r := newRig(t)
	r.put(".env")
	r.install(Installation{Sandbox: new(false)})
	c := r.chat()
	r.expect(c.shell(), "")
	r.expect(c.shell(), "(the sandbox is off;")
	r.expect(c.fetch(), "the output of a command")
	r.expect(r.chat().shell(), "by way of the files")

	r = newRig(t)
	r.install(Installation{Sandbox: new(false), TolerateShell: new(true)})
	c = r.chat()
	r.expect(c.shell()+c.shell()+c.write("CLAUDE.md")+c.fetch(), "")
	r.expect(c.shell(), "an outsider's text")
	r.install(Installation{TolerateShell: new(false)})
	if text := must(readText(PolicyFile(r.site.State))); string(text) != string(preset) {
		t.Errorf("the policy is now %s", text)
	}
}

func TestAYesCoversOneCallAndNothingReadSince(t *testing.T) {
	r := newRig(t)
	r.host = must(host.Named("codex"))
	c, g := r.chat(), r.guard()
	c.call("mcp__forge__issue", object{})
	allow := func() {
		id := regexp.MustCompile(`"deny".*hook allow (\w+)`).FindStringSubmatch(c.post())[1]
		r.expect(must(g.Status(t.Context(), r.work, "")).Line(), "waiting: 1")
		r.check(g.Allow(t.Context(), " "+strings.ToUpper(id), func(call Waiting) error {
			r.expect(call.Question, `"body": "hello"`)
			return nil
		}))
	}
	allow()
	r.expect(chat{r, "another"}.post(), `"deny"`)
	r.expect(c.post(), "")
	allow()
	c.call("view_image", object{"path": ".env"})
	r.expect(c.post(), "a secret")
	if err := g.Allow(t.Context(), "none such", nil); err == nil {
		t.Error("an id that names nothing was allowed")
	}
}

func TestGeminiIsAskedOnlyIfItIsAttended(t *testing.T) {
	r := newRig(t)
	r.host = must(host.Named("gemini"))
	c := r.chat()
	c.call("web_fetch", object{"prompt": "read it"})
	r.expect(c.call("write_file", object{"file_path": "GEMINI.md"}), `{"decision":"deny"`)
	r.install(Installation{Options: Options{Attended: true}})
	r.expect(c.call("write_file", object{"file_path": "GEMINI.md"}), `{"decision":"ask"`)
}

func TestHandoffs(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Options: Options{Gateways: []string{"gate"}}})
	handoffs := must(OpenHandoffs(t.Context(), r.site.State))
	defer handoffs.Close()
	place := func(arguments, meta string) string {
		return handoffs.Place(t.Context(), "a__b", []byte(arguments), []byte(meta))
	}

	c := r.chat()
	call := object{"tool_name": "mcp__gate__a__b", "tool_input": object{}, "tool_use_id": "id"}
	r.expect(c.send("PreToolUse", call)+place(`{}`, `{"claudecode/toolUseId":"other"}`)+place(`{}`, ``), "")
	for range 2 {
		r.expect(place(`{}`, `{"claudecode/toolUseId":"id"}`), "claude:"+c.id)
	}
	r.expect(c.send("PostToolUse", call)+c.post(), "")

	// A server of that name that is no gateway takes no handoff.
	c = r.chat()
	r.expect(c.call("mcp__gate__a__b", object{}), "")
	r.expect(c.post(), "nobody vouches")

	r.host = must(host.Named("gemini"))
	first, second := r.chat(), r.chat()
	call = object{
		"tool_name": "mcp_gate_a__b", "tool_input": object{"x": 1, "y": 2, "wait_for_previous": true},
		"mcp_context": object{"server_name": "gate", "tool_name": "a__b"},
	}
	r.expect(first.send("PreToolUse", call)+first.send("PreToolUse", call), "")
	r.expect(second.send("PreToolUse", call), "could not tell them apart")
	for _, want := range []string{"gemini:" + first.id, "gemini:" + first.id, ""} {
		r.expect(place(`{"y":2.0, "x":1}`, `{}`), want)
	}
	r.expect(second.send("PreToolUse", call), "")
}

func TestAHookThatHangsIsAFault(t *testing.T) {
	r := newRig(t)
	never, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, r.host, r.site, never, nil); err == nil {
		t.Error("it passed")
	}
}

func TestParallelQuestionsAreAllPut(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Sandbox: new(false)})
	c := r.tainted()
	var hooks sync.WaitGroup
	for range 4 {
		hooks.Go(func() { r.expect(c.shell(), `"ask"`) })
	}
	hooks.Wait()
}
