package hook

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// uptimeClock goes on while the system sleeps.
const uptimeClock = unix.CLOCK_BOOTTIME

func openNameless(folder string) (*os.File, error) {
	return os.OpenFile(folder, unix.O_TMPFILE|os.O_WRONLY, 0o600)
}

// identityOf names a folder for as long as it exists, wherever it is moved. An inode's number alone is used again,
// and a device's may change at a restart.
func identityOf(folder string) string {
	var status unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, folder, 0, unix.STATX_INO|unix.STATX_BTIME, &status) != nil ||
		status.Mask&unix.STATX_BTIME == 0 || status.Btime.Sec == 0 {
		return ""
	}
	return fmt.Sprintf("%x.%x.%x", status.Ino, status.Btime.Sec, status.Btime.Nsec)
}
