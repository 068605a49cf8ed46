package hook

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
)

func TestASubagentTakesItsLabelThroughAClear(t *testing.T) {
	r := newRig(t)
	start := func(c chat, agent string) { r.expect(c.send("SubagentStart", object{"agent_id": agent}), "") }
	post := func(c chat, agent string) string {
		fields := c.fields("mcp__forge__comment", object{})
		fields["agent_id"] = agent
		return c.send("PreToolUse", fields)
	}
	const carried = "an outsider's text from host/fetch by way of an earlier conversation"

	start(r.tainted(), "calls")
	r.expect(post(r.chat(), "calls"), carried)
	r.expect(post(r.chat(), "calls"), carried) // after a second clear

	first, next := r.chat(), r.chat()
	start(first, "answers")
	first.fetch()
	r.expect(next.send("SubagentStop", object{"agent_id": "answers"}), "")
	r.expect(next.post(), carried)

	start(chat{r, "a fork"}, "unknown")
	r.expect(post(r.chat(), "unknown"), "did not see")

	start(r.chat(), "clean")
	r.expect(post(r.chat(), "clean"), "")
	start(r.chat(), "joins a tainted one")
	r.expect(post(r.tainted(), "joins a tainted one"), "outsider")
}

func TestANoticeFromTheBackgroundBringsItsTasksLabel(t *testing.T) {
	r := newRig(t)
	afterNotice := func(task string) string {
		c := r.chat()
		notice := "<task-notification>\n<task-id>" + task + "</task-id>\n<event>text</event>\n</task-notification>"
		r.expect(c.send("UserPromptSubmit", object{"prompt": notice}), "")
		return c.post()
	}
	r.tainted().send("SubagentStart", object{"agent_id": "failed"})
	r.chat().send("SubagentStart", object{"agent_id": "clean"})
	r.expect(afterNotice("failed"), "an earlier conversation")
	r.expect(afterNotice("watcher"), "")

	r.expect(r.tainted().call("Monitor", object{"command": "make watch"}), "")
	r.expect(afterNotice("watcher"), "by way of the files")
	r.expect(afterNotice("clean"), "")
}

func TestACommandThatMaySpeakUnannouncedTaintsTheNextConversation(t *testing.T) {
	const inject = `{"tools": {"shell": {"backgroundCompletionBehavior": "inject"}}}`
	for _, c := range []struct{ file, text, want string }{
		{"home/.gemini/settings.json", `{}`, ""},
		{"home/.gemini/settings.json", strings.Replace(inject, "inject", "silent", 1), ""},
		{"home/.gemini/settings.json", inject, "by way of the files"},
		{"home/.gemini/settings.json", `{"tools": `, "by way of the files"},
		{"work/.gemini/settings.json", strings.Replace(inject, "inject", "notify", 1), "by way of the files"},
		{"etc/gemini-cli/settings.json", inject, "by way of the files"},
		{"moved/system.json", inject, "by way of the files"},
		{"moved/system-defaults.json", inject, "by way of the files"},
	} {
		r := newRig(t)
		r.host = must(host.Named("gemini"))
		r.site.Getenv = func(name string) string {
			return map[string]string{"GEMINI_CLI_SYSTEM_SETTINGS_PATH": r.site.Root + "/moved/system.json"}[name]
		}
		r.put(r.site.Root + "/" + c.file)
		r.check(os.WriteFile(r.site.Root+"/"+c.file, []byte(c.text), 0o600))
		settle()
		postAfterPrompt := func(c chat) string {
			c.send("BeforeAgent", object{"prompt": "go on"})
			return c.call("comment", object{})
		}
		resumed := r.chat()
		r.chat().call("run_shell_command", object{"command": "make watch", "is_background": true})
		cleared := chat{r, "cleared"}
		cleared.send("SessionStart", object{"source": "clear"})
		r.expect(postAfterPrompt(cleared), c.want)
		r.expect(postAfterPrompt(resumed), c.want)
		unrecorded := r.chat()
		r.check(change(t.Context(), r.guard().database, latestKey(r.work), 0, func(*latest) *latest { return nil }))
		r.expect(postAfterPrompt(unrecorded), c.want)
		if strings.HasSuffix(c.text, "}") { // broken settings could name any file as instructions
			r.expect(postAfterPrompt(r.chat()), "")
		}
		report := fmt.Sprint(Examine(t.Context(), r.host, r.site, r.work))
		if strings.Contains(report, "speak after a clear") != (c.want != "") {
			t.Errorf("with %s in %s, the doctor said %s", c.text, c.file, report)
		}
	}
}

func TestAStoredSubagentAndPlanAreRead(t *testing.T) {
	for key, record := range map[store.Key]string{
		{Kind: "hook/subagent", ID: "3657b2ebf864d171bb825e60"}: `{"session":"claude:stored"}`,
		{Kind: "hook/offer", ID: "325c2ac82975deb278bd2851"}:    `{"session":"claude:stored"}`,
	} {
		r := newRig(t)
		r.work = "/labelseal-test/project"
		stored, next := chat{r, "stored"}, chat{r, "next"}
		stored.send("SessionStart", object{"source": "startup"})
		stored.fetch()
		must(r.guard().database.Swap(t.Context(), key, 0, store.NewRecord([]byte(record), time.Now().Add(time.Hour))))
		next.send("SessionStart", object{"source": "clear"})
		next.send("SubagentStop", object{"agent_id": "a1"})
		r.expect(next.post(), "outsider")
	}
}
