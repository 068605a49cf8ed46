package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// TestMCPDocs runs the blocks of docs/mcp.md that TestDocs leaves, since they
// need the official servers. It leaves only those that install and measure.
func TestMCPDocs(t *testing.T) {
	servers, err := filepath.Abs(filepath.Join(repositoryRoot, "transport/testdata/npm/node_modules/.bin"))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", os.Getenv("PATH")+string(os.PathListSeparator)+servers)
	for _, program := range []string{"node", "mcp-server-filesystem"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs node, and npm ci in transport/testdata/npm")
		}
	}
	page, err := os.ReadFile(filepath.Join(repositoryRoot, "docs/mcp.md"))
	if err != nil {
		t.Fatal(err)
	}
	runnable := regexp.MustCompile("```sh elsewhere\r?\n\\w*").ReplaceAllStringFunc(string(page),
		func(opening string) string {
			if regexp.MustCompile(`\n(npm|go)$`).MatchString(opening) {
				return opening
			}
			return "```sh" + opening[len("```sh elsewhere"):]
		})
	if err := checkDocPage(t, runnable, compiledGoText(t)); err != nil {
		t.Error(err)
	}
}
