//go:build !linux && !darwin

package hook

import "os"

// These systems have no ctime, and a program can set back any other time of a file.

func statusOf(string) (fileStatus, bool) { return fileStatus{}, false }

func statusOfOpen(*os.File) (fileStatus, bool) { return fileStatus{}, false }

func statusOfNew(_, _ string) (fileStatus, bool) { return fileStatus{}, false }

func bootTime() int64 { return 0 }

func identityOf(string) string { return "" }
