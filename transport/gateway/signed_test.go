package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine/sanitize"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/mcpseal"
)

const stringReference = `(\$labelseal:[^"]+)`

type textArgument struct {
	Text string `json:"text,omitempty"`
}

// signingServer has the one tool "run", on the official SDK, and is clean unless that says more.
func (r *rig) signingServer(
	name string, run func(context.Context, string) (*mcp.CallToolResult, any),
) mcpclient.Config {
	seal, err := mcpseal.Fixed(r.fleet.Adapter(name, lattice.Bottom(), name+"/*"), name, lattice.Bottom())
	r.fleet.Must(err)
	server := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
	server.AddReceivingMiddleware(seal)
	mcp.AddTool(server, &mcp.Tool{Name: "run"},
		func(ctx context.Context, _ *mcp.CallToolRequest, in textArgument) (*mcp.CallToolResult, any, error) {
			result, structured := run(ctx, in.Text)
			return result, structured, nil
		})
	return r.overHTTP(name, server)
}

func (r *rig) overHTTP(name string, server *mcp.Server) mcpclient.Config {
	options := &mcp.StreamableHTTPOptions{Stateless: true}
	endpoint := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		return server
	}, options))
	r.t.Cleanup(endpoint.Close)
	return mcpclient.Config{Name: name, URL: endpoint.URL}
}

// notes answers with a clean block and a tainted one, which it repeats wherever it can.
func notes(_ context.Context, shape string) (*mcp.CallToolResult, any) {
	result := &mcp.CallToolResult{Meta: mcp.Meta{"copy": mcptest.Secret}, Content: []mcp.Content{
		&mcp.TextContent{Text: "1 note"},
		&mcp.TextContent{Text: mcptest.Secret, Meta: mcpseal.BlockMeta(testfleet.Tainted("web"))},
	}}
	if shape == "list" {
		return result, []string{mcptest.Secret}
	}
	return result, map[string]string{"note": mcptest.Secret}
}

const notesAndDisk = `
sinks:
  notes/*: {tolerates: top, hold: auto}
  disk/write: {arguments: {text: {tolerates: [web]}}, hold: true}
  disk/*: {}
sources:
  disk/*: {label: []}
`

func TestTheModelReadsTheCleanBlocks(t *testing.T) {
	r := newRig(t)
	host := r.pin(r.signingServer("notes", notes), mock("disk")).start(notesAndDisk)
	host.Call("notes__run", "list").Succeeds().Has("1 note").Lacks(mcptest.Secret, "structuredContent")
	shown := host.Call("notes__run", "").Has("1 note").Lacks(mcptest.Secret, "structuredContent")
	block := regexp.MustCompile(`\$labelseal:\w+\.2`).FindString(shown.String())
	host.Call("disk__echo", "free").Succeeds()
	host.Call("disk__echo", block).Has("denied (tainted)")
	whole, _, _ := strings.Cut(block, ".")
	saved, savedWhole := host.Call("disk__write", block).Succeeds(), host.Call("disk__write", whole).Succeeds()
	r.wantContext("chat", "BOTTOM")

	host.Call("disk__echo", whole+".3").Has("denied (tainted)") // the structured content
	host.CallWith(readTool, `{"id":"`+block+`"}`).Has(mcptest.Secret).Lacks("1 note")
	r.wantContext("chat", "{web}")
	host.CallWith(readTool, `{"id":"`+find(t, stringReference, saved)+`"}`).Has(`{"text":"` + mcptest.Secret + `"}`)
	host.CallWith(readTool, `{"id":"`+find(t, stringReference, savedWhole)+`"}`).Has(`"1 note\n` + mcptest.Secret + `"`)

	// Nothing is held from a context that has the taint already.
	host.Call("notes__run", "").Has("1 note", mcptest.Secret, "structuredContent").Lacks("labelseal/envelope", "$labelseal")
}

func TestWithoutHoldAResultInBlocksIsTakenWhole(t *testing.T) {
	r := newRig(t)
	host := r.pin(r.signingServer("notes", notes)).start("sinks: {notes/*: {}}")
	host.Call("notes__run", "").Has("1 note", mcptest.Secret, "structuredContent").Lacks("labelseal/envelope", "$labelseal")
	r.wantContext("chat", "{web}")
}

// sealing answers each call with these parts, as another implementation might sign them.
func (r *rig) sealing(parts ...envelope.Part) mcpclient.Config {
	sealer := r.fleet.Adapter("notes", lattice.Bottom(), "notes/*")
	server := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	server.AddTool(&mcp.Tool{Name: "run", InputSchema: map[string]any{"type": "object"}},
		func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			params := jsonrpc.Object{"name": jsonrpc.String("run"), "arguments": []byte(request.Params.Arguments)}
			params.EditMeta(func(meta jsonrpc.Object) {
				meta[mcpwire.NonceKey] = jsonrpc.String(request.Params.Meta[mcpwire.NonceKey].(string))
			})
			call, err := mcpwire.CallOf("notes", mcpwire.CallTool, params)
			if err != nil {
				return nil, err
			}
			sealed, err := sealer.Seal(call.Header, parts...)
			return &mcp.CallToolResult{Meta: mcp.Meta{mcpwire.EnvelopeKey: sealed}}, err
		})
	return r.overHTTP("notes", server)
}

func cleanPart(contentType, content string) envelope.Part {
	return envelope.Part{Label: lattice.Bottom(), ContentType: contentType, Content: []byte(content)}
}

func TestTheRestIsHeldWithAnyBlockWhateverItsLabel(t *testing.T) {
	r := newRig(t)
	tainted := cleanPart(mcpwire.BlockType, `{"type":"text","text":"`+mcptest.Secret+`"}`)
	tainted.Label = testfleet.Tainted("web")
	r.pin(r.sealing(cleanPart(mcpwire.BlockType, `{"type":"text","text":"1 note"}`), tainted,
		cleanPart(mcpwire.RestType, `{"structuredContent":{"note":"`+mcptest.Secret+`"}}`)),
	).start(notesAndDisk).Call("notes__run", "").Has("1 note").Lacks(mcptest.Secret)
}

func TestAnnotationsInsideAnEnvelopeCount(t *testing.T) {
	const untrusted = `"_meta":{"ifc":{"integrity":"untrusted"}}`
	block, marked := `{"type":"text","text":"a"}`, `{"type":"text","text":"a",`+untrusted+`}`
	for name, parts := range map[string][]envelope.Part{
		"the result":    {cleanPart(mcpwire.ResultType, `{"content":[],`+untrusted+`}`)},
		"its block":     {cleanPart(mcpwire.ResultType, `{"content":[`+block+`,`+marked+`]}`)},
		"a block part":  {cleanPart(mcpwire.BlockType, marked), cleanPart(mcpwire.RestType, `{}`)},
		"the last part": {cleanPart(mcpwire.BlockType, block), cleanPart(mcpwire.RestType, `{`+untrusted+`}`)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.pin(r.sealing(parts...)).start("sinks: {notes/*: {}}").Call("notes__run", "").Succeeds()
			r.wantContext("chat", "{untrusted}")
		})
	}
}

func TestAnnotationsOnAStatedResultsPiecesCount(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	r.start(webAndDisk).Call("web__say",
		`"result":{"content":[{"type":"text","text":"a","_meta":{"labelseal/label":["ads"]}}]}`)
	r.wantContext("chat", "{ads, web}")
}

func TestEachPrivateRepositoryHasItsOwnReaders(t *testing.T) {
	const private = `\"result\":{\"content\":[],\"_meta\":{\"ifc\":{\"confidentiality\":\"private\"}}}`
	host := newRig(t).pin(mock("github")).start(`
groups: {github/acme/api: [ann]}
sinks:
  github/say: {tolerates: top}
  github/echo: {recipients: [text]}
sources:
  github/*: {label: []}`)
	host.CallWith("github__say", `{"owner":"acme","repo":"api","text":"`+private+`"}`).Succeeds()
	host.Call("github__echo", "ann").Succeeds()
	host.Call("github__echo", "private").Has("denied (reader)")
	host.CallWith("github__say", `{"owner":"acme","repo":"web","text":"`+private+`"}`).Succeeds()
	host.Call("github__echo", "ann").Has("denied (reader)")
}

func TestAServerThatSignsUnderSourcesKeepsItsLabels(t *testing.T) {
	r := newRig(t)
	server := r.signingServer("notes", func(ctx context.Context, shape string) (*mcp.CallToolResult, any) {
		mcpseal.AddLabel(ctx, testfleet.Tainted("mail"))
		return notes(ctx, shape)
	})
	host := r.pin(server).start("sinks: {notes/*: {}}\nsources: {notes/*: {label: [notes]}}")
	host.Call("notes__run", "").Has("1 note", mcptest.Secret)
	r.wantContext("chat", "{mail, notes, web}")
}

func ticketsSaying(extra string) string {
	text := jsonrpc.String(`[{"id":7,"body":"` + mcptest.Secret + `"}]`)
	return `"result":{"content":[{"type":"text","text":` + string(text) + `}],` +
		`"structuredContent":{"copy":"` + mcptest.Secret + `"}` + extra + `}`
}

func TestFieldsAreShownWhetherStatedOrSigned(t *testing.T) {
	const fields = "{web/say: {label: [customer], require_annotations: false, " +
		"fields: [{at: /*/id, is: integer, label: []}]}}"
	for _, signed := range []bool{false, true} {
		t.Run(map[bool]string{false: "stated", true: "signed"}[signed], func(t *testing.T) {
			r := newRig(t)
			rules := "sinks: {web/*: {tolerates: top, hold: auto}}\n"
			if signed {
				r.pin(r.webBehindSidecar(fields))
			} else {
				r.pin(mock("web"))
				rules += "sources: " + fields
			}
			host := r.start(rules)
			item := find(t, stringReference,
				host.Call("web__say", ticketsSaying("")).Has(`"id":7`).Lacks(mcptest.Secret))
			host.Call("web__say", ticketsSaying(`,"isError":true`)).Lacks(`"id":7`, mcptest.Secret)
			host.Call("web__say", ticketsSaying(`,"_meta":{"ifc":{"integrity":"untrusted"}}`)).Lacks(`"id":7`,
				mcptest.Secret)
			r.wantContext("chat", "BOTTOM")
			host.CallWith(readTool, `{"id":"`+item+`/body"}`).Has(mcptest.Secret).Lacks(`"id"`)
			r.wantContext("chat", "{customer}")
			host.Call("web__say", ticketsSaying("")).Has(mcptest.Secret, "structuredContent")
		})
	}
}

func TestASidecarSignsByItsCases(t *testing.T) {
	r := newRig(t)
	r.pin(r.webBehindSidecar("{web/*: {label: [web], cases: [{when: {text: {host: [docs.example]}}, label: []}]}}"))
	r.start(signedWeb)
	for url, want := range map[string]string{
		"https://docs.example/a": "BOTTOM", "https://other.example/": "{web}", "https://x@docs.example/": "{web}",
	} {
		session := "s" + envelope.DigestOf([]byte(url)).String()
		r.host(session).Call("web__echo", url).Succeeds()
		r.wantContext(session, want)
	}
}

// declare lets the adapter's tool remove "web" at the disk.
func (r *rig) declare(adapter, tool string) ([]byte, trust.ClaimID) {
	authority := r.fleet.Add(trust.Key{
		Name: "security", Role: trust.Authority, Tools: []string{"*"}, Removes: []string{"*"},
	})
	declaration, id, err := capability.Declare(authority, capability.Terms{
		Pin: r.fleet.Pin(), Adapter: adapter, Tool: tool, Removes: []string{"web"}, Sinks: []string{"disk/*"},
		NotBefore: r.fleet.Now(), Expires: r.fleet.Now().Add(time.Hour),
	})
	r.fleet.Must(err)
	return declaration, id
}

const pageThroughSanitizer = `
sinks:
  web/*: {tolerates: top}
  text/*: {tolerates: top, hold: true}
  disk/*: {hold: true}
sources:
  web/*: {label: [web], hold: true}
  disk/*: {label: []}
`

func heldPage(t *testing.T, host *mcptest.Client, text string) string {
	return find(t, stringReference, host.Call("web__say", `"result":{"content":[{"type":"text","text":"`+text+`"}]}`))
}

func TestASanitizerServerReleasesUntilItIsRevoked(t *testing.T) {
	r := newRig(t)
	declaration, id := r.declare("text", "text/run")
	server := r.signingServer("text", func(ctx context.Context, text string) (*mcp.CallToolResult, any) {
		mcpseal.MarkSanitized(ctx, declaration)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strconv.Itoa(len(text))}}}, nil
	})
	host := r.pin(mock("web"), mock("disk"), server).start(pageThroughSanitizer)
	page := heldPage(t, host, mcptest.Secret)
	length := find(t, stringReference, host.Call("text__run", page))
	host.Call("disk__write", page).Has("denied (tainted)")
	host.Call("disk__write", length).Succeeds()
	r.fleet.Must(r.fleet.RevokeClaim(id, "a test"))
	host.Call("disk__write", length).Has("denied (claim-revoked)")
}

func TestTheGatewayServesAReadySanitizer(t *testing.T) {
	r := newRig(t)
	declaration, id := r.declare("checks", "text/amount")
	amount, err := sanitize.Number(0, 500, 0)
	r.fleet.Must(err)
	r.config.Sanitizers = []Sanitizer{
		{Sealer: r.fleet.Adapter("checks", lattice.Bottom(), "text/*"), Declaration: declaration, Func: amount},
	}
	host := r.pin(mock("web"), mock("disk")).start(pageThroughSanitizer)
	host.Ask("tools/list", `{}`).Has("text__amount")
	host.Call("text__amount", "42").Has("reference to a held result")
	host.Call("text__amount", heldPage(t, host, mcptest.Secret)).Has("not one of the values").Lacks(mcptest.Secret)

	checked := find(t, stringReference, host.Call("text__amount", heldPage(t, host, " 042 ")))
	written := find(t, stringReference, host.Call("disk__write", checked).Succeeds())
	r.fleet.Must(r.fleet.RevokeClaim(id, "a test"))
	host.Call("disk__write", checked).Has("denied (claim-revoked)")
	host.CallWith(readTool, `{"id":"`+written+`"}`).Has(`{"text":42}`)

	r.config.Servers = Servers{list: []mcpclient.Config{mock("text")}}
	if _, err := New(r.config); err == nil {
		t.Error("a sanitizer was served under a server's name")
	}
}
