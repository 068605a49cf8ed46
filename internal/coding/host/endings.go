package host

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/lazy"
)

// A host runs no hook after a call that it has refused or interrupted. Only its transcript shows those.

// An Ending is what is known of how a call ended.
type Ending int

// The endings.
const (
	// MayRun is for a call of which we have no evidence.
	MayRun Ending = iota
	// Ended is for one that has stopped, and may have run.
	Ended
	// NeverRan is for one that the user or the host refused.
	NeverRan
)

// A Trace says where a call's ending will show. Its JSON is a stored format.
type Trace struct {
	Host       string `json:"host"`
	Call       string `json:"call"`
	Transcript string `json:"transcript"`
	// If the host gives calls no id, Call is the tool's name, and these tell the call from that tool's others.
	Input string `json:"input,omitempty"`
	Began int64  `json:"began,omitzero"`
	// Offset is where to read on. Nothing before it says how the call ended.
	Offset int64 `json:"offset,omitzero"`
	// Process is the host's, as ProcessSpace numbers them. It is set only if the command ends with that.
	Process      int    `json:"process,omitzero"`
	ProcessSpace string `json:"process_space,omitempty"`
	// Background says that the tool has answered, and its command runs on.
	Background bool `json:"background,omitzero"`
}

// Trace returns that of a call which is about to run. It reports false if nothing could show its ending.
func (h *Host) Trace(event *Event, confined bool) (Trace, bool) {
	t := Trace{Host: h.Name, Call: event.Call.ID, Transcript: event.payload.Transcript}
	if h == gemini {
		t.Call, t.Input, t.Began = event.payload.Tool, digestOf(event.Call.arguments), time.Now().UnixMilli()
	}
	if t.Call == "" || !filepath.IsAbs(t.Transcript) {
		return t, false
	}
	if h == claude && event.Agent != "" && !strings.Contains(t.Transcript, "/subagents/") {
		t.Transcript = strings.TrimSuffix(t.Transcript, ".jsonl") + "/subagents/agent-" + event.Agent + ".jsonl"
	}
	if info, err := os.Stat(t.Transcript); err == nil {
		t.Offset = info.Size()
	}
	if confined && processSpace() != "" { // Linux's sandbox ends with the host
		t.Process, _ = strconv.Atoi(event.Process) // zero is none
		t.ProcessSpace = processSpace()
	}
	return t, true
}

// ShowsRefusals reports whether the host's transcript tells a call that never ran from one that did.
func (h *Host) ShowsRefusals() bool { return h == claude }

// processSpace tells a container from its machine.
func processSpace() string {
	space, _ := os.Readlink("/proc/self/ns/pid") // only Linux has it
	return space
}

// Ending looks for evidence, in the transcript and in a prompt. It moves the trace on if that saves time.
func (t *Trace) Ending(prompt string) (ending Ending) {
	h, err := Named(t.Host)
	if err != nil {
		return MayRun
	}
	if file, err := os.Open(t.Transcript); err == nil {
		defer file.Close()
		size, _ := file.Seek(0, io.SeekEnd) // on error we read nothing
		read := t.Offset
		_ = eachLine(io.NewSectionReader(file, 0, size), min(t.Offset, size), func(line []byte, end int64) {
			if ending == MayRun && bytes.Contains(line, []byte(t.Call)) {
				ending = h.ending(t, line)
			}
			if end <= size {
				read = end
			}
		})
		if read > t.Offset+worthMarking {
			t.Offset = read
		}
	}
	if ending == MayRun && t.Background && (t.hostIsGone() || t.isLastNotice(prompt)) {
		return Ended
	}
	return ending
}

func (t *Trace) hostIsGone() bool {
	if t.Process <= 0 || t.ProcessSpace != processSpace() {
		return false
	}
	process, err := os.FindProcess(t.Process)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // it only frees a handle
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

var lastNotice = lazy.Regexp(`^<task-notification>\s*<task-id>[^<]+</task-id>` +
	`\s*<tool-use-id>([^<]+)</tool-use-id>` +
	`\s*(?:<output-file>[^<]*</output-file>\s*)?<status>(?:completed|failed|killed|stopped)</status>`)

func (t *Trace) isLastNotice(text string) bool {
	match := lastNotice().FindStringSubmatch(text)
	return match != nil && match[1] == t.Call
}

func claudeEnding(t *Trace, line []byte) Ending {
	var row struct {
		Type    string `json:"type"`
		Notice  string `json:"content"`
		Message struct {
			Content jsontext.Value `json:"content"`
		} `json:"message"`
		Refused bool           `json:"toolDenialBeforeRun"`
		Result  jsontext.Value `json:"toolUseResult"`
	}
	var blocks []struct {
		Call string `json:"tool_use_id"`
	}
	switch {
	case json.Unmarshal(line, &row, lenient) != nil: // it is still being written
	case row.Type == "queue-operation" && t.isLastNotice(row.Notice):
		return Ended
	case t.Background || row.Type != "user" || json.Unmarshal(row.Message.Content, &blocks, lenient) != nil:
	case len(blocks) == 0 || blocks[0].Call != t.Call || backgroundTask(row.Result) != "":
	case row.Refused && len(blocks) == 1:
		return NeverRan
	default:
		return Ended
	}
	return MayRun
}

// RunsOn reports whether a call that has answered has left its command running.
func (e *Event) RunsOn() bool {
	if e.Call.Action != Shell {
		return false
	}
	return e.Call.has("is_background") || backgroundTask(e.payload.Response) != ""
}

func backgroundTask(response jsontext.Value) string {
	var ids struct {
		Command string `json:"backgroundTaskId"`
		Monitor string `json:"taskId"`
	}
	_ = json.Unmarshal(response, &ids, lenient) // many a response is no object
	return ids.Command + ids.Monitor
}

// codexStopped matches the output of a command that no longer runs. That of any other may come while it does.
var codexStopped = lazy.Regexp(`^(exec_command failed|(?:(?:Chunk ID|Wall time)[^\n]*\n)+Process exited with)`)

func codexEnding(t *Trace, line []byte) Ending {
	var row struct {
		Payload struct {
			Type   string         `json:"type"`
			Call   string         `json:"call_id"`
			Output jsontext.Value `json:"output"`
		} `json:"payload"`
	}
	if json.Unmarshal(line, &row, lenient) != nil || row.Payload.Call != t.Call {
		return MayRun
	}
	var text string
	_ = json.Unmarshal(row.Payload.Output, &text, lenient) // a server's is a list
	if kind := row.Payload.Type; kind == "custom_tool_call_output" ||
		kind == "function_call_output" && codexStopped().MatchString(text) {
		return Ended
	}
	return MayRun
}

// geminiEnding goes by a call's time, since Gemini CLI writes an old call again whenever its message changes.
func geminiEnding(t *Trace, line []byte) Ending {
	var row struct {
		Calls []struct {
			Name      string                    `json:"name"`
			Arguments map[string]jsontext.Value `json:"args"`
			Status    string                    `json:"status"`
			Time      time.Time                 `json:"timestamp"`
		} `json:"toolCalls"`
	}
	_ = json.Unmarshal(line, &row, lenient) // it may still be being written
	for _, call := range row.Calls {
		if call.Name == t.Call && (call.Status == "cancelled" || call.Status == "error") && !t.Background &&
			call.Time.UnixMilli() >= t.Began && digestOf(call.Arguments) == t.Input {
			return Ended
		}
	}
	return MayRun
}

func digestOf(arguments map[string]jsontext.Value) string {
	encoded, _ := json.Marshal(arguments, lenient) // they have just been decoded
	text := jsontext.Value(encoded)
	_ = text.Canonicalize(lenient)
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}

// UserCommand returns the place in the transcript of the latest command that the user ran themselves, as with "!",
// or zero. The host shows the model its output, and runs no hook.
func (h *Host) UserCommand(ctx context.Context, event *Event, bookmarks store.Store) (place int64, err error) {
	if !filepath.IsAbs(event.payload.Transcript) {
		return 0, nil
	}
	read := func(text *io.SectionReader, mark bookmark) (bookmark, error) {
		err := eachLine(text, mark.Offset, func(line []byte, end int64) {
			if bytes.Contains(line, []byte(h.userCommand)) {
				mark.Command = end
			}
			if end <= text.Size() {
				mark.Offset = end
			}
		})
		place = mark.Command
		return mark, err
	}
	if err = readOn(ctx, event.payload.Transcript, "commands", bookmarks, read); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return place, err
}
