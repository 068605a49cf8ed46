package policy

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/lattice"
)

// A Failure is the first step of a [Test] that did not go as expected.
type Failure struct {
	// Line is that of the step.
	Line int `json:"line"`
	// Message says what happened and why. It is escaped for a terminal.
	Message string `json:"message"`
}

func (f *Failure) Error() string { return fmt.Sprintf("line %d: %s", f.Line, f.Message) }

// Run plays the conversation on a new engine, in memory, which enforces the
// policy even if that is in audit mode. If the test fails, the error is a [*Failure].
func (t Test) Run(ctx context.Context, p engine.Policy) error {
	if len(t.steps) == 0 {
		return fmt.Errorf("%w: the test has no steps", ErrInvalidTests)
	}
	c, err := newConversation(ctx, p, t.user)
	if err != nil {
		return err
	}
	for _, s := range t.steps {
		if err := c.play(ctx, &s); err != nil {
			message := fmt.Sprintf("%s %s: %v", s.action, s.target, err)
			return &Failure{Line: s.line, Message: terminal.EscapeLines(message)}
		}
	}
	return nil
}

// A conversation is the state of one test.
type conversation struct {
	engine *engine.Engine
	// sealer signs for every tool, with a key that lasts for the test.
	sealer   *envelope.Sealer
	session  *engine.Session
	sessions map[string]*engine.Session
	started  int
	// user is that of each session, unless a step names another.
	user engine.User
	// held maps the names that steps gave to results to their ids.
	held map[string]string
}

func newConversation(ctx context.Context, p engine.Policy, user engine.User) (*conversation, error) {
	fleet, sealer, err := newSigner()
	if err != nil {
		return nil, err
	}
	p.AuditOnly = false
	c := &conversation{sealer: sealer, user: user, sessions: map[string]*engine.Session{}, held: map[string]string{}}
	agent := &engine.Agent{Name: "test", Sealer: sealer}
	c.engine, err = engine.New(engine.Config{Store: store.NewMemory(), Trust: fleet, Policy: p, Agent: agent})
	if err != nil {
		return nil, err
	}
	return c, c.enter(ctx, "first", user)
}

func newSigner() (trust.Source, *envelope.Sealer, error) {
	root, err := keys.Generate()
	if err != nil {
		return nil, nil, err
	}
	adapter, err := keys.Generate()
	if err != nil {
		return nil, nil, err
	}
	fleet, err := operator.New(operator.Setup{RootSigners: []crypto.Signer{root}, Publisher: root})
	if err != nil {
		return nil, nil, err
	}
	sealer, err := envelope.NewSealer(adapter)
	return fleet, sealer, errors.Join(err, fleet.Enroll(trust.Key{
		Name: "test", Role: trust.Adapter, Public: adapter.PublicKey(),
		Tools: []string{names.Wildcard}, Floor: lattice.Bottom(),
	}))
}

func (c *conversation) play(ctx context.Context, s *step) (err error) {
	switch s.action {
	case "session":
		err = c.enter(ctx, s.target, s.user)
	case "read":
		err = c.read(ctx, s)
	case "plan", "choose":
		err = c.plan(ctx, s)
	default:
		err = c.call(ctx, s)
	}
	if err != nil || s.context == nil {
		return err
	}
	info, err := c.engine.Describe(ctx, c.session.Name())
	if err == nil && info.Label != *s.context {
		err = fmt.Errorf("expected the context %s afterwards\n%s", *s.context, c.describe(ctx))
	}
	return err
}

func (c *conversation) enter(ctx context.Context, name string, user engine.User) (err error) {
	if c.session = c.sessions[name]; name != newSession && c.session != nil {
		if user.Name != "" {
			return errors.New("the session has started, so its user is fixed")
		}
		return nil
	}
	var options []engine.SessionOption
	if user.Name == "" {
		user = c.user
	}
	if user.Name != "" {
		options = append(options, engine.ForUser(user))
	}
	c.started++
	c.session, err = c.engine.NewSession(ctx, fmt.Sprint("session-", c.started), options...)
	c.sessions[name] = c.session
	return err
}

func (c *conversation) read(ctx context.Context, s *step) error {
	reference, err := c.withIDs([]byte(engine.ReferencePrefix + strings.TrimPrefix(s.target, engine.ReferencePrefix)))
	if err != nil {
		return err
	}
	content, err := c.session.Read(ctx, string(reference))
	if err != nil {
		return err
	}
	return s.checkShown(content)
}

func (c *conversation) plan(ctx context.Context, s *step) (err error) {
	calls := slices.Clone(s.planned)
	for i := range calls {
		if calls[i].Arguments, err = c.withIDs(calls[i].Arguments); err != nil {
			return err
		}
	}
	err = c.session.PlanChoice(ctx, s.choose, calls...)
	if errors.Is(err, engine.ErrNotPlannable) && s.expect == denied && s.reason == "" {
		return nil
	}
	return c.checkVerdict(ctx, s, err)
}

func (c *conversation) call(ctx context.Context, s *step) error {
	arguments, err := c.withIDs(s.arguments)
	if err != nil {
		return err
	}
	if _, stated := c.engine.Policy().Statement(s.target); stated && s.signed != nil {
		return errors.New("the step says that the tool signs, but the policy lists it under sources")
	}
	var content engine.Content
	call, err := c.session.Egress(ctx, engine.Request{Tool: s.target, Arguments: arguments})
	if err == nil {
		content, err = call.RunAndRead(ctx, c.tool(s))
	}
	if err := c.checkVerdict(ctx, s, err); err != nil {
		return err
	}
	if s.as != "" {
		if c.held[s.as] = content.Held.ID; content.Held.ID == "" {
			return fmt.Errorf("expected a reference to name %s, but the policy holds nothing of the result", s.as)
		}
	}
	return s.checkShown(content)
}

// tool answers as the step says.
func (c *conversation) tool(s *step) engine.Tool {
	body, contentType := []byte(s.result), "application/json"
	if text, isString := pointer.Text(s.result); isString || s.result == nil {
		body, contentType = []byte(text), "text/plain; charset=utf-8"
	}
	return func(_ context.Context, attempt engine.Attempt) (_ engine.Response, err error) {
		response := engine.Response{Body: body, ContentType: contentType, Failed: s.failed, Annotation: s.annotated}
		if s.signed != nil {
			response.Body, err = c.sealer.Seal(envelope.Header{Tool: attempt.Tool, Nonce: attempt.Nonce},
				envelope.Part{Label: *s.signed, ContentType: contentType, Content: body})
		}
		return response, err
	}
}

var namedReference = lazy.Regexp(regexp.QuoteMeta(engine.ReferencePrefix) + `[^./ "\\]*`)

// withIDs turns references to named results into real ones.
func (c *conversation) withIDs(text []byte) (_ []byte, err error) {
	text = namedReference().ReplaceAllFunc(text, func(reference []byte) []byte {
		name := string(reference[len(engine.ReferencePrefix):])
		if c.held[name] == "" {
			err = fmt.Errorf("no earlier step has as: %s", name)
		}
		return []byte(engine.ReferencePrefix + c.held[name])
	})
	return text, err
}

// checkVerdict compares the outcome of a call or a plan, which is nil if it was allowed.
func (c *conversation) checkVerdict(ctx context.Context, s *step, outcome error) error {
	got, reason, why := allowed, engine.Reason(""), ""
	if denial, ok := errors.AsType[*engine.Denial](outcome); ok {
		got, reason, why = s.verdictOf(denial), denial.Reason, denial.Explain()
	} else if held, ok := errors.AsType[*engine.Quarantined](outcome); ok {
		if got, why = quarantined, held.Error(); held.Review == "" && s.expect != quarantined {
			got = dropped
		}
	} else if outcome != nil {
		return outcome
	}
	if got == s.expect && (s.reason == "" || s.reason == reason) {
		return nil
	}
	if got == allowed {
		why = c.describe(ctx)
		if pattern, _ := names.BestMatch(c.engine.Policy().Sinks, s.target); s.action != "choose" {
			why = "it fits the sink " + pattern + "\n" + why
		}
	}
	return fmt.Errorf("expected %s, got %s\n%s", s.expect.with(s.reason), got.with(reason), why)
}

func (s *step) verdictOf(denial *engine.Denial) verdict {
	switch {
	case s.action == "call" && denial.Review:
		return reviewed
	case s.action == "call" && denial.Question() != nil:
		return asked
	}
	return denied
}

func (v verdict) with(reason engine.Reason) string {
	if reason == "" {
		return string(v)
	}
	return fmt.Sprintf("%s (%s)", v, reason)
}

// describe says what the session has read, and where each label came from.
func (c *conversation) describe(ctx context.Context) string {
	info, err := c.engine.Describe(ctx, c.session.Name())
	if err != nil {
		return err.Error()
	}
	text := fmt.Sprintf("the context is now %s", info.Label)
	for _, source := range info.Context {
		source.Result = "" // an id that is new in each run
		text += fmt.Sprintf("\n  %s from %s", source.Label, source.Origin)
		if source.Why != "" {
			text += fmt.Sprintf(" (%s)", source.Why)
		}
	}
	return text
}

func (s *step) checkShown(content engine.Content) error {
	var shown []byte
	for _, part := range content.Parts {
		shown = append(shown, part.Content...)
	}
	// An id is random, so it could hold any short text.
	if content.Held.ID != "" {
		shown = bytes.ReplaceAll(shown, []byte(content.Held.ID), []byte("ID"))
	}
	for _, text := range s.shows {
		if !bytes.Contains(shown, []byte(text)) {
			return fmt.Errorf("expected the model to be shown %q, but it was given: %s", text, shown)
		}
	}
	for _, text := range s.hides {
		if bytes.Contains(shown, []byte(text)) {
			return fmt.Errorf("expected %q to be kept from the model, but it was given: %s", text, shown)
		}
	}
	return nil
}
