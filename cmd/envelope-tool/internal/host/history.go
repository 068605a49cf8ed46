package host

import (
	"bufio"
	"errors"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

// Inherited reports whether, by the time of a prompt, the host has given the
// model what another conversation said. No event of the host announces that.
func (h *Host) Inherited(event *Event) (bool, error) {
	if h.inherited == nil {
		return false, nil
	}
	return h.inherited(event)
}

// LateOutput returns the cause, if a command in the background may speak with no
// event, to whichever conversation is open when it ends.
func (h *Host) LateOutput(site Site, workspace string) string {
	if h.lateOutput == nil {
		return ""
	}
	return h.lateOutput(h, site, workspace)
}

var notice = regexp.MustCompile(`<task-notification>\s*<task-id>([^<]+)</task-id>`)

// Notifiers returns the ids of the tasks in the background whose notices Claude Code has put in a prompt.
func (e *Event) Notifiers() (tasks []string) {
	for _, match := range notice.FindAllStringSubmatch(e.Prompt, -1) {
		tasks = append(tasks, match[1])
	}
	return tasks
}

// codexCarriedPlan knows the prompt with which Codex hands a plan to a cleared conversation.
func codexCarriedPlan(event *Event) (bool, error) {
	return strings.HasPrefix(event.Prompt, "Read the approved plan at "), nil
}

// A geminiRecord is a line of Gemini CLI's transcript: a message, or a change to earlier ones.
type geminiRecord struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// Model is set on what a model said here, and not on a copy.
	Model    string `json:"model"`
	RewindTo string `json:"$rewindTo"`
	Patch    struct {
		Removed []string `json:"removeIds"`
	} `json:"$patch"`
}

// geminiLoadedHistory finds a /chat resume or a /restore. They copy messages in,
// and remove all that were there. A compression or a rewind keeps at least one.
func geminiLoadedHistory(event *Event) (bool, error) {
	file, err := os.Open(event.payload.Transcript)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	history := geminiHistory{messages: map[string]geminiMessage{}}
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		var record geminiRecord
		if json.Unmarshal(lines.Bytes(), &record, lenient) == nil && history.apply(record) {
			return true, nil
		}
	}
	return history.foreign(), lines.Err() // a chat loaded into an empty history removes nothing
}

// A geminiHistory replays a transcript.
type geminiHistory struct {
	messages map[string]geminiMessage
	added    int
	// first is the id of the message that opens the conversation. A compression adds it again.
	first string
}

type geminiMessage struct {
	place int
	// own says that it is known to belong to this conversation.
	own bool
}

func (h *geminiHistory) apply(record geminiRecord) (replaced bool) {
	if _, known := h.messages[record.ID]; !known && (record.Type == "user" || record.Type == "gemini") {
		if h.added++; h.first == "" {
			h.first = record.ID
		}
		h.messages[record.ID] = geminiMessage{place: h.added, own: record.ID == h.first || record.Model != ""}
	}
	if from, known := h.messages[record.RewindTo]; known {
		maps.DeleteFunc(h.messages, func(_ string, m geminiMessage) bool { return m.place >= from.place })
	}
	if len(record.Patch.Removed) == 0 {
		return false
	}
	for _, id := range record.Patch.Removed {
		delete(h.messages, id)
	}
	replaced = h.foreign()
	for id, m := range h.messages {
		h.messages[id] = geminiMessage{place: m.place, own: true}
	}
	return replaced
}

func (h *geminiHistory) foreign() bool {
	for _, m := range h.messages {
		if m.own {
			return false
		}
	}
	return len(h.messages) != 0
}
