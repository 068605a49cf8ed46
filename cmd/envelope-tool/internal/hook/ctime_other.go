//go:build !unix

package hook

import "time"

// statusOf knows no time here that a program could not have set back.
func statusOf(string) (changed time.Time, stamp string, ok bool) { return time.Time{}, "", false }
