package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// An EventKind says what an [Event] records.
type EventKind string

// The kinds of event.
const (
	IngestEvent   EventKind = "ingest"   // a result arrived; one for each attempt
	ReadEvent     EventKind = "read"     // the model was given a value
	ReleaseEvent  EventKind = "release"  // a declaration lowered a label, for a call that went out
	DecisionEvent EventKind = "decision" // a call was checked
	ClearEvent    EventKind = "clear"    // a person cleared a store
	PlanEvent     EventKind = "plan"     // a call was planned, or its plan refused
	ApprovalEvent EventKind = "approval" // an approval was submitted
	PolicyEvent   EventKind = "policy"   // the policy was replaced by another
)

// An Outcome says how an ingest or a decision ended.
type Outcome string

// The outcomes.
const (
	OutcomeVerified  Outcome = "verified"  // the result's envelope was good
	OutcomeStated    Outcome = "stated"    // the runtime or its policy gave the label
	OutcomeAdmitted  Outcome = "admitted"  // the result was taken in as TOP
	OutcomeDropped   Outcome = "dropped"   // the result was TOP, or not for the user, and was discarded
	OutcomeSifted    Outcome = "sifted"    // items that the user may not read were left out
	OutcomeRefetched Outcome = "refetched" // the result was TOP, and the tool called again
	OutcomeFailed    Outcome = "failed"    // the tool was called, and nothing came back
	OutcomeReview    Outcome = "review"    // the result or call waits for a person

	OutcomeAllowed   Outcome = "allowed"
	OutcomePlanned   Outcome = "planned" // the call was allowed because it had been planned
	OutcomeDenied    Outcome = "denied"
	OutcomeAudited   Outcome = "audited"   // the call was denied, and let through by audit mode
	OutcomeApproved  Outcome = "approved"  // the call was denied, and let through by an approval
	OutcomeConfirmed Outcome = "confirmed" // the call was denied, and let through by the user
	OutcomeAsked     Outcome = "asked"     // the call was denied, and left to a host that asks its user
)

// An Event is one line of the audit trail. It never holds content, arguments,
// tags or a seal. Fields that do not apply are zero.
type Event struct {
	Kind    EventKind
	Outcome Outcome
	Session string
	// User is the name of the session's user, or else of the caller.
	User string
	// By is the person who answered a review: the caller, or else the approver's key.
	By string
	// ID is that of the value or the decision. Call is the decision that a
	// result answers.
	ID, Call string
	// Tool is the result's tool, or the decision's sink.
	Tool, Peer string
	// Known is Tool without anything that a model may have made up: see [Config.FixedTools].
	Known string
	// Took is how long a decision took, or a tool to answer.
	Took time.Duration
	// Reason is a [verify.Reason] for a result, and a [Reason] for a decision.
	Reason string
	// Signer is set only once verified. KeyID and Revision are what a seal claimed.
	Signer   string
	KeyID    keys.ID
	Revision string
	// Seal and Delegation are the ids of a verified seal, and of the delegation that it was made under.
	Seal, Delegation envelope.ID
	// Claim is the id of a declaration or an approval.
	Claim trust.ClaimID
	// Cause is the database's error, for a decision that could not be made.
	Cause string
	// Policy is the [Policy.Digest] of the policy in force.
	Policy string
	// Store is the name of the store that was cleared, and Note the reason that the person gave.
	Store, Note string
	// Attempt counts the tries at one call, from 1.
	Attempt int
}

// emit records an event. What is in more goes only to the audit trail.
func (e *Engine) emit(ctx context.Context, event Event, more ...slog.Attr) {
	if event.Policy == "" {
		event.Policy = e.policy.Load().digest
	}
	if caller, _ := CallerOf(ctx); event.User == "" {
		event.User = caller.Name
	}
	if e.config.Observe != nil {
		event.Known = e.knownName(event.Tool)
		e.config.Observe(ctx, event)
	}
	if e.config.Audit == nil {
		return
	}
	level := slog.LevelInfo
	if event.Reason != "" && event.Kind != ReadEvent || event.Outcome == OutcomeFailed {
		level = slog.LevelWarn
	}
	e.config.Audit.LogAttrs(ctx, level, string(event.Kind), append(event.attrs(), more...)...)
}

func (e *Engine) knownName(tool string) string {
	if e.config.FixedTools {
		return tool
	}
	entry, _ := names.BestMatch(e.policy.Load().Sinks, tool)
	return entry
}

func (event Event) attrs() []slog.Attr {
	attrs := make([]slog.Attr, 0, 16)
	add := func(key, value string, set bool) {
		if set && value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("outcome", string(event.Outcome), true)
	add("reason", event.Reason, true)
	add("cause", event.Cause, true)
	add("session", event.Session, true)
	add("user", event.User, true)
	add("by", event.By, true)
	add("id", event.ID, true)
	add("call", event.Call, true)
	add("tool", event.Tool, true)
	add("store", event.Store, true)
	add("note", event.Note, true)
	add("peer", event.Peer, true)
	add("signer", event.Signer, true)
	add("kid", event.KeyID.String(), event.KeyID != keys.ID{})
	add("revision", event.Revision, true)
	add("seal", event.Seal.String(), event.Seal != envelope.ID{})
	add("delegation", event.Delegation.String(), event.Delegation != envelope.ID{})
	add("claim", event.Claim.String(), event.Claim != trust.ClaimID{})
	add("policy", event.Policy, true)
	if event.Attempt != 0 {
		attrs = append(attrs, slog.Int("attempt", event.Attempt))
	}
	return attrs
}
