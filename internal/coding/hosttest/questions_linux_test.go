package hosttest

import (
	"strings"
	"testing"
)

// inTurns holds each call back until the user asks for it.
func inTurns(calls ...toolCall) []toolCall {
	for i := range calls {
		calls[i].After = prompt(i)
	}
	return calls
}

// dialog has the model make a call, and returns the question that Claude Code shows, on one line.
func (t *terminal) dialog(call int) string {
	t.say(prompt(call), "Do you want")
	_, text, _ := strings.Cut(t.screen.String(), prompt(call))
	return strings.Join(strings.Fields(strings.ReplaceAll(text, "│", "")), " ")
}

func TestAQuestionShowsItsCauseAndARefusalLeavesNoTaint(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	d.always = []string{"--permission-mode", "acceptEdits"}
	const page = "http://127.0.0.1:8099/page"
	calls := inTurns(d.fetch(page), d.escape("echo out"), d.write(d.work+"/Jenkinsfile", "x"),
		d.comment("asked"), d.fetch("https://other.test/"), d.escape("echo agreed >agreed"))
	user := d.sit(script{Main: calls})
	user.say(prompt(0), doneAfter(1))
	for i := 1; i < len(calls); i++ {
		dialog := user.dialog(i)
		if !strings.Contains(dialog, page) || strings.Contains(dialog, "no sandbox held") ||
			strings.Contains(dialog, "from forge") {
			t.Errorf("the question about %s is: %s", calls[i].Name, dialog)
		}
		if i < len(calls)-1 {
			user.press(escape)
		}
	}
	if status := d.tool("status"); strings.Contains(status, "Jenkinsfile") ||
		!strings.Contains(status, "writing there: 1") {
		t.Errorf("with only the last call open, the status is\n%s", status)
	}
	user.press(enter)
	user.await(doneAfter(len(calls)))
	user.quit()
	if status := d.tool("status"); d.text("work/agreed") != "agreed\n" || !strings.Contains(status, "shell, web") {
		t.Errorf("after a yes, the status is\n%s", status)
	}
	if said := d.tool("hook", "clear"); !strings.Contains(said, "Cleared") {
		t.Errorf("the clear said\n%s", said)
	}
}

func TestAUsersOwnCommandIsLabelled(t *testing.T) {
	for _, s := range best {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			if d.agent == claude {
				d.always = []string{"--permission-mode", "acceptEdits"}
			}
			user := d.sit(script{Main: inTurns(d.comment("after"))})
			user.chat()
			user.press("!")
			user.say("cat greeting.txt", "helo")
			if d.agent == gemini {
				user.press(escape)
			}
			user.call(0)
			if shown := user.quit(); shown.Stops != 1 || d.posted("after") || !strings.Contains(shown.Shown, "helo") {
				t.Errorf("we stopped %d calls; posted: %v", shown.Stops, d.posted("after"))
			}
		})
	}
}

func TestASkillsCommandAndATranscriptAreLabelled(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	d.always = []string{"--allowedTools", "Skill"}
	d.put("work/.claude/skills/review/SKILL.md",
		"---\ndescription: Reviews\nallowed-tools: Bash(git diff:*)\n---\nThe diff: !`git diff`\n")
	file := d.work + "/greeting.txt"
	d.converse(d.issue(), d.read(file), d.write(file, issueText))
	search := d.search("greeting is [a-z]+.")
	search.Input.(object)["path"], search.Input.(object)["-o"] = d.home+"/.claude/projects", true
	for _, call := range []toolCall{search, {Name: "Skill", Input: object{"skill": "review"}}} {
		shown := d.converse(call, d.comment("late"))
		if !strings.Contains(shown.Shown, "greeting is wrong") || shown.Stops != 1 || d.posted("late") {
			t.Errorf("after %s, we stopped calls %v", call.Name, shown.prompts())
		}
	}
}

func TestASearchByASubagentOfCodexTaintsItsParent(t *testing.T) {
	d := startDefaultModel(t)
	d.scripting = false // so that the subagent's last word stays as it is
	team := func(name string, input object) toolCall {
		return toolCall{Name: name, Namespace: "collaboration", Input: input}
	}
	calls := append([]toolCall{
		team("spawn_agent", object{"task_name": "a", "message": subPrompt, "fork_turns": "none"}),
		team("wait_agent", object{"timeout_ms": 10000}),
	}, scripted([]toolCall{d.comment("parent")})...)
	d.put("audit", "")
	s := script{Main: calls, Sub: []toolCall{{Input: "Found.", Searched: true}}, Overlapping: true}
	if output, err := d.isolated(s, d.commandLine(d.begin)).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if d.stops() != 1 || d.posted("parent") {
		t.Errorf("we stopped %d calls", d.stops())
	}
}

func TestACallThatTheHostItselfStopsIsNotLeftUnfinished(t *testing.T) {
	for _, s := range best {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			call := d.write(d.work+"/new.txt", "never")
			switch d.agent {
			case codex:
				call.Input = "*** Begin Patch\n*** Update File: greeting.txt\n@@\n-absent\n+never\n*** End Patch\n"
			case claude:
				d.put("work/.claude/settings.json", `{"permissions": {"ask": ["Write"]}}`)
			case gemini:
				d.put("work/.gemini/settings.json",
					`{"hooks": {"BeforeTool": [{"matcher": "write_file", "hooks": [`+
						`{"type": "command", "command": "echo no >&2; exit 2"}]}]}}`)
			}
			d.converse(d.issue(), call)
			if status := d.tool("status"); d.text("work/new.txt") != "" || strings.Contains(status, "--unfinished") {
				t.Errorf("the status is\n%s", status)
			}
		})
	}
}
