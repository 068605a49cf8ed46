package sqlstore

import "golang.org/x/sys/unix"

func diskOf(path string) disk {
	var status unix.Statfs_t
	if unix.Statfs(path, &status) != nil || status.Blocks == 0 {
		return unknownDisk
	}
	d := disk{free: status.Bavail * uint64(status.Bsize), total: status.Blocks * uint64(status.Bsize)}
	if status.Flags&unix.MNT_LOCAL == 0 {
		d.network = unix.ByteSliceToString(status.Fstypename[:])
	}
	return d
}
