//go:build unix

package mcpclient

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the server a process group, so that ending a launcher such as
// npx also ends what it launched.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func terminate(process *os.Process, force bool) {
	signal := syscall.SIGTERM
	if force {
		signal = syscall.SIGKILL
	}
	_ = syscall.Kill(-process.Pid, signal) // it may have just ended
}
