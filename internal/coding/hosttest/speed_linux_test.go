package hosttest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A chat is one long conversation. It keeps the transcript that the hooks of Codex and Gemini CLI read.
type chat struct {
	*desk
	transcript *os.File
	turn       string
	calls      int
}

// newChat starts one in a workspace of 100,000 files.
func newChat(b *testing.B, s setup, folders int) *chat {
	c := &chat{desk: newDesk(b, s.agent)}
	c.install(strings.Fields(s.flag)...)
	path := c.dir + "/transcript.jsonl"
	if c.agent == codex { // the evidence of its sandbox must be its own
		c.converse(c.shell("true"))
		path = must(filepath.Glob(c.home + "/.codex/sessions/*/*/*/*.jsonl"))[0]
		c.turn = string(regexp.MustCompile(`"turn_id":"([^"]+)"`).FindSubmatch(must(os.ReadFile(path)))[1])
	}
	c.transcript = must(os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	b.Cleanup(func() { c.transcript.Close() })
	c.put("home/.labelseal/hook/options.json", "{}") // the audit trail is off by default
	if c.agent == gemini {
		c.must("rm", ".env") // its search would show this, and its commands would then be stopped
	}
	for i := range 100_000 {
		c.put(fmt.Sprintf("work/p%d/f%d.go", i%folders, i/folders), "")
	}
	syscall.Sync() // or the hooks' own syncs would wait for these files
	c.send("SessionStart", object{"source": "startup"})
	return c
}

func (c *chat) send(event string, fields object) {
	fields["transcript_path"], fields["turn_id"] = c.transcript.Name(), c.turn
	fields["prompt_id"] = fmt.Sprint(c.calls / 20)
	c.silently("long", event, fields)
}

// announce writes a call to the transcript, after a result of 4 KiB, and returns the fields of its payload.
func (c *chat) announce(call toolCall) object {
	c.calls++
	id, result := fmt.Sprint("call_", c.calls), strings.Repeat("\tsay(\"a line\", of)\n", 4096/19)
	lines := []object{
		{"id": "result_" + id, "type": "user", "content": result},
		{"id": id, "type": "gemini", "model": "m", "toolCalls": []object{{"name": call.Name, "args": call.Input}}},
	}
	if c.agent == codex {
		lines = []object{
			{"type": "response_item", "payload": object{"type": "function_call_output", "output": result}},
			{"type": "response_item", "payload": object{
				"type": "function_call", "call_id": id, "arguments": encoded(call.Input),
			}},
		}
		switch call.Name { // its hooks spell these differently from its model
		case "exec_command":
			call = toolCall{Name: "Bash", Input: object{"command": call.Input.(object)["cmd"]}}
		case "apply_patch":
			call.Input = object{"command": call.Input}
		}
	}
	for _, line := range lines {
		must(fmt.Fprintln(c.transcript, encoded(line)))
	}
	return object{"tool_name": call.Name, "tool_input": call.Input, "tool_use_id": id}
}

func (c *chat) call(call toolCall) {
	fields := c.announce(call)
	c.send("PreToolUse", fields)
	c.send("PostToolUse", fields)
}

// A kind makes the calls of one row of the table.
type kind struct {
	name string
	call func() toolCall
}

// kinds has those of the host's own tools that pass after the chat's taint.
func (c *chat) kinds() []kind {
	file := func() string { return fmt.Sprintf("%s/p%d/f%d.go", c.work, c.calls%1000, c.calls/1000) }
	all := []kind{
		{"write", func() toolCall { return c.write(file(), "text") }},
		{"command", func() toolCall { return c.shell("make") }},
		{"read", func() toolCall { return c.read(file()) }},
		{"search", func() toolCall { return c.search("text") }},
		{"fetch", func() toolCall { return c.fetch(fmt.Sprint("https://docs.python.org/", c.calls)) }},
	}
	return all[:map[*agent]int{codex: 2, gemini: 4, claude: 5}[c.agent]]
}

// BenchmarkHook times whole processes, each beside a run of --version. It gives
// the ratio of the medians after 10 calls and after 4,000, in a tainted
// conversation and a workspace of 1,000 folders. Gemini CLI's taint is its commands' own.
func BenchmarkHook(b *testing.B) {
	for _, s := range []setup{{claude, "--sandbox"}, {codex, "--sandbox"}, {gemini, "--tolerate-shell"}} {
		b.Run(s.name, func(b *testing.B) {
			c := newChat(b, s, 1000)
			if c.agent != gemini {
				c.call(claude.server("forge", "issue", object{}))
			}
			kinds := c.kinds()
			for _, start := range []int{10, 4000} {
				for c.calls < start {
					c.call(kinds[c.calls%len(kinds)].call())
				}
				for _, kind := range kinds {
					b.Run(fmt.Sprintf("call-%d/%s", start, kind.name), func(b *testing.B) {
						c.timeEvents(b, func() object { return c.announce(kind.call()) }, "PreToolUse", "PostToolUse")
					})
				}
				b.Run(fmt.Sprintf("call-%d/prompt", start), func(b *testing.B) {
					c.timeEvents(b, func() object { return object{"prompt": "go on"} }, "UserPromptSubmit")
				})
			}
		})
	}
}

// BenchmarkSearchWithNoSandbox is for a search that could show a secret, so that the hook must look for one.
func BenchmarkSearchWithNoSandbox(b *testing.B) {
	for _, folders := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("folders-", folders), func(b *testing.B) {
			c := newChat(b, setup{claude, ""}, folders)
			var first timings
			first.add(func() { c.send("PreToolUse", c.announce(c.search("text"))) })
			c.timeEvents(b, func() object { return c.announce(c.search("text")) }, "PreToolUse", "PostToolUse")
			b.ReportMetric(first.wall[0]*1000, "first-ms")
		})
	}
}

// timeEvents sends each of the next payloads at each of the events.
func (c *chat) timeEvents(b *testing.B, next func() object, events ...string) {
	var version timings
	hooks := make([]timings, len(events))
	for b.Loop() {
		fields := next()
		version.add(func() { c.must(program(), "--version") })
		for i, event := range events {
			hooks[i].add(func() { c.send(event, fields) })
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(version.wall)*1000, "version-ms")
	for i, event := range events {
		b.ReportMetric(median(hooks[i].wall)/median(version.wall), event+"/version")
		b.ReportMetric(median(hooks[i].cpu)/median(version.cpu), event+"-cpu/version")
	}
}

// timings holds seconds. CPU time varies less on a busy machine.
type timings struct{ wall, cpu []float64 }

func (t *timings) add(run func()) {
	began, used := time.Now(), childrensCPU()
	run()
	t.wall, t.cpu = append(t.wall, time.Since(began).Seconds()), append(t.cpu, childrensCPU()-used)
}

func childrensCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // it fails only for a bad argument
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func median(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
