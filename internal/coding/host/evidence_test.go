package host

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine/store"
)

func (r *rig) link(target, name string) {
	r.Helper()
	if err := os.Symlink(target, name); err != nil {
		r.Fatal(err)
	}
}

func TestASandboxMustProtectWhatAProfileLinksTo(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.link(r.work+"/zshrc", r.site.Home+"/.zshrc")
	r.expect(r.gaps(claude, r.work), "write "+r.work+"/zshrc")
	r.put(r.work+"/.claude/settings.json", `{"sandbox": {"filesystem": {"denyWrite": ["./zshrc"]}}}`)
	r.expect(r.gaps(claude, r.work), "")
}

func TestASandboxCannotProtectALinkInAFolderThatCommandsWrite(t *testing.T) {
	for name, c := range map[string]struct {
		links map[string]string
		want  string
	}{
		"a protected name": {map[string]string{"work/CLAUDE.md": "AGENTS.md"}, "work/CLAUDE.md; put a real file"},
		"one on the way": {
			map[string]string{"home/.zshrc": "../work/rc", "work/rc": "../home/.bashrc"}, "work/rc; put a real file",
		},
		"one out of reach": {map[string]string{"home/.zshrc": ".bashrc"}, ""},
		"any other name":   {map[string]string{"work/notes": "AGENTS.md"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.install(claude)
			for link, target := range c.links {
				r.link(target, r.site.Root+"/"+link)
			}
			r.expect(r.gaps(claude, r.work), c.want)
		})
	}
}

func TestClaudesCommandLineIsEvidence(t *testing.T) {
	r := newRig(t)
	r.install(claude)
	r.put(r.site.Root+"/proc/self/cmdline", "")
	r.put(r.site.Root+"/proc/7/status", "")
	r.link(r.work, r.site.Root+"/proc/7/cwd")
	gaps := func() []string {
		event := must(r.call(claude, "Bash", object{"command": "ls"}, nil))
		return claude.CommandSandbox(t.Context(), r.site, event, testRules, nil).Gaps
	}
	for _, r.env["CLAUDE_PID"] = range []string{"", "8", "7"} {
		r.expect(gaps(), "was started")
	}
	for flags, want := range map[string]string{
		"--allowedTools\x00Bash,Edit,WebFetch":           "",
		"--allowedTools\x00Bash,WebFetch(domain:a.test)": "WebFetch(",
		"--allowed-tools=Edit(//srv/**)":                 "Edit(",
	} {
		r.put(r.site.Root+"/proc/7/cmdline", "claude\x00"+flags+"\x00")
		r.expect(gaps(), want)
	}
}

func TestCodexsTranscriptIsNotTakenOnTrust(t *testing.T) {
	r := newRig(t)
	r.install(codex)
	turn, plain := r.turnLine(), callLine("c", `{"cmd":"ls"}`)
	for entry, want := range map[string]string{
		fmt.Sprintf(`{"access":"write","path":{"path":%q}}`, r.work+"/.github/workflows"): ".github/workflows",
		`{"access":"all","path":{"value":{"kind":"root"}}}`:                               "home folder",
	} {
		wider := strings.Replace(turn, `"entries":[`, `"entries":[`+entry+",", 1)
		r.expect(r.codexGaps(wider+plain, store.NewMemory()), want)
	}

	file := r.site.Home + "/rollout.jsonl"
	r.put(file, strings.Replace(turn, `"turn_id":"t",`, "", 1)+plain)
	event := must(r.call(codex, "Bash", object{"command": "ls"}, object{"transcript_path": file, "tool_use_id": "c"}))
	r.expect(codex.CommandSandbox(t.Context(), r.site, event, testRules, store.NewMemory()).Gaps, "this turn")
}

// A folder on the PATH, such as .venv/bin, may be one that a confined command can write.
func TestTheLauncherTakesNothingFromThePath(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", launcher+"/bin/sh -c 'echo ours'")
	cmd.Env = []string{"PATH=" + t.TempDir()}
	if output, err := cmd.CombinedOutput(); string(output) != "ours\n" {
		t.Errorf("got %q, %v", output, err)
	}
}
