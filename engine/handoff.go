package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// Replayed is why a request is TOP if its id has been received before.
const Replayed verify.Reason = "replayed"

// ErrNoAgent reports that an engine with no [Config.Agent] was asked to hand off,
// or was given a policy that has [Sink.SealRequest].
var ErrNoAgent = errors.New("handing off needs an engine with an Agent, which holds the runtime's name and key")

const (
	// requestKind records the id of each request received, until its seal expires.
	requestKind = "request"
	// unknownSender stands for the sender of a request that did not verify.
	unknownSender = "request"
)

// An Agent is a runtime's identity among other agents.
type Agent struct {
	// Name is spelled like a tool's. Other agents call this one by it.
	Name string
	// Sealer holds an adapter key that may sign for Name.
	Sealer *envelope.Sealer
	// Accepts holds patterns: the agents that may hand tasks to this one. A
	// request from any other is TOP.
	Accepts []string
}

// checked returns a copy of a that is fit for use.
func (a *Agent) checked() (*Agent, error) {
	if a == nil {
		return nil, nil
	}
	if a.Sealer == nil {
		return nil, errors.New("an Agent needs a Sealer")
	}
	if err := errors.Join(names.CheckTool(a.Name), names.CheckAll(a.Accepts, names.CheckToolPattern)); err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	return &Agent{Name: a.Name, Sealer: a.Sealer, Accepts: slices.Clone(a.Accepts)}, nil
}

// canServe refuses a policy that has seal_request if there is no agent to seal as.
func (a *Agent) canServe(p Policy) error {
	if a != nil {
		return nil
	}
	seals := func(c rule.SinkCase) bool { return c.Sink.SealRequest }
	for _, pattern := range slices.Sorted(maps.Keys(p.Sinks)) {
		if sink := p.Sinks[pattern]; sink.SealRequest || slices.ContainsFunc(sink.Cases, seals) {
			return fmt.Errorf("sink %s has seal_request: %w", names.Quote(pattern), ErrNoAgent)
		}
	}
	return nil
}

// Receive holds a request that another agent has handed to this one, and returns
// that agent's name. The value's first part is the call's arguments, as JSON, and
// any others are its attachments. Of request, only Body, ContentType and Peer count.
//
// The value is TOP, and from is empty, unless the body is an envelope for this
// agent, from one that it accepts, with an id that is new. The policy's Unlabeled
// then applies, as to a result.
func (s *Session) Receive(ctx context.Context, request Response) (task Value, from string, err error) {
	current, err := s.load(ctx)
	if err != nil {
		return Value{}, "", err
	}
	e := s.engine
	if e.config.Agent == nil {
		return Value{}, "", ErrNoAgent
	}
	call := verify.Call{Receiver: e.config.Agent.Name, Unbound: true}
	if claimed, _ := envelope.Inspect(request.Body); names.MatchAny(e.config.Agent.Accepts, claimed.Tool) {
		call.Tool = claimed.Tool
	}
	result, _ := e.verifier.Verify(ctx, request.Body, call) // the result carries the reason
	e.trust.Offer(ctx)
	first := false
	if result.Verified() {
		if first, err = e.noteRequest(ctx, result.Seal()); err != nil {
			return Value{}, "", err
		}
	}

	in := intake{session: s, Epoch: current.Epoch, Tool: unknownSender}
	m := e.moment()
	in.Rule.Unlabeled = m.policy.Unlabeled
	if first {
		in.Tool, from = call.Tool, call.Tool
	}
	a := in.newArrival(request)
	a.adopt(result, request, m)
	if result.Verified() && !first {
		a.refuse(Replayed)
	}
	if err := in.settle(ctx, a); err != nil {
		return Value{}, "", err
	}
	task, err = e.hold(ctx, in.Epoch, a.Origin.Result, a.held)
	return task, from, err
}

// noteRequest reports whether this is the first time that any replica has received seal.
func (e *Engine) noteRequest(ctx context.Context, seal verify.Seal) (first bool, err error) {
	key := store.Key{Kind: requestKind, ID: seal.KeyID.String() + "/" + seal.ID.String()}
	// Keep the id well past the expiry: a verifier allows for clock skew, and replicas' clocks differ too.
	stored := store.NewRecord([]byte("{}"), seal.Expires.Add(3*cwt.ClockSkew))
	first, err = e.db.Swap(ctx, key, 0, stored)
	return first, databaseFailure(err)
}

// refuse makes a result that verified TOP after all.
func (a *arrival) refuse(why verify.Reason) {
	a.Reason, a.top = why, why
	for i := range a.Parts {
		a.Parts[i].Label = lattice.Top()
	}
}

// handedSources returns what a seal says that its contents were made from. They
// add nothing to the label until a key is revoked, or its floor is raised.
func (m moment) handedSources(result string, seal verify.Seal) (handed flow.Sources) {
	for _, named := range seal.Sources {
		key, _ := m.Bundle().Key(named.KeyID)
		handed = append(handed, flow.Source{Label: lattice.Bottom(), Origin: flow.Origin{
			Result: result, Tool: named.Tool, Signer: key.Name, KeyID: named.KeyID, Revision: named.Revision,
			Path: []string{"agent " + seal.Tool},
		}})
	}
	return handed
}

// Answer returns an envelope with the held value id, as this agent's result for
// the agent to. Give call the Nonce and Request of the call that is answered.
// To answer with what the model wrote, hold that with [Session.Output].
//
// A seal hides nothing, so an answer passes egress, as an attachment to the sink
// named to. The error is a [*Denial] if it does not.
func (s *Session) Answer(ctx context.Context, to, id string, call envelope.Header) ([]byte, error) {
	allowed, err := s.Egress(ctx, Request{Tool: to, Attachments: []Attachment{{ID: id}}})
	if err != nil {
		return nil, err
	}
	header := envelope.Header{Nonce: call.Nonce, Request: call.Request, Status: call.Status, Notes: call.Notes}
	return s.engine.sealHandoff(ctx, header, allowed.handoff.carried, allowed.handoff.attached)
}

// A handoff is what a allowed call needs in order to be sent as an envelope.
type handoff struct {
	// demanded says that the sink takes the call in no other form.
	demanded bool
	// carried holds the sources of all that the call carries.
	carried  []flow.Sources
	attached []Part
}

func (d *decision) handoff(call *Call) handoff {
	return handoff{
		demanded: d.rule.Sink.SealRequest,
		carried:  []flow.Sources{d.current.Context, call.intake.Passed, d.actedOn},
		attached: d.arguments.attached,
	}
}

// sealRequest returns a new envelope each time, since a receiver takes each id once.
func (c *Call) sealRequest(ctx context.Context) ([]byte, error) {
	parts := append([]Part{{ContentType: "application/json", Content: c.arguments}}, c.handoff.attached...)
	return c.intake.session.engine.sealHandoff(ctx, envelope.Header{Receiver: c.intake.Tool}, c.handoff.carried, parts)
}

// sealHandoff signs parts as this agent's, under the label of all that is carried.
func (e *Engine) sealHandoff(
	ctx context.Context, header envelope.Header, carried []flow.Sources, parts []Part,
) ([]byte, error) {
	agent := e.config.Agent
	if agent == nil {
		return nil, ErrNoAgent
	}
	seal := func(label lattice.Label, signed []envelope.Source) ([]byte, error) {
		labelled := make([]envelope.Part, len(parts))
		for i, part := range parts {
			labelled[i] = envelope.Part{Label: label, ContentType: part.ContentType, Content: part.Content}
		}
		header.Tool, header.Sources = agent.Name, signed
		return agent.Sealer.SealContext(ctx, header, labelled...)
	}
	sealed, err := seal(e.moment().beforeRelease(slices.Concat(carried...)))
	if errors.Is(err, envelope.ErrTooLarge) {
		return seal(lattice.Top(), nil) // which needs no sources
	}
	return sealed, err
}

// beforeRelease returns the label of all, and the signed ones among them. No
// declaration counts, since each is for one sink, and the receiver has others.
func (m moment) beforeRelease(all flow.Sources) (lattice.Label, []envelope.Source) {
	joined, seen := lattice.Bottom(), map[envelope.Source]bool{}
	var signed []envelope.Source
	for i := range all {
		label, _ := m.LabelOf(&all[i])
		joined = joined.Join(label)
		// A folded source has no revision, so the receiver treats it as any revision.
		all[i].Signatures(func(id keys.ID, tool string) {
			if named := (envelope.Source{KeyID: id, Tool: tool, Revision: all[i].Origin.Revision}); !seen[named] {
				signed, seen[named] = append(signed, named), true
			}
		})
	}
	if joined.IsTop() || len(signed) > envelope.MaxSources {
		return lattice.Top(), nil
	}
	return joined, signed
}
