package host

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/labelseal/labelseal/internal/textfile"
)

// errRejected reports a file of settings that the host does not load, so that nothing in it holds.
var errRejected = errors.New("does not load")

// A dialect says which JSON a host accepts as its settings. None accepts a trailing comma.
type dialect struct {
	comments, byteOrderMark bool
	// lastWins says that a name may occur twice in an object.
	lastWins bool
	// check finds a value for which the host rejects the whole file.
	check func(*document) error
}

// load reads a file as the host does.
func (h *Host) load(file string) (*document, error) {
	text, err := readSettings(file)
	if err != nil {
		return nil, err
	}
	if !h.dialect.byteOrderMark {
		if data, _ := textfile.Read(file, maxSettingsBytes); !bytes.Equal(data, text) {
			return nil, h.rejects(file, errors.New("it begins with a byte-order mark; save it as plain UTF-8"))
		}
	}
	d, err := h.dialect.parse(text, h.dialect.lastWins)
	return d, h.rejects(file, err)
}

// readJSON decodes a file into each of the targets, if the host would load it.
func (h *Host) readJSON(file string, targets ...any) error {
	d, err := h.load(file)
	if err != nil {
		return err
	}
	d.root.Standardize()
	for _, target := range targets {
		if err := json.Unmarshal(d.root.Pack(), target, lenient); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

func (h *Host) rejects(file string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s %w %s: %w", h.Title, errRejected, file, cause)
}

// parse keeps the last of two members with one name, if duplicates are allowed.
func (l dialect) parse(text []byte, duplicates bool) (*document, error) {
	d, err := parseDocument(text)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return d, err
	}
	for value := range d.root.All() {
		if last := lastItem(value); last != nil && last.AfterExtra != nil { // how hujson notes one
			return nil, fmt.Errorf("line %d has a trailing comma; take it out", lineAt(text, last.EndOffset))
		}
	}
	plain := d.root.Clone()
	plain.Standardize() // it turns comments into spaces
	for i, char := range plain.Pack() {
		if char != text[i] && !l.comments {
			return nil, fmt.Errorf("line %d has a comment; take it out", lineAt(text, i))
		}
	}
	var syntax *jsontext.SyntacticError
	decoder := jsontext.NewDecoder(bytes.NewReader(plain.Pack()), jsontext.AllowDuplicateNames(duplicates), lenient)
	_, err = decoder.ReadValue()
	if errors.Is(err, jsontext.ErrDuplicateName) && errors.As(err, &syntax) {
		return nil, fmt.Errorf("line %d sets %s a second time; merge the two",
			lineAt(text, int(syntax.ByteOffset)), syntax.JSONPointer)
	} else if err != nil {
		return nil, err
	}
	if keepLast(&d.root); l.check != nil {
		err = l.check(d)
	}
	return d, err
}

func lineAt(text []byte, offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }

// lastItem returns the last value in an object or an array, or nil.
func lastItem(value *hujson.Value) *hujson.Value {
	switch composite := value.Value.(type) {
	case *hujson.Object:
		if n := len(composite.Members); n > 0 {
			return &composite.Members[n-1].Value
		}
	case *hujson.Array:
		if n := len(composite.Elements); n > 0 {
			return &composite.Elements[n-1]
		}
	}
	return nil
}

func keepLast(root *hujson.Value) {
	for value := range root.All() {
		if object, isObject := value.Value.(*hujson.Object); isObject {
			seen := map[string]bool{}
			for i, member := range slices.Backward(object.Members) {
				name := member.Name.Value.(hujson.Literal).String()
				if seen[name] {
					object.Members = slices.Delete(object.Members, i, i+1)
				}
				seen[name] = true
			}
		}
	}
}

// expect reports a value that is present, and is none of the given kinds.
func (d *document) expect(at, kinds string) error {
	value := d.root.Find(at)
	if value == nil || strings.ContainsRune(kinds, rune(value.Value.Kind())) {
		return nil
	}
	wanted := map[byte]string{'"': "a string", '0': "a number", 't': "true or false", '[': "a list", '{': "an object"}
	return fmt.Errorf("%s must be %s", at, wanted[kinds[0]])
}

// claudeKinds lists common settings that make Claude Code drop their file if they are of another kind. It has many
// more, which only [Host.Verdict] knows.
var claudeKinds = map[string][]string{
	`"`: {"model", "outputStyle", "language", "apiKeyHelper", "plansDirectory", "permissions/defaultMode"},
	"0": {"cleanupPeriodDays"},
	"tf": {
		"disableAllHooks", "includeCoAuthoredBy", "includeGitInstructions", "alwaysThinkingEnabled",
		"enableAllProjectMcpServers", "respectGitignore", "spinnerTipsEnabled", "autoMemoryEnabled", "sandbox/enabled",
	},
	"[": {
		"permissions/allow", "permissions/deny", "permissions/ask", "permissions/additionalDirectories",
		"enabledMcpjsonServers", "disabledMcpjsonServers",
	},
	"{": {"env", "permissions", "sandbox", "statusLine", "enabledPlugins"},
}

// checkClaudeSettings looks only at the hooks that guard a call. Claude Code skips a bad hook of another event.
func checkClaudeSettings(d *document) error {
	for kinds, names := range claudeKinds {
		for _, name := range names {
			if err := d.expect("/"+name, kinds); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		d.checkHooks("PreToolUse", true, "command", "prompt", "agent", "http", "mcp_tool"),
		d.checkHooks("PermissionRequest", true, "command", "prompt", "agent", "http", "mcp_tool"))
}

func checkCodexHooks(d *document) error {
	for _, name := range d.names("") {
		if name != "hooks" && name != "description" {
			return fmt.Errorf("it may hold only hooks and description, and has %s", quoted(name))
		}
	}
	for _, event := range []string{
		"SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "PreCompact",
		"PostCompact", "SubagentStart", "SubagentStop", "Stop",
	} {
		if err := d.checkHooks(event, false, "command", "prompt", "agent", "mcp_tool"); err != nil {
			return err
		}
	}
	return nil
}

// checkHooks checks the groups of hooks for one event.
func (d *document) checkHooks(event string, needsList bool, types ...string) error {
	at := "/hooks/" + event
	var groups []struct {
		Matcher string `json:"matcher"`
		Hooks   []struct {
			Type    string  `json:"type"`
			Command *string `json:"command"`
			Timeout float64 `json:"timeout"`
		} `json:"hooks"`
	}
	var misfit *json.SemanticError
	if value := d.root.Find(at); value != nil &&
		errors.As(json.Unmarshal([]byte(canonical(value)), &groups, lenient), &misfit) {
		return fmt.Errorf("%s%s is the wrong kind of value", at, misfit.JSONPointer)
	}
	for g, group := range groups {
		if group.Hooks == nil && needsList {
			return fmt.Errorf(`%s/%d needs a list named "hooks"`, at, g)
		}
		for i, hook := range group.Hooks {
			if !slices.Contains(types, hook.Type) || hook.Type == "command" && hook.Command == nil {
				return fmt.Errorf(`%s/%d/hooks/%d has an unknown type, or lacks its command`, at, g, i)
			}
		}
	}
	return nil
}
