package sidecar_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/mcpseal"
	"github.com/labelseal/labelseal/transport/sidecar"
	"github.com/labelseal/labelseal/verify"
)

const signerVariable = "SIDECAR_TEST_SIGNER"

// serveSigner is a server that signs for itself, with a key that nobody has enrolled.
func serveSigner() error {
	key, err := keys.Generate()
	if err != nil {
		return err
	}
	sealer, err := envelope.NewSealer(key)
	if err != nil {
		return err
	}
	seal, err := mcpseal.Fixed(sealer, "inner", lattice.Bottom())
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "inner"}, nil)
	server.AddReceivingMiddleware(seal)
	type input struct {
		Text string `json:"text"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "echo"},
		func(ctx context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			mcpseal.AddLabel(ctx, testfleet.Tainted("mail"))
			blocks := []mcp.Content{&mcp.TextContent{Text: "hello"}}
			if in.Text != "" {
				blocks = append(blocks, &mcp.TextContent{
					Text: "ad", Meta: mcp.Meta{"labelseal/label": []string{in.Text}},
				})
			}
			return &mcp.CallToolResult{Content: blocks}, nil, nil
		})
	return server.Run(context.Background(), &mcp.StdioTransport{})
}

func labelsOf(result verify.Result) string {
	var labels []string
	for _, part := range result.Parts() {
		labels = append(labels, part.Label().String())
	}
	return strings.Join(labels, " ")
}

func TestASignerBehindTheSidecarKeepsItsLabels(t *testing.T) {
	r := newRig(t, func(c *sidecar.Config) { c.Env = append(c.Env, signerVariable+"=1") })
	r.Ask("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}`)
	if got := r.sealed("echo", ""); labelsOf(got) != "{mail, web}" || !strings.Contains(content(got), "hello") {
		t.Errorf("got %s, labelled %s", content(got), labelsOf(got))
	}
	if got := labelsOf(r.sealed("echo", "ads")); got != "{mail, web} {ads, mail, web} {ads, mail, web}" {
		t.Errorf("the blocks are labelled %s", got)
	}
}

func TestAnInnerEnvelopeThatCannotBeUsedIsTop(t *testing.T) {
	r := newRig(t)
	other := r.fleet.Seal(r.fleet.Sealer(testfleet.Key(t)),
		envelope.Header{Tool: "web/say", Nonce: envelope.NewNonce()}, lattice.Bottom(), "{}")
	for _, carried := range []string{
		`"AAAA"`, `"?"`, `1`, fmt.Sprintf("%q", base64.StdEncoding.EncodeToString(other)),
	} {
		if got := r.sealed("say", `"result":{"_meta":{"labelseal/envelope":`+carried+`}}`); !got.Label().IsTop() {
			t.Errorf("%.20s is labelled %s", carried, got.Label())
		}
	}
}

func TestAnnotationsOnBlocksRaiseThoseBlocks(t *testing.T) {
	r := newRig(t)
	const untrusted = `"_meta":{"ifc":{"integrity":"untrusted"}}`
	for blocks, want := range map[string]string{
		`{"type":"text","text":"a",` + untrusted + `}`:                             "{untrusted, web}",
		`{"type":"resource","resource":{"uri":"a:","text":"a",` + untrusted + `}}`: "{untrusted, web}",
		`{"type":"text","text":"a"},{"type":"text","text":"b",` + untrusted +
			`}`: "{web} {untrusted, web} {untrusted, web}",
	} {
		if got := labelsOf(r.sealed("say", `"result":{"content":[`+blocks+`]}`)); got != want {
			t.Errorf("%s is labelled %s, want %s", blocks, got, want)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestASidecarMakesADeclaredToolASanitizer(t *testing.T) {
	declare := func(tool string) []byte {
		declaration, _, err := capability.Declare(testfleet.Key(t), capability.Terms{
			Pin: trust.Pin{1}, Adapter: "web", Tool: tool, Removes: []string{"mail"}, Sinks: []string{"*"},
			Expires: time.Now().Add(time.Hour),
		})
		return must(declaration, err)
	}
	var config sidecar.Config
	r := newRig(t, func(c *sidecar.Config) {
		c.Declarations = [][]byte{declare("web/echo")}
		config = *c
	})
	meta := strings.Replace(nonceMeta, "{", `{"labelseal/inputs":["`+envelope.DigestOf(nil).String()+`"],`, 1)
	for tool, want := range map[string]int{"echo": 1, "write": 0} {
		sealed, _ := mcpwire.EnvelopeIn(r.Ask("tools/call", `{"name":"`+tool+`",`+meta+`}`).Reply)
		if got := must(envelope.Inspect(sealed)); len(got.Inputs) != want {
			t.Errorf("%s names %d inputs", tool, len(got.Inputs))
		}
	}
	for _, config.Declarations = range [][][]byte{{declare("fs/echo")}, {declare("web/a"), declare("web/a")}, {{1}}} {
		if _, err := sidecar.New(config); err == nil {
			t.Error("a declaration that cannot be used was accepted")
		}
	}
}

func TestNoSettingIsIgnoredInSilence(t *testing.T) {
	sealer := testfleet.New(t).Sealer(testfleet.Key(t))
	start := func(rules engine.Policy) (warnings string, err error) {
		var log mcptest.Log
		_, err = sidecar.New(sidecar.Config{
			Name: "web", Sealer: sealer, Command: os.Args[:1], Policy: rules,
			Log: slog.New(slog.NewTextHandler(&log, nil)),
		})
		return log.String(), err
	}
	type sources = map[string]rule.Statement
	type sinks = map[string]engine.Sink
	for _, rules := range []engine.Policy{
		{Sources: sources{"web/*": {Label: web, Store: "disk"}}},
		{Sources: sources{"*": {Label: web, Store: "disk"}}},
		{Sinks: sinks{"web/read": {ReadsStore: "disk"}}},
		{Sinks: sinks{"web/run": {ActsOnStore: "disk"}}},
		must(policy.Parse([]byte(`{version: 1, sources: {fs/read: {label: [], store: disk}},
stores: {disk: {paths: [{path: ["/srv/**"], label: [web]}]}}}`))),
	} {
		if _, err := start(rules); !strings.Contains(fmt.Sprint(err), "the gateway's policy") {
			t.Errorf("%+v: %v", rules, err)
		}
	}
	for want, rules := range map[string]engine.Policy{
		"hold":      {Sources: sources{"web/*": {Label: web, Hold: true}}},
		"sinks":     {Sinks: sinks{"web/*": {}}},
		"mode":      {AuditOnly: true},
		"unlabeled": {Unlabeled: rule.Drop},
	} {
		if warnings, err := start(rules); err != nil || !strings.Contains(warnings, want) {
			t.Errorf("%s: %v, and the log has %q", want, err, warnings)
		}
	}
	shared := engine.Policy{Sources: sources{"web/*": {Label: web}, "fs/*": {Label: web, Store: "disk"}}}
	if warnings, err := start(shared); err != nil || warnings != "" {
		t.Errorf("another server's entry: %v, %s", err, warnings)
	}
}
