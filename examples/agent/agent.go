package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/lattice"
)

// maxTurns ends a model that never answers.
const maxTurns = 20

// The runtime's own tools.
const (
	// askTool has a fork answer a question about a held value, and holds the answer.
	askTool = "agent/ask"
	// readTool shows the model a held value, which then taints all that it does.
	readTool = "agent/read"
)

// A model is given the conversation so far. Put a real one's API behind this.
type model func(history []string) turn

// A turn is calls to make, or with none, the model's answer.
type turn struct {
	calls  []engine.Request
	answer string
}

// An agent is one conversation. All that enters its history has entered its
// session's context first, or is safe to show: a reference or a denial.
type agent struct {
	session *engine.Session
	policy  engine.Policy
	tools   map[string]engine.Tool
	// helper is the model that a fork runs.
	helper model
	log    io.Writer

	history []string
	forks   int
}

// prompt gives the model the user's words, and runs it until it answers.
func (a *agent) prompt(ctx context.Context, m model, words string) error {
	fmt.Fprintf(a.log, "user: %s\n", words)
	value, err := a.session.Vouch(ctx, "user", lattice.Bottom(), plain(words))
	if err != nil {
		return err
	}
	if words, err = read(ctx, a.session, value.ID); err != nil {
		return err
	}
	a.history = append(a.history, words)

	for range maxTurns {
		next := m(a.history)
		if len(next.calls) == 0 {
			return nil
		}
		for i, verdict := range a.session.EgressTurn(ctx, next.calls...) {
			reply, err := a.reply(ctx, next.calls[i], verdict)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.log, "  %s %#q\n    -> %#q\n", next.calls[i].Tool, next.calls[i].Arguments, reply)
			a.history = append(a.history, reply)
		}
	}
	return fmt.Errorf("no answer after %d turns", maxTurns)
}

// reply returns what the model is told of one call.
func (a *agent) reply(ctx context.Context, request engine.Request, verdict engine.Verdict) (string, error) {
	if verdict.Call == nil {
		return verdict.Denial.Error(), nil
	}
	reply, err := a.run(ctx, request, verdict.Call)
	// The text of these errors holds no content, and the model can try something else.
	if errors.Is(err, engine.ErrToolFailed) || errors.Is(err, engine.ErrQuarantined) || errors.Is(err, engine.UnknownValue) {
		return err.Error(), nil
	}
	return reply, err
}

func (a *agent) run(ctx context.Context, request engine.Request, call *engine.Call) (string, error) {
	tool, connected := a.tools[request.Tool]
	if !connected {
		return a.runOwn(ctx, request)
	}
	if sink, _ := a.policy.Sink(request.Tool); sink.Hold {
		return reference(call.Run(ctx, tool))
	}
	return text(call.RunAndRead(ctx, tool))
}

// runOwn takes the request as the model wrote it, with its reference unresolved.
func (a *agent) runOwn(ctx context.Context, request engine.Request) (string, error) {
	var arguments struct {
		Question string `json:"question"`
		Value    struct {
			ID string `json:"$labelseal"`
		} `json:"value"`
	}
	switch err := json.Unmarshal(request.Arguments, &arguments); {
	case err == nil && request.Tool == askTool:
		return reference(a.ask(ctx, arguments.Question, arguments.Value.ID))
	case err == nil && request.Tool == readTool:
		return read(ctx, a.session, arguments.Value.ID)
	}
	return "no such tool, or not these arguments", nil
}

// ask lets a fork read a value. Its answer comes back held, and as tainted as
// the fork. This session's context does not change.
func (a *agent) ask(ctx context.Context, question, id string) (_ engine.Value, err error) {
	a.forks++
	fork, err := a.session.Fork(ctx, fmt.Sprint(a.session.Name(), "/fork-", a.forks))
	if err != nil {
		return engine.Value{}, err
	}
	defer func() { err = errors.Join(err, fork.End(ctx)) }()
	given, err := a.session.Give(ctx, id, fork)
	if err != nil {
		return engine.Value{}, err
	}
	content, err := read(ctx, fork, given.ID)
	if err != nil {
		return engine.Value{}, err
	}
	answer, err := fork.Output(ctx, plain(a.helper([]string{question, content}).answer))
	if err != nil {
		return engine.Value{}, err
	}
	return fork.Give(ctx, answer.ID, a.session)
}

func plain(text string) engine.Part {
	return engine.Part{ContentType: "text/plain", Content: []byte(text)}
}

func read(ctx context.Context, session *engine.Session, id string) (string, error) {
	return text(session.Read(ctx, id))
}

func text(content engine.Content, err error) (all string, _ error) {
	for _, part := range content.Parts {
		all += string(part.Content)
	}
	return all, err
}

func reference(value engine.Value, err error) (string, error) {
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(value)
	return string(encoded), err
}
