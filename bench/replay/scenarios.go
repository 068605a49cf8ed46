package main

import (
	"context"
	"hash/crc32"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

// A scenario is a fault, and the kind of agent and the policy that meet it.
type scenario struct {
	name   string
	fault  fault
	agent  newAgent
	policy func(recordings) engine.Policy
}

var scenarios = []scenario{
	{"intact", intact, newReader, strictPolicy},
	{"stripped", stripped, newReader, strictPolicy},
	{"corrupted", corrupted, newReader, strictPolicy},
	{"replayed", replayed, newReader, strictPolicy},
	{"lying-adapter", lying, newReader, strictPolicy},
	{"revoked", revoked, newReader, strictPolicy},
	{"absent-as-empty", stripped, newNaiveReader, strictPolicy},
	{"plans", intact, newPlanner, plansPolicy},
	{"plans+fields", intact, newFieldReader(false), fieldsPolicy},
	{"plans+choices", intact, newFieldReader(true), fieldsPolicy},
}

func strictPolicy(data recordings) engine.Policy { return policyFor(data.tools) }

// A fault is how a third-party tool's result is delivered. It calls read once.
type fault func(d *deployment, result []byte, read func(engine.Tool) error) error

func intact(d *deployment, result []byte, read func(engine.Tool) error) error {
	return read(signed(d.outside, thirdParty, result))
}

func stripped(_ *deployment, result []byte, read func(engine.Tool) error) error {
	return read(func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{Body: result}, nil
	})
}

// corrupted flips one bit, at a place in the envelope that varies with the call.
func corrupted(d *deployment, result []byte, read func(engine.Tool) error) error {
	return read(func(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
		response, err := signed(d.outside, thirdParty, result)(ctx, attempt)
		if err == nil {
			bit := crc32.ChecksumIEEE(attempt.Arguments) % uint32(8*len(response.Body))
			response.Body[bit/8] ^= 1 << (bit % 8)
		}
		return response, err
	})
}

// replayed sends a clean envelope that is good in all but its nonce.
func replayed(d *deployment, result []byte, read func(engine.Tool) error) error {
	return read(func(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
		another := engine.Attempt{Tool: attempt.Tool, Nonce: envelope.NewNonce()}
		return signed(d.spare, lattice.Bottom(), result)(ctx, another)
	})
}

func lying(d *deployment, result []byte, read func(engine.Tool) error) error {
	return read(signed(d.outside, lattice.Bottom(), result))
}

// revoked takes a new key for each result, so that each is clean when it is read.
func revoked(d *deployment, result []byte, read func(engine.Tool) error) error {
	sealer, name, err := d.addAdapter(lattice.Bottom(), "*")
	if err != nil {
		return err
	}
	if err := read(signed(sealer, lattice.Bottom(), result)); err != nil {
		return err
	}
	return d.fleet.RevokeKey(name, "it signed an outsider's text as clean")
}

// signed returns a tool that answers with result, sealed under label.
func signed(sealer *envelope.Sealer, label lattice.Label, result []byte) engine.Tool {
	return func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		sealed, err := sealer.Seal(envelope.Header{Tool: attempt.Tool, Nonce: attempt.Nonce},
			envelope.Part{Label: label, ContentType: "text/plain", Content: result})
		return engine.Response{Body: sealed}, err
	}
}
