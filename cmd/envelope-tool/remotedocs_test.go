package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/testvault"
)

// The page's blocks that need a server run here, against a real one.
func TestTheManualForVault(t *testing.T) {
	vault := testvault.Start(t)
	vault.Run("secrets", "disable", "transit")
	page, err := os.ReadFile(filepath.Join(repositoryRoot, "docs", "remote-keys.md"))
	if err != nil {
		t.Fatal(err)
	}
	withVault, _, _ := strings.Cut(string(page), "## Any other service")
	setUp := "```sh\nexport " + strings.Join(vault.Env[1:], " ") + "\n```\n"
	runnable := setUp + strings.ReplaceAll(withVault, "sh elsewhere", "sh")
	if err := checkDocPage(t, runnable, compiledGoText(t)); err != nil {
		t.Error(err)
	}
}
