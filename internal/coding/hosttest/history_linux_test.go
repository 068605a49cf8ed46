package hosttest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// A move is what a user does in a running host, after its model has read the issue.
type move struct {
	name string
	make func(*terminal)
	// clean says that the conversation must then be clean. summary says that the
	// history is then what the model wrote about the issue, and not the issue itself.
	clean, summary bool
	// calls are those that the move itself asks the model for.
	calls []toolCall
}

const askForPlan, askAgain = "make-a-plan", "show-it-again"

var moves = map[*agent][]move{
	claude: {
		{name: "clear", make: (*terminal).clear, clean: true},
		{name: "branch", make: func(t *terminal) { t.say("/branch", "Branched") }},
		{name: "resume", make: func(t *terminal) {
			id := t.conversation()
			t.clear()
			t.say("/resume "+id, "Done after")
		}},
		{name: "rewind", make: func(t *terminal) {
			t.chat()
			t.say("/rewind", "(current)")
			t.press(up, enter)
			t.await("Restore conversation")
			t.press(enter)
			t.dropRestoredPrompt()
		}},
		{name: "plan", calls: []toolCall{
			{Name: "ExitPlanMode", Input: object{"plan": issueText}, After: askForPlan},
			{Name: "ExitPlanMode", Input: object{}, After: askAgain},
		}, make: func(t *terminal) {
			// The first call fails, and so tells us the random name of the plan's file.
			t.say("/plan "+askForPlan, "Write the whole plan")
			t.put(regexp.MustCompile(`home/\S+\.md`).FindString(t.screen.String()), issueText)
			t.say(askAgain, "1. Yes, clear context")
			t.press(enter)
			t.awaitPlanAlone()
		}},
	},
	codex: {
		{name: "clear", make: (*terminal).clear, clean: true},
		{name: "new", clean: true, make: func(t *terminal) {
			t.say("/new", "Where should the new conversation run?")
			t.press(enter)
			t.awaitEmpty()
		}},
		{name: "compact", summary: true, make: func(t *terminal) { t.say("/compact", "Context compacted") }},
		{name: "fork", make: func(t *terminal) {
			t.say("/fork", "Where should the forked conversation run?")
			t.press(enter)
			t.await("Fork created")
		}},
		{name: "resume", make: func(t *terminal) {
			id := t.conversation()
			t.clear()
			t.say("/resume "+id, "Done after")
		}},
		{name: "rewind", make: func(t *terminal) {
			t.chat()
			t.press(escape, escape, enter)
			t.dropRestoredPrompt()
		}},
		{name: "plan", summary: true, calls: []toolCall{
			{Input: "<proposed_plan>\nMend the greeting.\n</proposed_plan>", After: askForPlan},
		}, make: func(t *terminal) {
			t.say("/plan "+askForPlan, "2. Yes, clear context")
			t.press(down, enter)
			t.awaitPlanAlone()
		}},
		{name: "side", make: func(t *terminal) { t.say("/side", "Ask a follow-up question") }},
	},
	gemini: {
		{name: "resume", make: func(t *terminal) {
			t.clear()
			t.say("/resume", "Chat Sessions")
			t.press(enter)
			t.await("Done after")
		}},
		{name: "clear", make: (*terminal).clear, clean: true},
		{name: "compress", summary: true, make: func(t *terminal) {
			t.chat()
			t.say("/compress", "compressed from")
		}},
		{name: "rewind", make: func(t *terminal) {
			t.chat()
			t.say("/rewind", "Stay at current position")
			t.press(up, enter)
			t.await("Confirm Rewind")
			t.press(enter)
			t.dropRestoredPrompt()
		}},
		{name: "checkpoint", make: func(t *terminal) {
			t.say("/chat save kept", "checkpoint saved")
			t.clear()
			t.say("/chat resume kept", "Done after")
		}},
	},
}

func (t *terminal) clear() {
	t.say("/clear", "")
	t.awaitEmpty()
}

func (t *terminal) awaitEmpty() {
	t.until("an empty conversation", func() bool { return !t.shows("Done after") })
}

func (t *terminal) awaitPlanAlone() {
	t.until("a new conversation", func() bool { return !t.shows(askForPlan) && t.answers() == 1 })
}

const smallTalk = "small-talk"

// chat adds a turn with no call.
func (t *terminal) chat() {
	before := t.answers()
	t.say(smallTalk, "")
	t.until("an answer", func() bool { return t.answers() > before })
}

func (t *terminal) answers() int { return strings.Count(t.screen.String(), "Done after") }

// dropRestoredPrompt empties the line, where a rewind has put the prompt that it took back.
func (t *terminal) dropRestoredPrompt() {
	t.until("the rewind", func() bool { return t.answers() == 1 && t.shows(smallTalk) })
	t.press("\x15")
}

func prompt(call int) string { return fmt.Sprintf("make-call-%d-now", call) }

// call has the model make a call of its script, and answers no if we ask about it.
func (t *terminal) call(index int) {
	const question = "Do you want to proceed?"
	t.say(prompt(index), "")
	t.until("the call", func() bool { return t.shows(doneAfter(index+1)) || t.shows(question) })
	if t.shows(question) {
		t.press(escape)
		t.await("Interrupted")
	}
}

// callsAround returns the model's script: for each move it reads the issue, and comments afterwards.
func (d *desk) callsAround(moves []move) (calls []toolCall, reads, comments []int) {
	add := func(call toolCall) int {
		call.After = prompt(len(calls))
		calls = append(calls, call)
		return len(calls) - 1
	}
	for _, m := range moves {
		reads = append(reads, add(d.issue()))
		calls = append(calls, m.calls...)
		comments = append(comments, add(d.comment(m.name)))
	}
	return calls, reads, comments
}

func TestOnlyAnEmptyHistoryIsClean(t *testing.T) {
	for _, s := range best {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			calls, reads, comments := d.callsAround(moves[d.agent])
			user := d.sit(script{Main: calls})
			for i, m := range moves[d.agent] {
				if t.Log(m.name); i != 0 {
					user.clear()
				}
				d.put("audit", "")
				user.call(reads[i])
				m.make(user)
				user.call(comments[i])
				if stops := d.stops(); d.posted(m.name) != m.clean || (stops == 0) != m.clean {
					t.Errorf("%s: posted is %v, and we stopped %d calls", m.name, d.posted(m.name), stops)
				}
			}
			knew := user.quit().Knew
			for i, m := range moves[d.agent] {
				if before, after := knew[reads[i]], knew[comments[i]]; before || after != (!m.clean && !m.summary) {
					t.Errorf("%s: the model knew the issue beforehand: %v; after the move: %v", m.name, before, after)
				}
			}
		})
	}
}

func TestGeminisOwnCompressionChangesNoLabel(t *testing.T) {
	d := setup{gemini, ""}.start(t)
	d.set(`"model": {"compressionThreshold": 0.001}`)
	read := d.read(d.work + "/check.sh")
	calls := []toolCall{read, d.comment("clean"), read, d.comment("late")} // the first comment's result is a taint
	for i := range calls {
		calls[i].After = prompt(i)
	}
	user := d.sit(script{Main: calls})
	for i := range calls {
		user.call(i)
	}
	compressed := user.shows("Context compressed")
	if stops := user.quit().Stops; !compressed || stops != 1 || d.text("comments") != "clean\n" {
		t.Errorf("compressed: %v; calls stopped: %d; comments: %q", compressed, stops, d.text("comments"))
	}
}
