package replay

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/internal/coding/host"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// A machine has transcripts in Claude Code's format. The real hosts' are tested in hosttest.
type machine struct {
	t     *testing.T
	site  host.Site
	work  string
	lines int
}

func newMachine(t *testing.T) *machine {
	home := host.Resolve(t.TempDir())
	check(t, os.Mkdir(home+"/work", 0o700))
	return &machine{t: t, work: home + "/work", site: host.Site{
		Home: home, State: home + "/.labelseal", Getenv: func(string) string { return "" },
	}}
}

func use(tool, argument, value string) object {
	return object{"type": "tool_use", "name": tool, "input": object{argument: value}}
}

func (m *machine) put(id, text string) string {
	file := m.site.Home + "/.claude/projects/work/" + id + ".jsonl"
	check(m.t, os.MkdirAll(filepath.Dir(file), 0o700))
	check(m.t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (m *machine) held(id string, calls ...object) string {
	text := "{\"cut short\n"
	for _, call := range calls {
		if m.lines++; call["id"] == nil {
			call["id"] = fmt.Sprint("t", m.lines)
		}
		text += string(must(json.Marshal(object{
			"type": "assistant", "sessionId": id, "cwd": m.work, "timestamp": time.Unix(int64(m.lines), 0),
			"message": object{"content": []object{call}},
		}))) + "\r\n"
	}
	return m.put(id, text)
}

func (m *machine) preview() Report {
	since := time.Now().Add(-time.Hour)
	return must(Preview(m.t.Context(), must(host.Named("claude")), m.site, since, func(int, int) {}))
}

func (m *machine) files() (all []string) {
	check(m.t, filepath.WalkDir(m.site.Home, func(path string, entry fs.DirEntry, err error) error {
		all = append(all, fmt.Sprint(path, must(entry.Info()).ModTime()))
		return err
	}))
	return all
}

func asked(report Report) (calls []string) {
	for _, c := range report.Conversations {
		for _, question := range c.Questions {
			calls = append(calls, c.ID+": "+question.Call)
		}
	}
	return calls
}

func TestAPreviewFollowsTaintsAndChangesNothing(t *testing.T) {
	m := newMachine(t)
	post, outside := use("mcp__forge__comment", "body", "x"), t.TempDir()+"/elsewhere"
	m.held("first", use("WebSearch", "query", "x"), use("Write", "file_path", m.site.Home+"/[a] é\".txt"),
		use("Write", "file_path", outside), use("Write", "file_path", m.work+"/../../../../../../../.."+outside),
		use("Read", "no_path", ""))
	m.held("clean", use("Read", "file_path", m.work+"/b.txt"), use("Read", "file_path", m.work+"/.env"), post)
	m.held("next", use("Read", "file_path", m.site.Home+"/[a] é\".txt"), use("Bash", "command", "touch "+outside),
		use("Write", "file_path", "~/.bashrc"), use("Bash", "command", "git push \x1b[2J"))
	m.held("a-fork", post) // it has only a copy of another's call
	m.put("other", "not a transcript\n")
	longAgo := time.Now().Add(-2 * time.Hour)
	check(t, os.Chtimes(m.held("old", use("WebSearch", "query", "x")), longAgo, longAgo))

	before, report := m.files(), m.preview()
	wanted := []string{"next: Write " + m.site.Home + "/.bashrc", "next: Bash git push \x1b[2J"}
	if !slices.Equal(asked(report), wanted) {
		t.Errorf("we would have asked about %q", asked(report))
	}
	var text strings.Builder
	report.Print(&text, true)
	for _, want := range []string{
		"2 prompts in 12 calls", "2 of 3 conv", "1  a push", `push \x1b[2J`, "other.jsonl: it is in no",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("want %q in:\n%s", want, &text)
		}
	}
	if _, err := os.Stat(outside); err == nil || !slices.Equal(m.files(), before) {
		t.Errorf("the preview changed the machine: %q", m.files())
	}
}

func TestAPreviewUsesTheUsersPolicy(t *testing.T) {
	m := newMachine(t)
	m.held("one", use("mcp__wiki__page", "name", "x"), use("mcp__wiki__page", "name", "y"))
	if len(asked(m.preview())) != 1 {
		t.Error("the preset should ask about the second call")
	}
	policy := strings.Replace(string(must(os.ReadFile("../hook/coding.yaml"))), "\nsources:\n",
		"\nsources:\n  wiki/*: {label: []}\n", 1)
	check(t, os.Mkdir(m.site.State, 0o700))
	check(t, os.WriteFile(hook.PolicyFile(m.site.State), []byte(policy), 0o600))
	if calls := asked(m.preview()); calls != nil {
		t.Errorf("we would have asked about %q", calls)
	}
}

func TestGuess(t *testing.T) {
	for command, want := range map[string]need{
		"go test ./... | tail":                          {},
		`grep -r "git push" docs; echo gh pr`:           {},
		"git add -A && git commit -m x":                 {changesGit: true},
		"cd a && GIT_TRACE=1 git -C b push":             {outside: pushes},
		"npm ci":                                        {outside: downloads},
		"curl -s http://localhost:3000/":                {outside: usesServer},
		"gh pr create --fill":                           {outside: usesForge},
		"gh api -X DELETE repos/a/b/labels/x":           {outside: usesForge},
		"gh pr view 7 --json title 2>&1 | head":         {readsForge: true},
		`gh api "repos/a/b/pulls/$n" --jq '.[] | .url'`: {readsForge: true},
	} {
		if got := guess(command); got != want {
			t.Errorf("%s: got %+v", command, got)
		}
	}
}
