package host

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
)

// transcriptTail is how far from the end a command's own line is sure to be found.
const transcriptTail = 256 << 10

// transcribed is what Codex's transcript says of a call.
type transcribed struct {
	turn      jsontext.Value
	arguments string
	// calls counts the lines that have the command's id.
	calls    int
	searched bool
	// scripted says that the model ran the command from JavaScript, so its arguments are unknown.
	scripted bool
}

// findCall waits a little for the command's line, which another thread of Codex writes.
// A command that a script runs gets no line, so then it waits only for the turn's.
func findCall(ctx context.Context, p *payload, bookmarks store.Store) (found transcribed, err error) {
	for _, pause := range []time.Duration{0, 20 * time.Millisecond, 200 * time.Millisecond} {
		time.Sleep(pause)
		found, err = readTranscript(ctx, p, bookmarks)
		found.scripted = found.calls == 0 && strings.HasPrefix(p.CallID, "exec-")
		if err != nil || found.calls == 1 || found.scripted && bytes.Contains(found.turn, []byte(quoted(p.Turn))) {
			return found, err
		}
	}
	return found, errors.New("the transcript does not have the call exactly once")
}

// SearchLog returns the transcript in which a web search by the event's model would show, or "". Only Codex has a
// search that runs with no hook.
func (h *Host) SearchLog(event *Event) string {
	if !h.hostedSearch {
		return ""
	}
	return event.payload.Transcript
}

// SubagentLogs lists the transcripts of a Codex conversation's subagents. No event names them. Each lies in the folder
// of the day on which it began, and opens with the conversation's id.
func SubagentLogs(event *Event) (logs []string) {
	own := event.payload.Transcript
	days, _ := fs.Glob(os.DirFS(filepath.Join(own, "../../../..")), "*/*/*") // the pattern is sound
	for _, day := range days {
		if day = filepath.Join(own, "../../../..", day); day < filepath.Dir(own) {
			continue
		}
		for _, entry := range entriesOf(day) {
			path := filepath.Join(day, entry.Name())
			if path != own && strings.Contains(openingOf(path), `"session_id":`+quoted(event.Conversation)) {
				logs = append(logs, path)
			}
		}
	}
	return logs
}

// Searched reports whether such a transcript shows a search.
func Searched(ctx context.Context, event *Event, log string, bookmarks store.Store) (bool, error) {
	if log == "" {
		return false, nil
	}
	found, err := readTranscript(ctx, &payload{Transcript: log, CallID: event.Call.ID}, bookmarks)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return found.searched, err
}

func readTranscript(ctx context.Context, p *payload, bookmarks store.Store) (found transcribed, err error) {
	id := quoted(p.CallID)
	err = readOn(ctx, p.Transcript, "", bookmarks, func(text *io.SectionReader, mark bookmark) (bookmark, error) {
		found = transcribed{turn: mark.Turn, searched: mark.Searched}
		err := eachLine(text, mark.Offset, func(line []byte, end int64) {
			if hasAny(line, id, `"turn_context"`, `"web_search_call"`) {
				found.add(line, p.CallID)
			}
			if end <= text.Size()-transcriptTail && found.calls == 0 {
				mark = bookmark{Offset: end, Turn: found.turn, Searched: found.searched}
			}
		})
		return mark, err
	})
	return found, err
}

func (t *transcribed) add(line []byte, callID string) {
	var item struct {
		Type    string         `json:"type"`
		Payload jsontext.Value `json:"payload"`
	}
	var call struct {
		Type      string `json:"type"`
		ID        string `json:"call_id"`
		Arguments string `json:"arguments"`
	}
	switch {
	case json.Unmarshal(line, &item, lenient) != nil: // it is still being written
	case item.Type == "turn_context":
		t.turn = item.Payload
	case item.Type == "response_item" && json.Unmarshal(item.Payload, &call, lenient) == nil:
		t.searched = t.searched || call.Type == "web_search_call"
		if call.Type == "function_call" && call.ID == callID {
			t.arguments = call.Arguments
			t.calls++
		}
	}
}
