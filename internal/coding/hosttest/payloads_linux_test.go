package hosttest

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"
)

// These run our own program as a host would.

var geminiEvents = map[string]string{
	"UserPromptSubmit": "BeforeAgent", "PreToolUse": "BeforeTool", "PostToolUse": "AfterTool",
}

func (d *desk) hook(conversation, event string, fields object) (string, error) {
	if d.agent == gemini {
		event = cmp.Or(geminiEvents[event], event)
		delete(fields, "tool_use_id")
	}
	fields["session_id"], fields["cwd"], fields["hook_event_name"] = conversation, d.work, event
	cmd := d.process(program(), "hook", "run", "--host", d.name)
	cmd.Env = append(cmd.Env, "CLAUDE_PID=self") // it stands in for the host, in the workspace
	cmd.Stdin = strings.NewReader(encoded(fields))
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (d *desk) silently(conversation, event string, fields object) {
	// A start tells the model of its sandbox.
	if output, err := d.hook(conversation, event, fields); err != nil || output != "" && event != "SessionStart" {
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
