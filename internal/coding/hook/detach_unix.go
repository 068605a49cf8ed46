//go:build unix

package hook

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// detach starts a process that outlives this one, and holds a lock for as long as it runs.
func detach(lock string, command, environment []string) error {
	file, err := os.OpenFile(lock, os.O_CREATE|os.O_RDWR|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", environment, []*os.File{file}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// renew sets a lock's time to now, and reports whether a process holds it.
func renew(lock string) bool {
	file, err := os.Open(lock)
	if err != nil {
		return false
	}
	defer file.Close()
	return os.Chtimes(lock, time.Now(), time.Now()) == nil &&
		unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

func isRunning(process int) bool { return unix.Kill(process, 0) == nil }
