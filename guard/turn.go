package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/labelseal/labelseal/engine"
)

// ErrUnknownTool reports a call of a tool that the guard does not have.
var ErrUnknownTool = errors.New("there is no tool of this name")

// A Call is a tool call as the model wrote it.
type Call struct {
	// Name is that of one of the guard's [Definition] values.
	Name string
	// Arguments is a JSON object, or empty.
	Arguments []byte
}

// A Reply answers one call.
type Reply struct {
	// Text is for the model: the result, a reference to it, or why there is none.
	// It ends in Notice.
	Text string
	// Notice is empty, or a blank line and then our own words, such as which tools the result has
	// closed. If you show the model Parts, show it this too.
	Notice string
	// Parts is the result piece by piece, for a model that takes images or audio.
	// The model may be shown these too.
	Parts []engine.Part
	// Held is the whole result, if some of it was kept from the model.
	Held engine.Value
	// Failed says that the call was not made, or that the tool reported an error.
	// It is not set for an error that is held as a secret: see [engine.Content].
	Failed bool
	// Err is why there is no result, such as an [*engine.Denial]. It is for the
	// runtime's logs and for people. Do not show it to the model.
	Err error
	// Review is the id under which the call, or its result, waits for a person. See [engine.Engine.Await].
	Review string
}

// Turn makes the calls of one model turn, in order, and returns a reply to each.
func (c *Conversation) Turn(ctx context.Context, calls ...Call) []Reply {
	steps, replies := c.Check(ctx, calls...), make([]Reply, len(calls))
	for i := range steps {
		replies[i] = steps[i].Run(ctx)
	}
	return replies
}

// A Step is a call that has been checked. Running it makes the call, or returns
// its denial. The zero Step fails.
type Step struct {
	conversation *Conversation
	call         Call
	tool         *Tool
	verdict      engine.Verdict
	// settled is the reply to a call that was answered when it was checked.
	settled *Reply
}

// Check is the first half of [Conversation.Turn], for a runtime that runs the
// calls itself, perhaps at once. The model wrote them all before it saw any
// result, so they are checked, and the user is asked, before any is run. About a
// call that acts on a store, they are asked just before it runs.
func (c *Conversation) Check(ctx context.Context, calls ...Call) []Step {
	steps, requests := make([]Step, len(calls)), make([]engine.Request, 0, len(calls))
	for i, call := range calls {
		steps[i] = Step{conversation: c, call: call, tool: c.guard.tool(call.Name)}
		if steps[i].tool != nil {
			requests = append(requests, steps[i].request())
		} else if call.Name == PlanTool || call.Name == HoldTool {
			steps[i].settled = new(c.guard.advisor.Serve(ctx, c.session, call))
		}
	}
	if len(requests) == 0 {
		return steps
	}
	verdicts := c.session.EgressTurn(ctx, requests...)
	for i := range steps {
		if steps[i].tool != nil {
			steps[i].verdict, verdicts = verdicts[0], verdicts[1:]
		}
	}
	for i := range steps {
		if !steps[i].asksLate() {
			steps[i].ask(ctx)
		}
	}
	return steps
}

// asksLate reports whether the step's question waits for its turn, since an earlier call could void a yes.
func (s *Step) asksLate() bool {
	return s.conversation.guard.config.Ask != nil && s.Question() != nil && s.Question().ActsOnStore()
}

// ask puts the step's question, if it has one, to [Config.Ask], if that is set. It reports whether
// the answer has let the call through.
func (s *Step) ask(ctx context.Context) bool {
	ask, question := s.conversation.guard.config.Ask, s.Question()
	if ask == nil || question == nil {
		return false
	}
	s.Answer(ctx, ask(ctx, question))
	return s.verdict.Call != nil
}

// Await waits for an approver to answer the step's denial, as [engine.Denial.Await] does, and takes
// the new verdict. Run does that by itself under [Config.Wait].
func (s *Step) Await(ctx context.Context, patience time.Duration) {
	if denial := s.verdict.Denial; denial != nil {
		s.verdict = denial.Await(ctx, patience)
	}
}

// wait reports whether an approver has let a denied call through within [Config.Wait].
func (s *Step) wait(ctx context.Context) bool {
	patience := s.conversation.guard.config.Wait
	if patience == 0 || s.verdict.Denial == nil {
		return false
	}
	s.Await(ctx, patience)
	return s.verdict.Call != nil
}

func (s *Step) request() engine.Request {
	return engine.Request{Tool: s.tool.Name, Arguments: s.call.Arguments}
}

// Allowed returns the call that Run will make, or nil. Use it to look at the call, or to
// withdraw it if it will never be run.
func (s *Step) Allowed() *engine.Call { return s.verdict.Call }

// Denial returns why the call will not be made, or nil.
func (s *Step) Denial() *engine.Denial { return s.verdict.Denial }

// Question returns what the user could be asked about the denial, or nil. It is
// for a runtime that cannot wait in [Config.Ask].
func (s *Step) Question() *engine.Question { return s.verdict.Denial.Question() }

// Answer checks a denied call again, with the user's answer to its question.
func (s *Step) Answer(ctx context.Context, consent engine.Consent) {
	if s.Question() == nil || consent == (engine.Consent{}) {
		return
	}
	request := s.request()
	request.Consent = consent
	s.verdict = s.conversation.session.EgressTurn(ctx, request)[0]
}

// Run makes the call, if it was allowed. What the reply holds has joined the
// conversation's context by the time that it returns.
//
// A call that acts on a store is denied after all if something that does not fit
// has been written there since the check. The user is then asked, as in Check, and
// the step's Denial and Question are those of the new denial.
func (s *Step) Run(ctx context.Context) Reply {
	c := s.conversation
	switch {
	case c == nil:
		return refused(engine.ErrNotAllowed)
	case s.settled != nil:
		return *s.settled
	case s.call.Name == ConsultTool && c.guard.config.Reader != nil:
		return c.consult(ctx, s.call.Arguments)
	case s.tool == nil:
		return c.guard.advisor.Serve(ctx, c.session, s.call)
	case s.asksLate():
		s.verdict = c.session.EgressTurn(ctx, s.request())[0]
		s.ask(ctx)
	}
	if s.wait(ctx); s.verdict.Denial != nil {
		return s.denied(ctx)
	}
	reply := s.send(ctx)
	if s.ask(ctx) || s.wait(ctx) {
		reply = s.send(ctx)
	}
	if s.verdict.Denial != nil {
		return s.denied(ctx)
	}
	return reply
}

// send runs the call that was allowed. If the engine denies it after all, that becomes the step's verdict.
func (s *Step) send(ctx context.Context) Reply {
	content, err := s.verdict.Call.RunAndRead(ctx, s.tool.Run)
	if denial, denied := errors.AsType[*engine.Denial](err); denied && !errors.Is(err, engine.ErrToolFailed) {
		s.verdict = engine.Verdict{Denial: denial}
	}
	if err != nil {
		return refused(err)
	}
	reply := Reply{Text: textOf(content.Parts), Parts: content.Parts, Held: content.Held, Failed: content.Failed}
	return reply.with(s.conversation.guard.advisor.Notice(s.verdict.Call, content))
}

func (s *Step) denied(ctx context.Context) Reply {
	denial := s.verdict.Denial
	text := Explain(ctx, s.conversation.session, s.request(), denial)
	return Reply{Text: text, Failed: true, Err: denial, Review: engine.ReviewOf(denial)}
}

func textOf(parts []engine.Part) string {
	if len(parts) == 1 {
		return textOfPart(parts[0])
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = textOfPart(part)
	}
	return strings.Join(texts, "\n")
}

func textOfPart(part engine.Part) string {
	switch {
	case part.ContentType == engine.ReferenceType:
		return HeldText("This result", string(part.Content))
	case !utf8.Valid(part.Content):
		return fmt.Sprintf("(%d bytes that are not text)", len(part.Content))
	}
	return string(part.Content)
}
