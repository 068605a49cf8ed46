package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// Config describes a guard. Only Tools is required.
type Config struct {
	Tools []Tool
	// Other, if set, runs any tool that Tools does not list. It is for a runtime that
	// offers tools of its own to the model. The policy still decides on each call.
	Other engine.Tool
	// Ask puts a denial to the user, at a sink with on_deny: ask. Show the
	// question's Text, and return its Yes, or the zero Consent for no. Without
	// Ask, such a call is denied.
	Ask func(context.Context, *engine.Question) engine.Consent
	// Wait is how long a call may wait for an approver, at a sink with on_deny: review. It is then
	// made, or its reply says that it was refused or still waits. By default it does not wait.
	Wait time.Duration
	// Reader, if set, lets the model consult a second model about held values.
	Reader Reader
}

// A Guard is a set of tools behind one engine. It is safe for concurrent use.
type Guard struct {
	engine  *engine.Engine
	config  Config
	advisor Advisor
	// tools holds each by the name that the model knows.
	tools map[string]*Tool
}

// New checks config, and returns a guard.
func New(eng *engine.Engine, config Config) (*Guard, error) {
	if eng == nil {
		return nil, errors.New("a guard needs an engine")
	}
	if config.Wait < 0 {
		return nil, errors.New("the time to wait cannot be negative")
	}
	config.Tools = slices.Clone(config.Tools)
	g := &Guard{engine: eng, config: config, tools: map[string]*Tool{}}
	g.advisor = Advisor{Engine: eng, PolicyName: g.policyName}
	for i := range config.Tools {
		tool := &config.Tools[i]
		if err := g.add(tool); err != nil {
			return nil, fmt.Errorf("tool %s: %w", names.Quote(tool.Name), err)
		}
	}
	return g, nil
}

func (g *Guard) add(tool *Tool) error {
	name := modelName(tool.Name)
	switch {
	case tool.fault != nil:
		return tool.fault
	case tool.Run == nil:
		return errors.New("it has no function to run")
	case strings.HasPrefix(name, ownPrefix):
		return errors.New("names that begin with labelseal/ are the guard's own")
	case g.tools[name] != nil:
		return fmt.Errorf("the model would know both it and %s as %s", g.tools[name].Name, name)
	}
	g.tools[name] = tool
	return names.CheckTool(tool.Name)
}

// tool returns the one that the model knows by this name, or nil.
func (g *Guard) tool(name string) *Tool {
	if tool := g.tools[name]; tool != nil || g.config.Other == nil || strings.HasPrefix(name, ownPrefix) {
		return tool
	}
	return &Tool{Name: PolicyName(name), Run: g.config.Other}
}

func (g *Guard) policyName(name string) (string, bool) {
	if tool := g.tool(name); tool != nil {
		return tool.Name, true
	}
	return "", false
}

// Definitions returns the tools to offer the model: those of the config, each
// with a note of what the policy means for it, and then the guard's own.
func (g *Guard) Definitions() []Definition {
	var all []Definition
	for _, tool := range g.config.Tools {
		description := strings.TrimSpace(tool.Description + " " + g.advisor.Note(tool.Name))
		all = append(all,
			Definition{Name: modelName(tool.Name), Description: description, Schema: slices.Clone(tool.Schema)})
	}
	all = append(all, g.advisor.Definitions()...)
	if g.config.Reader != nil {
		all = append(all, g.consultDefinition())
	}
	return all
}

// A Conversation is one model's history behind a guard.
type Conversation struct {
	guard   *Guard
	session *engine.Session
}

// Start begins a conversation whose history is empty. The name and the options are as for
// [engine.Engine.NewSession]: [engine.ForUser] gives it its user.
func (g *Guard) Start(ctx context.Context, name string, options ...engine.SessionOption) (*Conversation, error) {
	session, err := g.engine.NewSession(ctx, name, options...)
	if err != nil {
		return nil, err
	}
	return &Conversation{guard: g, session: session}, nil
}

// Resume carries on a conversation. If the engine does not know it, its context is TOP.
// Use it under [engine.WithCaller], and it serves only if it is that user's.
func (g *Guard) Resume(name string) *Conversation {
	return &Conversation{guard: g, session: g.engine.Session(name)}
}

// Session returns the conversation's session, to end it or to hand values over.
func (c *Conversation) Session() *engine.Session { return c.session }

// Admit takes in text that no tool returned, such as the user's prompt or a
// retrieved document, before it is put into the model's history. The origin is
// spelled like a tool's name, and says in a denial where the text came from.
func (c *Conversation) Admit(ctx context.Context, origin string, label lattice.Label, text string) error {
	value, err := c.session.Vouch(ctx, origin, label, engine.Part{ContentType: plainText, Content: []byte(text)})
	if err == nil {
		_, err = c.session.Read(ctx, value.ID)
	}
	return err
}
