package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/ledger"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// A Response is what a tool sent back. The zero Response has no envelope.
type Response struct {
	// Body is the envelope, or for a tool under [Policy.Sources], the content.
	Body []byte
	// ContentType is that of a Body that is not an envelope.
	ContentType string
	// Parts is content that a tool under [Policy.Sources] has labelled piece by
	// piece, and follows any Body. The source's label is added to each part's.
	Parts []envelope.Part
	// Structured is the result as JSON, if the tool gave it in that form too. A source's
	// ReadersAt looks there for what Body lacks.
	Structured []byte
	// Failed says that the content is an error message, so no field of it is shown.
	Failed bool
	// Request is the digest of what was sent, if the transport defines one.
	Request envelope.Digest
	// Peer names who answered, such as a replica's address, for reports.
	Peer string
	// Annotation is an unsigned label that the tool put on its own result. It
	// can raise the result's label, and never lowers it.
	Annotation *lattice.Label
	// LostAnnotation says that a tool under [Policy.Sources] left out a label that it should
	// have put on its result, which is then TOP.
	LostAnnotation bool
	// Subagents holds the sessions whose models made the result. It inherits all that they have read.
	Subagents []*Session
	// Changed, if set, is when anything that the tool read in its stores last changed, by the
	// file system's own account. The result does not inherit from a [Program] that began later.
	// Never take it from a peer.
	Changed flow.Stamp
}

// content returns the parts of a response that has no envelope. A Body has no label of its own to add.
func (r *Response) content() []envelope.Part {
	if len(r.Body) == 0 && len(r.Parts) != 0 {
		return r.Parts
	}
	return append([]envelope.Part{{Label: lattice.Bottom(), ContentType: r.ContentType, Content: r.Body}}, r.Parts...)
}

// Ingest holds a result that answers no call of this session, such as one
// from a file or a queue. It has no nonce, so anyone can replay it until it
// expires. The inputs are the ids of the values that it was made from.
func (s *Session) Ingest(ctx context.Context, tool string, response Response, inputs ...string) (Value, error) {
	in, err := s.newIntake(ctx, tool)
	if err != nil {
		return Value{}, err
	}
	for _, id := range inputs {
		input, err := s.fetchUsable(ctx, in.Epoch, id)
		if err != nil {
			return Value{}, err
		}
		in.addInput(input)
	}
	result, err := in.takeUnbound(ctx, response)
	if err != nil {
		return Value{}, err
	}
	return s.engine.hold(ctx, in.Epoch, result.Origin.Result, result)
}

// newIntake is for a result that answers no call. It has no arguments, so every
// case of its rule is undecided, and it may come from anywhere in its stores.
func (s *Session) newIntake(ctx context.Context, tool string) (*intake, error) {
	if err := names.CheckTool(tool); err != nil {
		return nil, err
	}
	current, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	m := s.engine.moment()
	call := rule.Call{Tool: tool}
	call.User = nameOf(s.reader(ctx))
	r := m.policy.For(call)
	in := &intake{session: s, Epoch: current.Epoch, Tool: tool, Rule: r.Result}
	return in, s.engine.ledger.Open(ctx, m.Moment, in.Rule.Stores.Reads)
}

func (in *intake) takeUnbound(ctx context.Context, response Response) (*held, error) {
	result, err := in.take(ctx, response, nil)
	if err != nil {
		return nil, err
	}
	return result.held, in.settle(ctx, result)
}

// An intake is what we know of a result before it arrives. It is all that is
// needed to finish a call, so another process can do that from its JSON.
type intake struct {
	session *Session
	// seen says that the model has the result, whatever we do.
	seen bool

	Epoch string `json:"epoch"`
	// Call is the id of the decision that let the call out, if there was one.
	Call string      `json:"call"`
	Tool string      `json:"tool"`
	Rule rule.Result `json:"rule"`
	// Passed and Inputs hold the sources and the digests of the values passed.
	Passed flow.Sources      `json:"passed"`
	Inputs []envelope.Digest `json:"inputs"`
	// Write is set if the call writes to stores.
	Write ledger.Write `json:"write,omitzero"`
}

func (in *intake) addInput(input *held) {
	in.Passed = in.Passed.With(input.sources().Reworked().Through("tool " + in.Tool)...)
	for _, part := range input.Parts {
		in.Inputs = append(in.Inputs, envelope.DigestOf(part.data))
	}
}

// An arrival is a labelled result that quarantine has yet to rule on.
type arrival struct {
	*held
	event Event
	// top is set if the result itself is TOP, whatever it inherits.
	top verify.Reason
	// unsifted has the readers of all its items, and lacking says that some item had none.
	unsifted flow.Sources
	lacking  bool
}

func (in *intake) newArrival(response Response) arrival {
	origin := flow.Origin{Result: record.NewID("v"), Tool: in.Tool, Peer: clip(response.Peer)}
	return arrival{
		held: &held{Origin: origin, Inherited: in.Passed, Usable: true, failed: response.Failed},
		event: Event{
			Kind: IngestEvent,
			ID:   origin.Result,
			Call: in.Call,
			Tool: in.Tool,
			Peer: origin.Peer,
		},
	}
}

// take labels a response. A nil nonce means that there was no call.
func (in *intake) take(ctx context.Context, response Response, nonce []byte) (arrival, error) {
	a := in.newArrival(response)
	// There is no falling back from one to the other, in either direction.
	if in.Rule.Stated != nil {
		a.state(in.Rule.Stated, in.keepSigned(ctx, &a, response, nonce))
	} else {
		in.verify(ctx, &a, response, nonce)
	}
	if in.Rule.Stated != nil && in.Rule.Stated.ReadersAt != nil {
		if err := in.findReaders(ctx, &a, response); err != nil {
			return a, err
		}
	}
	if response.Annotation != nil && !response.Annotation.IsBottom() {
		a.raise(*response.Annotation, verify.DeclaredTop)
	}
	for _, subagent := range response.Subagents {
		a.inherit(ctx, subagent)
	}
	stored, err := in.storedSources(ctx, response.Changed)
	a.Inherited = a.Inherited.With(stored...)
	return a, err
}

// inherit adds a session's sources one by one. Their joined label would lose a reader whom one
// source names, and another admits through a group.
func (a *arrival) inherit(ctx context.Context, subagent *Session) {
	current, err := subagent.load(ctx)
	if err == nil {
		a.Inherited = a.Inherited.With(current.Context.Through("session " + subagent.name)...)
	}
	if err != nil || current.label(subagent.engine.moment().Moment).IsTop() {
		a.raise(lattice.Top(), verify.DeclaredTop)
	}
}

// peersPart keeps a tool from choosing the shape of a later call's argument,
// such as an object with a path where a string was meant.
func peersPart(label lattice.Label, contentType string, data []byte) heldPart {
	if kind := jsontext.Value(data).Kind(); contentType == JSONValueType && (kind == '{' || kind == '[') {
		contentType = "application/json"
	}
	if contentType == ReferenceType { // only we write references
		contentType = "text/plain"
	}
	return newHeldPart(label, contentType, data)
}

// raise adds a source beside the result's own, which stays as it is.
func (a *arrival) raise(label lattice.Label, ifTop verify.Reason) {
	added := a.added(label, ifTop)
	a.Inherited, a.top = a.Inherited.With(added), cmp.Or(a.top, added.Reason)
}

func (a *arrival) added(label lattice.Label, ifTop verify.Reason) flow.Source {
	origin := flow.Origin{Result: a.Origin.Result, Tool: a.Origin.Tool, Peer: a.Origin.Peer}
	if !label.IsTop() {
		ifTop = ""
	}
	return flow.Source{Origin: origin, Label: label, Reason: ifTop}
}

// check verifies a response as the answer to the call.
func (in *intake) check(ctx context.Context, response Response, nonce []byte) verify.Result {
	call := verify.Call{
		Tool:    in.Tool,
		Nonce:   nonce,
		Unbound: nonce == nil,
		Request: response.Request,
		Inputs:  in.inputs(),
	}
	result, _ := in.session.engine.verifier.Verify(ctx, response.Body, call) // the result carries the reason
	in.session.engine.trust.Offer(ctx)
	return result
}

// inputs gives each input the label BOTTOM for the verifier. The result inherits the inputs' real
// sources separately.
func (in *intake) inputs() map[envelope.Digest]lattice.Label {
	inputs := map[envelope.Digest]lattice.Label{}
	for _, digest := range in.Inputs {
		inputs[digest] = lattice.Bottom()
	}
	return inputs
}

func (in *intake) verify(ctx context.Context, a *arrival, response Response, nonce []byte) {
	result := in.check(ctx, response, nonce)
	if seal := result.Seal(); len(seal.Declaration) != 0 {
		c := in.declaration(seal, len(in.inputs()))
		if a.Inherited = a.Inherited.Declared(c); c.Refused == "" {
			a.event.Claim, a.madeToBeRead = c.ID, c.Lasting
		}
	}
	a.adopt(result, response, in.session.engine.moment())
}

// adopt takes the content and the labels from what verifying made of a response.
func (a *arrival) adopt(result verify.Result, response Response, m moment) {
	a.Reason, a.top = result.Reason(), result.Reason()
	for _, part := range result.Parts() {
		a.Parts = append(a.Parts, peersPart(part.Label(), part.ContentType(), part.Content()))
	}
	if !result.Verified() {
		if a.Reason == verify.Absent {
			a.Parts = nil
			for _, part := range response.content() {
				a.Parts = append(a.Parts, peersPart(lattice.Top(), part.ContentType, part.Content))
			}
		}
		claimed, _ := envelope.Inspect(response.Body) // only to say which release is at fault
		a.event.Revision, a.event.KeyID = claimed.Revision, claimed.KeyID
		return
	}
	seal := result.Seal()
	a.Origin.Signer, a.Origin.KeyID, a.Origin.Revision, a.Status = seal.Signer, seal.KeyID, seal.Revision, seal.Status
	a.event.Outcome, a.event.Seal, a.event.Delegation = OutcomeVerified, seal.ID, seal.Delegation
	a.event.Signer, a.event.KeyID, a.event.Revision = seal.Signer, seal.KeyID, seal.Revision
	a.Inherited = a.Inherited.With(m.handedSources(a.Origin.Result, seal)...)
}

// declaration returns the one in a sanitizer's seal. It is refused unless it
// is this adapter's own, and the seal names every one of the inputs that we passed.
func (in *intake) declaration(seal verify.Seal, passed int) flow.Declaration {
	declaration, err := in.session.engine.moment().Open(seal.Declaration)
	if err != nil {
		reason, _ := errors.AsType[capability.Reason](err)
		return flow.Declaration{Refused: reason}
	}
	named := map[envelope.Digest]bool{}
	for _, digest := range seal.Inputs {
		named[digest] = true // verifying has shown that each was passed
	}
	terms := declaration.Terms()
	if len(named) != passed || terms.Adapter != seal.Signer || terms.Tool != seal.Tool {
		return flow.Declaration{ID: declaration.ID(), Refused: capability.NotPermitted}
	}
	return flow.Declaration{ID: declaration.ID(), Lasting: terms.Lasting, Signed: seal.Declaration}
}

// clip bounds a name that the runtime may have taken from the network.
func clip(name string) string { return name[:min(len(name), names.MaxTool)] }
