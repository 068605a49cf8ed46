// Package terminal makes a peer's text safe to show to a person.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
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

// SpellOut writes unseen characters as JSON escapes. Inside quoted strings,
// where a backslash is already doubled, that keeps the meaning. With ascii,
// it also escapes all else outside ASCII.
func SpellOut(quoted string, ascii bool) string {
	var text strings.Builder
	for _, r := range quoted {
		blank := unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
		if r == '\n' || r == '\t' || strconv.IsPrint(r) && !blank && (!ascii || r <= unicode.MaxASCII) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

// ShellWord quotes a text for sh, if it needs that.
func ShellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:=@+-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
