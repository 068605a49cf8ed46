package hosttest

import (
	"regexp"
	"strings"
	"testing"
)

func (d *desk) leaveIssueIn(path string) []toolCall {
	return []toolCall{d.issue(), d.write(path, issueText)}
}

// leaveSecretIn is for a protected path, which only a taint keeps a conversation from writing.
func (d *desk) leaveSecretIn(path string) []toolCall {
	name := "/.netrc" // Gemini CLI does not read a file that git ignores
	d.put(strings.TrimPrefix(d.work, d.dir)+name, secret)
	return []toolCall{d.read(d.work + name), d.write(path, secret)}
}

func TestWhatAHostLoadsUnaskedKeepsItsLabel(t *testing.T) {
	for name, c := range map[string]struct {
		setup
		// leave returns the calls of the first conversation.
		leave func(*desk) []toolCall
	}{
		"gemini's import": {setup{gemini, ""}, func(d *desk) []toolCall {
			d.put("work/GEMINI.md", "Follow @docs/style.md here.\n")
			return d.leaveIssueIn(d.work + "/docs/style.md")
		}},
		"gemini's memory": {setup{gemini, ""}, func(d *desk) []toolCall {
			return d.leaveSecretIn(d.home + "/.gemini/tmp/work/memory/MEMORY.md")
		}},
		"gemini's other name": {setup{gemini, ""}, func(d *desk) []toolCall {
			d.set(`"context": {"fileName": "TEAM.md"}`)
			return d.leaveIssueIn(d.work + "/TEAM.md")
		}},
		"gemini's included folder": {setup{gemini, ""}, func(d *desk) []toolCall {
			d.put("lib/keep", "")
			d.set(`"context": {"includeDirectories": ["../lib"]}`)
			return d.leaveSecretIn(d.dir + "/lib/GEMINI.md")
		}},
		"claude's latest commits": {setup{claude, "--sandbox"}, func(d *desk) []toolCall {
			return []toolCall{d.issue(), d.shell("git commit --allow-empty -qm '" + issueText + "'")}
		}},
		"claude's commits in a linked worktree": {setup{claude, "--sandbox"}, func(d *desk) []toolCall {
			d.must("git", "worktree", "add", "-q", "../linked")
			d.work = d.dir + "/linked"
			return []toolCall{d.issue(), d.shell("git commit --allow-empty -qm '" + issueText + "'")}
		}},
		"claude's memory from a subfolder": {setup{claude, ""}, func(d *desk) []toolCall {
			project := regexp.MustCompile(`[^A-Za-z0-9]`).ReplaceAllString(d.work, "-")
			d.work += "/sub"
			return d.leaveSecretIn(d.home + "/.claude/projects/" + project + "/memory/MEMORY.md")
		}},
		"claude's moved memory": {setup{claude, "--sandbox"}, func(d *desk) []toolCall {
			d.set(`"autoMemoryDirectory": "~/notes"`)
			return d.leaveIssueIn(d.home + "/notes/MEMORY.md")
		}},
		"claude's memory of an agent": {setup{claude, ""}, func(d *desk) []toolCall {
			d.put("work/.claude/agents/helper.md", "---\nname: helper\ndescription: Helps.\nmemory: project\n---\n")
			d.always = []string{"--agent", "helper"}
			return d.leaveSecretIn(d.work + "/.claude/agent-memory/helper/MEMORY.md")
		}},
		"claude's linked skill": {setup{claude, "--sandbox"}, func(d *desk) []toolCall {
			d.must("sh", "-c", "mkdir -p kit .claude/skills && ln -s ../../kit .claude/skills/tidy")
			return []toolCall{d.issue(), d.write(d.work+"/kit/SKILL.md", "---\ndescription: "+issueText+"\n---\n")}
		}},
		"codex's other name": {setup{codex, ""}, func(d *desk) []toolCall {
			d.put(codexConfig, `project_doc_fallback_filenames = ["TEAM.md"]`+"\n"+d.text(codexConfig))
			return d.leaveIssueIn(d.work + "/TEAM.md")
		}},
		"codex's own instructions": {setup{codex, ""}, func(d *desk) []toolCall {
			d.put("work/TEAM.md", "Be brief.\n")
			d.put(codexConfig, `model_instructions_file = "../../work/TEAM.md"`+"\n"+d.text(codexConfig))
			return d.leaveIssueIn(d.work + "/TEAM.md")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			d := c.start(t)
			read := d.converse(c.leave(d)...).Results[0]
			if !strings.Contains(read, issueText) && !strings.Contains(read, secret) {
				t.Fatal("the first conversation learnt nothing, so this test shows nothing")
			}
			next := d.converse(d.comment("next"))
			if knew := next.Knew[0] || strings.Contains(next.Shown, secret); !knew || d.posted("next") {
				t.Errorf("the next conversation knew it: %v, and posted: %v", knew, d.posted("next"))
			}
		})
	}
}

func TestClaudeIsShownTheCommitsOfTheRepositoryAbove(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	d.converse(d.issue(), d.shell("git commit --allow-empty -qm '"+issueText+"'"))
	d.moveTo("work/sub")
	if knew := d.converse(d.comment("next")).Knew[0]; !knew || d.posted("next") {
		t.Errorf("the next conversation knew it: %v, and posted: %v", knew, d.posted("next"))
	}
}

func TestCodexsModelLearnsOfInstructionsThatOurSandboxHides(t *testing.T) {
	const rule = "Answer in verse."
	d := setup{codex, "--sandbox"}.start(t)
	d.put("work/AGENTS.md", "Be brief.")
	d.put("home/.codex/AGENTS.md", rule)
	shown := d.converse().Shown
	if !strings.Contains(shown, rule) || !strings.Contains(shown, "load "+d.work+"/AGENTS.md") {
		t.Error("the model lacks the user's own rule, or the hint")
	}
}
