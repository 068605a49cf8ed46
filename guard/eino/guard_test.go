package eino_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/guard/eino"
)

func TestCallsOfOneTurnAreJudgedTogether(t *testing.T) {
	for _, sequential := range []bool{false, true} {
		r := newRig(t, calls("web__fetch", "{}", "act__send", "{}", "act__send", "{}"), calls("act__send", "{}"))
		r.agent.ToolsConfig.ExecuteSequentially = sequential
		r.waits(0, r.run())
		r.wantRan("web__fetch{}", "act__send{}", "act__send{}")
	}
}

func TestARunForAnotherUserEndsBeforeTheModel(t *testing.T) {
	r := newRig(t, calls("act__send", "{}"))
	alice := engine.User{Name: "alice"}
	hers := eino.WithConversation(t.Context(), must(r.guard.Start(t.Context(), "hers", engine.ForUser(alice))))
	r.ctx = engine.WithCaller(hers, engine.User{Name: "bob"})
	if ended := r.run(); !errors.Is(ended.err, engine.ErrOtherUser) {
		t.Errorf("got %v", ended.err)
	}
	r.ctx = engine.WithCaller(hers, alice)
	r.waits(0, r.run())
	r.wantRan("act__send{}")
}

func TestPlannedCallPassesOnce(t *testing.T) {
	const send = `{"body":"A summary.","to":"ann"}`
	const plan = `{"calls":[{"tool":"act__send","arguments":{"to":"ann"},"open":["body"]}]}`
	r := newRig(t,
		calls(guard.PlanTool, plan, "web__fetch", "{}"),
		calls("act__send", `{"to":"eve"}`, "act__send", send), calls("act__send", send))
	r.waits(0, r.run())
	r.wantRan("web__fetch{}", "act__send"+send)

	described := func(name string) *schema.ToolInfo {
		all := r.model.offered
		return all[slices.IndexFunc(all, func(i *schema.ToolInfo) bool { return i.Name == name })]
	}
	text := described("web__fetch").Desc
	if !strings.HasPrefix(text, "A tool.") || strings.Count(text, "[untrusted]") != 1 {
		t.Errorf("the description is %q", text)
	}
	if required := must(described(guard.PlanTool).ToJSONSchema()).Required; !slices.Equal(required, []string{"calls"}) {
		t.Errorf("the plan tool requires %q", required)
	}
}

func TestConfigsToolsAreOffered(t *testing.T) {
	r := newRig(t, calls("web__own", "{}"), calls("act__send", "{}"))
	own := guard.Func("web/own", "", func(context.Context, struct{}) (string, error) { return page, nil })
	r.configure(guard.Config{Tools: []guard.Tool{own}})
	r.waits(0, r.run())
	if r.wantRan(); r.model.results()[0] != page {
		t.Errorf("the model was told %q", r.model.results())
	}
}

// adding is a handler that gives the agent a tool.
type adding struct {
	adk.BaseChatModelAgentMiddleware
	tool tool.BaseTool
}

func (a *adding) BeforeAgent(
	ctx context.Context, agent *adk.ChatModelAgentContext,
) (context.Context, *adk.ChatModelAgentContext, error) {
	agent.Tools = append(agent.Tools, a.tool)
	return ctx, agent, nil
}

func TestWhatCannotBeGuardedEndsTheRun(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"a kind that is not known": func(r *rig) {
			r.agent.Handlers = []adk.ChatModelAgentMiddleware{&adding{tool: named("extra")}, r.guard}
		},
		"a tool that a later handler adds": func(r *rig) {
			r.agent.Handlers = append(r.agent.Handlers, &adding{tool: r.recording("extra", page)})
		},
		"a handler of unknown tools": func(r *rig) {
			r.agent.ToolsConfig.UnknownToolsHandler = func(context.Context, string, string) (string, error) {
				r.Error("the handler ran")
				return page, nil
			}
		},
		"an alias": func(r *rig) {
			alias := compose.ToolAliasConfig{NameAliases: []string{"extra"}}
			r.agent.ToolsConfig.ToolAliases = map[string]compose.ToolAliasConfig{"act__send": alias}
		},
		"two tools of one name": func(r *rig) { r.add(r.recording("extra", ""), r.recording("extra", "")) },
		"a name of the guard's": func(r *rig) { r.add(r.recording("extra", ""), r.recording(guard.PlanTool, "")) },
		"a name with a slash":   func(r *rig) { r.add(r.recording("extra", ""), r.recording("web/page", "")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, calls("web__fetch", "{}", "extra", "{}"))
			if change(r); !errors.Is(r.run().err, eino.ErrUnguarded) {
				t.Errorf("the run ended with %v", r.run().err)
			}
			r.wantRan()
		})
	}
}

func TestToolThatAnEarlierHandlerAddsIsGuarded(t *testing.T) {
	r := newRig(t, calls("web__extra", "{}"), calls("act__send", "{}"))
	r.agent.Handlers = []adk.ChatModelAgentMiddleware{&adding{tool: r.recording("web__extra", page)}, r.guard}
	r.waits(0, r.run())
	r.wantRan("web__extra{}")
}

func TestRunNeedsAKnownConversation(t *testing.T) {
	r := newRig(t, calls("act__send", "{}"))
	r.ctx = t.Context()
	if err := r.run().err; !errors.Is(err, eino.ErrNoConversation) || r.model.input != nil {
		t.Errorf("the run ended with %v", err)
	}
	r.ctx = eino.WithConversation(t.Context(), r.guard.Resume("never-started"))
	r.waits(0, r.run())
	r.wantRan()
}

func TestResultFromAnotherHandlerIsTop(t *testing.T) {
	cache := compose.ToolMiddleware{Invokable: func(next compose.InvokableToolEndpoint) compose.InvokableToolEndpoint {
		return func(ctx context.Context, input *compose.ToolInput) (*compose.ToolOutput, error) {
			if input.Name == "web__fetch" {
				return &compose.ToolOutput{Result: page}, nil
			}
			return next(ctx, input)
		}
	}}
	for _, direct := range []bool{false, true} {
		r := newRig(t, calls("web__fetch", "{}"), calls("act__send", "{}"))
		r.agent.ToolsConfig.ToolCallMiddlewares = []compose.ToolMiddleware{cache}
		if direct {
			r.agent.ToolsConfig.ReturnDirectly = map[string]bool{"web__fetch": true}
			r.waits(0, r.run())
			r.model.turns = r.model.turns[1:]
		}
		r.waits(0, r.run())
		r.wantRan()
	}

	r := newRig(t, calls("inbox", "{}"), calls("web__fetch", "{}", "act__ask", "{}"), calls("act__ask", "{}"))
	r.agent.ToolsConfig.ToolCallMiddlewares = []compose.ToolMiddleware{cache}
	e := r.waits(1, r.resume(r.waits(1, r.run()).answer(eino.No)))
	if !strings.Contains(e.waiting[0].Text, "web/fetch") {
		t.Errorf("after an interrupt, it asks %q", e.waiting[0].Text)
	}
}

func TestRewrittenArgumentsAreTheOnesChecked(t *testing.T) {
	r := newRig(t, calls("web__held", "{}"), calls("act__send", `{"text":"REF"}`, "act__send", `{"body":"REF","n":1}`))
	r.add(r.recording("web__held", page))
	swap := strings.NewReplacer("text", "body", "body", "text")
	r.agent.ToolsConfig.ToolArgumentsHandler = func(_ context.Context, _, arguments string) (string, error) {
		return swap.Replace(arguments), nil
	}
	r.waits(0, r.run())
	r.wantRan("web__held{}", `act__send{"body":"`+page+`"}`)
}

// helper adds a second guarded agent as a tool.
func (r *rig) helper(turns ...[]schema.FunctionCall) *scripted {
	config, model := r.agent, script(turns...)
	config.Name, config.Model = "act__helper", model
	r.add(adk.NewAgentTool(r.ctx, must(adk.NewChatModelAgent(r.ctx, &config))))
	return model
}

func TestAgentAsAToolSharesTheConversation(t *testing.T) {
	r := newRig(t, calls("act__helper", `{"request":"Look it up."}`), calls("act__send", "{}"))
	r.helper(calls("web__fetch", "{}"), calls("act__ask", "{}"))
	e := r.waits(1, r.run())
	r.waits(0, r.resume(e.answer(eino.No)))
	r.wantRan("web__fetch{}")
}

func TestAgentAsAToolIsNotGivenUnreadContent(t *testing.T) {
	r := newRig(t, calls("web__held", "{}"), calls("act__helper", `{"request":"REF"}`))
	r.add(r.recording("web__held", page))
	inner := r.helper(calls("act__send", "{}"))
	r.waits(0, r.run())
	if r.wantRan("web__held{}"); inner.input != nil {
		t.Errorf("its model read %v", inner.input)
	}
}

func TestNoticeIsOnlyForTheModel(t *testing.T) {
	for _, direct := range []bool{false, true} {
		r := newRig(t, calls("web__fetch", "{}"))
		r.agent.ToolsConfig.ReturnDirectly = map[string]bool{}
		if direct {
			r.agent.ToolsConfig.ReturnDirectly["web__fetch"] = true
		}
		if shown := r.waits(0, r.run()).shown; strings.Contains(shown, "act__send") == direct {
			t.Errorf("with direct %t, the run gave %q", direct, shown)
		}
	}
}
