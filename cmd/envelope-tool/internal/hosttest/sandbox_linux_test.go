package hosttest

import (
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
