package host

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
)

const (
	// transcriptTail is how far from the end a command's own line is sure to be found.
	transcriptTail = 256 << 10
	maxLineBytes   = 256 << 20
	bookmarkTTL    = 7 * 24 * time.Hour
)

// A bookmark lets us read only the end of a transcript, however long it grows.
type bookmark struct {
	Offset int64 `json:"offset"`
	// Turn is the last turn_context before Offset.
	Turn jsontext.Value `json:"turn,omitzero"`
	// Searched says that the model used its own web search before Offset.
	Searched bool `json:"searched,omitzero"`
}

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

// Searched reports whether the model has used a web search that runs with no
// hook. Only Codex has one, and only its transcript, if it keeps one, shows it.
func (h *Host) Searched(ctx context.Context, event *Event, bookmarks store.Store) (bool, error) {
	if !h.hostedSearch || event.payload.Transcript == "" {
		return false, nil
	}
	found, err := readTranscript(ctx, &event.payload, bookmarks)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return found.searched, err
}

func readTranscript(ctx context.Context, p *payload, bookmarks store.Store) (found transcribed, err error) {
	key := store.Key{Kind: "hook/bookmark", ID: fmt.Sprintf("%x", sha256.Sum256([]byte(p.Transcript)))}
	err = store.Update(ctx, bookmarks, key, func(record store.Record) (_ store.Record, err error) {
		var from, next bookmark
		if record.Version != 0 && json.Unmarshal(record.Data, &from) != nil {
			from = bookmark{}
		}
		if found, next, err = scanTranscript(p, from); err != nil || next.Offset < from.Offset+transcriptTail {
			return record, err
		}
		data, err := json.Marshal(next)
		return store.NewRecord(data, time.Now().Add(bookmarkTTL)), err
	})
	return found, err
}

func scanTranscript(p *payload, from bookmark) (found transcribed, next bookmark, err error) {
	file, err := os.Open(p.Transcript)
	if err != nil {
		return found, next, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return found, next, err
	}
	if size < from.Offset {
		from = bookmark{} // it was written anew
	}
	found.turn, found.searched, next = from.Turn, from.Searched, from
	lines := bufio.NewScanner(io.NewSectionReader(file, from.Offset, size-from.Offset))
	lines.Buffer(make([]byte, 0, 64<<10), maxLineBytes)
	id := quoted(p.CallID)
	for offset := from.Offset; lines.Scan(); {
		line := lines.Bytes()
		has := func(text string) bool { return bytes.Contains(line, []byte(text)) }
		if has(id) || has(`"turn_context"`) || has(`"web_search_call"`) {
			found.add(line, p.CallID)
		}
		if offset += int64(len(line)) + 1; offset <= size-transcriptTail && found.calls == 0 {
			next = bookmark{Offset: offset, Turn: found.turn, Searched: found.searched}
		}
	}
	return found, next, lines.Err()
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
