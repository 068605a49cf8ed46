// Package lazy puts off work that a program's start would otherwise do, since each hook pays for that start.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles pattern at its first call.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
