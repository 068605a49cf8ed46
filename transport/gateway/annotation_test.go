package gateway

import "testing"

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
