package hook

import (
	"io/fs"
	"path/filepath"
	"time"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/host"
)

// maxInspected bounds the files of a folder whose times we look at.
const maxInspected = 256

// unchangedSince returns a time after which nothing has changed at these
// paths, nor in a folder on the way from the workspace. It returns the zero
// time if that cannot be shown. The workspace itself changes with each file
// made in it, but whatever is moved into it gets a new time of its own.
func (c *conversation) unchangedSince(paths []string) (since time.Time) {
	left, known := maxInspected, true
	inspect := func(path string) {
		changed, _, ok := statusOf(path)
		if left--; !ok || left < 0 {
			known = false
		} else if changed.After(since) {
			since = changed
		}
	}
	for _, path := range paths {
		_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
			if inspect(path); err != nil || !entry.IsDir() && !entry.Type().IsRegular() {
				known = false
			}
			if !known {
				return fs.SkipAll
			}
			return nil
		})
		for folder := filepath.Dir(path); !host.Within(c.event.Workspace, folder); folder = filepath.Dir(folder) {
			inspect(folder)
		}
	}
	if !known {
		return time.Time{}
	}
	return roundedUp(since)
}

// roundedUp returns the latest moment that a file's time can stand for. File
// systems round times down: to a tick of the clock, or to whole seconds.
func roundedUp(changed time.Time) time.Time {
	if changed.Nanosecond() == 0 {
		return changed.Add(2 * time.Second)
	}
	return changed.Add(20 * time.Millisecond)
}
