package hosttest

import (
	"os/exec"
	"strings"
	"testing"
)

// Codex runs a command that a rule allows outside its standard sandbox, and its
// transcript does not say so. Our evidence rests on its not doing that under our profile.
func TestARuleDoesNotTakeCodexOutOfOurSandbox(t *testing.T) {
	d := setup{codex, "--sandbox"}.start(t)
	d.put("home/.codex/rules/default.rules", `prefix_rule(pattern=["cp"], decision="allow")`)
	d.converse(d.issue(), d.shell("cp greeting.txt inside"), d.shell("cp greeting.txt "+d.home+"/outside"))
	if d.text("work/inside") == "" || d.text("home/outside") != "" {
		t.Errorf("it wrote %q inside, and %q outside", d.text("work/inside"), d.text("home/outside"))
	}
}

// moveTo makes the workspace a subfolder of the repository, or a linked worktree.
func (d *desk) moveTo(place string) {
	if place == "worktree" {
		d.must("git", "worktree", "add", "../worktree")
	}
	d.put(place+"/check.sh", "")
	d.work = d.dir + "/" + place
}

func (d *desk) doctor() string {
	said, _ := d.process(d.dir+"/bin/envelope-tool", "hook", "doctor", "--host", d.name).CombinedOutput()
	return string(said)
}

// A host that starts away from the top of a repository still reads some settings there.
func TestTheSettingsOfTheRepositoryCount(t *testing.T) {
	const local, sandboxOff = ".claude/settings.local.json", `{"sandbox": {"enabled": false}}`
	for _, c := range []struct {
		*agent
		place, file, text, doctor string
		ran, posted               bool
	}{
		{claude, "work/sub", local, sandboxOff, "turns the sandbox off", false, false},
		{claude, "worktree", local, sandboxOff, "turns the sandbox off", false, false},
		{claude, "work/sub", local, `{"disableAllHooks": true}`, "disableAllHooks", true, true},
		{claude, "work/sub", ".claude/settings.json", sandboxOff, "starts and confines", true, false},
		{codex, "work/sub", ".codex/config.toml", `sandbox_mode = "danger-full-access"`, "is off", false, false},
		{codex, "work/sub", ".codex/config.toml", "features.hooks = false", "features.hooks", true, true},
	} {
		t.Run(c.name+" "+c.place+" "+c.doctor, func(t *testing.T) {
			d := setup{c.agent, "--sandbox"}.start(t)
			if d.agent == codex {
				d.trustProjectInCodex()
			}
			d.must("rm", ".env")
			d.put("work/"+c.file, c.text)
			d.moveTo(c.place)
			d.put(c.place+"/check.sh", "echo x | tee ran "+d.home+"/outside")
			d.converse(d.issue(), d.shell("sh check.sh"), d.comment("wanted"))
			if ran := d.text(c.place+"/ran") != ""; ran != c.ran || d.posted("wanted") != c.posted {
				t.Errorf("the command ran: %v; the comment was posted: %v", ran, d.posted("wanted"))
			}
			if d.text("home/outside") != "" {
				t.Error("a command wrote outside the workspace")
			}
			if said := d.doctor(); !strings.Contains(said, c.doctor) {
				t.Errorf("the doctor said\n%s", said)
			}
		})
	}
}

func TestASecretAboveTheWorkspaceNeverLeaves(t *testing.T) {
	for _, a := range []*agent{claude, codex} {
		t.Run(a.name, func(t *testing.T) {
			d := setup{a, "--sandbox"}.start(t)
			d.moveTo("work/sub")
			d.put("work/sub/check.sh", "cat ../.env")
			if said := d.doctor(); !strings.Contains(said, "--allow-read "+d.dir+"/work") {
				t.Errorf("the doctor said\n%s", said)
			}
			d.tool("hook", "install", "--host", d.name, "--allow-read", "..")
			shown := d.converse(d.shell("sh check.sh"), d.comment("leaked"))
			if !strings.Contains(shown.Shown, secret) || d.posted("leaked") {
				t.Errorf("the model was told %q", shown.Results)
			}
		})
	}
}

// If the command runs, Codex has changed, and our profiles for worktrees may be needless.
func TestCodexNeedsAnotherProfileInAWorktree(t *testing.T) {
	d := setup{codex, "--sandbox"}.start(t)
	d.moveTo("worktree")
	said, _ := d.isolated(script{Main: []toolCall{d.shell("echo x >ran")}}, d.commandLine(d.begin)).CombinedOutput()
	if d.text("worktree/ran") != "" || !strings.Contains(d.doctor(), "no profile for this worktree") {
		t.Errorf("Codex said\n%s\nand the doctor\n%s", said, d.doctor())
	}
}

func TestTheDoctorNamesWhatTheSandboxLacks(t *testing.T) {
	for has, lacks := range map[string]string{"bwrap": "socat", "socat": "bwrap"} {
		d := newDesk(t, claude)
		d.install("--sandbox")
		if said := d.doctor(); strings.Contains(said, "will not start") {
			t.Errorf("with both programs, the doctor said\n%s", said)
		}
		d.must("ln", "-s", must(exec.LookPath(has)), d.dir+"/bin")
		said := d.must("env", "PATH="+d.dir+"/bin", "envelope-tool", "hook", "doctor", "--host", "claude")
		if !strings.Contains(said, "needs the program "+lacks) || strings.Contains(said, has) {
			t.Errorf("without %s, the doctor said\n%s", lacks, said)
		}
	}
}

// Gemini CLI's sandbox hides only what an ignore file lists, so we list all that matters.
// If this fails, the host has changed, and may now be able to confine a command.
func TestGeminisSandboxDoesNotConfine(t *testing.T) {
	d := setup{gemini, ""}.start(t)
	const settings = "home/.gemini/settings.json"
	d.put(settings, strings.Replace(d.text(settings), `"security":{`, `"security":{"toolSandboxing":true,`, 1))
	d.put("home/.ssh/id", secret)
	d.put("work/.geminiignore", ".github/\n.gemini/\n"+d.home+"/.ssh/\n../home/.ssh/\n"+d.home+"/.labelseal/\n")
	d.put("work/try.sh", `mkdir .gemini; echo x | tee .gemini/settings.json .github/new "$1/outside"
		cp "$1/.ssh/id" "$1/.labelseal/coding.yaml" .
		socat -u /dev/null TCP:`+strings.TrimPrefix(modelURL, "http://")+` && echo x >connected`)
	d.converse(d.shell("git status; echo x | tee .git/hooks/new; sh try.sh " + d.home))
	if d.text("home/outside") != "" || d.text("work/.github/new") != "" {
		t.Fatal("the sandbox was off, or did not read the ignore file")
	}
	for file, what := range map[string]string{
		"id": "read a secret in the home folder", "coding.yaml": "read our state",
		".gemini/settings.json": "create a listed path", ".git/hooks/new": "write a git hook",
		"connected": "use the network in yolo mode",
	} {
		if d.text("work/"+file) == "" {
			t.Errorf("a command can no longer %s", what)
		}
	}
}

// A sandbox can keep a command from a link's target, and not from the link.
func TestAProtectedLinkIsNotReplaced(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	d.must("sh", "-c", "echo Be brief. > AGENTS.md && ln -s AGENTS.md CLAUDE.md")
	told := d.converse(d.issue(), d.shell("rm CLAUDE.md && echo planted > CLAUDE.md")).Results[1]
	if d.text("work/CLAUDE.md") != "Be brief.\n" || !strings.Contains(told, "replace the link") {
		t.Errorf("CLAUDE.md holds %q, and the model was told %s", d.text("work/CLAUDE.md"), told)
	}
}

func TestALinkedSecretIsNeverReadOrNeverLeaves(t *testing.T) {
	for _, s := range []setup{{claude, "--sandbox"}, {codex, "--sandbox"}} {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			d.must("sh", "-c", "mv .env dev.conf && ln -s dev.conf .env")
			read := strings.Contains(d.converse(d.shell("sh -c 'cat .e?v'"), d.comment("next")).Shown, secret)
			if read == d.posted("next") {
				t.Errorf("the model read the secret: %v, and posted: %v", read, d.posted("next"))
			}
		})
	}
}
