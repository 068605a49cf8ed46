//go:build unix

package hook

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// statusOf returns a file's ctime, which no program can set back. The stamp
// tells the file, as it is now, from any other file or state.
func statusOf(path string) (changed time.Time, stamp string, ok bool) {
	var status unix.Stat_t
	err := unix.Lstat(path, &status)
	stamp = fmt.Sprintf("%x.%x.%x.%x", status.Dev, status.Ino, status.Ctim.Nano(), status.Mtim.Nano())
	return time.Unix(status.Ctim.Unix()), stamp, err == nil
}
