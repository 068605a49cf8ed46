//go:build linux || darwin

package hook

import (
	"fmt"
	"math"
	"math/rand/v2"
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
		device:  uint64(s.Dev), //nolint:unconvert // it is an int32 on macOS
		stamp:   fmt.Sprintf("%x.%x.%x.%x", s.Dev, s.Ino, s.Ctim.Nano(), s.Mtim.Nano()),
	}
}

// statusOfNew makes a file only to learn its time. It leaves no trace in the workspace: where that
// cannot have a file with no name, we use the state folder, which is often on the same file system.
func statusOfNew(workspace, state string) (fileStatus, bool) {
	file, err := openNameless(workspace)
	if err != nil {
		if file, err = os.CreateTemp(state, "now"); err != nil {
			return fileStatus{}, false
		}
		defer os.Remove(file.Name())
	}
	defer file.Close()
	return statusOfOpen(file)
}

// bootTime returns when the system started, by its time now, in hundredths of a second. That changes
// only if the time is set, and [roundedUp] allows for a smaller step.
func bootTime() int64 {
	latest := int64(math.MinInt64)
	for range 3 { // a pause between the two readings can only make it earlier
		var now, up unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME, &now) != nil || unix.ClockGettime(uptimeClock, &up) != nil {
			return rand.Int64() // which matches no other
		}
		latest = max(latest, now.Nano()-up.Nano())
	}
	return latest / int64(10*time.Millisecond)
}
