package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/internal/reference"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// ReferencePrefix and an id make a string that refers to a value.
const ReferencePrefix = names.ReferencePrefix

// A Value is a handle on content that a session holds and the model has not
// seen. The zero Value is TOP, and refers to nothing.
type Value struct {
	ID string
	// Label is what the value came in with. It leaves out the session's context
	// and later revocations, so never decide by it: ask Egress.
	Label lattice.Label
	// Reason is set if Label is TOP.
	Reason verify.Reason
	// Parts holds a handle on each part alone.
	Parts []Value
}

// MarshalJSON writes a reference, {"$labelseal": "ID"}, which is safe to show
// to a model, and which [Session.Egress] resolves wherever it is an argument.
func (v Value) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{reference.Key: v.ID})
}

// UnmarshalJSON reads what [Value.MarshalJSON] writes, and refuses all else. A
// reference carries only the ID, so Label is TOP and there are no Parts. The
// held value keeps its own label.
func (v *Value) UnmarshalJSON(data []byte) error {
	var members map[string]*string
	if json.Unmarshal(data, &members) != nil || len(members) != 1 || members[reference.Key] == nil {
		return errors.New(`a Value must be exactly {"` + reference.Key + `": "ID"}`)
	}
	*v = Value{ID: *members[reference.Key], Reason: verify.Absent}
	return nil
}

// Reference returns the reference as a string, $labelseal:ID, which fits any
// schema for strings. A JSON Pointer may be added, to name a value inside held
// JSON. Like an id, it can be given to [Session.Read].
func (v Value) Reference() string { return ReferencePrefix + v.ID }

// A Part is one piece of content. Its type is a peer's text too.
type Part struct {
	ContentType string `json:"content_type"`
	Content     []byte `json:"content"`
}

// Content is what the model may be given. The zero Content is TOP.
type Content struct {
	Parts []Part
	// Status is the signed status, if there is one.
	Status *int
	// Label is what the content came in with. Reason is set if that is TOP.
	Label  lattice.Label
	Reason verify.Reason
	// Held is the whole result, if some of it was kept back. Parts
	// then has a [ViewType], or a [ReferenceType] for all or for each part held,
	// and Label is that of what is shown.
	Held Value
	// LeftOut says that items which the user may not read were taken out. Tell the model.
	LeftOut bool
	// Closed names the sinks that tolerated the context's taints until it took this in.
	Closed []string
	// Failed says that the result of a call is an error, whether or not it is held. OutcomeHeld says
	// that the model may not know even that, as it could give away a secret. Failed is then false.
	Failed, OutcomeHeld bool
}

// Read returns a held value, one part of it, or what a JSON Pointer after its id
// finds in it. Its sources join the context, durably, before it is returned. The
// error is [UnknownValue] if the session holds no such thing, and is also [Unreadable]
// if its user may not read it.
func (s *Session) Read(ctx context.Context, id string) (Content, error) {
	current, err := s.load(ctx)
	if err != nil {
		return Content{}, err
	}
	h, err := s.fetchNamed(ctx, current.Epoch, id, true)
	if err != nil {
		return Content{}, err
	}
	id, _ = splitPointer(strings.TrimPrefix(id, ReferencePrefix)) // an event holds no names of members
	return s.reveal(ctx, id, h)
}

func (s *Session) reveal(ctx context.Context, id string, h *held) (Content, error) {
	read := h.sources()
	before, err := s.raiseFrom(ctx, read)
	if err != nil {
		return Content{}, err
	}
	s.keepText(ctx, h, read)
	content := Content{Parts: h.copyOfParts(), Status: h.Status, Failed: h.failed, LeftOut: h.LeftOut}
	if gained := read.Reworked().Lasting(); before != nil && flow.AddsTaint(gained, lattice.Bottom()) {
		content.Closed = s.engine.policy.Load().ClosedBy(gained, before.Context.Lasting())
	}
	content.Label, content.Reason = read.Label()
	s.emit(ctx, Event{Kind: ReadEvent, ID: id, Tool: h.Origin.Tool, Reason: string(content.Reason)})
	return content, nil
}

// Vouch holds the runtime's own input, such as the user's prompt, under the
// label that the runtime states. The origin is spelled like a tool's name. In the
// label, the reader "$user" is the session's user.
func (s *Session) Vouch(ctx context.Context, origin string, label lattice.Label, part Part) (Value, error) {
	if err := names.CheckTool(origin); err != nil {
		return Value{}, err
	}
	current, err := s.load(ctx)
	if err != nil {
		return Value{}, err
	}
	label = rule.ForUser(label, nameOf(s.reader(ctx)))
	return s.holdOwn(ctx, current.Epoch, origin, newHeldPart(label, part.ContentType, part.Content), nil)
}

// Output holds something that the session's model wrote. It carries the
// context as it now stands.
func (s *Session) Output(ctx context.Context, part Part) (Value, error) {
	current, err := s.load(ctx)
	if err != nil {
		return Value{}, err
	}
	written := newHeldPart(lattice.Bottom(), part.ContentType, part.Content)
	return s.holdOwn(ctx, current.Epoch, "model", written, current.Context)
}

func (s *Session) holdOwn(
	ctx context.Context, epoch, origin string, part heldPart, inherited flow.Sources,
) (Value, error) {
	id := record.NewID("v")
	own := &held{
		Origin: flow.Origin{Result: id, Tool: origin}, Parts: []heldPart{part}, Inherited: inherited, Usable: true,
		Approved: inherited != nil && s.reader(ctx) != nil,
	}
	value, err := s.engine.hold(ctx, epoch, id, own)
	if err == nil {
		s.emit(ctx, Event{
			Kind: IngestEvent, Outcome: OutcomeStated, ID: id, Tool: origin, Reason: string(value.Reason),
		})
	}
	return value, err
}

// Give copies a held value, or one part of it, to another session. The copy
// also carries this session's context as it now stands, since the model here
// may have chosen or shaped it. The error is [Unreadable] if the other's user may not read it all.
func (s *Session) Give(ctx context.Context, id string, to *Session) (Value, error) {
	giver, err := s.load(ctx)
	if err != nil {
		return Value{}, err
	}
	taker, err := to.load(ctx)
	if err != nil {
		return Value{}, err
	}
	if to.engine != s.engine {
		return Value{}, errors.New("the sessions belong to different engines")
	}
	h, err := s.fetchNamed(ctx, giver.Epoch, id, false)
	if err != nil {
		return Value{}, err
	}
	hop := "session " + s.name
	h.Origin = h.Origin.Through(hop)
	h.Inherited = h.Inherited.With(giver.Context...).Through(hop)
	h.Approved = giver.User != nil && giver.User.Name == nameOf(taker.User)
	if err := to.mayUse(ctx, h); err != nil {
		return Value{}, err
	}
	return s.engine.hold(ctx, taker.Epoch, record.NewID("v"), h)
}
