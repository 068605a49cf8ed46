package mcpclient

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/labelseal/labelseal/internal/terminal"
)

// A child gets grace to end with its input, and lastGrace once it is told to.
// That is longer, so that a sidecar has the time to stop its own child.
const (
	grace     = time.Second
	lastGrace = 3 * time.Second
)

// A Command says how to start a server.
type Command struct {
	Args []string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	Dir string
}

// A Child is a running server.
type Child struct {
	Stdin  io.WriteCloser
	Stdout io.Reader

	process *os.Process
	exited  chan struct{}
	err     error
	stop    sync.Once
}

// Start starts the server. Each line of its standard error goes to stderr,
// escaped and under its name.
func (c Command) Start(name string, stderr io.Writer) (*Child, error) {
	// The system would blame the program for this.
	if info, err := os.Stat(c.Dir); c.Dir != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf(`its "cwd" is not a folder: %q`, c.Dir)
	}
	cmd := exec.Command(c.program(), c.Args[1:]...)
	// A nil Env would inherit ours.
	cmd.Args[0], cmd.Env, cmd.Dir = c.Args[0], append([]string{}, c.Env...), c.Dir
	isolate(cmd)
	// Wait would close the pipes that exec makes, and lose the server's last output.
	stdout, stdoutWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdoutWriter.Close()
	diagnostics, diagnosticsWriter, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	defer diagnosticsWriter.Close()
	cmd.Stdout, cmd.Stderr = stdoutWriter, diagnosticsWriter
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = c.explain(cmd.Start())
	}
	if err != nil {
		return nil, errors.Join(err, stdout.Close(), diagnostics.Close())
	}
	child := &Child{Stdin: stdin, process: cmd.Process, exited: make(chan struct{})}
	child.Stdout = lastWords{stdout, child.exited}
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		relayLines(name, diagnostics, stderr)
	}()
	go func() {
		child.err = cmd.Wait()
		// End the server's own children too. They would otherwise keep running, and hold the pipes open.
		terminateAll(cmd.Process)
		// Only a process that has left the group can still hold them.
		time.AfterFunc(lastGrace, func() { _, _ = stdout.Close(), diagnostics.Close() })
		<-relayed
		close(child.exited)
	}()
	return child, nil
}

// explain allows for a whole command line in the program's place. It does not repeat that, which may hold a secret.
func (c Command) explain(err error) error {
	program, _, hasSpace := strings.Cut(c.Args[0], " ")
	if hasSpace && (errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist)) {
		return fmt.Errorf(`there is no program %q; give only the program in "command", and its arguments in "args"`,
			program+" ...")
	}
	return err
}

// lastWords ends only after the server's standard error has been relayed, since that says why it stopped.
type lastWords struct {
	stdout io.Reader
	exited <-chan struct{}
}

func (l lastWords) Read(p []byte) (int, error) {
	n, err := l.stdout.Read(p)
	if err != nil {
		select {
		case <-l.exited:
		case <-time.After(lastGrace): // it has closed its output, and runs on
		}
	}
	return n, err
}

// program looks the program up in the server's own PATH, as a host would. Where
// that finds nothing, exec looks in ours.
func (c Command) program() string {
	name, path := c.Args[0], ""
	for _, variable := range c.Env {
		key, value, _ := strings.Cut(variable, "=")
		if key == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(key, "PATH") {
			path = value
		}
	}
	for _, folder := range filepath.SplitList(path) {
		if filepath.Base(name) == name && filepath.IsAbs(folder) {
			if found, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return found
			}
		}
	}
	return name
}

func relayLines(name string, from io.Reader, to io.Writer) {
	lines := bufio.NewReader(from)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		if to != nil {
			fmt.Fprintf(to, "[%s] %s\n", name, terminal.Escape(string(line)))
		}
	}
}

// Stop closes the server's input, then asks it to end, then kills it. It returns
// how the server ended. Someone must read Stdout to its end meanwhile.
func (c *Child) Stop() error {
	c.stop.Do(func() {
		c.Stdin.Close()
		for _, wait := range []time.Duration{grace, lastGrace} {
			select {
			case <-c.exited:
				return
			case <-time.After(wait):
				terminate(c.process, wait == lastGrace)
			}
		}
	})
	<-c.exited
	return c.err
}
