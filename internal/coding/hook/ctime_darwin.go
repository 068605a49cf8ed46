package hook

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// uptimeClock goes on while the system sleeps.
const uptimeClock = unix.CLOCK_MONOTONIC

func openNameless(string) (*os.File, error) { return nil, errors.ErrUnsupported }
