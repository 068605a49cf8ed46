package hook

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/names"
)

// The policy's names for the built-in tools of every host.
const (
	builtinPrefix = "host/"
	readTool      = builtinPrefix + "read"
	listTool      = builtinPrefix + "list"
	writeTool     = builtinPrefix + "write"
	shellTool     = builtinPrefix + "shell"
	confinedTool  = builtinPrefix + "confined"
	fetchTool     = builtinPrefix + "fetch"
	searchTool    = builtinPrefix + "search"
	taskTool      = builtinPrefix + "task"
	// otherPrefix comes before the name of a built-in tool that we do not know.
	otherPrefix = builtinPrefix + "other/"
)

// A step is one request to the engine.
type step struct {
	request engine.Request
	// response holds what is known of the result before the tool runs.
	response engine.Response
	// reachesKey says that a read may show a private key.
	reachesKey bool
	// unasked says that the result answers no call, and so meets no sink.
	unasked bool
	// session, in place of a request, is a conversation whose transcript is read.
	session string
}

// arguments are those of a built-in tool, as the policy sees them.
type arguments struct {
	Paths   []string `json:"paths,omitempty"`
	Command string   `json:"command,omitempty"`
	URL     string   `json:"url,omitempty"`
	Query   string   `json:"query,omitempty"`
	// Folder is where a command runs, and Input the host's own arguments, as text. The user
	// sees them, and a yes covers them.
	Folder string `json:"folder,omitempty"`
	Input  string `json:"input,omitempty"`
}

func newStep(tool string, a arguments) step {
	encoded, _ := json.Marshal(a, jsontext.AllowInvalidUTF8(true)) // strings always encode
	return step{request: engine.Request{Tool: tool, Arguments: encoded}}
}

// listEverything takes in what was written to any file.
func listEverything() step { return newStep(listTool, arguments{Paths: []string{"/"}}) }

// An intent is a host's tool call, translated into requests to the engine.
type intent struct {
	// reads are taken in first, and again once the tool has run.
	reads []step
	// act is what the policy may deny. A call that only reads has none.
	act step
	// lasts says that act stays open until the tool has run, as it may write a store.
	lasts bool
	// refusable says that it writes none, and stays open only until we know that the user has not refused it.
	refusable bool
	// gaps says why a command is not confined.
	gaps []string
	// warning is for the user, if the call passes.
	warning string
}

// A refusal stops a call, whatever the policy or the user would say.
type refusal string

func (r refusal) Error() string { return string(r) }

func (c *conversation) intent(ctx context.Context) (intent, error) {
	in, err := c.toolIntent(ctx)
	if c.event.Call.Action == host.Shell {
		in.reads = append(in.reads, c.foreignNames(ctx, []string{c.event.Workspace, host.Resolve(c.event.Cwd)})...)
	}
	return in, err
}

func (c *conversation) toolIntent(ctx context.Context) (intent, error) {
	switch call := &c.event.Call; call.Action {
	case host.Read, host.List, host.Write:
		return c.fileIntent(ctx, call)
	case host.Task:
		return c.taskIntent(ctx)
	case host.Shell:
		return c.commandIntent(ctx, call)
	case host.Fetch, host.WebSearch:
		act := newStep(searchTool, arguments{Query: call.Subject})
		if call.Action == host.Fetch {
			act = newStep(fetchTool, arguments{URL: call.Subject, Input: canonical(call.Input)})
		}
		act.response.Peer = call.Subject
		return intent{act: act, refusable: true}, nil
	default:
		request := engine.Request{Tool: toolName(call), Arguments: []byte(canonical(call.Input))}
		return intent{act: step{request: request}, lasts: true}, nil
	}
}

// toolName returns the policy's name for a tool that is not one of ours.
func toolName(call *host.Call) string {
	name := call.Server + "/" + call.Name
	if call.Server == "" {
		name = otherPrefix + call.Name
	} else if strings.HasPrefix(name, builtinPrefix) {
		name = "mcp:" + name // a server must not pass for the built-in tools
	}
	if names.CheckTool(name) != nil {
		return otherPrefix + digest(name)
	}
	return name
}

func (c *conversation) before(ctx context.Context) ([]byte, error) {
	output, err := c.decide(ctx)
	if refused, ok := errors.AsType[refusal](err); ok {
		if c.trail != nil {
			slog.New(c.trail.Handler()).WarnContext(ctx, "refusal", "session", c.session.Name(), "why", refused.Error())
		}
		return c.host.Deny(c.event, "labelseal: "+refused.Error()+". The call was not made.")
	}
	denial, denied := errors.AsType[*engine.Denial](err)
	if denied && isFault(denial) {
		return nil, errors.New(denial.Explain())
	} else if denied {
		return c.host.Deny(c.event, "labelseal: "+denial.Error()+". The call was not made, "+
			`and repeating it will not help. Tell the user, who can run "envelope-tool explain `+denial.ID+`".`)
	}
	return output, err
}

func isFault(denial *engine.Denial) bool {
	return denial.Reason == engine.StoreFailed || denial.Reason == engine.Canceled
}

func (c *conversation) decide(ctx context.Context) (output []byte, err error) {
	if c.goesToGateway() {
		return nil, c.leaveHandoff(ctx)
	}
	in, err := c.intent(ctx) // it may search the disk, so it comes before other hooks wait for the batch
	if err != nil {
		return nil, err
	}
	err = c.database.Batch(ctx, func(ctx context.Context) (err error) {
		output, err = c.judge(ctx, in)
		return err
	})
	if output == nil && err == nil {
		return c.host.Tell(c.event, "", in.warning)
	}
	return output, err
}

func (c *conversation) judge(ctx context.Context, in intent) ([]byte, error) {
	if err := c.adoptIfUnknown(ctx); err != nil {
		return nil, err
	}
	// An unconfined command's result brings the labels of all files. Taken in now, a tainted file in another
	// project would make us ask.
	reads := in.reads
	if len(in.gaps) != 0 {
		reads = slices.DeleteFunc(reads, func(read step) bool { return read.request.Tool == listTool })
	}
	if err := c.takeIn(ctx, reads...); err != nil || in.act.request.Tool == "" {
		return nil, err
	}
	if err := c.passOverSecretsBelow(ctx, in.act); err != nil {
		return nil, err
	}
	call, output, err := c.egress(ctx, in)
	if call == nil {
		return output, err
	}
	if !in.lasts && !in.refusable {
		return output, finish(ctx, call, in.act.response)
	}
	return output, c.keepOpen(ctx, call, in)
}

// adoptIfUnknown gives a session to a conversation that we did not see begin. Its context is TOP
// either way, but with a session other processes can finish its calls and answer its questions.
func (c *conversation) adoptIfUnknown(ctx context.Context) error {
	name := c.session.Name()
	if _, err := c.engine.Describe(ctx, name); !errors.Is(err, engine.UnknownSession) {
		return nil // any other error will stop the call
	}
	if _, err := c.session.Fork(ctx, name); err != nil && !errors.Is(err, engine.ErrSessionExists) {
		return err
	}
	c.session = c.engine.Session(name)
	return nil
}

// after takes in the labels of files that others wrote while the tool ran.
func (c *conversation) after(ctx context.Context) error {
	if c.event.Call.Server != "" {
		_ = c.forgetSurvey(ctx) // what follows reports a fault of the database
	}
	if c.goesToGateway() {
		return c.checkHandoff(ctx)
	}
	in, err := c.intent(ctx)
	if err != nil {
		return err
	}
	var outcome error
	failure := c.database.Batch(ctx, func(ctx context.Context) error {
		outcome = c.conclude(ctx, in)
		return nil
	})
	if failure == nil {
		return outcome
	}
	// The model has the result anyway, so record what we can, one write at a time.
	// That needs a new engine: the old one would take the batch's writes for lost.
	if c.engine, err = engine.New(c.config); err != nil {
		return errors.Join(failure, err)
	}
	c.session = c.engine.Session(c.session.Name())
	return c.conclude(ctx, in)
}

func (c *conversation) conclude(ctx context.Context, in intent) error {
	if err := c.takeIn(ctx, in.reads...); err != nil || !in.lasts && !in.refusable {
		return err
	}
	return c.closeCall(ctx, in.act.response)
}

func (c *conversation) takeIn(ctx context.Context, reads ...step) error {
	for _, read := range reads {
		if err := c.takeInOne(ctx, read); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversation) takeInOne(ctx context.Context, read step) error {
	if read.session != "" {
		return c.takeInTranscript(ctx, read.session)
	} else if read.unasked {
		_, err := c.session.IngestSeen(ctx, read.request.Tool, read.response)
		return err
	}
	call, err := c.session.Egress(ctx, read.request)
	if err != nil {
		return err
	}
	return finish(ctx, call, read.response)
}

// finish takes in a result by its label alone. The host carries the content.
func finish(ctx context.Context, call *engine.Call, response engine.Response) error {
	_, err := call.RunSeen(ctx, func(context.Context, engine.Attempt) (engine.Response, error) { return response, nil })
	return err
}

// callKey is the same before a tool and after it.
func (c *conversation) callKey() string {
	if call := &c.event.Call; call.ID != "" {
		return digest(call.ID)
	}
	return digest(c.event.Call.Name, canonical(c.event.Call.Input))
}

// canonical returns one text for all spellings of some arguments, whether a hook or a server sees them.
func canonical(input []byte) string {
	var members map[string]jsontext.Value
	if len(input) != 0 && json.Unmarshal(input, &members) != nil {
		return string(input)
	}
	delete(members, hostfacts.GeminiOrderArgument)
	encoded, _ := json.Marshal(members) // they have just been decoded
	text := jsontext.Value(encoded)
	_ = text.Canonicalize(jsontext.CanonicalizeRawInts(false))
	return string(text)
}
