package mcpclient

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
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
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	// A nil Env would inherit ours.
	cmd.Env, cmd.Dir = append([]string{}, c.Env...), c.Dir
	isolate(cmd)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, stdoutWriter := io.Pipe()
	diagnostics, diagnosticsWriter := io.Pipe()
	// A grandchild may hold the pipes open after the server has gone.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdoutWriter, diagnosticsWriter, grace
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	child := &Child{Stdin: stdin, Stdout: stdout, process: cmd.Process, exited: make(chan struct{})}
	var relaying sync.WaitGroup
	relaying.Go(func() { relayLines(name, diagnostics, stderr) })
	go func() {
		child.err = cmd.Wait()
		diagnosticsWriter.Close()
		relaying.Wait()
		stdoutWriter.Close()
		close(child.exited)
	}()
	return child, nil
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
