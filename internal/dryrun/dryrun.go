// Package dryrun asks an engine about stored envelopes, in a session that lasts
// for one question.
package dryrun

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

// unknownTool stands for the tool of a file that does not name one.
const unknownTool = "unknown-tool"

// A File is what should be an envelope.
type File struct {
	Name string
	Data []byte
}

// A Question is whether Files, passed by reference, may go to Sink.
type Question struct {
	Sink, Argument string
	Recipients     []string
	// Inputs is what the sanitized Files were made from.
	Inputs, Files []File
}

// Ask returns what [engine.Session.Egress] does.
func Ask(ctx context.Context, policy engine.Policy, bundle *trust.Bundle, q Question) (*engine.Call, error) {
	// A file names its own tool, so it must not be able to pick a stated label.
	asked := engine.Policy{AuditOnly: policy.AuditOnly}
	request := engine.Request{Tool: q.Sink}
	if sink, listed := policy.Sink(q.Sink); listed {
		var err error
		if request.Arguments, err = address(&sink, q.Recipients); err != nil {
			return nil, err
		}
		sink.Review = false // nobody could approve it
		asked.Sinks = map[string]engine.Sink{q.Sink: sink}
	}
	eng, err := engine.New(engine.Config{
		Store: store.NewMemory(), Trust: bundle, Policy: asked,
		MaxBytes: math.MaxInt32, Verify: []verify.Option{verify.WithMaxBytes(envelope.DefaultMaxBytes)},
	})
	if err != nil {
		return nil, err
	}
	session, err := eng.NewSession(ctx, "check")
	if err != nil {
		return nil, err
	}
	ids, err := ingestAll(ctx, session, q)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		request.Attachments = append(request.Attachments, engine.Attachment{ID: id, Argument: q.Argument})
	}
	return session.Egress(ctx, request)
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

// ingestAll returns the values of the Files. The inputs go to those that are
// sanitized or, if none is, to all: they are never ignored.
func ingestAll(ctx context.Context, session *engine.Session, q Question) (ids []string, err error) {
	var inputs []string
	for _, input := range q.Inputs {
		var madeFrom []string
		if input.sanitized() {
			madeFrom, inputs = inputs, nil
		}
		id, err := input.ingest(ctx, session, madeFrom)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, id)
	}
	anySanitized := slices.ContainsFunc(q.Files, File.sanitized)
	for _, file := range q.Files {
		madeFrom := inputs
		if anySanitized && !file.sanitized() {
			madeFrom = nil
		}
		id, err := file.ingest(ctx, session, madeFrom)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// claimed is unverified, and empty if the file is no envelope.
func (f File) claimed() envelope.Header {
	claimed, _ := envelope.Inspect(f.Data)
	return claimed.Header
}

func (f File) sanitized() bool { return len(f.claimed().Inputs) != 0 }

func (f File) ingest(ctx context.Context, session *engine.Session, madeFrom []string) (string, error) {
	value, err := session.Ingest(ctx, cmp.Or(f.claimed().Tool, unknownTool), engine.Response{Body: f.Data, Peer: f.Name}, madeFrom...)
	return value.ID, err
}
