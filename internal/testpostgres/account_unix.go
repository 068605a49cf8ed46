//go:build unix

package testpostgres

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// unprivileged gives dir to an account that PostgreSQL will run as. Root is not one.
func unprivileged(dir string) (*syscall.SysProcAttr, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, badUser := strconv.Atoi(nobody.Uid)
	gid, badGroup := strconv.Atoi(nobody.Gid)
	account := &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return account, errors.Join(badUser, badGroup, os.Chown(dir, uid, gid))
}
