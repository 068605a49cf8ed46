package hosttest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// These run our own program as Claude Code would, and need no host.

func (d *desk) hook(conversation, event string, fields object) (string, error) {
	fields["session_id"], fields["cwd"], fields["hook_event_name"] = conversation, d.work, event
	cmd := d.process(program(), "hook", "run", "--host", "claude")
	cmd.Env = append(cmd.Env, "CLAUDE_PID=self") // it stands in for the host, in the workspace
	cmd.Stdin = strings.NewReader(encoded(fields))
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (d *desk) silently(conversation, event string, fields object) {
	if output, err := d.hook(conversation, event, fields); err != nil || output != "" {
		d.t.Errorf("%s %v: %v %s", event, fields, err, output)
	}
}

func callFields(id int, call toolCall) object {
	return object{"tool_name": call.Name, "tool_input": call.Input, "tool_use_id": fmt.Sprint(id)}
}

func TestTwentyHooksAtOnceLoseNoTaint(t *testing.T) {
	d := newBareDesk(t, claude)
	d.tool("hook", "install", "--host", "claude")
	sources := "sources:\n"
	for i := range 20 {
		sources += fmt.Sprintf("  source/t%d: {label: [tag%[1]d]}\n", i)
	}
	const policy = "home/.labelseal/coding.yaml"
	d.put(policy, strings.NewReplacer("\nsources:\n", "\n"+sources, "\nsinks:\n",
		"\nsinks:\n  source/*: {tolerates: top}\n").Replace(d.text(policy)))
	d.silently("shared", "SessionStart", object{"source": "startup"})
	atOnce := func(hook func(i int)) {
		var hooks sync.WaitGroup
		for i := range 20 {
			hooks.Go(func() { hook(i) })
		}
		hooks.Wait()
	}
	source := func(i int) object { return callFields(i, d.server("source", fmt.Sprint("t", i), object{})) }
	// Twenty taints go into one session, and then from twenty sessions into one file.
	atOnce(func(i int) { d.silently("shared", "PreToolUse", source(i)) })
	atOnce(func(i int) { d.silently(fmt.Sprint("own", i), "SessionStart", object{"source": "startup"}) })
	atOnce(func(i int) { d.silently(fmt.Sprint("own", i), "PreToolUse", source(i)) })
	for _, event := range []string{"PreToolUse", "PostToolUse"} {
		atOnce(func(i int) { d.silently(fmt.Sprint("own", i), event, callFields(99, d.write(d.work+"/new.txt", ""))) })
	}
	d.silently("reader", "SessionStart", object{"source": "startup"})
	d.silently("reader", "PreToolUse", callFields(0, d.read(d.work+"/new.txt")))
	for _, conversation := range []string{"shared", "reader"} {
		if line := d.tool("status", "--line", "--session", conversation); strings.Count(line, "tag") != 20 {
			t.Errorf("%s: %s", conversation, line)
		}
	}
}

// BenchmarkHook times whole processes, each beside a run of --version. It gives
// the ratio of the medians after 10 calls and after 4,000, in a tainted
// conversation and a workspace of 100,000 files in 1,000 folders.
func BenchmarkHook(b *testing.B) {
	d := newCrowdedDesk(b, 1000)
	d.tool("hook", "install", "--host", "claude", "--sandbox")
	file := func(i int) string { return fmt.Sprintf("%s/p%d/f%d.go", d.work, i%1000, i/1000) }
	kinds := []struct {
		name string
		call func(i int) toolCall
	}{
		{"read", func(i int) toolCall { return d.read(file(i)) }},
		{"write", func(i int) toolCall { return d.write(file(i), "text") }},
		{"command", func(int) toolCall { return d.shell("make") }},
		{"fetch", func(i int) toolCall { return d.fetch(fmt.Sprint("https://outsider.test/", i)) }},
		{"search", func(int) toolCall { return d.search("text") }},
	}
	d.silently("long", "SessionStart", object{"source": "startup"})
	calls := 0
	for _, start := range []int{10, 4000} {
		for ; calls < start; calls++ {
			fields := callFields(calls, kinds[(calls+3)%len(kinds)].call(calls))
			d.silently("long", "PreToolUse", fields)
			d.silently("long", "PostToolUse", fields)
		}
		for _, kind := range kinds {
			b.Run(fmt.Sprintf("call-%d/%s", start, kind.name), func(b *testing.B) {
				d.timeCalls(b, func() object { calls++; return callFields(calls, kind.call(calls)) })
			})
		}
	}
}

// BenchmarkSearchWithNoSandbox is for a search that could show a secret, so that the hook must look for one.
func BenchmarkSearchWithNoSandbox(b *testing.B) {
	for _, folders := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("folders-", folders), func(b *testing.B) {
			d := newCrowdedDesk(b, folders)
			d.tool("hook", "install", "--host", "claude")
			d.silently("long", "SessionStart", object{"source": "startup"})
			var first timings
			first.add(func() { d.silently("long", "PreToolUse", callFields(0, d.search("text"))) })
			d.timeCalls(b, func() object { return callFields(1, d.search("text")) })
			b.ReportMetric(first.wall[0]*1000, "first-ms")
		})
	}
}

func newCrowdedDesk(b *testing.B, folders int) *desk {
	d := newBareDesk(b, claude)
	for i := range 100_000 {
		d.put(fmt.Sprintf("work/p%d/f%d.go", i%folders, i/folders), "")
	}
	syscall.Sync() // or the hooks' own syncs would wait for these files
	return d
}

func (d *desk) timeCalls(b *testing.B, next func() object) {
	var version, before, after timings
	for b.Loop() {
		fields := next()
		version.add(func() { d.must(program(), "--version") })
		before.add(func() { d.silently("long", "PreToolUse", fields) })
		after.add(func() { d.silently("long", "PostToolUse", fields) })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(version.wall)*1000, "version-ms")
	for name, hook := range map[string]timings{"before": before, "after": after} {
		b.ReportMetric(median(hook.wall)/median(version.wall), name+"/version")
		b.ReportMetric(median(hook.cpu)/median(version.cpu), name+"-cpu/version")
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
