// Package names holds the grammar of tags, readers, tools and patterns, so
// that labels, trust files, declarations and policies all agree on it.
package names

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits, in bytes.
const (
	MaxTag      = 128
	MaxReader   = 320
	MaxTool     = 256
	MaxKeyName  = 128
	MaxRevision = 256
)

// Wildcard is the pattern that matches every name.
const Wildcard = "*"

// FoldTag gives a tag or tag pattern as it is stored: trimmed, in lower case.
// Only ASCII is folded, so a look-alike such as the Kelvin sign stays invalid.
func FoldTag(tag string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSpace(tag))
}

// CheckTag accepts a tag in its stored form.
func CheckTag(tag string) error {
	if !spelled(tag, MaxTag, isTagByte) || !isLowerOrDigit(tag[0]) {
		return fmt.Errorf("tag %s must be 1 to %d of a-z 0-9 . _ : / - and begin with a letter or digit",
			Quote(tag), MaxTag)
	}
	return nil
}

// CheckReader accepts the name of someone who may see data.
func CheckReader(reader string) error {
	if reader == Wildcard {
		return errors.New(`"*" is not a reader's name; data that lists no readers is for everyone`)
	}
	if reader == "" || len(reader) > MaxReader || !IsText(reader) {
		return fmt.Errorf("reader %s must be 1 to %d bytes of UTF-8 without control characters",
			Quote(reader), MaxReader)
	}
	return nil
}

// CheckTool accepts the name of a tool or sink.
func CheckTool(tool string) error {
	if !spelled(tool, MaxTool, isToolByte) {
		return fmt.Errorf("tool %s must be 1 to %d of A-Z a-z 0-9 . _ : / -", Quote(tool), MaxTool)
	}
	return nil
}

// CheckKeyName accepts the name that a key is enrolled under.
func CheckKeyName(name string) error {
	if !spelled(name, MaxKeyName, isToolByte) || name[0] == '-' {
		return fmt.Errorf("name %s must be 1 to %d of A-Z a-z 0-9 . _ : / - and not begin with -",
			Quote(name), MaxKeyName)
	}
	return nil
}

// CheckSession accepts the name of a session, which may hold a user's address.
func CheckSession(name string) error {
	if !spelled(name, MaxKeyName, func(c byte) bool { return isToolByte(c) || c == '@' }) || name[0] == '-' {
		return fmt.Errorf("name %s must be 1 to %d of A-Z a-z 0-9 . _ : / @ - and not begin with -",
			Quote(name), MaxKeyName)
	}
	return nil
}

// CheckRevision accepts an adapter's revision.
func CheckRevision(revision string) error {
	if revision == "" || len(revision) > MaxRevision || !utf8.ValidString(revision) {
		return fmt.Errorf("revision %s must be 1 to %d bytes of UTF-8", Quote(revision), MaxRevision)
	}
	return nil
}

// IsText reports whether s is UTF-8 without control characters.
func IsText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// Quote makes a name of unknown origin fit for a message: short, and escaped.
func Quote(s string) string {
	const longest = 64
	if utf8.RuneCountInString(s) > longest {
		return fmt.Sprintf("%.*q...", longest, s)
	}
	return fmt.Sprintf("%q", s)
}

func spelled(s string, limit int, allowed func(byte) bool) bool {
	if s == "" || len(s) > limit {
		return false
	}
	for i := range len(s) {
		if !allowed(s[i]) {
			return false
		}
	}
	return true
}

func isLowerOrDigit(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

func isTagByte(c byte) bool {
	return isLowerOrDigit(c) || c == '.' || c == '_' || c == ':' || c == '/' || c == '-'
}

func isToolByte(c byte) bool { return isTagByte(c) || 'A' <= c && c <= 'Z' }

// GroupPrefix and a group's name make the reader that stands for its members.
const GroupPrefix = "group:"

// Distinct sorts some names in place, and drops those that are repeated or empty.
func Distinct(all ...string) []string {
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(name string) bool { return name == "" })
}
