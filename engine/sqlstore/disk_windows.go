package sqlstore

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

func diskOf(path string) disk {
	d := unknownDisk
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(path) + `\`)
	if err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE {
		d.network = "a shared drive"
	}
	return d
}
