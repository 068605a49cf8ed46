package sidecar_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/sidecar"
	"github.com/labelseal/labelseal/verify"
)

func TestMain(m *testing.M) {
	if os.Getenv(signerVariable) == "" {
		mcptest.Main(m)
	} else if err := serveSigner(); err != nil {
		os.Exit(1)
	}
}

const nonceMeta = `"_meta":{"labelseal/nonce":"07070707070707070707070707070707"}`

var web = testfleet.Tainted("web")

type rig struct {
	*mcptest.Client
	t       *testing.T
	fleet   *testfleet.Fleet
	sidecar *sidecar.Sidecar
}

func newRig(t *testing.T, changes ...func(*sidecar.Config)) *rig {
	t.Parallel()
	r := &rig{t: t, fleet: testfleet.New(t)}
	command, env := mcptest.Command()
	config := sidecar.Config{
		Name: "web", Sealer: r.fleet.Adapter("web", lattice.Bottom(), "web/*"), Command: command, Env: env,
		Policy: engine.Policy{Sources: map[string]rule.Statement{
			"web/echo": {Label: web}, "web/say": {Label: web}, "web/flood": {Label: web},
		}},
	}
	for _, change := range changes {
		change(&config)
	}
	var err error
	r.sidecar, err = sidecar.New(config)
	r.fleet.Must(err)
	r.Client = mcptest.Connect(t, func(in io.Reader, out io.Writer) error {
		return r.sidecar.ServeStdio(t.Context(), in, out)
	})
	return r
}

// sealed calls a tool with a nonce, and verifies the reply. The digest is spelled
// out here as docs/format.md gives it.
func (r *rig) sealed(tool, text string) verify.Result {
	r.t.Helper()
	arguments := `{"text":` + string(jsonrpc.String(text)) + `}`
	reply := r.Ask("tools/call", fmt.Sprintf(`{"name": %q, %s, "arguments": %s}`, tool, nonceMeta, arguments))
	sealed, _ := mcpwire.EnvelopeIn(reply.Reply)
	verifier, err := verify.New(r.fleet)
	r.fleet.Must(err)
	result, err := verifier.Verify(r.t.Context(), sealed, verify.Call{
		Tool: "web/" + tool, Nonce: bytes.Repeat([]byte{7}, 16),
		Request: envelope.DigestOf([]byte("tools/call\n" + `{"arguments":` + arguments + `,"name":"` + tool + `"}`)),
	})
	if !result.Verified() {
		r.t.Fatalf("%v: %.500s", err, reply)
	}
	return result
}

func content(result verify.Result) string { return string(result.Parts()[0].Content()) }

func TestSealHoldsTheExactReply(t *testing.T) {
	r := newRig(t)
	const result = `{ "z":9007199254740993, "content":[], "a":"\u00e9" }`
	const failure = `{"message":"m","code":-5,"data":[1]}`
	if got := r.sealed("say", `"result":`+result); content(got) != result ||
		got.Label() != web || got.Seal().Status != nil {
		t.Errorf("got %s, labelled %s", content(got), got.Label())
	}
	if got := r.sealed("say", `"error":`+failure); content(got) != failure ||
		got.Label() != web || *got.Seal().Status != -5 {
		t.Errorf("got %s, labelled %s", content(got), got.Label())
	}
}

func TestUnlistedToolIsTop(t *testing.T) {
	if got := newRig(t).sealed("write", ""); got.Reason() != verify.DeclaredTop {
		t.Errorf("got %s", got.Label())
	}
}

func TestFaultsAreSigned(t *testing.T) {
	r := newRig(t)
	for _, c := range [][3]string{
		{"flood", "", "too large"},
		{"flood", "12", "with its seal"},
		{"say", `"result":{"a":1,"a":2}`, "not valid MCP"},
		{"noise", "", "noise"},
	} {
		if got := content(r.sealed(c[0], c[1])); !strings.Contains(got, c[2]) {
			t.Errorf("%s: got %.100s, want %s", c[0], got, c[2])
		}
	}
}

func TestCallerWithoutNonceLosesNothing(t *testing.T) {
	r := newRig(t)
	r.Ask("initialize", `{}`).Has(`"subscribe":true`)
	r.Call("echo", "plain").Has("plain").Lacks("labelseal")
	r.Send(`{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{"name":"ask","arguments":{"text":"roots/list"}}}`)
	for r.Next().Method != "roots/list" {
		continue
	}
	r.Send(`{"jsonrpc":"2.0","id":0,"result":{"roots":["mine"]}}`)
	if got := r.Next(); !bytes.Contains(got.Result, []byte("mine")) {
		t.Errorf("got %s", got.Line())
	}
}

func TestAmbiguousCallsAreRefused(t *testing.T) {
	r := newRig(t)
	for _, params := range []string{
		`"name":"echo","Name":"write",` + nonceMeta, `"name":"resources:read",` + nonceMeta, nonceMeta,
		`"name":"echo","_meta":{"labelseal/nonce":"07"}`, `"name":"echo","_meta":{"labelseal/nonce":null}`,
		`"name":"echo",` + strings.Replace(nonceMeta, "{", `{"labelseal/inputs":[],`, 1),
		`"name":"echo",` + strings.Replace(nonceMeta, "{", `{"labelseal/inputs":["07"],`, 1),
	} {
		r.Ask("tools/call", "{"+params+"}").Has("-32602")
	}
}

func TestReusedIDCannotBorrowASeal(t *testing.T) {
	r := newRig(t)
	r.Send(`{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"hang",` + nonceMeta + `}}`)
	r.Send(`{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"echo"}}`)
	if _, sealed := mcpwire.EnvelopeIn(r.Next().Reply); sealed {
		t.Error("one call's reply was signed as another's")
	}
	r.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"x"}}`)
	r.Call("heard", "").Has(`"requestId":"labelseal-`)
}

func TestSidecarEndsWithItsServer(t *testing.T) {
	in, out := io.Pipe()
	defer out.Close()
	go fmt.Fprintln(out, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"crash"}}`)
	err := newRig(t).sidecar.ServeStdio(t.Context(), in, io.Discard)
	if !strings.Contains(fmt.Sprint(err), "exit status 3") {
		t.Errorf("got %v", err)
	}
}

func TestAListLosesOnlyTheEntryThatRepeatsAName(t *testing.T) {
	newRig(t).Call("say", `"result":{"tools":[{"name":"odd","title":"a","title":"b"},{"name":"sound"}]}`).
		Has("sound").Lacks("odd")
}
