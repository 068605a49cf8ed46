package hook

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/coding/host"
)

// maxInspected bounds the files of a folder whose times we look at.
const maxInspected = 256

type fileStatus struct {
	// changed is the ctime, which no program can set back.
	changed time.Time
	device  uint64
	// stamp identifies the file and its current state. Any change to the file changes it.
	stamp string
}

// clockOf names a file system's clock, for as long as the system's time is neither set nor restarted.
func clockOf(device uint64) string { return fmt.Sprintf("%x.%x", device, bootTime()) }

// now returns the time by the workspace's file system, or nothing if we cannot have it tell us.
func (c *conversation) now() flow.Stamp {
	status, ok := statusOfNew(c.event.Workspace, c.site.State)
	if !ok {
		return flow.Stamp{}
	}
	return flow.Stamp{Clock: clockOf(status.device), Time: status.changed.UnixNano()}
}

// lastChange returns a time after which nothing has changed at these paths, nor
// in a folder on the way from the workspace. It returns nothing if that cannot be
// shown. The workspace itself changes with each file made in it, but whatever is
// moved into it gets a new time of its own.
func (c *conversation) lastChange(paths []string) flow.Stamp {
	var inspected []string
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil || !collect(path, info.Mode(), &inspected) {
			return flow.Stamp{}
		}
		for folder := filepath.Dir(path); !host.Within(c.event.Workspace, folder); folder = filepath.Dir(folder) {
			inspected = append(inspected, folder)
		}
	}
	var last fileStatus
	for i, path := range inspected {
		status, ok := statusOf(path)
		if !ok || i != 0 && status.device != last.device {
			return flow.Stamp{}
		} else if status.changed.After(last.changed) {
			last = status
		}
	}
	if last.changed.IsZero() {
		return flow.Stamp{}
	}
	return flow.Stamp{Clock: clockOf(last.device), Time: roundedUp(last.changed).UnixNano()}
}

// collect adds a path, and all that is below it, to a list. It reports whether
// they are all regular files and folders, and few enough.
func collect(path string, mode fs.FileMode, list *[]string) bool {
	if *list = append(*list, path); !mode.IsDir() {
		return mode.IsRegular()
	}
	folder, err := os.Open(path)
	if err != nil {
		return false
	}
	defer folder.Close()
	entries, err := folder.ReadDir(maxInspected)
	if err != nil && !errors.Is(err, io.EOF) || len(*list)+len(entries) > maxInspected {
		return false
	}
	for _, entry := range entries {
		if !collect(filepath.Join(path, entry.Name()), entry.Type(), list) {
			return false
		}
	}
	return true
}

// roundedUp returns the latest moment that a file's time can stand for. File
// systems round times down: to a tick of the clock, or to whole seconds.
func roundedUp(changed time.Time) time.Time {
	if changed.Nanosecond() == 0 {
		return changed.Add(2 * time.Second)
	}
	return changed.Add(20 * time.Millisecond)
}
