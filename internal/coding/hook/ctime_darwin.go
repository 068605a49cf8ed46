package hook

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// uptimeClock goes on while the system sleeps.
const uptimeClock = unix.CLOCK_MONOTONIC

func openNameless(string) (*os.File, error) { return nil, errors.ErrUnsupported }

// identityOf names a folder for as long as it exists, wherever it is moved.
func identityOf(folder string) string {
	var status unix.Stat_t
	if unix.Stat(folder, &status) != nil {
		return ""
	}
	return fmt.Sprintf("%x.%x", status.Ino, status.Btim.Nano())
}
