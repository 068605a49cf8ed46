//go:build !unix

package hook

import "errors"

func detach(string, []string, []string) error { return errors.ErrUnsupported }

func renew(string) bool { return false }

func isRunning(int) bool { return false }
