package eino

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
	"github.com/eino-contrib/jsonschema"
	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
)

func isEnhanced(t tool.BaseTool) bool {
	switch t.(type) {
	case tool.EnhancedInvokableTool, tool.EnhancedStreamableTool:
		return true
	}
	return false
}

// adopt wraps one of the agent's tools as a [guard.Tool].
func adopt(t tool.BaseTool, info *schema.ToolInfo) (guard.Tool, error) {
	switch t.(type) {
	case tool.InvokableTool, tool.StreamableTool, tool.EnhancedInvokableTool, tool.EnhancedStreamableTool:
	default:
		return guard.Tool{}, fmt.Errorf("%w: %q is a %T, which is none of the four kinds", ErrUnguarded, info.Name, t)
	}
	if strings.Contains(info.Name, "/") {
		return guard.Tool{}, fmt.Errorf(`%w: name it with "__" for each "/" in %q`, ErrUnguarded, info.Name)
	}
	return guard.Tool{Name: guard.PolicyName(info.Name), Description: info.Desc, Run: sendThroughEino}, nil
}

// A sender calls a tool through Eino, and returns its whole result.
type sender func(ctx context.Context, arguments string) (engine.Response, error)

// A sending carries, in a context, the function that makes a call. Eino supplies that only when the
// call arrives, which may be after its turn was checked.
type sending struct {
	send sender
	// interrupt is set if the tool interrupted the run.
	interrupt error
}

type sendingKey struct{}

func sendThroughEino(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
	s, _ := ctx.Value(sendingKey{}).(*sending)
	if s == nil || attempt.Envelope != nil {
		return engine.Response{}, errors.New("an Eino tool cannot be sent this call")
	}
	if len(attempt.Inputs) != 0 {
		// If the tool is an agent, its model would read what the conversation has not.
		ctx = WithConversation(ctx, nil)
	}
	response, err := s.send(ctx, string(attempt.Arguments))
	if _, interrupted := compose.IsInterruptRerunError(err); interrupted {
		s.interrupt = err
		return engine.Response{}, err
	}
	if err != nil {
		return guard.Failure(err), nil
	}
	return response, nil
}

// standIn returns a tool that lets Eino offer one of the guard's, which the guard
// answers itself.
func standIn(definition guard.Definition, enhanced bool) (tool.BaseTool, error) {
	parameters := &jsonschema.Schema{Type: "object"}
	if len(definition.Schema) != 0 {
		if err := json.Unmarshal(definition.Schema, parameters); err != nil {
			return nil, fmt.Errorf("the schema of %s: %w", definition.Name, err)
		}
	}
	info := offered{&schema.ToolInfo{
		Name: definition.Name, Desc: definition.Description, ParamsOneOf: schema.NewParamsOneOfByJSONSchema(parameters),
	}}
	if enhanced {
		return enhancedStandIn{info}, nil
	}
	return plainStandIn{info}, nil
}

type (
	offered         struct{ info *schema.ToolInfo }
	plainStandIn    struct{ offered }
	enhancedStandIn struct{ offered }
)

func (o offered) Info(context.Context) (*schema.ToolInfo, error) { return o.info, nil }

func (plainStandIn) InvokableRun(context.Context, string, ...tool.Option) (string, error) {
	return "", ErrUnguarded
}

func (enhancedStandIn) InvokableRun(context.Context, *schema.ToolArgument, ...tool.Option) (*schema.ToolResult, error) {
	return nil, ErrUnguarded
}
