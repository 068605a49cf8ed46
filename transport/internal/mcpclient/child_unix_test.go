//go:build unix

package mcpclient

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// The helper holds a named pipe open for as long as it lives.
func TestCrashedServersChildrenEnd(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	const script = `(trap '' TERM; echo started; sleep 60; echo outlived) >"$0" & read -r _; exit 3`
	child, err := Command{
		Args: []string{"sh", "-c", script, pipe}, Env: []string{"PATH=" + os.Getenv("PATH")},
	}.Start("s", nil)
	if err != nil {
		t.Fatal(err)
	}
	helper, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer helper.Close()
	if _, err := io.ReadFull(helper, make([]byte, len("started\n"))); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(child.Stdin, "crash\n")
	if rest, _ := io.ReadAll(helper); len(rest) != 0 {
		t.Errorf("the helper said %q", rest)
	}
}

func TestProgramIsFoundInTheServersOwnPath(t *testing.T) {
	folder := t.TempDir()
	if err := os.Symlink("/bin/sh", filepath.Join(folder, "only-here")); err != nil {
		t.Fatal(err)
	}
	child, err := Command{
		Args: []string{"only-here", "-c", "echo found"}, Env: []string{"PATH=/nowhere", "PATH=" + folder},
	}.Start("s", nil)
	if err != nil {
		t.Fatal(err)
	}
	if said, _ := io.ReadAll(child.Stdout); string(said) != "found\n" || child.Stop() != nil {
		t.Errorf("got %q", said)
	}
}
