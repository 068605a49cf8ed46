package host

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/labelseal/labelseal/internal/coding/forge"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/terminal"
)

// withStandIn puts the stand-in for gh in the script that readies commands. Each version has a folder of its own.
func withStandIn(script string) string {
	folder := fmt.Sprintf("gh-%.4x", sha256.Sum256([]byte(forge.StandIn)))
	return strings.NewReplacer("@GH_FOLDER@", folder, "@GH@", terminal.ShellWord(forge.StandIn)).Replace(script)
}

// CommandsCall returns the name by which an event's commands know their conversation.
func (h *Host) CommandsCall(event *Event) string {
	if h.Host == hostfacts.Codex { // a subagent is a thread of its own
		return cmp.Or(event.Agent, event.Conversation)
	}
	return event.Conversation
}

// ProcessID returns that of the host which runs this hook, or 0.
func (h *Host) ProcessID(event *Event) int {
	if id, err := strconv.Atoi(event.Process); err == nil {
		return id
	}
	for id := os.Getppid(); id > 1; {
		name, parent := describeProcess(id)
		if strings.HasPrefix(name, h.Name) {
			return id
		}
		id = parent
	}
	return 0
}

// CanChange reports whether a command could change what a path leads to.
func (s Sandbox) CanChange(path string) bool {
	target, links := follow(path)
	return slices.ContainsFunc(append(links, target), func(path string) bool {
		return longest(s.writable, path) >= 0 || s.shared != "" && Within(path, s.shared)
	})
}

// Writing returns a sandbox that lets commands write only a folder.
func Writing(folder string) Sandbox { return Sandbox{writable: []string{folder}} }

// Config returns the text of the repository's own git config.
func (r Repository) Config() string {
	if r.Top == "" {
		return ""
	}
	text, _ := readSettings(r.Common + "/config") // git cannot read it either
	return string(text)
}
