package host

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/lazy"
)

// Inherited reports whether, by the time of a prompt, the host has given the
// model what another conversation said. No event of the host announces that.
func (h *Host) Inherited(ctx context.Context, event *Event, bookmarks store.Store) (bool, error) {
	if h.inherited == nil {
		return false, nil
	}
	return h.inherited(ctx, event, bookmarks)
}

// LateOutput returns the cause, if a command in the background may speak with no
// event, to whichever conversation is open when it ends.
func (h *Host) LateOutput(site Site, workspace string) string {
	if h.lateOutput == nil {
		return ""
	}
	return h.lateOutput(h, site, workspace)
}

var notice = lazy.Regexp(`<task-notification>\s*<task-id>([^<]+)</task-id>`)

// Notifiers returns the ids of the tasks in the background whose notices Claude Code has put in a prompt.
func (e *Event) Notifiers() (tasks []string) {
	for _, match := range notice().FindAllStringSubmatch(e.Prompt, -1) {
		tasks = append(tasks, match[1])
	}
	return tasks
}

// codexCarriedPlan recognises the prompts with which Codex passes the result of its plan mode to a cleared
// conversation. "Implement the plan." also follows a plan that is accepted in place, but never as the first turn.
func codexCarriedPlan(_ context.Context, event *Event, _ store.Store) (bool, error) {
	if !strings.HasPrefix(event.Prompt, "Implement the plan.") {
		return strings.HasPrefix(event.Prompt, "Read the approved plan at "), nil
	}
	file, err := os.Open(event.payload.Transcript)
	if err != nil {
		return true, nil // nothing shows that the plan is its own
	}
	defer file.Close()
	earlierTurn := false
	err = eachLine(io.NewSectionReader(file, 0, math.MaxInt64), 0, func(line []byte, _ int64) {
		earlierTurn = earlierTurn || hasAny(line, `"type":"task_complete"`)
	})
	return !earlierTurn, err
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
// Only a removal can make a history foreign, so we replay it only after one.
func geminiLoadedHistory(ctx context.Context, event *Event, bookmarks store.Store) (loaded bool, err error) {
	path := event.payload.Transcript
	err = readOn(ctx, path, "", bookmarks, func(text *io.SectionReader, mark bookmark) (bookmark, error) {
		removed := false
		err := eachLine(text, mark.Offset, func(line []byte, end int64) {
			removed = removed || hasAny(line, `"removeIds"`, `"$rewindTo"`)
			if end <= text.Size() {
				mark.Offset = end
			}
		})
		if err != nil || !removed {
			return mark, err
		}
		history, err := replayGemini(text)
		// A chat loaded into an empty history removes nothing.
		if loaded = history.replaced || history.foreign(); loaded || len(history.messages) == 0 {
			return bookmark{}, err // the next reading must see that removal too
		}
		return mark, err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return loaded, err
}

func replayGemini(text *io.SectionReader) (geminiHistory, error) {
	history := geminiHistory{messages: map[string]geminiMessage{}}
	err := eachLine(text, 0, func(line []byte, _ int64) {
		var record geminiRecord
		if json.Unmarshal(line, &record, lenient) == nil {
			history.apply(record)
		}
	})
	return history, err
}

// A geminiHistory replays a transcript.
type geminiHistory struct {
	messages map[string]geminiMessage
	added    int
	// first is the id of the message that opens the conversation. A compression adds it again.
	first string
	// replaced says that a removal has left only messages from elsewhere.
	replaced bool
}

type geminiMessage struct {
	place int
	// own says that it is known to belong to this conversation.
	own bool
}

func (h *geminiHistory) apply(record geminiRecord) {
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
		return
	}
	for _, id := range record.Patch.Removed {
		delete(h.messages, id)
	}
	h.replaced = h.replaced || h.foreign()
	for id, m := range h.messages {
		h.messages[id] = geminiMessage{place: m.place, own: true}
	}
}

func (h *geminiHistory) foreign() bool {
	for _, m := range h.messages {
		if m.own {
			return false
		}
	}
	return len(h.messages) != 0
}
