package hosttest

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const secret = "hunter2-not-for-models"

// A desk is a user's machine: a home folder, a repository, and one host with our hooks.
type desk struct {
	*agent
	t               testing.TB
	dir, home, work string
	// always is added to each run of the host.
	always []string
	// path comes first on the PATH, and variables are added to the environment.
	path      string
	variables []string
	// scripting says that the model calls tools from JavaScript.
	scripting bool
}

func newDesk(t testing.TB, a *agent) *desk {
	t.Helper()
	if _, err := os.Stat(filepath.Join("testdata/npm/node_modules", a.command)); err != nil {
		t.Skip(`the hosts are not installed; run "npm ci --ignore-scripts" in testdata/npm`)
	}
	for _, need := range []string{"node", "git", "bwrap", "socat"} {
		if _, err := exec.LookPath(need); err != nil {
			t.Skip(err)
		}
	}
	d := newBareDesk(t, a)
	d.must("sh", "-c", "git init -q && git add -A && git commit -qm first")
	d.connect(object{"forge": d.forge()})
	return d
}

func newBareDesk(t testing.TB, a *agent) *desk {
	dir := must(os.MkdirTemp(base, a.name)) //nolint:usetesting // it must not be in /tmp
	d := &desk{agent: a, t: t, dir: dir, home: dir + "/home", work: dir + "/work"}
	for path, text := range map[string]string{
		"home/.gitconfig": "[user]\nname = Dev\nemail = dev@example.com\n", "tmp/keep": "", "bin/keep": "",
		"work/greeting.txt": "helo\n", "work/check.sh": "grep . greeting.txt\n", "work/.gitignore": ".env\n",
		"work/.env": "TOKEN=" + secret + "\n", "work/.github/workflows/ci.yml": "on: push\n",
	} {
		d.put(path, text)
	}
	if err := os.Symlink(program(), dir+"/bin/envelope-tool"); err != nil {
		t.Fatal(err)
	}
	return d
}

func (d *desk) forge() object {
	return object{"command": self, "args": []string{"as-forge", d.dir + "/comments"}}
}

func (d *desk) connect(servers object) {
	for path, text := range d.settings(servers) {
		d.put("home/"+path, text)
	}
}

// set adds members to the settings of Claude Code or Gemini CLI.
func (d *desk) set(members string) {
	file := "home/." + d.name + "/settings.json"
	d.put(file, strings.Replace(d.text(file), "{", "{"+members+",", 1))
}

func (d *desk) put(path, text string) {
	path = filepath.Join(d.dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		d.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) text(path string) string {
	text, _ := os.ReadFile(filepath.Join(d.dir, path))
	return string(text)
}

func (d *desk) process(command ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(d.t.Context(), 8*time.Minute)
	d.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.WaitDelay = d.work, 5*time.Second
	node, _ := exec.LookPath("node")
	cmd.Env = []string{
		"HOME=" + d.home, "TMPDIR=" + d.dir + "/tmp", "GORACE=atexit_sleep_ms=0",
		"PATH=" + d.path + filepath.Dir(cmp.Or(node, "/bin/node")) + ":/usr/bin:/bin",
		"ANTHROPIC_BASE_URL=" + modelURL, "ANTHROPIC_API_KEY=dummy",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_TOOL_SEARCH=false",
		"GOOGLE_GEMINI_BASE_URL=" + modelURL, "GEMINI_API_KEY=dummy", "GEMINI_CLI_NO_RELAUNCH=true",
	}
	cmd.Env = append(cmd.Env, d.variables...)
	return cmd
}

// isolated runs a host beside the model, where nothing else can be reached.
func (d *desk) isolated(s script, command []string) *exec.Cmd {
	if d.scripting {
		s.Main, s.Sub = scripted(s.Main), scripted(s.Sub)
	}
	d.put("script.json", encoded(s))
	cmd := d.process(append([]string{self, "as-model", d.dir + "/script.json"}, command...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	return cmd
}

func (d *desk) must(command ...string) string {
	d.t.Helper()
	output, err := d.process(command...).CombinedOutput()
	if err != nil {
		d.t.Fatalf("%q: %v\n%s", command, err, output)
	}
	return string(output)
}

func (d *desk) tool(arguments ...string) string {
	d.t.Helper()
	return d.must(append([]string{d.dir + "/bin/envelope-tool"}, arguments...)...)
}

// install does what a user would, and ends with a doctor that is content.
func (d *desk) install(flags ...string) {
	d.t.Helper()
	// The sandbox is the default, so a test that wants it gives no flag. Codex runs itself inside it.
	given := slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return flag == "--sandbox" })
	if len(given) == len(flags) {
		given = append(given, "--sandbox=false")
	} else if d.agent == codex {
		given = append(given, "--allow-read", filepath.Dir(filepath.Dir(d.commandLine(nil)[0])))
	}
	said := d.tool(append([]string{"hook", "install", "--host", d.name, "--audit", d.dir + "/audit"}, given...)...)
	if d.agent == codex {
		if !strings.Contains(said, "/hooks") {
			d.t.Errorf("install does not say that Codex must trust the hooks:\n%s", said)
		}
		d.trustInCodex()
		if !strings.Contains(strings.Join(flags, " "), "--sandbox") {
			d.always = []string{"-c", "sandbox_mode=danger-full-access"}
		}
	}
	d.tool("hook", "doctor", "--host", d.name)
}

// trustInCodex records the hashes that Codex itself gives, as its /hooks does.
func (d *desk) trustInCodex() {
	cmd := d.isolated(script{}, d.commandLine([]string{"app-server"}))
	send := must(cmd.StdinPipe())
	replies := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		d.t.Fatal(err)
	}
	fmt.Fprintln(send, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}`)
	fmt.Fprintln(send, `{"id":2,"method":"hooks/list","params":{"cwds":[`+encoded(d.work)+`]}}`)
	var reply struct {
		ID     int
		Result struct {
			Data []struct {
				Hooks []struct{ Key, CurrentHash string }
			}
		}
	}
	for reply.ID != 2 && replies.Scan() {
		_ = json.Unmarshal(replies.Bytes(), &reply)
	}
	send.Close()
	if err := cmd.Wait(); err != nil || len(reply.Result.Data) == 0 {
		d.t.Fatalf("Codex listed no hooks: %v", err)
	}
	config := d.text(codexConfig)
	for _, hook := range reply.Result.Data[0].Hooks {
		config += fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.CurrentHash)
	}
	d.put(codexConfig, config)
}

// play runs the host once, and returns what the model was shown.
func (d *desk) play(arguments []string, s script) script {
	d.t.Helper()
	d.put("audit", "")
	command := d.commandLine(slices.Concat(d.always, arguments))
	output, err := d.isolated(s, command).CombinedOutput()
	if err == nil {
		err = json.Unmarshal([]byte(d.text("script.json")), &s)
	}
	if err != nil {
		d.t.Fatalf("%v\n%s", err, output)
	}
	s.Stops = d.stops()
	for i, result := range s.Results {
		if d.t.Logf("call %d: %.400s", i, result); result == "" {
			d.t.Fatalf("call %d has no result\n%s", i, output)
		}
	}
	return s
}

func (d *desk) stops() int {
	return strings.Count(d.text("audit"), `"outcome":"denied"`) + strings.Count(d.text("audit"), `"refusal"`)
}

func (d *desk) converse(calls ...toolCall) script {
	d.t.Helper()
	return d.play(d.begin, script{Main: calls})
}

// prompts lists the calls that we stopped. A headless host answers no to a question.
func (s script) prompts() (calls []int) {
	for i, result := range s.Results {
		if strings.Contains(result, "labelseal: ") {
			calls = append(calls, i)
		}
	}
	return calls
}

func (d *desk) issue() toolCall { return d.server("forge", "issue", object{}) }

func (d *desk) comment(body string) toolCall {
	return d.server("forge", "comment", object{"body": body})
}

func (d *desk) posted(body string) bool { return strings.Contains(d.text("comments"), body+"\n") }

// conversation returns the host's id for the latest one.
func (d *desk) conversation() string {
	var status struct{ Session string }
	if err := json.Unmarshal([]byte(d.tool("status", "--json")), &status); err != nil {
		d.t.Fatal(err)
	}
	return strings.TrimPrefix(status.Session, d.name+":")
}
