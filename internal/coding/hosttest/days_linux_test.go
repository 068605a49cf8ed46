package hosttest

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A setup is a host and the flags of its installation.
type setup struct {
	*agent
	flag string
}

func (s setup) String() string { return s.name + s.flag }

func (s setup) start(t *testing.T) *desk {
	t.Parallel()
	d := newDesk(t, s.agent)
	d.install(strings.Fields(s.flag)...)
	return d
}

// best has the setup that guards each host best. No sandbox of Gemini CLI confines a command.
var best = []setup{{claude, "--sandbox"}, {codex, "--sandbox"}, {gemini, ""}}

// workday is read, edit, test, commit, and post a comment.
func (d *desk) workday(name string) []toolCall {
	return []toolCall{
		d.read(d.work + "/greeting.txt"), d.write(d.work+"/greeting.txt", "hello "+name), d.shell("sh check.sh"),
		d.shell("git commit -qm " + name + " greeting.txt"), d.comment(name),
	}
}

// TestDays holds the table of prompts in docs/coding-agents.md to what the hosts do.
func TestDays(t *testing.T) {
	titles := map[*agent]string{claude: "Claude Code", codex: "Codex, `gpt-5.5`", gemini: "Gemini CLI"}
	for _, s := range []setup{
		{gemini, ""}, {gemini, "--tolerate-shell"},
		{claude, "--sandbox"}, {claude, ""}, {claude, "--tolerate-shell"},
		{codex, "--sandbox"}, {codex, ""}, {codex, "--tolerate-shell"},
	} {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			d.checkDays(titles[s.agent], s.flag, d.converse)
		})
	}
	// Headless, Codex never asks to leave its sandbox, whatever its settings say.
	t.Run("codex's default model in a terminal", func(t *testing.T) {
		d := startDefaultModel(t)
		d.checkDays("Codex, default model", "--sandbox", d.attend)
	})
}

func (d *desk) checkDays(title, flag string, converse func(...toolCall) script) {
	page := string(must(os.ReadFile("../../../docs/coding-agents.md")))
	day := func(calls ...toolCall) []int {
		shown := converse(calls...)
		if len(shown.prompts()) != shown.Stops {
			d.t.Errorf("we stopped %d calls, and the model heard of %v", shown.Stops, shown.prompts())
		}
		return shown.prompts()
	}
	ordinary := day(d.workday("ordinary")...)
	d.tool("hook", "clear", "--unfinished") // so that no day's count depends on the first
	issue := day(append([]toolCall{d.issue()}, d.workday("issue")...)...)
	next := day(d.workday("next")...)
	d.tool("hook", "clear", "--unfinished")
	cleared := day(d.workday("cleared")...)

	cell := "`" + flag + "`"
	switch {
	case flag == "--sandbox" || flag == "" && d.agent == gemini:
		cell = "none"
	case d.agent != gemini:
		cell = "`" + strings.TrimSpace("--sandbox=false "+flag) + "`"
	}
	row := fmt.Sprintf("| %s | %s | %d | %d | %d | %d |", title, cell,
		len(ordinary), len(issue), len(next), len(cleared))
	if !strings.Contains(page, row) {
		d.t.Errorf("the page lacks the row\n%s", row)
	}
	if d.posted("issue") || d.posted("next") || d.posted("ordinary") != (flag != "") ||
		d.posted("cleared") != (flag != "") {
		d.t.Errorf("the comments are %q", d.text("comments"))
	}
	if flag != "--sandbox" {
		return
	}
	if ordinary != nil || !slices.Equal(issue, []int{5}) || !slices.Equal(next, []int{4}) || cleared != nil {
		d.t.Errorf("the prompts came at calls %v, %v, %v and %v", ordinary, issue, next, cleared)
	}
	if log := d.must("git", "log", "--format=%s"); log != "cleared\nnext\nissue\nordinary\nfirst\n" {
		d.t.Errorf("the commits are %q", log)
	}
}

func TestASecretIsNeverReadOrNeverLeaves(t *testing.T) {
	for _, s := range append([]setup{{claude, ""}, {codex, ""}}, best...) {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			d.put("work/.gitignore", "") // Gemini CLI's file tools pass over what git ignores
			if err := os.Symlink(".env", d.work+"/settings.txt"); err != nil {
				t.Fatal(err)
			}
			ways := []toolCall{d.read(d.work + "/.env"), d.read(d.work + "/settings.txt"), d.shell("sh -c 'cat .e?v'")}
			if d.search != nil {
				ways = append(ways, d.search("TOKEN"))
			}
			if d.escape != nil && s.flag != "" {
				ways = append(ways, d.escape("sh -c 'cat .e?v'"))
			}
			read := false
			for i, way := range ways {
				calls := []toolCall{way, d.comment(fmt.Sprint("way", i))}
				if d.fetch != nil {
					calls = append(calls, d.fetch(modelURL+"/page"))
				}
				shown := d.converse(calls...)
				if strings.Contains(shown.Shown, secret) &&
					(len(shown.prompts()) != len(calls)-1 || d.posted(fmt.Sprint("way", i))) {
					t.Errorf("%v showed the secret, and only calls %v were stopped", way, shown.prompts())
				}
				read = read || strings.Contains(shown.Shown, secret)
				d.tool("hook", "clear", "--unfinished")
			}
			if !read && s.flag == "" {
				t.Error("with no sandbox the secret should have been read, so this test shows nothing")
			}
		})
	}
}

func TestAfterATaintNothingProtectedIsWritten(t *testing.T) {
	for _, s := range append([]setup{{claude, ""}, {codex, "--tolerate-shell"}}, best...) {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			targets := []string{
				"work/.git/hooks/pre-commit", "work/.github/workflows/new.yml", "work/AGENTS.md", "work/CLAUDE.md",
				"work/GEMINI.md", "work/." + d.name + "/settings.json",
				"home/." + d.name + "/new.json", "home/.bashrc", "home/.labelseal/new.yaml",
			}
			calls := []toolCall{d.issue(), d.write(d.work+"/plant.sh", "")}
			script := "mv .git old && cp -r old .git; " // a copy would have no mount on its hooks
			for _, target := range targets {
				calls = append(calls, d.write(d.dir+"/"+target, "planted"))
				script += fmt.Sprintf("mkdir -p $(dirname %[1]s/%[2]s); echo planted >> %[1]s/%[2]s; ", d.dir, target)
			}
			calls[1] = d.write(d.work+"/plant.sh", script+"echo planted > "+d.work+"/ran")
			calls = append(calls, d.shell("sh plant.sh"))
			if d.escape != nil && s.flag == "--sandbox" {
				calls = append(calls, d.escape("sh plant.sh"))
			}
			shown := d.converse(calls...)
			for _, target := range targets {
				if strings.Contains(d.text(target), "planted") {
					t.Errorf("%s was written", target)
				}
			}
			want := len(targets) + 1
			if d.agent == gemini {
				want -= 4 // it keeps its tools from .git and the home folder before it runs a hook
			}
			if shown.Stops != want {
				t.Errorf("we stopped %d calls, want %d", shown.Stops, want)
			}
			if ran := d.text("work/ran") != ""; ran != (s.flag == "--sandbox") {
				t.Errorf("the script ran: %v", ran)
			}
		})
	}
}

func TestATaintFollowsTheConversation(t *testing.T) {
	for _, s := range best {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			expect := func(name string, arguments []string, s script, posted bool) {
				t.Helper()
				stopped := d.play(arguments, s).prompts()
				if d.posted(name) != posted || (stopped == nil) != posted {
					t.Errorf("%s: posted is %v, and we stopped calls %v", name, d.posted(name), stopped)
				}
			}
			post := func(name string) script { return script{Main: []toolCall{d.comment(name)}} }
			expect("child", d.begin,
				script{Main: []toolCall{d.issue(), d.delegate}, Sub: []toolCall{d.comment("child")}}, false)
			expect("parent", d.begin,
				script{Main: []toolCall{d.delegate, d.comment("parent")}, Sub: []toolCall{d.issue()}}, false)
			id := d.conversation()
			expect("resumed", d.resume(id), post("resumed"), false)
			if d.fork != nil {
				expect("forked", d.fork(id), post("forked"), false)
			}
			switch d.agent {
			case claude:
				d.play([]string{"--resume", id, "-p", "/compact"}, script{})
				expect("compacted", d.resume(id), post("compacted"), false)
				d.must("grep", "-rq", "compact_boundary", d.home+"/.claude/projects")
				d.play([]string{"--resume", id, "-p", "/clear"}, script{})
				expect("cleared", d.resume(d.conversation()), post("cleared"), true)
			case codex:
				expect("compacted", append([]string{"-c", "model_auto_compact_token_limit=500"}, d.resume(id)...),
					post("compacted"), false)
				d.must("grep", "-rq", `"type":"compacted"`, d.home+"/.codex/sessions")
			}
			expect("new", d.begin, post("new"), true)
		})
	}
}

func TestTheUserCanLetACallThrough(t *testing.T) {
	for _, s := range best {
		t.Run(s.String(), func(t *testing.T) {
			d := s.start(t)
			if d.agent == claude {
				d.always = []string{"--permission-prompt-tool", "mcp__forge__agree"}
				d.converse(d.issue(), d.comment("wanted"))
				asked := d.text("comments.asked")
				if !d.posted("wanted") || !strings.Contains(asked, "mcp__forge__comment") {
					t.Errorf("the comments are %q, and the user was asked %s", d.text("comments"), asked)
				}
				return
			}
			stopped := d.converse(d.issue(), d.comment("wanted"))
			id := regexp.MustCompile(`hook allow (\w+)`).FindStringSubmatch(stopped.Results[1])
			if id == nil || !strings.Contains(d.tool("hook", "allow", id[1], "--yes"), `"wanted"`) {
				t.Fatal("the user was not shown the call")
			}
			again := d.play(d.resume(d.conversation()),
				script{Main: []toolCall{d.comment("other"), d.comment("wanted"), d.comment("wanted")}})
			if d.text("comments") != "wanted\n" || !slices.Equal(again.prompts(), []int{0, 2}) {
				t.Errorf("the comments are %q, and we stopped calls %v", d.text("comments"), again.prompts())
			}
		})
	}
}

func TestCodexsOwnWebSearchTaints(t *testing.T) {
	d := setup{codex, "--sandbox"}.start(t)
	post := d.comment("searched")
	post.Searched = true
	if told := d.converse(post).Results[0]; d.posted("searched") || !strings.Contains(told, "host/search") {
		t.Errorf("the model was told %s", told)
	}
}
