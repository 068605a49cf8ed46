package host

import "golang.org/x/sys/unix"

func describeProcess(id int) (name string, parent int) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", id)
	if err != nil {
		return "", 0
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:]), int(info.Eproc.Ppid)
}
