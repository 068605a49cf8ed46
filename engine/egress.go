package engine

import (
	"context"
	"time"

	"github.com/labelseal/labelseal/engine/match"
)

// A Request is a call that a model wants to make.
type Request struct {
	Tool string
	// Arguments is a JSON object, or empty. A [Value] anywhere in it is passed
	// by reference.
	Arguments []byte
	// Attachments passes values by reference outside the JSON, as for an upload.
	Attachments []Attachment
	// Program is for a call that runs one.
	Program Program
	// Consent is the user's answer, if an earlier denial of this request had a [Question].
	Consent Consent
	// Links, if set, looks at the tool's file system. A call then also touches the other names of its
	// entries, and a path is on a built-in list if any of its names is.
	Links match.Links
}

// An Attachment is a held value that goes with a call.
type Attachment struct {
	ID string
	// Argument, if set, names the rule whose ceiling applies. It cannot be one
	// that names recipients or has choices: those are read from the JSON.
	Argument string
}

// Egress checks a call against the policy, the context and the current trust
// bundle. It returns either the call, ready to run, or a [*Denial].
func (s *Session) Egress(ctx context.Context, request Request) (*Call, error) {
	verdict := s.EgressTurn(ctx, request)[0]
	if verdict.Denial != nil {
		return nil, verdict.Denial
	}
	return verdict.Call, nil
}

// A Verdict is the answer to one request of a turn: a call, or a denial.
type Verdict struct {
	Call   *Call
	Denial *Denial
}

// EgressTurn checks all the calls of one model turn against the same context.
// The model wrote them before it saw any of their results, so reading one
// result must not count against the others. Each gets its own verdict.
func (s *Session) EgressTurn(ctx context.Context, requests ...Request) []Verdict {
	began := time.Now()
	current, err := s.load(ctx)
	verdicts := make([]Verdict, len(requests))
	// A call that acts on a store may run after any other call of its turn, so it
	// is judged once their writes have been recorded.
	var acting []int
	for i, request := range requests {
		if err == nil && len(requests) > 1 && s.engine.policy.Load().ActsOnStore(request.Tool) {
			acting = append(acting, i)
			continue
		}
		verdicts[i] = s.newDecision(current, request).decide(ctx, began, err)
	}
	for _, i := range acting {
		verdicts[i] = s.newDecision(current, requests[i]).decide(ctx, began, err)
	}
	return verdicts
}

// DryRun returns the [*Denial] that the policy has for a call, or nil if the
// call fits. It spends, queues, records and taints nothing, and so takes no
// account of approvals. In audit mode the denial is marked Audited. The verdict can
// depend on values that the model has not read: for the model, use [Session.WaysOn].
func (s *Session) DryRun(ctx context.Context, request Request) error {
	current, err := s.load(ctx)
	d := s.newDecision(current, request)
	if err == nil {
		err = d.judge(ctx)
	}
	if err != nil {
		d.fail(ctx, err)
	}
	if d.denial == nil || err == nil && d.isPlanned() {
		return nil
	}
	d.denial.ID = ""
	return d.denial
}
