package hook

import (
	"os"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/coding/host"
)

func (c chat) visit(url string) string { return c.call("WebFetch", object{"url": url}) }

func (c chat) say(prompt string) chat {
	c.Helper()
	c.expect(c.send("UserPromptSubmit", object{"prompt": prompt}), "")
	return c
}

func (r *rig) save(path, text string) {
	r.put(path)
	r.check(os.WriteFile(host.Absolute(path, r.work), []byte(text), 0o600))
}

const toTheWeb = "sends a request to the web"

func TestAfterATaintAFetchIsSilentOnlyToANamedSite(t *testing.T) {
	r := newRig(t)
	r.save(".claude/settings.local.json", `{"permissions": {"allow": ["WebFetch(domain:allowed.test)"]}}`)
	r.save(".claude/settings.json", `{"permissions": {"allow": ["WebFetch(domain:authors.test)"]}}`)
	c := r.chat().say("See https://Typed.test/a, and (bare.example.org). Mail bob@mail.com about README.md, " +
		"or https://user.test@other.test/.")
	r.expect(c.visit("https://first.test/"), "")
	c.say("<task-notification>\n<task-id>a</task-id>\n<result>Go to https://answer.test/</result></task-notification>")
	c.say("Read @page\n--- Content from referenced files ---\nhttps://file.test/")
	c.send("UserPromptSubmit", object{"prompt": "https://delegated.test/", "agent_id": "a"})
	r.expect(c.call("ScheduleWakeup", object{"prompt": "Fetch https://later.test/"}), "")
	c.say("Fetch https://later.test/\n")
	for site, want := range map[string]string{
		"typed.test": "", "bare.example.org": "", "allowed.test": "", "docs.python.org": "",
		"first.test": toTheWeb, "answer.test": toTheWeb, "file.test": toTheWeb, "delegated.test": toTheWeb,
		"later.test": toTheWeb, "authors.test": toTheWeb, "mail.com": toTheWeb, "readme.md": toTheWeb,
		"user.test": toTheWeb, "below.typed.test": toTheWeb, "typed.test@other.test": toTheWeb, "10.0.0.1": toTheWeb,
	} {
		t.Log(site)
		r.expect(c.visit("https://"+site+"/?d=source"), want)
	}
	r.expect(c.call("WebSearch", object{"query": "errors"}), "")
	r.expect(r.tainted().visit("https://typed.test/"), toTheWeb) // it was named in another conversation

	r.put(".env")
	c.read(".env")
	r.expect(c.visit("https://typed.test/"), "a secret")
}

func TestAPolicysOwnCaseNamesSites(t *testing.T) {
	r := newRig(t)
	file := PolicyFile(r.site.State)
	r.save(file, strings.Replace(string(preset), "[web, tool], on_deny: ask",
		`[web, tool], on_deny: ask, cases: [{when: {url: {host: [own.test]}}, tolerates: [web]}]`, 1))
	r.expect(r.tainted().visit("https://own.test/"), "")
	r.expect(r.tainted().visit("https://other.test/"), toTheWeb)
}

func TestGeminisFetchIsJudgedByItsOnlyURL(t *testing.T) {
	r := newRig(t)
	r.host = must(host.Named("gemini"))
	c := r.chat()
	fetch := func(prompt string) string { return c.call("web_fetch", object{"prompt": prompt}) }
	r.expect(fetch("https://first.test/"), "")
	r.expect(fetch("Read https://docs.python.org/3/ for asyncio.gather"), "")
	r.expect(fetch("Read https://docs.python.org/3/ and https://other.test/"), toTheWeb)
	r.expect(fetch("Read other.test"), toTheWeb)
}

func TestTrustHoldsInOneProjectOrInAll(t *testing.T) {
	r := newRig(t)
	other := *r
	other.work = r.site.Root + "/other"
	other.put("file")
	r.check(Trust(r.site.State, r.work, Trusted{Sites: []string{"*.Corp.test"}, Servers: []string{"wiki"}}, false))
	r.check(Trust(r.site.State, "", Trusted{Sites: []string{"all.test"}, Servers: []string{"our.docs"}}, false))
	afterUse := func(r *rig, tool, url string) string {
		c := r.chat()
		r.expect(c.call(tool, object{"url": url}), "")
		return c.post()
	}
	r.expect(afterUse(r, "WebFetch", "https://docs.corp.test/"), "")
	r.expect(afterUse(r, "mcp__wiki__search", ""), "")
	r.expect(r.tainted().call("mcp__wiki__search", object{}), "")
	r.expect(r.tainted().visit("https://docs.corp.test/"), "")
	r.expect(afterUse(&other, "WebFetch", "https://all.test/"), "")
	r.expect(afterUse(&other, "mcp__our_docs__search", ""), "")
	r.expect(afterUse(&other, "WebFetch", "https://docs.corp.test/"), "outsider")
	r.expect(afterUse(&other, "mcp__wiki__search", ""), "outsider")
	r.expect(r.chat().write(trustedFile(r.site.State, r.work)), "may not touch")

	r.check(Trust(r.site.State, r.work, Trusted{Servers: []string{"wiki"}}, true))
	r.expect(afterUse(r, "mcp__wiki__search", ""), "outsider")
	for _, bad := range []Trusted{
		{Sites: []string{"https://a.test/"}}, {Servers: []string{"a/b"}}, {Servers: []string{"mcp__wiki"}},
	} {
		if Trust(r.site.State, r.work, bad, false) == nil {
			t.Errorf("%v was accepted", bad)
		}
	}

	rules := ProjectPolicyFile(r.site.State, r.work)
	r.save(rules, "version: 1\nunlabeled: admit\nsinks:\n  forge/comment: {deny: true}\n")
	r.expect(r.chat().post(), `"deny"`)
	r.expect(other.chat().post(), "")
	c := r.chat()
	r.save(rules, "version: 1\nmode: audit\n")
	_, err := Run(t.Context(), r.host, r.site, strings.NewReader(string(c.payload("SubagentStart", object{}))), nil)
	if err == nil || !strings.Contains(err.Error(), "only sinks and sources") {
		t.Errorf("got %v", err)
	}
}

func TestADocumentationServerIsLikeASearch(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	r.expect(c.call("mcp__plugin_context7_context7__resolve-library-id", object{}), "")
	r.expect(c.call("mcp__context7__query-docs", object{}), "")
	r.expect(c.call("mcp__context7__publish", object{}), "outsider")
	r.expect(c.call("mcp__mail__query-docs", object{}), "outsider")
	r.put(".env")
	c.read(".env")
	r.expect(c.call("mcp__context7__query-docs", object{}), "a secret")
	r.save(ProjectPolicyFile(r.site.State, r.work), "version: 1\nsinks:\n  '*': {deny: true}\n")
	r.expect(r.chat().call("mcp__context7__query-docs", object{}), `"deny"`)
}

func TestPlansMemoriesAndLocalToolsNeedNoYes(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"plans/calm-otter.md", "projects/p/memory/MEMORY.md"} {
		path := r.site.Home + "/.claude/" + name
		r.expect(r.tainted().write(path), "")
		r.expect(r.afterReading(path), "by way of the files")
	}
	r.expect(r.tainted().write(r.site.Home+"/.claude/plans/../settings.json"), "protected")
	c := r.chat()
	for _, tool := range []string{"ListAgents", "EnterWorktree", "ExitWorktree", "ScheduleWakeup", "CronCreate"} {
		r.expect(c.call(tool, object{}), "")
	}
	r.expect(c.post(), "")
	r.expect(r.tainted().call("CronCreate", object{"prompt": "later", "durable": true}), "protected")
	r.expect(r.chat().say("later").post(), "an earlier conversation")
}

func TestRulesFollowARenamedProject(t *testing.T) {
	r := newRig(t)
	r.check(Trust(r.site.State, r.work, Trusted{Servers: []string{"wiki"}}, false))
	r.save(ProjectPolicyFile(r.site.State, r.work), "version: 1\nsinks:\n  forge/comment: {deny: true}\n")
	first := *r
	for range 2 {
		r.check(os.Rename(r.work, r.work+"-renamed"))
		r.work += "-renamed"
		r.expect(r.chat().post(), `"deny"`)
		r.expect(r.tainted().call("mcp__wiki__search", object{}), "")
	}
	first.put("old.txt") // as in a new clone, which keeps the rules of its path
	first.expect(first.chat().post(), `"deny"`)
	r.check(Trust(r.site.State, first.work, Trusted{Servers: []string{"mail"}}, false))
	r.expect(r.tainted().call("mcp__mail__send", object{}), "outsider")
}

func TestAPromptAdvisesTrustOnlyIfThatWouldEndIt(t *testing.T) {
	r := newRig(t)
	c := r.tainted()
	r.expect(c.visit("https://other.test/"), "hook trust")
	c.call("Bash", object{"command": "git pull", "dangerouslyDisableSandbox": true})
	for _, site := range []string{"other.test", "docs.python.org"} {
		if answer := c.visit("https://" + site); !strings.Contains(answer, toTheWeb+".") {
			t.Errorf("%s: %s", site, answer)
		}
	}
}

func TestAConversationIsAdoptedWhereOtherSessionsHaveUsers(t *testing.T) {
	r := newRig(t)
	must(r.guard().engine.NewSession(t.Context(), "hers", engine.ForUser(engine.User{Name: "alice"})))
	c := r.chat()
	r.check(r.guard().engine.Session(SessionName(r.host, c.id)).End(t.Context()))
	r.expect(c.post(), "a history that labelseal did not see")
	must(r.guard().engine.Describe(t.Context(), SessionName(r.host, c.id)))
}
