package mcpwire

import (
	"context"
	"slices"

	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// A Thoroughness is how much a server says of a reply's label. Its values are stored.
type Thoroughness int

// The thoroughnesses.
const (
	Silent Thoroughness = iota
	// Partial is any annotation on the result, or a verdict on one of its blocks.
	Partial
	// Thorough is a verdict on both axes, for the whole result.
	Thorough
)

// thoroughness takes whether the reply's annotations are complete.
func (a Annotator) thoroughness(reply jsonrpc.Reply, complete bool) Thoroughness {
	if complete {
		return Thorough
	}
	if !mayHaveMeta(reply.Result) {
		return Silent
	}
	result := jsonrpc.Members(reply.Result)
	holders := []jsonrpc.Object{result}
	for _, block := range jsonrpc.Elements(result[ContentMember(a.method)]) {
		holders = append(holders, holdersIn(block)...)
	}
	if jsonrpc.Members(result["_meta"])[LabelKey] != nil || slices.ContainsFunc(holders, hasVerdict) {
		return Partial
	}
	return Silent
}

func hasVerdict(holder jsonrpc.Object) bool {
	meta := jsonrpc.Members(holder["_meta"])
	for _, vocabulary := range vocabularies {
		if len(jsonrpc.Members(meta[vocabulary.key])) != 0 {
			return true
		}
	}
	return false
}

// WhyTop is what to log of a reply whose shortfall is TOP.
const WhyTop = "the reply lacks the label that this tool should put on it, so it is TOP; " +
	"see require_annotations and error_label in the policy"

// A Memory keeps how thorough each tool's annotations have ever been.
type Memory interface {
	// Raise notes a thoroughness, and returns the greatest so far.
	Raise(ctx context.Context, tool string, to Thoroughness) (Thoroughness, error)
}

// An Expectation says which annotations a tool's replies must have. The zero
// Expectation asks for as many as the tool has ever given.
type Expectation struct {
	// Required asks for complete ones from the start, and Waived for none.
	Required, Waived bool
	// ErrorLabel is for an error that has too few, and OtherLabel for any other reply. The zero Label is TOP.
	ErrorLabel, OtherLabel lattice.Label
}

// Shortfall returns what a reply's label gains for the annotations that it lacks: BOTTOM, or one
// of the expected labels. On error it is TOP. complete is from [Annotator.Reply].
func (a Annotator) Shortfall(
	ctx context.Context, memory Memory, tool string, expected Expectation, reply jsonrpc.Reply, complete bool,
) (_ lattice.Label, err error) {
	given, wanted := a.thoroughness(reply, complete), Thorough
	if expected.Waived {
		wanted = Silent
	} else if !expected.Required {
		if wanted, err = memory.Raise(ctx, tool, given); err != nil {
			return lattice.Top(), err
		}
	}
	switch {
	case given >= wanted:
		return lattice.Bottom(), nil
	case !Succeeded(reply):
		return expected.ErrorLabel, nil
	}
	return expected.OtherLabel, nil
}
