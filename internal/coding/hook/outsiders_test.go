package hook

import (
	"os"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/coding/host"
)

func TestAStrangersBranchIsTaintedUntilItIsAccepted(t *testing.T) {
	r := newRig(t)
	r.script(`git init -q; git add .; git commit -qm first; git clone -q . ../fork
		git -C ../fork commit -q --allow-empty -m theirs; git fetch -q ../fork HEAD:theirs`)
	r.expect(r.afterReading("old.txt"), "")
	early := r.chat()
	fields := early.fields("Bash", object{"command": "git checkout theirs"})
	early.send("PreToolUse", fields)
	r.script("git checkout -q theirs")
	early.send("PostToolUse", fields)
	r.expect(early.post(), "a stranger's commit")
	r.expect(r.chat().post(), "a stranger's commit") // its subject is shown unasked

	g := r.guard()
	var shown strings.Builder
	must(g.Status(t.Context(), r.work, "")).Print(&shown)
	r.expect(shown.String(), "neither on the remote's default branch")
	r.check(g.Accept(t.Context(), r.work))
	r.expect(r.afterReading("old.txt"), "")
}

func TestADownloadIsAnOutsidersText(t *testing.T) {
	r := newRig(t)
	r.save(r.site.Home+"/.config/user-dirs.dirs", `XDG_DOWNLOAD_DIR="$HOME/Téléchargements"`+"\n")
	for _, folder := range []string{"/Downloads", "/Téléchargements"} {
		r.put(r.site.Home + folder + "/invoice.txt")
		r.expect(r.afterReading(r.site.Home+folder+"/invoice.txt"), "a download")
	}
	r.put("Downloads/page.go")
	r.expect(r.afterReading("Downloads/page.go"), "")

	r.work = r.site.Home + "/Downloads/unpacked"
	r.put("main.go")
	c := r.chat()
	c.shell()
	r.expect(c.post(), "a download")
	r.check(r.guard().Accept(t.Context(), r.work))
	r.expect(r.afterReading(r.site.Home+"/Downloads/invoice.txt"), "a download")
	r.check(r.guard().Clear(t.Context(), r.work, reviewedAll))
	r.expect(r.afterReading("main.go"), "")
}

func TestATranscriptHasTheLabelOfItsConversation(t *testing.T) {
	r := newRig(t)
	begin := func(digit string) chat {
		c := chat{r, strings.ReplaceAll("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "x", digit)}
		c.send("SessionStart", object{"source": "startup"})
		return c
	}
	clean, tainted, projects := begin("1"), begin("2"), r.site.Home+"/.claude/projects"
	tainted.fetch()
	unknown := strings.ReplaceAll(clean.id, "1", "3")
	r.put(projects+"/-a/"+clean.id+".jsonl", projects+"/-a/memory/MEMORY.md", projects+"/-b/"+tainted.id+".jsonl",
		projects+"/-b/"+tainted.id+"/tool-results/1.txt", projects+"/-c/"+unknown+".jsonl",
		r.site.Home+"/.codex/sessions/2030/rollout-"+unknown+".jsonl")
	r.expect(r.afterReading(projects+"/-a"), "")
	r.expect(r.afterReading(projects+"/-b"), "an earlier conversation")
	r.expect(r.afterReading(projects+"/-b/"+tainted.id+"/tool-results/1.txt"), "an earlier conversation")
	r.expect(r.afterReading(projects), "a transcript")
	r.expect(r.afterReading(r.site.Home+"/.codex/sessions"), "a transcript")

	gemini := *r
	gemini.host = must(host.Named("gemini"))
	chat{&gemini, clean.id}.send("SessionStart", object{"source": "startup"})
	chats := r.site.Home + "/.gemini/tmp/work/chats"
	r.save(chats+"/session-1.jsonl", `{"sessionId":"`+clean.id+`","kind":"main"}`)
	r.expect(r.afterReading(chats), "")
	r.put(chats + "/session-2.jsonl")
	r.expect(r.afterReading(chats), "a transcript")
}

func TestLabelsFollowARenamedWorkspace(t *testing.T) {
	r := newRig(t)
	r.expect(r.tainted().write("src/old.txt"), "")
	r.check(os.Rename(r.work, r.work+"-renamed"))
	old := *r
	r.work += "-renamed"
	r.expect(r.afterReading("src/old.txt"), "by way of the files")
	r.expect(r.afterReading("old.txt"), "")
	old.put("src/old.txt")
	old.expect(old.afterReading("src/old.txt"), "")
}

func TestWhatAPromptOrASkillPullsInIsLabelled(t *testing.T) {
	r := newRig(t)
	r.save(".claude/skills/plain/SKILL.md", "Be brief.")
	r.save(".claude/skills/runs/SKILL.md", "The diff: !`git diff`")
	r.save(".claude/commands/team/shows.md", "See @src/old.txt.")
	r.save(".claude/agents/primed.md", "---\nskills: runs\n---")
	r.save(".gemini/commands/diff.toml", `prompt = "Review this: !{git diff}"`)
	r.save(".gemini/commands/file.toml", `prompt = "Explain @{src/old.txt}"`)
	r.expect(r.tainted().write("src/old.txt"), "")
	const files = "by way of the files"
	for skill, want := range map[string]string{"plain": "", "runs": files, "team:shows": files, "plugin:any": files} {
		t.Log(skill)
		c := r.chat()
		r.expect(c.call("Skill", object{"skill": skill}), "")
		r.expect(c.post(), want)
		r.expect(r.chat().say("/"+skill+" now").post(), want)
	}
	c := r.chat()
	c.call("Agent", object{"subagent_type": "primed"})
	r.expect(c.post(), files)
	for prompt, want := range map[string]string{
		"Fix @tracker:issue://7": "tracker/resource", "/mcp__tracker__triage 7": "tracker/resource",
		"/usr/bin/make fails": "", "Ask @bob: git@forge.test:a/b, at @main.go:12": "",
	} {
		r.expect(r.chat().say(prompt).post(), want)
	}

	r.host = must(host.Named("gemini"))
	for prompt, want := range map[string]string{"Review this: +x": "no sandbox held", "Explain x": files, "Hi": ""} {
		c := r.chat()
		c.send("BeforeAgent", object{"prompt": prompt})
		r.expect(c.call("post", object{}), want)
	}
}

func TestANewConversationTakesOnTheLabelOfTheNamesThatItIsShown(t *testing.T) {
	r := newRig(t)
	r.script("echo '*.log' >.gitignore; git init -q; git add .; git commit -qm first")
	r.put("mine.txt", "build.log")
	c := r.tainted()
	c.write("old.txt")
	c.write("build.log")
	r.expect(r.chat().post(), "")
	const name = "post \"this\".txt"
	r.put(name)
	c.write(name)
	r.expect(r.chat().post(), `by way of the files (\"https://outsider.test/\")`)
	r.script("git add .")
	r.expect(r.chat().post(), "by way of the files")
}
