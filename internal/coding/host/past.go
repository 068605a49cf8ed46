package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
)

// A Past conversation is one that a transcript holds, with its subagents.
type Past struct {
	ID, Workspace string
	Steps         []Step
}

// A Step is a prompt or, if it has a Tool, a call.
type Step struct {
	Time       time.Time
	Cwd, Agent string
	Prompt     string
	// Tool is the name that the host's hooks give it. Server is set where that name does not show the server.
	ID, Server, Tool string
	Input            jsontext.Value
	// Unhooked says that no hook could have stopped it.
	Unhooked bool
}

// An archive says where a host keeps its transcripts, and how to read them.
type archive struct {
	// globs are relative to the host's folder.
	globs []string
	// add takes in one line of a file. It must ignore what it does not know.
	add func(p *Past, file string, line []byte)
}

var archives = map[*Host]archive{
	claude: {[]string{"projects/*/*.jsonl", "projects/*/*/subagents/*.jsonl"}, addClaudeLine},
	codex:  {[]string{"sessions/*/*/*/*.jsonl", "archived_sessions/*.jsonl"}, addCodexLine},
	gemini: {[]string{"tmp/*/chats/*.jsonl", "tmp/*/chats/*/*.jsonl"}, addGeminiLine},
}

// Past reads the transcripts that were written to since some time. It returns the conversations that made a call,
// the oldest first. Unread has an error for each file that it had to leave out.
func (h *Host) Past(site Site, since time.Time) (all []Past, unread []error) {
	byID := map[string]*Past{}
	for _, glob := range archives[h].globs {
		names, _ := fs.Glob(os.DirFS(h.Folder(site)), glob) // the globs are well formed
		for _, name := range names {
			file := filepath.Join(h.Folder(site), name)
			one, err := archives[h].read(file, since)
			if err != nil {
				unread = append(unread, fmt.Errorf("%s: %w", file, err))
			} else if known := byID[one.ID]; known != nil {
				known.Steps = append(known.Steps, one.Steps...)
			} else if one.Steps != nil {
				byID[one.ID] = &one
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		slices.SortStableFunc(byID[id].Steps, func(a, b Step) int { return a.Time.Compare(b.Time) })
		all = append(all, *byID[id])
	}
	slices.SortStableFunc(all, func(a, b Past) int { return a.Steps[0].Time.Compare(b.Steps[0].Time) })
	// A transcript may hold a call again: as its status changes, or in a fork's copy of the history.
	seen := map[string]bool{}
	for i := range all {
		all[i].Steps = slices.DeleteFunc(all[i].Steps, func(step Step) bool {
			again := seen[step.ID]
			seen[step.ID] = step.ID != ""
			return again
		})
	}
	return slices.DeleteFunc(all, func(p Past) bool { return p.Calls() == 0 }), unread
}

// Calls counts the steps that are calls.
func (p Past) Calls() (calls int) {
	for _, step := range p.Steps {
		if step.Tool != "" {
			calls++
		}
	}
	return calls
}

func (a archive) read(path string, since time.Time) (p Past, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.ModTime().Before(since) {
		return p, err
	}
	file, err := os.Open(path)
	if err != nil {
		return p, err
	}
	defer file.Close()
	err = eachLine(io.NewSectionReader(file, 0, info.Size()), 0, func(line []byte, _ int64) { a.add(&p, path, line) })
	if err == nil && (p.ID == "" || p.Steps != nil && !filepath.IsAbs(p.Workspace)) {
		err = errors.New("it is in no format that we know")
	}
	return p, err
}

// textOf returns the text of a message, which is a string or a list of parts.
func textOf(content jsontext.Value) (text string) {
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(content, &text, lenient) != nil && json.Unmarshal(content, &parts, lenient) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}

func addClaudeLine(p *Past, _ string, line []byte) {
	var record struct {
		Type    string    `json:"type"`
		Session string    `json:"sessionId"`
		Agent   string    `json:"agentId"`
		Cwd     string    `json:"cwd"`
		Time    time.Time `json:"timestamp"`
		// The host wrote such a message itself.
		Meta    bool `json:"isMeta"`
		Summary bool `json:"isCompactSummary"`
		Message struct {
			Content jsontext.Value `json:"content"`
		} `json:"message"`
	}
	if json.Unmarshal(line, &record, lenient) != nil {
		return
	}
	p.ID, p.Workspace = cmp.Or(record.Session, p.ID), cmp.Or(p.Workspace, record.Cwd)
	step := Step{Time: record.Time, Cwd: record.Cwd, Agent: record.Agent}
	if record.Type == "user" && record.Agent == "" && !record.Meta && !record.Summary {
		if step.Prompt = textOf(record.Message.Content); step.Prompt != "" {
			p.Steps = append(p.Steps, step)
		}
	}
	var parts []struct {
		Type  string         `json:"type"`
		ID    string         `json:"id"`
		Name  string         `json:"name"`
		Input jsontext.Value `json:"input"`
	}
	if record.Type != "assistant" || json.Unmarshal(record.Message.Content, &parts, lenient) != nil {
		return
	}
	for _, part := range parts {
		if step.ID, step.Tool, step.Input = part.ID, part.Name, part.Input; part.Type == "tool_use" {
			p.Steps = append(p.Steps, step)
		}
	}
}

// codexSearch is our name for Codex's web search, which has none in its hooks.
const codexSearch = "web_search"

// addCodexLine reads what Codex did, and not what its model said, which may be a script.
func addCodexLine(p *Past, _ string, line []byte) {
	var record struct {
		Type    string    `json:"type"`
		Time    time.Time `json:"timestamp"`
		Payload struct {
			Type    string `json:"type"`
			Session string `json:"session_id"`
			Thread  string `json:"thread_id"`
			Cwd     string `json:"cwd"`
			Item    struct {
				Type      string                    `json:"type"`
				ID        string                    `json:"id"`
				Content   jsontext.Value            `json:"content"`
				Command   []string                  `json:"command"`
				Changes   map[string]jsontext.Value `json:"changes"`
				Server    string                    `json:"server"`
				Tool      string                    `json:"tool"`
				Arguments jsontext.Value            `json:"arguments"`
				Query     string                    `json:"query"`
			} `json:"item"`
		} `json:"payload"`
	}
	if json.Unmarshal(line, &record, lenient) != nil {
		return
	} else if record.Type == "session_meta" && p.ID == "" {
		p.ID, p.Workspace = record.Payload.Session, record.Payload.Cwd
	}
	item := &record.Payload.Item
	step := Step{Time: record.Time, ID: item.ID}
	switch {
	case record.Payload.Type != "item_completed":
		return
	case item.Type == "UserMessage" && record.Payload.Thread == p.ID:
		step.Prompt = textOf(item.Content)
	case item.Type == "CommandExecution" && len(item.Command) != 0:
		step.Tool, step.Input = "Bash", inputOf("command", item.Command[len(item.Command)-1])
	case item.Type == "FileChange":
		patch := "*** Update File: " + strings.Join(slices.Sorted(maps.Keys(item.Changes)), "\n*** Update File: ")
		step.Tool, step.Input = "apply_patch", inputOf("command", patch)
	case item.Type == "McpToolCall":
		step.Tool, step.Input = strings.ReplaceAll("mcp__"+item.Server+"__"+item.Tool, "-", "_"), item.Arguments
	case item.Type == "WebSearch":
		step.Tool, step.Input, step.Unhooked = codexSearch, inputOf("query", item.Query), true
	default:
		return
	}
	p.Steps = append(p.Steps, step)
}

func inputOf(argument, text string) jsontext.Value {
	input, _ := json.Marshal(map[string]string{argument: text}, lenient) // strings always encode
	return input
}

func addGeminiLine(p *Past, file string, line []byte) {
	var record struct {
		Session string         `json:"sessionId"`
		Kind    string         `json:"kind"`
		ID      string         `json:"id"`
		Type    string         `json:"type"`
		Time    time.Time      `json:"timestamp"`
		Content jsontext.Value `json:"content"`
		Calls   []struct {
			ID    string         `json:"id"`
			Name  string         `json:"name"`
			Title string         `json:"displayName"`
			Input jsontext.Value `json:"args"`
		} `json:"toolCalls"`
	}
	if json.Unmarshal(line, &record, lenient) != nil {
		return
	}
	// A subagent's file lies in a folder that has its parent's id.
	project, parent, _ := strings.Cut(filepath.Dir(file)+"/", "/chats/")
	if record.Session != "" && p.ID == "" {
		root, _ := readSettings(project + "/.project_root") // the caller reports that there is none
		p.ID, p.Workspace = cmp.Or(strings.TrimSuffix(parent, "/"), record.Session), strings.TrimSpace(string(root))
	}
	text := textOf(record.Content)
	if record.Type == "user" && parent == "" && text != "" && !strings.HasPrefix(text, "<session_context>") {
		p.Steps = append(p.Steps, Step{Time: record.Time, Prompt: text})
	}
	for _, call := range record.Calls {
		step := Step{Time: record.Time, ID: call.ID, Tool: call.Name, Input: call.Input}
		if title, found := strings.CutSuffix(call.Title, " MCP Server)"); found {
			step.Tool, step.Server, _ = strings.Cut(title, " (")
		}
		p.Steps = append(p.Steps, step)
	}
}

// leaving is the argument with which a replayed command asks to leave the sandbox. It is Claude Code's own.
const leaving = "dangerouslyDisableSandbox"

// Outside returns a command's step as it would be repeated outside the sandbox.
func (s Step) Outside() Step {
	var arguments map[string]jsontext.Value
	if json.Unmarshal(s.Input, &arguments, lenient) == nil && arguments != nil {
		arguments[leaving] = jsontext.Value("true")
		s.Input, _ = json.Marshal(arguments, lenient) // they have just been decoded
	}
	s.ID += "-outside"
	return s
}

// Replayed returns the host for the events of [Host.Payload]. It can always ask, so that a replay can go on as if
// the user had said yes. Codex's evidence of a sandbox lies in a live transcript, so there its settings stand in.
func (h *Host) Replayed() *Host {
	replayed := *h
	if replayed.asks = true; h != codex {
		return &replayed
	}
	replayed.tools = maps.Clone(h.tools)
	replayed.tools[codexSearch] = builtin{action: WebSearch, argument: "query"}
	replayed.running = func(_ context.Context, _ *Host, site Site, event *Event, _ store.Store) Sandbox {
		if event.Call.has(leaving) {
			return noSandbox("the command asks to leave or widen the sandbox")
		}
		return h.configured(h, site, event.Workspace)
	}
	return &replayed
}

// Payload returns what the host would send to a hook, for one kind of event of a step.
func (h *Host) Payload(kind Kind, conversation string, s Step) ([]byte, error) {
	p := payload{
		Event:   h.events[slices.IndexFunc(h.events, func(e hookEvent) bool { return e.kind == kind })].name,
		Session: conversation, Agent: s.Agent, Cwd: s.Cwd, Prompt: s.Prompt, Tool: s.Tool, CallID: s.ID,
		Input: jsontext.Value("{}"),
	}
	if kind == Start {
		p.Source = "startup"
	}
	if s.Input.Kind() == '{' {
		p.Input = s.Input
	}
	if s.Server != "" {
		p.Context.Server, p.Context.Tool = s.Server, s.Tool
	}
	return json.Marshal(p, lenient)
}

// Objection returns the reason in a hook's output, if that asks about a call or refuses it.
func Objection(output []byte) (reason string, refused bool) {
	var a answer
	if json.Unmarshal(output, &a, lenient) != nil {
		return "", false
	} else if a.Specific != nil && a.Specific.Decision != "" {
		a.Decision, a.Reason = a.Specific.Decision, a.Specific.Reason
	}
	if a.Decision != "ask" && a.Decision != "deny" {
		return "", false
	}
	return a.Reason, a.Decision == "deny"
}

// Withholds reports whether the host's own rules refuse a read of a file, before any hook runs.
func (h *Host) Withholds(site Site, workspace, path string) bool {
	return slices.ContainsFunc(h.configured(h, site, workspace).unsearched, func(glob string) bool {
		return globCovers(glob, path)
	})
}
