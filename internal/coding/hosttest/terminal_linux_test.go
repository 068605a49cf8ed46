package hosttest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"
)

// The keys that are not text.
const enter, escape, up, down = "\r", "\x1b", "\x1b[A", "\x1b[B"

// A terminal is a host that a user types at.
type terminal struct {
	*desk
	host   *exec.Cmd
	keys   *os.File
	screen vt10x.Terminal
}

// sit starts the host in a terminal.
func (d *desk) sit(s script) *terminal {
	const rows, columns = 150, 160
	t := &terminal{desk: d, host: d.isolated(s, d.commandLine(slices.Concat(d.always, d.skipFirstQuestions())))}
	t.host.Env = append(t.host.Env, "TERM=xterm-256color", "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=false")
	t.host.SysProcAttr.Setctty = true
	t.keys = must(pty.StartWithAttrs(t.host, &pty.Winsize{Rows: rows, Cols: columns}, t.host.SysProcAttr))
	d.t.Cleanup(func() { t.keys.Close() })
	t.screen = vt10x.New(vt10x.WithWriter(t.keys), vt10x.WithSize(columns, rows))
	go func() {
		output := bufio.NewReader(t.keys)
		for err := error(nil); err == nil; {
			err = t.screen.Parse(output)
		}
	}()
	t.await(map[*agent]string{claude: "shift+tab", codex: "default · /", gemini: "1 MCP server"}[d.agent])
	return t
}

// skipFirstQuestions answers what a host asks a new user, and returns its arguments for a terminal.
func (d *desk) skipFirstQuestions() []string {
	switch d.agent {
	case claude:
		d.put("home/.claude.json", encoded(object{
			"mcpServers": object{"forge": d.forge()}, "hasCompletedOnboarding": true,
			"customApiKeyResponses": object{"approved": []string{"dummy"}},
			"projects":              object{d.work: object{"hasTrustDialogAccepted": true}},
		}))
	case codex:
		d.trustProjectInCodex()
		// Its daemon would outlive the test.
		return []string{
			"--no-daemon", "-c", `notice.model_migrations={"gpt-5.5"="gpt-6-sol"}`, "-c", "tui.animations=false",
			"-c", "disable_paste_burst=true",
		}
	}
	return nil
}

func (d *desk) trustProjectInCodex() {
	trust := fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", d.work)
	if config := d.text(codexConfig); !strings.Contains(config, trust) {
		d.put(codexConfig, config+trust)
	}
}

func (t *terminal) shows(text string) bool { return strings.Contains(t.screen.String(), text) }

// until waits for a condition to hold on a screen that has come to rest.
func (t *terminal) until(what string, met func() bool) {
	t.t.Helper()
	var last string
	for end, rested := time.Now().Add(2*time.Minute), 0; rested < 3; time.Sleep(100 * time.Millisecond) {
		now := t.screen.String()
		if rested++; now != last || !met() {
			last, rested = now, 0
		}
		if time.Now().After(end) {
			t.t.Fatalf("we waited in vain for %s:\n%s", what, regexp.MustCompile(`\s*\n`).ReplaceAllString(now, "\n"))
		}
	}
}

func (t *terminal) await(text string) {
	t.t.Helper()
	t.until(text, func() bool { return t.shows(text) })
}

// press waits for a key to change the screen.
func (t *terminal) press(keys ...string) {
	t.t.Helper()
	for _, key := range keys {
		before := t.screen.String()
		must(t.keys.WriteString(key))
		t.until(fmt.Sprintf("an answer to %q", key), func() bool { return t.screen.String() != before })
	}
}

// say enters a line once the host is idle, and waits for what it should show.
func (t *terminal) say(line, shown string) {
	t.t.Helper()
	t.until("the turn to end", func() bool { return !t.shows("esc to interrupt") && !t.shows("esc to cancel") })
	echoes := func() int { return strings.Count(t.screen.String(), line) }
	before := echoes()
	must(t.keys.WriteString(line))
	t.until("the echo of "+line, func() bool { return echoes() > before })
	t.press(enter)
	t.await(shown)
}

// quit returns the script as it was played.
func (t *terminal) quit() (s script) {
	t.t.Helper()
	_ = t.host.Process.Signal(syscall.SIGTERM)
	err := t.host.Wait()
	if err == nil {
		err = json.Unmarshal([]byte(t.text("script.json")), &s)
	}
	if err != nil {
		t.t.Fatal(err)
	}
	s.Stops = t.stops()
	return s
}

// attend is converse in a terminal. It fails if the host itself stops to ask.
func (d *desk) attend(calls ...toolCall) script {
	d.t.Helper()
	d.put("audit", "")
	user := d.sit(script{Main: calls})
	user.say(mainPrompt, doneAfter(len(calls)))
	return user.quit()
}
