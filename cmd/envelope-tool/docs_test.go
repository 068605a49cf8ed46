package main

// These tests keep the manual true: README.md and each page of docs/.
//
// A page's ```sh blocks run in order, as one bash script with "set -euo
// pipefail", in an empty folder, with envelope-tool on PATH and a HOME of its
// own. Variables carry from block to block. Jobs left running are ended.
//
//   - A command that should fail says so on its last line, for the reader too:
//     envelope-tool verify ... # exits 1
//     More words may follow, as in "# exits 1: the page is TOP".
//   - A block that something else runs opens with "```sh elsewhere", which
//     renders as plain sh. It is for "go test ./..." and the like.
//
// Each ```go block must stand in a Go file of the repository, as consecutive
// lines, apart from indentation and blank lines. Other blocks (text, yaml,
// json) are not checked; bash, shell and console blocks are refused.

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const repositoryRoot = "../.."

type docBlock struct {
	info  string
	line  int // of the opening fence
	lines []string
}

var (
	docFence      = regexp.MustCompile("^( *)(```+)(.*)$")
	docExitRemark = regexp.MustCompile(`\s+# exits (\d+)\b.*$`)
)

func TestDocs(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(repositoryRoot, "docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	readme, _ := filepath.Glob(filepath.Join(repositoryRoot, "README.md"))
	sources := compiledGoText(t)
	for _, page := range append(pages, readme...) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			if err := checkDocPage(t, string(text), sources); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestDocsRunnerNoticesFaults(t *testing.T) {
	for page, want := range map[string]string{
		"```sh\nx=1\n```\n```sh\ntest $x = 1\nfalse \\\n  # exits 1: why\n```": "",
		"```sh elsewhere\nfalse\n```\n```go\n  a()\n\n b()\n```":               "",
		"text\n```sh\nfalse\ntrue\n```":                                        "line 3",
		"```sh\nfalse | true\n```":                                             "line 2",
		"```sh\ntrue # exits 1\n```":                                           "exit status 0, not 1",
		"```sh\nenvelope-tool frobnicate # exits 1\n```":                       "exit status 2, not 1",
		"```go\nb()\na()\n```":                                                 "no compiled Go file",
		"```bash\nfalse\n```":                                                  "would not be run",
		"```sh\ntrue":                                                          "not closed",
	} {
		err := checkDocPage(t, page, "\na()\nb()\n")
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", page, err, want)
		}
	}
}

func checkDocPage(t *testing.T, page, sources string) error {
	blocks, err := docBlocks(page)
	if err != nil {
		return err
	}
	// The script keeps the page's line numbers, so that bash's messages point into it.
	script := make([]string, strings.Count(page, "\n")+1)
	for _, block := range blocks {
		switch language, _, _ := strings.Cut(block.info, " "); {
		case block.info == "sh":
			for i, line := range block.lines {
				script[block.line+i] = docExitRemark.ReplaceAllString(line,
					` && exited 0 $1 $$LINENO || exited $$? $1 $$LINENO`)
			}
		case block.info == "sh elsewhere":
		case slices.Contains([]string{"sh", "bash", "shell", "console", "golang"}, language):
			return fmt.Errorf("line %d: a %q block would not be run", block.line, block.info)
		case language == "go" && !strings.Contains(sources, unindented(block.lines)):
			return fmt.Errorf("line %d: no compiled Go file holds this snippet", block.line)
		}
	}
	return runDocScript(t, strings.Join(script, "\n"))
}

func docBlocks(page string) (blocks []docBlock, err error) {
	var open []string
	for i, line := range strings.Split(strings.ReplaceAll(page, "\r\n", "\n"), "\n") {
		switch fence := docFence.FindStringSubmatch(line); {
		case open == nil && fence != nil:
			open, blocks = fence, append(blocks, docBlock{info: strings.TrimSpace(fence[3]), line: i + 1})
		case open != nil && strings.TrimSpace(line) == open[2]:
			open = nil
		case open != nil:
			block := &blocks[len(blocks)-1]
			block.lines = append(block.lines, strings.TrimPrefix(line, open[1]))
		}
	}
	if open != nil {
		return nil, fmt.Errorf("line %d: the block is not closed", blocks[len(blocks)-1].line)
	}
	return blocks, nil
}

// docPrelude is one line, and shares the script's first.
const docPrelude = `set -euo pipefail; ` +
	`exited() { [ "$1" = "$2" ] || { echo "line $3: exit status $1, not $2"; exit 1; }; }; ` +
	`trap 'echo "line $LINENO: exit status $?: $BASH_COMMAND"' ERR; ` +
	`trap 'kill $(jobs -p) 2>/dev/null || true' EXIT; `

func runDocScript(t *testing.T, script string) error {
	if strings.TrimSpace(script) == "" {
		return nil
	}
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	home := t.TempDir()
	path := filepath.Join(home, "page.sh")
	if err := os.WriteFile(path, []byte(docPrelude+script), 0o600); err != nil {
		return err
	}
	// A file, since a pipe would be held open by a job in the background.
	log, err := os.Create(filepath.Join(home, "page.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	bash := exec.CommandContext(t.Context(), "bash", path)
	bash.Dir, bash.Stdout, bash.Stderr = t.TempDir(), log, log
	// TestMain has put envelope-tool on PATH.
	bash.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GORACE=atexit_sleep_ms=0",
		"GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
	}
	err = bash.Run()
	output, _ := os.ReadFile(log.Name())
	if err != nil {
		return fmt.Errorf("%w, after:\n%s", err, output)
	}
	t.Logf("%s", output)
	return nil
}

// compiledGoText returns the unindented text of the Go files that the go
// command does not pass over.
func compiledGoText(t *testing.T) string {
	var all strings.Builder
	tree := os.DirFS(repositoryRoot)
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name := entry.Name()
		ignored := name[0] == '.' || name[0] == '_' || name == "testdata" || name == "node_modules"
		if ignored && entry.IsDir() {
			return fs.SkipDir
		}
		if ignored || filepath.Ext(name) != ".go" {
			return nil
		}
		text, err := fs.ReadFile(tree, path)
		if !strings.HasPrefix(string(text), "//go:build ignore") {
			all.WriteString(unindented(strings.Split(string(text), "\n")))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func unindented(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" {
			text.WriteString("\n" + line)
		}
	}
	return text.String() + "\n"
}
