package host

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// ownLine ends each line that we add to Codex's config.toml.
const ownLine = " # labelseal"

// sharedLines lists what we add to config.toml, or once did, that a user could have written too.
var sharedLines = []string{codexApprovals, codexNoLoading}

// A statement is a table's header, or a key with its value, in a TOML file.
type statement struct {
	// key begins with that of the table.
	key []string
	// start and end are the offsets of its first line, and of the line after its last.
	start, end int
	header     bool
	// marked says that it ends with ownLine.
	marked bool
}

// statements returns those before the first fault, so that we can take ours out of a damaged file too.
func statements(text []byte) (found []statement) {
	var parser unstable.Parser
	var table []string
	for parser.Reset(text); parser.NextExpression(); {
		node := parser.Expression()
		s, span := statement{header: node.Kind != unstable.KeyValue}, node.Raw
		if !s.header {
			s.key = slices.Clone(table)
		}
		for parts := node.Key(); parts.Next(); {
			if s.key = append(s.key, string(parts.Node().Data)); s.header {
				table, span = s.key, parts.Node().Raw
			}
		}
		end := int(span.Offset + span.Length)
		rest, _, _ := bytes.Cut(text[end:], []byte("\n"))
		s.start, s.end = bytes.LastIndexByte(text[:span.Offset], '\n')+1, min(end+len(rest)+1, len(text))
		s.marked = string(bytes.TrimSpace(rest)) == strings.TrimSpace(ownLine)
		found = append(found, s)
	}
	return found
}

func (s statement) under(key ...string) bool {
	return len(s.key) >= len(key) && slices.Equal(s.key[:len(key)], key)
}

func (s statement) inOwnProfile() bool {
	return s.under("permissions", codexProfile) ||
		s.under("permissions") && len(s.key) > 1 && strings.HasPrefix(s.key[1], codexWorktreeProfile)
}

// withoutOwnKeys takes our settings out of config.toml. Our comment tells them from what the user has added to our
// profiles. If a program has rewritten the file and dropped the comments, the profiles are ours as a whole, and so
// is each of sharedLines that the user's original file lacked.
func withoutOwnKeys(text, original []byte) []byte {
	all := statements(text)
	rewritten := !slices.ContainsFunc(all, func(s statement) bool { return s.marked && s.inOwnProfile() }) &&
		slices.ContainsFunc(all, func(s statement) bool { return s.under("permissions", codexWorktreeProfile) })
	isOurs := func(s statement) bool {
		own := text[s.start:s.end]
		switch {
		case s.under("default_permissions"):
			return holds(own, `default_permissions = "`+codexProfile+`"`)
		case s.inOwnProfile():
			return s.marked || rewritten
		case s.setsOwnVariables(own, rewritten):
			return true
		}
		return slices.ContainsFunc(sharedLines, func(line string) bool {
			return s.under(statements([]byte(line))[0].key...) &&
				(s.marked && holds(own, line) || rewritten && holds(text, line) && !holds(original, line))
		})
	}
	kept, next := slices.Clone(text), statement{header: true}
	for _, s := range slices.Backward(all) {
		// A header with nothing under it would clash with the dotted keys of the next installation.
		emptied := rewritten && s.header && next.header &&
			(slices.Equal(s.key, []string{"permissions"}) || s.under(codexVariables))
		if isOurs(s) || emptied {
			kept = slices.Delete(kept, s.start, s.end)
		} else {
			next = s
		}
	}
	return setAsideLines().ReplaceAll(kept, nil)
}

// holds reports whether a TOML text has the setting of a line, however it spells it.
func holds(text []byte, line string) bool {
	have, want := decodeTOML(text), decodeTOML([]byte(line))
	key := statements([]byte(line))[0].key
	for _, name := range key[:len(key)-1] {
		have, _ = have[name].(map[string]any)
		want, _ = want[name].(map[string]any)
	}
	return reflect.DeepEqual(have[key[len(key)-1]], want[key[len(key)-1]])
}

// decodeTOML returns nil for a text that is not TOML.
func decodeTOML(text []byte) (settings map[string]any) {
	if toml.Unmarshal(text, &settings) != nil {
		return nil
	}
	return settings
}
