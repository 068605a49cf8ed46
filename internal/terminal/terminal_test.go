package terminal

import "testing"

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text", café`: `plain "text", café`,
		"\x1b[2Jwiped":       `\x1b[2Jwiped`,
		"one\nallowed":       `one\nallowed`,
		"a\u202eb":           `a\u202eb`,
		"\x9b31m":            `\x9b31m`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
	if got, want := EscapeLines("one\r\ntwo"), "one\\r\ntwo"; got != want {
		t.Errorf("EscapeLines = %q, want %q", got, want)
	}
}
