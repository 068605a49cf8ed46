package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/verify"
)

// The calls in this file are for a runtime that cannot keep a result from the
// model, such as a hook in a coding agent. Such a result always raises the
// context, whatever the policy says of holding and quarantine. If the user may not
// read it, the error is [Unreadable]: the runtime must then keep the answer from them.

// Unrecorded is why a context is TOP if the model has seen a result whose label
// could not be worked out or recorded.
const Unrecorded verify.Reason = "unrecorded"

// Expect adds to the context, before the tool runs, all that the result is
// known to carry: its stated label, the values passed and the stores read. The
// result of a tool that must sign, annotate or name its readers counts as TOP.
func (c *Call) Expect(ctx context.Context) error {
	if c == nil || c.intake.session == nil {
		return ErrNotAllowed
	}
	in := &c.intake
	expected := flow.Sources{{Origin: flow.Origin{Tool: in.Tool}, Reason: verify.Absent}}
	if !in.Rule.Stated.Awaited() {
		expected = in.statedSources()
	}
	stored, err := in.storedSources(ctx, flow.Stamp{})
	if err != nil {
		return err
	}
	return in.session.raise(ctx, expected.With(in.Passed...).With(stored...))
}

// RunSeen takes in a result that the model sees whatever this returns. If the
// call cannot run, or the tool fails, the context is raised as by [Call.Expect].
// If the result's label cannot be worked out, the context becomes TOP.
func (c *Call) RunSeen(ctx context.Context, tool Tool) (Content, error) {
	if c == nil || c.intake.session == nil {
		return Content{}, ErrNotAllowed
	}
	// The model has the result whether or not the caller still waits.
	s, lasting := c.intake.session, context.WithoutCancel(ctx)
	err := c.start()
	var result *held
	if err == nil {
		c.intake.Rule.Unlabeled, c.intake.seen = rule.Admit, true
		result, err = c.finish(lasting, func(_ context.Context, a Attempt) (Response, error) { return tool(ctx, a) })
		if !errors.Is(err, ErrToolFailed) {
			return s.see(lasting, c.intake.Tool, result, err)
		}
	}
	if failure := c.Expect(lasting); failure != nil {
		return s.see(lasting, c.intake.Tool, nil, errors.Join(err, failure))
	}
	return Content{}, err
}

// IngestSeen takes in content that the model has seen, and that answers no call
// of this session. It is labelled as by [Session.Ingest]. If that fails, the
// context becomes TOP.
func (s *Session) IngestSeen(ctx context.Context, tool string, response Response) (Content, error) {
	ctx = context.WithoutCancel(ctx)
	in, err := s.newIntake(ctx, tool)
	if err != nil {
		return s.see(ctx, "", nil, err) // the name may be any text
	}
	in.Rule.Unlabeled, in.seen = rule.Admit, true
	result, err := in.takeUnbound(ctx, response)
	return s.see(ctx, tool, result, err)
}

// SawUnrecorded makes the context TOP, because the model has seen a result of tool that the
// session knows nothing of.
func (s *Session) SawUnrecorded(ctx context.Context, tool string) error {
	if names.CheckTool(tool) != nil {
		tool = "" // it could be any text
	}
	return s.raise(ctx, flow.Sources{{Origin: flow.Origin{Tool: tool}, Reason: Unrecorded}})
}

// see raises the context by a result or, if taking that in failed, to TOP.
func (s *Session) see(ctx context.Context, tool string, result *held, failure error) (Content, error) {
	if failure != nil {
		return Content{}, errors.Join(failure, s.SawUnrecorded(ctx, tool))
	}
	content, err := s.reveal(ctx, result.Origin.Result, result)
	if err = cmp.Or(err, s.mayRead(ctx, result.sources, true)); err != nil {
		return Content{}, err
	}
	return content, nil
}
