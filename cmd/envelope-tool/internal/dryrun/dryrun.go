// Package dryrun asks an engine about stored envelopes, in a session that lasts
// for one question.
package dryrun

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
)

// A Question is whether Files, passed by reference, may go to Sink.
type Question struct {
	Sink, Argument string
	Recipients     []string
	Session        []engine.SessionOption
	// Inputs is what the sanitized Files were made from.
	Inputs, Files []File
}

// Ask returns what [engine.Session.Egress] does.
func Ask(ctx context.Context, policy engine.Policy, bundle *trust.Bundle, q Question) (*engine.Call, error) {
	// A file names its own tool, so it must not be able to pick a stated label.
	asked := engine.Policy{AuditOnly: policy.AuditOnly, Groups: policy.Groups, AdmitForUsers: policy.AdmitForUsers}
	request := engine.Request{Tool: q.Sink}
	if sink, listed := policy.Sink(q.Sink); listed {
		var err error
		if request.Arguments, err = address(&sink, q.Recipients); err != nil {
			return nil, err
		}
		sink.Review = false // nobody could approve it
		asked.Sinks = map[string]engine.Sink{q.Sink: sink}
	}
	in, err := takeInputs(ctx, WithoutSealing(asked), bundle, envelope.DefaultMaxBytes, q.Inputs, q.Session...)
	if err != nil {
		return nil, err
	}
	ids, err := in.ingestResults(ctx, q.Files)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		request.Attachments = append(request.Attachments, engine.Attachment{ID: id, Argument: q.Argument})
	}
	return in.session.Egress(ctx, request)
}

// WithoutSealing returns the policy with no seal_request, for an engine that sends
// nothing and so has no key to seal with. No verdict or label changes.
func WithoutSealing(policy engine.Policy) engine.Policy {
	policy.Sinks = maps.Clone(policy.Sinks)
	for pattern, sink := range policy.Sinks {
		sink.SealRequest, sink.Cases = false, slices.Clone(sink.Cases)
		for i := range sink.Cases {
			sink.Cases[i].Sink.SealRequest = false
		}
		policy.Sinks[pattern] = sink
	}
	return policy
}

// address puts recipients in the sink's first argument for them. If it has
// none they join its audience, and a sink that everyone sees stays that way.
func address(sink *engine.Sink, recipients []string) ([]byte, error) {
	if len(recipients) == 0 {
		return nil, nil
	}
	if len(sink.Recipients) != 0 {
		return json.Marshal(map[string][]string{sink.Recipients[0]: recipients})
	}
	if audience, stated := sink.Audience.Readers(); stated {
		sink.Audience = engine.SeenBy(append(audience, recipients...)...)
	}
	return nil, nil
}
