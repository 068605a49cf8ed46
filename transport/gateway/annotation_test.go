package gateway

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
	"github.com/labelseal/labelseal/transport/sidecar"
)

const (
	lowest = `"_meta":{"ifc":{"integrity":"trusted","confidentiality":"public"},` +
		`"io.modelcontextprotocol/trust-annotations":{"untrusted":false,"sensitive":false}}`
	labelledResult = `"result":{` + lowest + `,"content":[{"type":"text","text":"words",` + lowest + `},` +
		`{"type":"resource","resource":{"uri":"a:b","text":"","_meta":{"labelseal/label":[]}}}]}`
)

func TestAServersLabelIsNeverPassedOnLowerThanOurs(t *testing.T) {
	r := newRig(t).pin(mock("clean"), mock("web"), mock("mail"))
	host := r.start(`
sinks: {'*': {tolerates: top}}
sources: {clean/*: {label: []}, web/*: {label: [web]}, mail/*: {label: {taints: [], readers: [me]}, hold: true}}`)
	host.Call("clean__say", labelledResult).Has(`"trusted"`, `"public"`).Lacks(":true")
	host.Call("web__say", labelledResult).Has(`"integrity":"untrusted"`, `"public"`, `["web"]`).
		Lacks(`"trusted"`).Lacks(`"untrusted":false`)
	held := find(t, `with (\{.*\})`, host.Call("mail__say", labelledResult))
	host.CallWith(readTool, held).Has(`"private"`).Lacks(`"public"`).Lacks(`"sensitive":false`)
}

const (
	bareResult   = `"result":{"content":[]}`
	halfLabelled = `"result":{"content":[],"_meta":{"ifc":{"confidentiality":"public"}}}`
	failedResult = `"result":{"content":[],"isError":true}`
	bareError    = `"error":{"code":-32000,"message":"no"}`
)

// afterALabel gives the context for each reply, from a tool that has labelled one before, by the source's other keys.
var afterALabel = map[string]map[string]string{
	"": {
		labelledResult: "BOTTOM", bareResult: "TOP", halfLabelled: "TOP", failedResult: "TOP", bareError: "TOP",
	},
	"error_label: [oops]":        {bareResult: "TOP", failedResult: "{oops}", bareError: "{oops}"},
	"require_annotations: false": {bareResult: "BOTTOM", bareError: "BOTTOM"},
}

func (r *rig) wantContexts(byReply map[string]string) {
	r.t.Helper()
	for reply, want := range byReply {
		session := fmt.Sprintf("%x", sha256.Sum256([]byte(reply+want)))[:16]
		r.host(session).Call("web__say", reply)
		r.wantContext(session, want)
	}
}

func TestAToolThatHasLabelledAResultMustGoOn(t *testing.T) {
	for keys, contexts := range afterALabel {
		t.Run(keys, func(t *testing.T) {
			r := newRig(t).pin(mock("web"))
			host := r.start("sinks: {web/*: {}}\nsources: {web/*: {label: [], " + keys + "}}")
			host.Call("web__say", bareResult).Succeeds()
			host.Call("web__say", labelledResult).Succeeds()
			host.Call("web__echo", "another tool").Succeeds()
			r.wantContext("chat", "BOTTOM")

			var err error
			r.gateway, err = New(r.config) // only the database is the same
			r.fleet.Must(err)
			t.Cleanup(r.gateway.Close)
			r.wantContexts(contexts)
		})
	}
}

func TestASidecarRemembersWhichToolsLabelTheirResults(t *testing.T) {
	for keys, contexts := range afterALabel {
		t.Run(keys, func(t *testing.T) {
			r := newRig(t)
			config := sidecar.Config{
				Name: "web", Sealer: r.fleet.Adapter("web", lattice.Bottom(), "web/*"), MemoryFolder: t.TempDir(),
				Policy: r.rules("sources: {web/*: {label: [], " + keys + "}}"),
			}
			config.Command, config.Env = mcptest.Command()
			restart := func() *mcptest.Client {
				s, err := sidecar.New(config)
				r.fleet.Must(err)
				endpoint := httptest.NewServer(s.Handler(token))
				t.Cleanup(func() { s.Close(); endpoint.Close() })
				header := http.Header{"Authorization": {"Bearer " + token}}
				r.pin(mcpclient.Config{Name: "web", URL: endpoint.URL, Header: header})
				return r.start("sinks: {web/*: {}}")
			}
			restart().Call("web__say", labelledResult).Succeeds()
			restart()
			r.wantContexts(contexts)
		})
	}
}
