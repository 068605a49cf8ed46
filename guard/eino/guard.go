package eino

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/schema"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
)

// Errors that end a run, for [errors.Is].
var (
	// ErrNoConversation reports a run whose context is not from [WithConversation].
	ErrNoConversation = errors.New("labelseal: the run has no conversation; see eino.WithConversation")
	// ErrUnguarded reports a tool that would run without the guard.
	ErrUnguarded = errors.New("labelseal: the tool cannot be guarded")
)

// A Guard is a handler for an adk.ChatModelAgent. It is safe for concurrent use,
// and any number of agents can share it.
type Guard struct {
	middleware
	engine *engine.Engine
	config guard.Config
	base   *guard.Guard
}

type middleware = adk.BaseChatModelAgentMiddleware

var _ adk.ChatModelAgentMiddleware = (*Guard)(nil)

// New returns a guard. The zero config will do. Its Tools, such as sanitizers, are
// offered beside the agent's own. If it has Ask, questions go there and do not
// interrupt the run.
func New(eng *engine.Engine, config guard.Config) (*Guard, error) {
	config.Tools = slices.Clone(config.Tools)
	base, err := guard.New(eng, config)
	if err != nil {
		return nil, err
	}
	return &Guard{engine: eng, config: config, base: base}, nil
}

// Start begins a conversation whose history is empty, as [guard.Guard.Start] does.
func (g *Guard) Start(ctx context.Context, name string, options ...engine.SessionOption) (*guard.Conversation, error) {
	return g.base.Start(ctx, name, options...)
}

// Resume carries on a conversation. If the engine does not know it, its context is TOP.
func (g *Guard) Resume(name string) *guard.Conversation { return g.base.Resume(name) }

type conversationKey struct{}

// WithConversation returns the context in which to run or resume an agent. Use
// one conversation for as long as you keep the model's history.
func WithConversation(ctx context.Context, chat *guard.Conversation) context.Context {
	return context.WithValue(ctx, conversationKey{}, chat)
}

// BeforeAgent takes charge of the agent's tools, and adds the guard's own.
func (g *Guard) BeforeAgent(
	ctx context.Context, agent *adk.ChatModelAgentContext,
) (context.Context, *adk.ChatModelAgentContext, error) {
	chat, _ := ctx.Value(conversationKey{}).(*guard.Conversation)
	if chat == nil {
		return ctx, nil, ErrNoConversation
	}
	// The model is about to be given the history, which only its own user may see.
	if _, _, err := chat.Session().Life(ctx); errors.Is(err, engine.ErrOtherUser) {
		return ctx, nil, err
	}
	config := g.config
	config.Tools = slices.Clone(config.Tools)
	r := &run{descriptions: map[string]string{}, interrupts: config.Ask == nil, direct: agent.ReturnDirectly}
	r.waits = config.Wait != 0
	for _, given := range agent.Tools {
		info, err := given.Info(ctx)
		if err != nil {
			return ctx, nil, err
		}
		adopted, err := adopt(given, info)
		if err != nil {
			return ctx, nil, err
		}
		config.Tools, r.descriptions[info.Name] = append(config.Tools, adopted), info.Desc
	}
	whole, err := guard.New(g.engine, config)
	if err != nil {
		return ctx, nil, fmt.Errorf("%w: %w", ErrUnguarded, err)
	}
	r.chat = whole.Resume(chat.Session().Name())

	changed, readsMedia := *agent, slices.ContainsFunc(agent.Tools, isEnhanced)
	changed.Tools = slices.Clone(agent.Tools)
	for _, definition := range whole.Definitions() {
		if _, agents := r.descriptions[definition.Name]; !agents {
			added, err := standIn(definition, readsMedia && definition.Name == guard.ReadTool)
			if err != nil {
				return ctx, nil, err
			}
			changed.Tools = append(changed.Tools, added)
		}
		r.descriptions[definition.Name] = definition.Description
	}
	return context.WithValue(ctx, runKey{g}, r), &changed, nil
}

// runKey includes the guard, so that one guard never finds another's run.
type runKey struct{ guard *Guard }

func (g *Guard) runIn(ctx context.Context) (*run, error) {
	if r, _ := ctx.Value(runKey{g}).(*run); r != nil {
		return r, nil
	}
	return nil, ErrNoConversation
}

// BeforeModelRewriteState closes the last turn, and adds to each tool's
// description what the policy means for it.
func (g *Guard) BeforeModelRewriteState(
	ctx context.Context, state *adk.ChatModelAgentState, _ *adk.ModelContext,
) (context.Context, *adk.ChatModelAgentState, error) {
	r, err := g.runIn(ctx)
	if err != nil {
		return ctx, nil, err
	}
	changed := *state
	changed.ToolInfos, changed.DeferredToolInfos = r.described(state.ToolInfos), r.described(state.DeferredToolInfos)
	return ctx, &changed, r.closeTurn(ctx)
}

func (r *run) described(infos []*schema.ToolInfo) []*schema.ToolInfo {
	infos = slices.Clone(infos)
	for i, info := range infos {
		if description, known := r.descriptions[info.Name]; known {
			infos[i] = new(*info)
			infos[i].Desc = description
		}
	}
	return infos
}

// AfterModelRewriteState notes the calls of the model's turn.
func (g *Guard) AfterModelRewriteState(
	ctx context.Context, state *adk.ChatModelAgentState, _ *adk.ModelContext,
) (context.Context, *adk.ChatModelAgentState, error) {
	r, err := g.runIn(ctx)
	if err == nil && len(state.Messages) != 0 {
		err = r.openTurn(ctx, state.Messages[len(state.Messages)-1].ToolCalls)
	}
	return ctx, state, err
}

// AfterAgent closes the last turn, in case a tool's result ended the run.
func (g *Guard) AfterAgent(ctx context.Context, _ *adk.ChatModelAgentState) (context.Context, error) {
	r, err := g.runIn(ctx)
	if err != nil {
		return ctx, err
	}
	return ctx, r.closeTurn(ctx)
}
