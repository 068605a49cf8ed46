package hook

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/coding/host"
)

func (r *rig) sh(line string) {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), "sh", "-ec", line)
	cmd.Dir, cmd.Env = r.work, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.site.Home, "EMAIL=dev@example.com",
		"GIT_AUTHOR_NAME=Dev", "GIT_COMMITTER_NAME=Dev"}
	if output, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%s: %v\n%s", line, err, output)
	}
}

// afterACommand returns the answer to a post by a new conversation that has run one.
func (r *rig) afterACommand() string {
	c := r.chat()
	r.expect(c.shell(), "")
	answer := c.post()
	r.check(r.guard().Clear(r.Context(), r.work, flow.Clearance{Reason: "read", Unfinished: true}))
	return answer
}

func (r *rig) doctor() string { return fmt.Sprint(Examine(r.Context(), r.host, r.site, r.work)) }

func TestASecretThatTheSandboxCannotHideLabelsTheOutput(t *testing.T) {
	const commit = "; git add -Af; git commit -qm a"
	for _, c := range []struct{ line, doctor string }{
		{"echo x | tee .env src/id_rsa .env.example; : >empty.pem; mkdir node_modules; echo x >node_modules/a.key", ""},
		{"echo x >src/.env.example; : >.env" + commit + "; rm .env" + commit, ""},
		{"echo x >src/server.pem", "they can read WORK/src/server.pem"},
		{"echo x >src/.env" + commit, "git tracks WORK/src/.env"},
		{"echo x >.env" + commit + "; rm .env" + commit, "git's history holds WORK/.env"},
		{"echo x >.env; git add .env; rm .env", "git's history holds WORK/.env"},
		{"echo x >.env; git stash -qu", "git's history holds WORK/.env"},
		{"git remote add origin https://me:made-up@forge.test/a.git", "hold a password or a token"},
	} {
		r := newRig(t)
		r.sh("git init -q" + commit)
		r.expect(r.afterACommand(), "") // so that the next look at the history begins from here
		r.sh(c.line)
		if c.doctor == "" {
			if r.expect(r.afterACommand(), ""); strings.Contains(r.doctor(), "counts as a secret") {
				t.Errorf("after %s, the doctor said %s", c.line, r.doctor())
			}
			continue
		}
		r.expect(r.afterACommand(), "a secret")
		r.expect(r.doctor(), strings.ReplaceAll(c.doctor, "WORK", r.work))
	}
}

func TestEachRemedyForAnExposedSecretWorks(t *testing.T) {
	for _, list := range []string{"secrets: {add: [/**/server.pem]}", "secrets: {except: [/**/src/*.pem]}"} {
		r := newRig(t)
		r.put("src/server.pem")
		r.editPolicy("secrets: {add: [], except: []}", list)
		r.install(Installation{})
		r.expect(r.afterACommand(), "")
	}
}

func TestASurveyLastsOnlyWhileNothingCanHaveBroughtAFile(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	command := func(prompt string) {
		fields := c.fields("Bash", object{"command": "make"})
		fields["prompt_id"] = prompt
		r.expect(c.send("PreToolUse", fields), "")
	}
	command("first")
	r.put("prod.env")
	command("first")
	r.expect(c.fetch(), "")
	command("second")
	r.expect(c.fetch(), "a secret")
}

func TestACommandTakesTheLabelOfAPageThatAServerSaved(t *testing.T) {
	r := newRig(t)
	r.put(".playwright-mcp/page.md")
	r.expect(r.afterACommand(), "outsider")
}

func TestTheDoctorNamesAVariableThatCodexShows(t *testing.T) {
	r := newRig(t)
	r.host = must(host.Named("codex"))
	r.install(Installation{Sandbox: new(true)})
	r.site.Environment = []string{"NPM_TOKEN=x", "CACHE_URL=redis://:x@cache"}
	r.expect(r.doctor(), "they see the variable CACHE_URL. Run")
	if r.install(Installation{}); strings.Contains(r.doctor(), "CACHE_URL") {
		t.Error(r.doctor())
	}
}

func TestACommandTakesNoTaintFromAProjectThatItCannotRead(t *testing.T) {
	r := newRig(t)
	tainted := r.tainted()
	r.expect(tainted.write("notes.txt")+tainted.shell(), "")
	r.work += "-other"
	r.put("main.go")
	r.expect(r.afterACommand(), "")

	// All of Claude Code's sandboxes can write this folder.
	r.put(fmt.Sprint(r.site.Root, "/tmp/claude-", os.Getuid(), "/left.txt"))
	r.expect(r.afterACommand(), "outsider")
}

func TestAWorktreeIsTaintedAndClearedWithItsCommits(t *testing.T) {
	r := newRig(t)
	main := r.work
	r.sh("git init -q; git add -A; git commit -qm a; git worktree add -q ../tree")
	settle()
	r.work = r.site.Root + "/other"
	r.put("notes.txt")
	r.tainted().shell()
	r.work = r.site.Root + "/tree"
	r.expect(r.chat().post(), "")
	r.expect(r.tainted().shell(), "")
	r.put(host.Scratch + "/cache/a")
	r.sh("git commit --allow-empty -qm b; chmod 500 " + host.Scratch + "/cache")
	r.work = main
	r.expect(r.chat().post(), "outsider")
	r.work = r.site.Root + "/tree"
	r.check(r.guard().Clear(t.Context(), r.work, flow.Clearance{Reason: "read", Unfinished: true}))
	r.sh("[ ! -e " + host.Scratch + " ]")
	r.work = main
	r.expect(r.afterACommand(), "")
}

func TestTheSandboxIsOnUnlessItIsDeclinedOrCannotStart(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	r := newRig(t)
	sandboxCanStart := func(status string) {
		for _, name := range []string{"bwrap", "socat", "sandbox-exec"} {
			r.check(os.WriteFile(bin+"/"+name, []byte("#!/bin/sh\nexit "+status), 0o700))
		}
	}
	sandboxCanStart("1")
	r.expect(r.doctor(), "the sandbox will not start")
	must(r.host.Uninstall(r.site))
	r.install(Installation{})
	r.expect(r.doctor(), "the sandbox is off, and will not start here")
	sandboxCanStart("0")
	r.install(Installation{})
	r.expect(r.doctor(), "starts and confines")
	r.install(Installation{Sandbox: new(false)})
	r.install(Installation{Options: must(LoadOptions(r.site.State))})
	r.expect(r.doctor(), "the sandbox is off; run")
}

func TestAnEarlierReleasesSandboxSaysSoAndConfinesNothing(t *testing.T) {
	r := newRig(t)
	r.check(os.WriteFile(r.host.HooksFile(r.site), []byte(`{"sandbox": {"enabled": true, "failIfUnavailable": true,
		"network": {"strictAllowlist": true}, "filesystem": {"denyRead": ["~/.labelseal"]}}}`), 0o600))
	c := r.chat()
	r.expect(c.shell(), `"systemMessage":"labelseal: commands are not confined`)
	r.expect(c.post(), `"ask"`)
}

func TestAVariableThatTheStartDidNotUnsetLabelsTheOutput(t *testing.T) {
	r := newRig(t)
	r.site.Environment = []string{"NPM_TOKEN=x"}
	c := r.chat()
	r.expect(c.shell()+c.fetch(), "")
	r.site.Environment = append(r.site.Environment, "LATER_TOKEN=x")
	r.expect(c.shell()+c.fetch(), "a secret")
}

// Codex lets a command rename the folder above a hidden file. The next command's sandbox then hides another path.
func TestASecretThatIsHiddenByItsFoldersNameIsShownInCodex(t *testing.T) {
	for name, shown := range map[string]bool{"claude": false, "codex": true} {
		r := newRig(t)
		r.host = must(host.Named(name))
		r.put("deploy/passwords.txt", "src/.env", "src/.aws/credentials")
		r.editPolicy("secrets: {add: [], except: []}", "secrets: {add: [/**/deploy/passwords.txt]}")
		r.install(Installation{Sandbox: new(true)})
		said := r.doctor()
		if strings.Contains(said, "they can read "+r.work+"/deploy/passwords.txt. ") != shown {
			t.Errorf("for %s, the doctor said %s", name, said)
		}
	}
}
