package mcpseal_test

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/mcpseal"
)

type handler = func(context.Context) (*mcp.CallToolResult, any)

// sealOf calls a tool of a clean server, and returns the envelope that came back.
func sealOf(t *testing.T, meta mcp.Meta, arguments map[string]string, handle handler) envelope.Unverified {
	t.Helper()
	fleet := testfleet.New(t)
	seal, err := mcpseal.Fixed(fleet.Sealer(testfleet.Key(t)), "notes", lattice.Bottom())
	fleet.Must(err)
	server := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	server.AddReceivingMiddleware(seal)
	mcp.AddTool(server, &mcp.Tool{Name: "read"},
		func(ctx context.Context, _ *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
			result, structured := handle(ctx)
			return result, structured, nil
		})
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	_, err = server.Connect(t.Context(), serverEnd, nil)
	fleet.Must(err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "host"}, nil).Connect(t.Context(), clientEnd, nil)
	fleet.Must(err)
	defer session.Close()
	meta[mcpwire.NonceKey] = hex.EncodeToString(envelope.NewNonce())
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Meta: meta, Name: "read", Arguments: arguments})
	fleet.Must(err)
	carrier, err := json.Marshal(map[string]mcp.Meta{"_meta": result.Meta})
	fleet.Must(err)
	sealed, _ := mcpwire.EnvelopeIn(jsonrpc.Reply{Result: carrier})
	inspected, err := envelope.Inspect(sealed)
	fleet.Must(err)
	return inspected
}

func labelsOf(sealed envelope.Unverified) string {
	var labels []string
	for _, claim := range sealed.Claims {
		labels = append(labels, claim.Label.String())
	}
	return strings.Join(labels, " ")
}

func TestAnnotationsRaiseWhatIsSigned(t *testing.T) {
	private := mcp.Meta{"ifc": map[string]string{"integrity": "untrusted", "confidentiality": "private"}}
	for want, arguments := range map[string]map[string]string{
		`{untrusted} for ["private"]`:              {},
		`{untrusted} for ["group:notes/acme/api"]`: {"owner": "Acme", "repo": "API"},
		`{untrusted} for ["group:notes/acme/web"]`: {"owner": "acme", "repo": "web"},
	} {
		got := sealOf(t, mcp.Meta{}, arguments, func(context.Context) (*mcp.CallToolResult, any) {
			return &mcp.CallToolResult{Meta: private}, nil
		})
		if labelsOf(got) != want {
			t.Errorf("%v: labelled %s, want %s", arguments, labelsOf(got), want)
		}
	}
}

var web = testfleet.Tainted("web")

func notes() []mcp.Content {
	return []mcp.Content{&mcp.TextContent{Text: "1 note"}, &mcp.TextContent{Text: "Buy!", Meta: mcpseal.BlockMeta(web)}}
}

func TestEachBlockIsSignedWithItsOwnLabel(t *testing.T) {
	top := &mcp.TextContent{Text: "Buy!", Meta: mcpseal.BlockMeta(lattice.Label{})}
	for name, c := range map[string]struct {
		result     mcp.CallToolResult
		structured any
		want       string
	}{
		"blocks": {mcp.CallToolResult{Content: notes()}, nil, "BOTTOM {web} {web}"},
		"an object": {
			mcp.CallToolResult{Content: notes()}, map[string]string{"a": "Buy!"}, "BOTTOM {web} {web}",
		},
		"a list, with a copy": {mcp.CallToolResult{Content: notes()}, []string{"Buy!"}, "BOTTOM {web} {web} {web}"},
		"equal labels":        {mcp.CallToolResult{Content: notes()[1:]}, nil, "{web}"},
		"an error":            {mcp.CallToolResult{Content: notes(), IsError: true}, nil, "{web}"},
		"the zero label":      {mcp.CallToolResult{Content: append(notes()[:1], top)}, nil, "BOTTOM TOP TOP"},
		"too many blocks":     {mcp.CallToolResult{Content: slices.Repeat(notes(), 512)}, nil, "{web}"},
	} {
		got := sealOf(t, mcp.Meta{}, nil, func(context.Context) (*mcp.CallToolResult, any) {
			return &c.result, c.structured
		})
		if labelsOf(got) != c.want {
			t.Errorf("%s: labelled %s, want %s", name, labelsOf(got), c.want)
		}
		for _, part := range got.ClaimedParts() {
			text := string(part.Content)
			if strings.Contains(text, "_meta") && strings.Contains(text, mcpwire.LabelKey) ||
				part.Label.IsBottom() && strings.Contains(text, "Buy!") {
				t.Errorf("%s: a part labelled %s has %.200s", name, part.Label, text)
			}
		}
	}
}

func TestOnlyASanitizersSuccessNamesItsInputs(t *testing.T) {
	input := envelope.DigestOf([]byte("page"))
	for _, c := range []struct{ passed, failed, marked bool }{{true, false, true}, {true, true, false}, {}} {
		meta := mcp.Meta{}
		if c.passed {
			meta[mcpwire.InputsKey] = []string{input.String()}
		}
		got := sealOf(t, meta, nil, func(ctx context.Context) (*mcp.CallToolResult, any) {
			mcpseal.MarkSanitized(ctx, []byte("declared"))
			return &mcp.CallToolResult{Content: notes(), IsError: c.failed}, nil
		})
		marked := string(got.Declaration) == "declared" && slices.Equal(got.Inputs, []envelope.Digest{input})
		if marked != c.marked || marked && len(got.Claims) != 1 {
			t.Errorf("%+v: %q, %v, %d parts", c, got.Declaration, got.Inputs, len(got.Claims))
		}
	}
}
