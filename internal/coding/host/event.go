package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/names"
)

// A Kind is a point in a conversation at which a host runs a hook.
type Kind int

// The kinds of event.
const (
	Start Kind = iota + 1
	// Prompt is a message on its way to the model.
	Prompt
	// Loaded is an instruction file that the host has given to the model.
	Loaded
	BeforeTool
	AfterTool
	// Subagent is the start or the end of one.
	Subagent
)

// An Action is what a built-in tool does, whichever host it belongs to.
type Action int

// The actions. The zero Action is that of a server's tool, or one that we do not know.
const (
	Unknown Action = iota
	// Read shows what is in files, or in the files of folders.
	Read
	// List shows only the names of files.
	List
	Write
	Shell
	Fetch
	WebSearch
	// Task stays inside the conversation: a plan, a question, a subagent.
	Task
)

// A builtin says what a tool does, and which argument holds its subject.
type builtin struct {
	action   Action
	argument string
	// optional says that a path which is left out means the working folder.
	optional bool
}

// An Event is a hook's payload, in terms that all hosts share.
type Event struct {
	Kind Kind
	// Conversation is the host's id for it. Subagents have their parent's.
	Conversation string
	// Agent is the host's id for the subagent that the event comes from, if it gives one.
	Agent string
	// Fresh says that the model's history is empty, and Cleared that a clear emptied it.
	Fresh, Cleared bool
	// Process tells running copies of the host apart, if the host says which it is.
	Process        string
	Workspace, Cwd string
	Prompt         string
	// File is the one that was loaded.
	File string
	Call Call

	payload payload
}

// Turn returns the host's id for the user's latest prompt, if it gives one.
func (e *Event) Turn() string { return cmp.Or(e.payload.Turn, e.payload.PromptID) }

// A Call is a use of a tool.
type Call struct {
	Action Action
	// Name is the tool's own. Server is set if the tool is a server's.
	Server, Name string
	// ID is empty if the host gives calls none.
	ID    string
	Input jsontext.Value
	// Subject is the command, URL or query. Paths are as the model wrote them.
	Subject string
	Paths   []string
	// OffersPlan says that the call ends the host's plan mode. The user may answer by taking its text to a cleared
	// conversation.
	OffersPlan bool
	// Schedules is a prompt that the host will send later, as if the user had.
	Schedules string

	arguments map[string]jsontext.Value
}

// payload has the fields that we use, of any host.
type payload struct {
	Event        string         `json:"hook_event_name"`
	Session      string         `json:"session_id"`
	Agent        string         `json:"agent_id"`
	Turn         string         `json:"turn_id"`
	PromptID     string         `json:"prompt_id"`
	Transcript   string         `json:"transcript_path"`
	Cwd          string         `json:"cwd"`
	WorkspaceCwd string         `json:"workspace_cwd"`
	Source       string         `json:"source"`
	Prompt       string         `json:"prompt"`
	File         string         `json:"file_path"`
	Tool         string         `json:"tool_name"`
	Input        jsontext.Value `json:"tool_input"`
	Response     jsontext.Value `json:"tool_response"`
	CallID       string         `json:"tool_use_id"`
	Remote       bool           `json:"tool_target_is_remote"`
	Server       struct {
		Name string `json:"name"`
	} `json:"mcp_server"`
	Context struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`
}

// lenient accepts the half of a surrogate pair that is left when a host cuts a string short.
var lenient = jsontext.AllowInvalidUTF8(true)

// Parse translates a payload.
func (h *Host) Parse(site Site, data []byte) (*Event, error) {
	var p payload
	if err := json.Unmarshal(data, &p, lenient); err != nil {
		return nil, errors.New("the payload is not the JSON that " + h.Title + " sends")
	}
	known := slices.IndexFunc(h.events, func(e hookEvent) bool { return e.name == p.Event })
	switch {
	case known < 0:
		return nil, fmt.Errorf("%s is not an event that we handle for %s", names.Quote(p.Event), h.Title)
	case p.Session == "":
		return nil, errors.New("the payload has no session_id")
	case !filepath.IsAbs(p.Cwd):
		return nil, errors.New("the payload has no absolute cwd")
	}
	event := &Event{
		Kind: h.events[known].kind, Conversation: p.Session, Fresh: p.Source == "startup" || p.Source == "clear",
		Workspace: Resolve(cmp.Or(site.Getenv(h.WorkspaceVariable), p.WorkspaceCwd, p.Cwd)), Cwd: p.Cwd,
		Cleared: p.Source == "clear", Process: site.Getenv(h.ProcessVariable), Agent: p.Agent,
		Prompt: p.Prompt, File: p.File, payload: p,
	}
	if event.Kind == BeforeTool || event.Kind == AfterTool {
		return event, h.parseCall(event)
	}
	return event, nil
}

func (h *Host) parseCall(event *Event) error {
	p, call := &event.payload, &event.Call
	*call = Call{Name: p.Tool, ID: p.CallID, Input: p.Input}
	if err := json.Unmarshal(p.Input, &call.arguments, lenient); err != nil || p.Tool == "" || call.arguments == nil {
		return errors.New("the payload has no tool_name, or its tool_input is not an object")
	}
	if server, tool := h.serverTool(h, p); server != "" {
		call.Server, call.Name = server, tool
		return nil
	}
	tool := h.tools[p.Tool]
	call.Action, call.Subject = tool.action, call.text(tool.argument)
	if tool.optional && !call.has(tool.argument) {
		call.Subject = "."
	}
	if call.Action == Read || call.Action == List || call.Action == Write {
		call.Paths, call.Subject = []string{call.Subject}, ""
	}
	if err := h.refine(event); err != nil {
		return err
	}
	if slices.Contains(call.Paths, "") {
		return fmt.Errorf("the call of %s names no path in %s", p.Tool, tool.argument)
	}
	return nil
}

// text returns an argument, or nothing if it is not a string.
func (c *Call) text(argument string) (text string) {
	_ = json.Unmarshal(c.arguments[argument], &text, lenient) // it stays empty
	return text
}

// has reports whether an argument is given, and is not empty or false.
func (c *Call) has(argument string) bool { return isSet(c.arguments[argument]) }

func isSet(value jsontext.Value) bool {
	return !slices.Contains([]string{"", "null", "false", `""`, "[]", "{}"},
		strings.Join(strings.Fields(string(value)), ""))
}

// leavesFolder matches a glob, or a list of them, that may reach outside the folder searched.
var leavesFolder = lazy.Regexp(`\.\.|(^|[{,"])[/~]`)

// widenFor makes a search cover the whole disk, if the glob in argument may leave its folder.
func (c *Call) widenFor(argument string) {
	if leavesFolder().Match(c.arguments[argument]) {
		c.Paths = []string{"/"}
	}
}

// prefixedServerTool is for a host whose payload joins the server's name and the tool's.
func prefixedServerTool(h *Host, p *payload) (server, tool string) {
	return h.SplitToolName(p.Tool, p.Server.Name)
}

// An answer is a hook's output, with the fields of every host.
type answer struct {
	Decision string    `json:"decision,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"systemMessage,omitempty"`
	Specific *specific `json:"hookSpecificOutput,omitempty"`
}

type specific struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
	Context  string `json:"additionalContext,omitempty"`
	// Input replaces the call's arguments.
	Input map[string]jsontext.Value `json:"updatedInput,omitempty"`
}

func permissionAnswer(event *Event, decision, reason string) answer {
	return answer{Specific: &specific{Event: event.payload.Event, Decision: decision, Reason: reason}}
}

// Deny returns the output that stops a call.
func (h *Host) Deny(event *Event, reason string) ([]byte, error) {
	return json.Marshal(h.answer(event, "deny", reason), lenient)
}

// Tell returns the output that gives the model a note, at a start or a prompt, and shows the user a warning.
// Either may be empty.
func (h *Host) Tell(event *Event, note, warning string) ([]byte, error) {
	if note == "" && warning == "" {
		return nil, nil
	}
	telling := answer{Message: warning, Specific: &specific{Event: event.payload.Event, Context: note}}
	return json.Marshal(telling, lenient)
}

// Ask returns the output that puts a call to the user.
func (h *Host) Ask(event *Event, reason string) ([]byte, error) {
	asking := h.answer(event, "ask", reason)
	asking.Message = reason // a host that has a reason of its own to ask shows only that
	if call := &event.Call; h == claude && call.Action == Shell && call.has("command") {
		// Its dialog for leaving the sandbox shows neither of those, but it does show the command's description.
		asking.Specific.Input = maps.Clone(call.arguments)
		asking.Specific.Input["description"], _ = json.Marshal(reason, lenient) // a string always encodes
	}
	return json.Marshal(asking, lenient)
}
