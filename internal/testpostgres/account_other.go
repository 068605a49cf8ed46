//go:build !unix

package testpostgres

import "syscall"

func unprivileged(string) (*syscall.SysProcAttr, error) { return nil, errNotInstalled }
