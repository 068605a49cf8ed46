// Package terminal makes a peer's text safe to show to a person.
package terminal

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape returns s on one line, with all that is not printable spelled out, so
// that it cannot move the cursor, reorder text or forge a line.
func Escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return s
	}
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

// EscapeLines is [Escape] for a message of several lines, which it keeps.
func EscapeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return strings.Join(lines, "\n")
}
