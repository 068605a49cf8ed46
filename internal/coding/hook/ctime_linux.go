package hook

import (
	"os"

	"golang.org/x/sys/unix"
)

// uptimeClock goes on while the system sleeps.
const uptimeClock = unix.CLOCK_BOOTTIME

func openNameless(folder string) (*os.File, error) {
	return os.OpenFile(folder, unix.O_TMPFILE|os.O_WRONLY, 0o600)
}
