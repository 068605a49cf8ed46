//go:build !unix

package hook

import "os"

// These systems have no time that a program could not have set back.

func statusOf(string) (fileStatus, bool) { return fileStatus{}, false }

func statusOfOpen(*os.File) (fileStatus, bool) { return fileStatus{}, false }
