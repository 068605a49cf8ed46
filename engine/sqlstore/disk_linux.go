package sqlstore

import "golang.org/x/sys/unix"

// networkFileSystems is keyed by the type that statfs gives. It leaves out FUSE
// and 9p, which also serve the local disks of containers and virtual machines.
var networkFileSystems = map[uint32]string{
	unix.NFS_SUPER_MAGIC: "NFS", unix.SMB_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB",
	unix.CIFS_SUPER_MAGIC: "SMB", unix.OCFS2_SUPER_MAGIC: "OCFS2",
	unix.AFS_SUPER_MAGIC: "AFS", unix.AFS_FS_MAGIC: "AFS", unix.CEPH_SUPER_MAGIC: "Ceph", unix.CODA_SUPER_MAGIC: "Coda",
	0x01161970: "GFS2", 0x0bd00bd0: "Lustre", 0x47504653: "GPFS", 0x19830326: "BeeGFS",
}

func diskOf(path string) disk {
	var status unix.Statfs_t
	if unix.Statfs(path, &status) != nil {
		return unknownDisk
	}
	return describeDisk(&status)
}

//nolint:gosec // a type has 32 bits, and a size is not negative
func describeDisk(status *unix.Statfs_t) disk {
	d := unknownDisk
	if block := uint64(status.Bsize); status.Blocks != 0 {
		d.free, d.total = status.Bavail*block, status.Blocks*block
	}
	if status.Files != 0 && status.Ffree == 0 { // there is no room for another file
		d.free = 0
	}
	d.network = networkFileSystems[uint32(status.Type)]
	return d
}
