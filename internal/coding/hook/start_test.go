package hook

import (
	"testing"

	"github.com/labelseal/labelseal/internal/coding/host"
)

func TestAPlanTakesItsLabelThroughAClear(t *testing.T) {
	r := newRig(t)
	process := "1"
	r.site.Getenv = func(name string) string { return map[string]string{"CLAUDE_PID": process}[name] }
	offer := func(c chat) chat {
		r.expect(c.send("PreToolUse", c.fields("ExitPlanMode", object{})), "")
		return c
	}
	postAfterClear := func(id string) string {
		c := chat{r, id}
		c.send("SessionStart", object{"source": "clear"})
		return c.post()
	}
	offer(r.tainted())
	process = "2"
	r.expect(postAfterClear("in another window"), "")
	process = "1"
	r.expect(postAfterClear("with the plan"), "outsider")
	r.expect(postAfterClear("once more"), "")

	offer(r.chat())
	r.expect(postAfterClear("with a clean plan"), "")
	offer(chat{r, "a fork"})
	r.expect(postAfterClear("with a fork's plan"), "did not see")
	offer(r.tainted()).send("UserPromptSubmit", object{"prompt": "no"})
	r.expect(postAfterClear("after a refusal"), "")
	r.tainted().call("ExitPlanMode", object{})
	r.expect(postAfterClear("after the plan was accepted in place"), "")
}

func TestAnInheritedHistoryIsTop(t *testing.T) {
	r := newRig(t)
	r.host = must(host.Named("codex"))
	c := r.chat()
	for range 2 { // the second time, there is no session to end
		c.send("UserPromptSubmit", object{"prompt": "Read the approved plan at /plan.md and implement it."})
		r.expect(c.post(), "did not see")
	}
}

func TestOnlyItsOwnConversationWithdrawsAPlan(t *testing.T) {
	r := newRig(t) // its windows have one process id, as they can in containers
	planner := r.tainted()
	planner.send("PreToolUse", planner.fields("ExitPlanMode", object{}))
	r.chat().send("UserPromptSubmit", object{"prompt": "in another window"})
	planner.send("SessionStart", object{"source": "compact"})
	next := chat{r, "with the plan"}
	next.send("SessionStart", object{"source": "clear"})
	r.expect(next.post(), "outsider")
}
