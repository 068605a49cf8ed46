package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/pointer"
)

// The names of the guard's own tools.
const (
	ownPrefix   = "labelseal__"
	ReadTool    = ownPrefix + "read"
	PlanTool    = ownPrefix + "plan"
	HoldTool    = ownPrefix + "hold"
	ConsultTool = ownPrefix + "consult"
)

// maxListed bounds the calls, tools or values that one of our own tools is given.
const maxListed = 64

var errBadArguments = errors.New("the arguments do not fit this tool's schema")

// An Advisor tells a model what the policy means for its tools, and serves
// [ReadTool], [PlanTool] and [HoldTool]. A [Guard] has one, and so has the MCP gateway.
type Advisor struct {
	Engine *engine.Engine
	// PolicyName returns the policy's name for a tool that the model names.
	PolicyName func(name string) (tool string, found bool)
}

// MayHold reports whether a call of a tool, given by its name in the policy, can
// return a reference in place of its result.
func (a Advisor) MayHold(tool string) bool {
	outlook, offers := a.Engine.Outlook(tool), a.offers()
	return outlook.Held || outlook.Sifted || outlook.Inherits && offers.read || outlook.Taints && offers.hold
}

// Serve answers a call of one of the advisor's tools. For any other, the reply's
// error is [ErrUnknownTool].
func (a Advisor) Serve(ctx context.Context, session *engine.Session, call Call) Reply {
	switch call.Name {
	case ReadTool:
		return a.read(ctx, session, call.Arguments)
	case PlanTool:
		return a.plan(ctx, session, call.Arguments)
	case HoldTool:
		return a.hold(ctx, session, call.Arguments)
	}
	return refused(ErrUnknownTool)
}

// A reference is an argument that names a held value: as an id, or in either form.
type reference string

func (r *reference) UnmarshalJSON(data []byte) error {
	if text, isString := pointer.Text(data); isString {
		*r = reference(strings.TrimPrefix(text, engine.ReferencePrefix))
		return nil
	}
	var value engine.Value
	err := json.Unmarshal(data, &value)
	*r = reference(value.ID)
	return err
}

func (a Advisor) read(ctx context.Context, session *engine.Session, arguments []byte) Reply {
	var given struct {
		ID reference `json:"id"`
	}
	if json.Unmarshal(arguments, &given) != nil || given.ID == "" {
		return refused(errBadArguments)
	}
	content, err := session.Read(ctx, string(given.ID))
	if err != nil {
		return refused(err)
	}
	return Reply{Text: textOf(content.Parts), Parts: content.Parts}.with(a.Notice(nil, content))
}

func (a Advisor) hold(ctx context.Context, session *engine.Session, arguments []byte) Reply {
	var given struct {
		Tools []string `json:"tools"`
	}
	if json.Unmarshal(arguments, &given) != nil || len(given.Tools) == 0 || len(given.Tools) > maxListed {
		return refused(errBadArguments)
	}
	var tools []string
	for _, name := range given.Tools {
		tool, found := a.PolicyName(name)
		if !found {
			return refused(ErrUnknownTool)
		}
		if !a.MayHold(tool) {
			return Reply{
				Text:   voice + "nothing was changed: only a tool that is marked [untrusted] can be held.",
				Failed: true,
			}
		}
		tools = append(tools, tool)
	}
	if err := session.HoldResults(ctx, tools...); err != nil {
		return refused(err)
	}
	return Reply{Text: voice + "untrusted results of these tools are now held."}
}

type plannedCall struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Open      []string       `json:"open"`
	Links     []string       `json:"links"`
}

// plan keeps each call that it can, and says which. A choice is kept whole, or not at all.
func (a Advisor) plan(ctx context.Context, session *engine.Session, arguments []byte) (reply Reply) {
	var given struct {
		Calls  []plannedCall `json:"calls"`
		Choose *int          `json:"choose"`
	}
	err := json.Unmarshal(arguments, &given, json.RejectUnknownMembers(true))
	if err != nil || len(given.Calls) == 0 || len(given.Calls) > maxListed {
		return refused(errBadArguments)
	}
	if given.Choose != nil {
		if err := a.planChoice(ctx, session, *given.Choose, given.Calls...); err != nil {
			return Reply{Text: voice + "nothing is planned: " + whyNotPlanned(err), Failed: true, Err: err}
		}
		return Reply{Text: fmt.Sprintf("%sthe calls are planned, and none has been made. Only %d of them can be.",
			voice, *given.Choose)}
	}
	lines := make([]string, len(given.Calls))
	for i, call := range given.Calls {
		text := "is planned, and has not been made."
		if err := a.planChoice(ctx, session, 1, call); err != nil {
			text, reply.Failed, reply.Err = "is not planned: "+whyNotPlanned(err), true, cmp.Or(reply.Err, err)
		}
		lines[i] = fmt.Sprintf("%scall %d %s", voice, i+1, text)
	}
	if reply.Failed && len(lines) > 1 { // a host shows the whole reply as an error
		lines = slices.Insert(lines, 0, voice+"not every call could be planned. Those that were still stand.")
	}
	reply.Text = strings.Join(lines, "\n")
	return reply
}

func (a Advisor) planChoice(ctx context.Context, session *engine.Session, choose int, calls ...plannedCall) error {
	planned := make([]engine.PlannedCall, len(calls))
	for i, call := range calls {
		tool, found := a.PolicyName(call.Tool)
		if !found {
			return ErrUnknownTool
		}
		if call.Arguments.Kind() == 'n' {
			call.Arguments = nil
		}
		planned[i] = engine.PlannedCall{Tool: tool, Arguments: call.Arguments, Open: call.Open, Links: call.Links}
	}
	return session.PlanChoice(ctx, choose, planned...)
}

func whyNotPlanned(err error) string {
	if errors.Is(err, engine.ErrDenied) || errors.Is(err, engine.ErrNotPlannable) {
		return err.Error() + "."
	}
	return strings.TrimPrefix(ExplainError(err), voice)
}
