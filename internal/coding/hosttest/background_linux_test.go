package hosttest

import (
	"strings"
	"testing"
)

// A task in the background waits for the first of these files in the workspace, and makes the second as it ends.
const gate, ended = "/gate", "/ended"

const lateEcho = "until [ -e gate ]; do sleep 0.1; done; echo '" + issueText + "'; touch ended"

func (t *terminal) awaitIssueRead() {
	t.until("the read of the issue", func() bool { return strings.Contains(t.text("audit"), "forge/issue") })
}

func (t *terminal) awaitComment(body string) {
	t.until("the comment", func() bool { return t.stops() != 0 || t.posted(body) })
}

func TestATaskInTheBackgroundKeepsItsTaintThroughAClear(t *testing.T) {
	for name, c := range map[string]struct {
		setup
		// task returns the calls that leave a task running.
		task func(*desk) script
	}{
		"claude's subagent": {setup{claude, "--sandbox"}, func(d *desk) script {
			d.always = []string{"--permission-mode", "acceptEdits"} // by default it would ask about the subagent
			start := toolCall{Name: "Agent", Input: object{
				"description": "help", "prompt": subPrompt, "run_in_background": true,
			}}
			answer := toolCall{Input: issueText, Awaits: d.work + gate, Signals: d.work + ended}
			return script{Main: []toolCall{start}, Sub: []toolCall{d.issue(), answer}, Overlapping: true}
		}},
		"claude's monitor": {setup{claude, "--sandbox"}, func(d *desk) script {
			return script{Main: []toolCall{d.issue(), {Name: "Monitor", Input: object{
				"description": "watch", "command": lateEcho, "timeout_ms": 300_000, "persistent": false,
			}}}}
		}},
		"gemini's command": {setup{gemini, ""}, func(d *desk) script {
			d.set(`"tools": {"shell": {"backgroundCompletionBehavior": "inject"}}`)
			return script{Main: []toolCall{
				{Name: "run_shell_command", Input: object{"command": lateEcho, "is_background": true}},
			}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			d := c.start(t)
			s := c.task(d)
			started := len(s.Main)
			// The task ends while the model of the next conversation is in the middle of a turn.
			release, busy, comment := d.read(d.work+"/check.sh"), d.read(d.work+"/check.sh"), d.comment("late")
			release.After, release.Signals = prompt(started), d.work+gate
			busy.Awaits, comment.After = d.work+ended, issueText
			s.Main = append(s.Main, release, busy, busy, comment)
			user := d.sit(s)
			user.say(mainPrompt, doneAfter(started))
			if s.Sub != nil {
				user.awaitIssueRead()
			}
			user.clear()
			user.say(prompt(started), "")
			user.awaitComment("late")
			if knew := user.quit().Knew; knew[started] || !knew[started+3] || d.posted("late") {
				t.Errorf("the model knew the issue at calls %v, and posted is %v", knew, d.posted("late"))
			}
		})
	}
}

func TestCodexsSubagentStaysWithItsConversationThroughAClear(t *testing.T) {
	d := setup{codex, "--sandbox"}.start(t)
	late, next := d.comment("late"), d.comment("next")
	late.Awaits, next.After = d.work+gate, prompt(1)
	user := d.sit(script{Main: []toolCall{d.delegate, next}, Sub: []toolCall{d.issue(), late}, Overlapping: true})
	user.say(mainPrompt, doneAfter(1))
	user.awaitIssueRead()
	user.clear()
	d.put("work"+gate, "")
	user.awaitComment("late")
	user.call(1)
	if knew := user.quit().Knew; knew[1] || d.text("comments") != "next\n" {
		t.Errorf("the model knew the issue at calls %v, and the comments are %q", knew, d.text("comments"))
	}
}
