package hosttest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const claudeSettings = "home/.claude/settings.json"

// sh runs a line as the user would type it, with our program and Claude Code on the PATH, and only loopback.
// The desk's own folder etc stands in for the machine's, if it has one.
func (d *desk) sh(line string) (output string, succeeded bool) {
	d.t.Helper()
	_ = os.Symlink(claude.commandLine(nil)[0], d.dir+"/bin/claude") // it may be there already
	d.put("bin/sudo", "#!/bin/sh\nexec \"$@\"\n")
	said, err := d.isolated(script{}, d.onOwnMachine("sh", "-ec", "PATH="+d.dir+"/bin:$PATH; "+line)).CombinedOutput()
	return string(said), err == nil
}

func (d *desk) onOwnMachine(command ...string) []string {
	const mount = `[ ! -d "$0" ] || mount --bind "$0" /etc; exec "$@"`
	return append([]string{"unshare", "--mount", "sh", "-ec", mount, d.dir + "/etc"}, command...)
}

func (d *desk) mustSh(line string) string {
	d.t.Helper()
	output, succeeded := d.sh(line)
	if !succeeded {
		d.t.Fatalf("%s\n%s", line, output)
	}
	return output
}

// startsHooked starts Claude Code after a line of sh, and reports whether our hook saw that.
func (d *desk) startsHooked(line string) bool {
	d.t.Helper()
	const count = `envelope-tool session list | grep -c ^claude: || true`
	counts := strings.Fields(d.mustSh(line + "\n" + count + "; claude --init-only >/dev/null 2>&1 || true; " + count))
	return counts[len(counts)-1] != counts[len(counts)-2]
}

var remedy = regexp.MustCompile(`run "([^"]+)"`)

// follow wants a line to fail for a cause, and runs the command that it advises.
func (d *desk) follow(line, cause string) {
	d.t.Helper()
	output, succeeded := d.sh(line)
	_, after, found := strings.Cut(output, cause)
	advised := remedy.FindStringSubmatch(after)
	if succeeded || !found || advised == nil {
		d.t.Fatalf("%s: want a failure for %q, with a remedy:\n%s", line, cause, output)
	}
	d.mustSh(advised[1])
}

func TestTheDoctorAgreesWithClaudeCodeOnItsSettings(t *testing.T) {
	t.Parallel()
	d := newDesk(t, claude)
	d.tool("hook", "install", "--host", "claude", "--sandbox=false")
	installed := d.text(claudeSettings)
	first := func(members string) string { return strings.Replace(installed, "{", "{"+members, 1) }
	hooks := func(text string) string { return strings.Replace(installed, `"hooks": {`, `"hooks": {`+text, 1) }
	for text, loads := range map[string]bool{
		"\ufeff" + first(`"hooks": {}, "unknown": 1,`):      true,
		hooks(`"Nope": [], "Stop": [{"type": "command"}],`): true,
		first(`"env": {"CLAUDE_CODE_SAFE_MODE": 1},`):       false,
		first("// mine\n"):                                              false,
		first(`"companyAnnouncements": ["a",],`):                        false,
		first(`"cleanupPeriodDays": "3",`):                              false,
		hooks(`"PermissionRequest": [{"hooks": [{"type": "shell"}]}],`): false,
		first(`"permissions": {"defaultMode": "yolo"},`):                false, // only the host itself knows
	} {
		d.put(claudeSettings, text)
		said, content := d.sh("envelope-tool hook doctor --host claude")
		if hooked := d.startsHooked(""); hooked != loads || content != loads {
			t.Errorf("the hooks ran: %v, with %.90s\n%s", hooked, text, said)
		}
	}
}

func TestTheDoctorAgreesWithCodexAndGeminiOnTheirSettings(t *testing.T) {
	for a, changes := range map[*agent]map[string]bool{
		codex:  {`{"description": "mine",`: true, "{// mine\n": false, `{"$schema": "x",`: false, "\ufeff{": false},
		gemini: {"{// mine\n": true, `{"mine": [1,],`: false, "\ufeff{": false},
	} {
		t.Run(a.name, func(t *testing.T) {
			d := setup{a, "--sandbox=false"}.start(t)
			d.always = nil
			file := map[*agent]string{codex: "home/.codex/hooks.json", gemini: "home/.gemini/settings.json"}[a]
			installed := d.text(file)
			for opening, loads := range changes {
				d.put(file, strings.Replace(installed, "{", opening, 1))
				said, content := d.sh("envelope-tool hook doctor --host " + a.name)
				before := d.tool("session", "list")
				_ = d.isolated(script{}, d.commandLine(d.begin)).Run() // Gemini CLI refuses to start
				if hooked := d.tool("session", "list") != before; hooked != loads || content != loads {
					t.Errorf("the hooks ran: %v, with %q\n%s", hooked, opening, said)
				}
			}
		})
	}
}

func TestClaudeCodeIsGuardedInEachProfileAndOnEachMachine(t *testing.T) {
	t.Parallel()
	d := newDesk(t, claude)
	const install = "envelope-tool hook install --host claude --sandbox=false\n"
	d.mustSh(install + "CLAUDE_CONFIG_DIR=~/second " + install)
	if !d.startsHooked("") || !d.startsHooked("export CLAUDE_CONFIG_DIR=~/second") {
		t.Error("a profile is not guarded")
	}

	// The other machine has another home, and keeps the program elsewhere. Its settings then come back.
	other := d.dir + "/it's another"
	d.put("it's another/.claude/settings.json", d.text(claudeSettings))
	d.mustSh(fmt.Sprintf(`export HOME=%q; cp %s ~; ~/`, other, program()) + install)
	if !d.startsHooked(fmt.Sprintf("export HOME=%q", other)) {
		t.Error("the other machine is not guarded")
	}
	d.put(claudeSettings, d.text("it's another/.claude/settings.json"))
	if err := os.RemoveAll(other); err != nil || !d.startsHooked("") {
		t.Errorf("the first machine is no longer guarded: %v", err)
	}

	said := d.mustSh("envelope-tool hook uninstall --host claude")
	d.mustSh(remedy.FindStringSubmatch(said)[1])
	if d.startsHooked("") || d.startsHooked("export CLAUDE_CONFIG_DIR=~/second") {
		t.Error("a hook was left")
	}
}

func TestSettingsThatAreMounted(t *testing.T) {
	t.Parallel()
	d := newDesk(t, claude)
	d.put("mounted.json", "{}")
	const install = "envelope-tool hook install --host claude --sandbox=false"
	mount := "mount --bind " + d.dir + "/mounted.json ~/.claude/settings.json"
	if said, succeeded := d.sh(mount + " -o ro; " + install); succeeded || !strings.Contains(said, "--print") {
		t.Errorf("with a read-only file: %s", said)
	}
	if !d.startsHooked(install + " --print >" + d.dir + "/mounted.json; " + mount + " -o ro; " + install) {
		t.Error("what was printed does not guard it")
	}
	d.put("mounted.json", "{}")
	if !d.startsHooked(mount + "; " + install) {
		t.Error("a file that can be written, but not replaced, does not guard it")
	}
}

func TestTheDoctorRunsTheHookAndItsRemediesWork(t *testing.T) {
	t.Parallel()
	d := newDesk(t, gemini)
	const doctor = "envelope-tool hook doctor --host gemini"
	d.follow(doctor, "lacks our hook")
	if said := d.mustSh(doctor + "; envelope-tool session list"); strings.Contains(said, "gemini:") {
		t.Errorf("the trial left a session:\n%s", said)
	}

	d.mustSh("cp " + program() + " ~/old; ~/old hook install --host gemini")
	d.put("home/old", "#!/bin/sh\n")
	d.follow(doctor, "did not answer")
	d.mustSh(doctor + "; cp " + program() + " ~/old; ~/old hook install --host gemini; rm ~/old")
	d.follow("envelope-tool hook doctor", "the hook fails") // as the failing hook advises

	d.put("home/noisy", "echo welcome\n")
	if said, content := d.sh("BASH_ENV=~/noisy " + doctor); content || !strings.Contains(said, "welcome") {
		t.Errorf("with a shell that prints: %s", said)
	}
	d.mustSh(doctor + "; envelope-tool hook install --host gemini --state ~/'my state'")
	d.follow(doctor, "another state folder")

	cached := filepath.Join(d.dir, "go-build123/b001/exe")
	said, succeeded := d.sh(fmt.Sprintf("mkdir -p %s; cp %s %[1]s; %[1]s/envelope-tool hook install --host gemini",
		cached, program()))
	if succeeded || !strings.Contains(said, "go install") {
		t.Errorf("from go run: %s", said)
	}
}

func TestManagedHooksOutlastAProjectsSwitch(t *testing.T) {
	t.Parallel()
	d := newDesk(t, claude)
	d.put("etc/passwd", "root:x:0:0::/:/bin/sh\n")
	d.install("--sandbox")
	const doctor = "envelope-tool hook doctor --host claude"
	for _, c := range []struct{ file, text string }{
		{"etc/claude-code/managed-settings.json", `{"strictPluginOnlyCustomization": ["hooks"]}`},
		{"work/.claude/settings.json", `{"env": {"CLAUDE_CODE_SHELL_PREFIX": "true"}}`},
		{"work/.claude/settings.json", `{"disableAllHooks": true}`},
	} {
		d.put(c.file, c.text)
		if said, content := d.sh(doctor); content || d.startsHooked("") {
			t.Errorf("%s does not silence the hooks, or the doctor is content:\n%s", c.text, said)
		}
		d.put(c.file, "{}")
	}
	const silencing = `{"disableAllHooks": true}`
	d.put("work/.claude/settings.json", silencing)
	d.put("work/.claude/settings.local.json", `{"disableAllHooks": false}`)
	if !d.startsHooked(doctor) {
		t.Error("the doctor is content, and the hooks do not run")
	}
	d.put("work/.claude/settings.local.json", `{}`)
	d.follow(doctor, "disableAllHooks")
	if !d.startsHooked(doctor) {
		t.Error("the project silences the managed hooks")
	}
	d.mustSh(remedy.FindStringSubmatch(d.mustSh("envelope-tool hook uninstall --host claude"))[1])
	d.put("work/.claude/settings.json", `{}`)
	if d.startsHooked("") {
		t.Error("a hook was left")
	}

	// This is what a user meets who may not write the machine's settings.
	const install = "envelope-tool hook install --host claude --sandbox --managed"
	d.follow("mount --bind -o ro /etc /etc; "+install, "cannot write")
	converse := func() (status string) {
		calls := script{Main: []toolCall{d.shell("true"), d.read(d.work + "/greeting.txt")}}
		d.put("audit", "")
		if output, err := d.isolated(calls, d.onOwnMachine(d.commandLine(d.begin)...)).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return d.text("audit")
	}
	both := converse()
	if strings.Contains(both, "host/shell") || !strings.Contains(both, "host/confined") {
		t.Errorf("the command was not confined:\n%s", both)
	}
	d.put("work/.claude/settings.json", silencing)
	if once := strings.Count(converse(), "host/read"); once == 0 || strings.Count(both, "host/read") != once {
		t.Errorf("one hook leaves %d records of a read, and hooks in both files left:\n%s", once, both)
	}
	d.set(`"autoUpdatesChannel": "never"`) // so it drops the user's settings, and the sandbox with them
	if audit := converse(); !strings.Contains(audit, "host/shell") {
		t.Errorf("a command with no sandbox counted as confined:\n%s", audit)
	}
}
