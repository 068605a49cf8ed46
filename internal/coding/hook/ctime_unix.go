//go:build unix

package hook

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// statusOf follows no link.
func statusOf(path string) (fileStatus, bool) {
	var status unix.Stat_t
	err := unix.Lstat(path, &status)
	return newFileStatus(&status), err == nil
}

func statusOfOpen(file *os.File) (fileStatus, bool) {
	var status unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &status)
	return newFileStatus(&status), err == nil
}

func newFileStatus(s *unix.Stat_t) fileStatus {
	return fileStatus{
		changed: time.Unix(s.Ctim.Unix()),
		stamp:   fmt.Sprintf("%x.%x.%x.%x", s.Dev, s.Ino, s.Ctim.Nano(), s.Mtim.Nano()),
	}
}
