package gateway

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/testreleased"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

// The first release knows nothing of blocks or views. It must show none of such
// a result, and its context must still get the whole label.
func TestTheFirstReleaseRefusesAResultInParts(t *testing.T) {
	r, tree := newRig(t), testreleased.Tree(t)
	testreleased.Go(t, tree, "build", "-o", "released.exe", "./cmd/envelope-tool")
	notesServer := r.signingServer("notes", notes)
	web := r.webBehindSidecar("{web/*: {label: [web], fields: [{at: /*/id, is: integer, label: []}]}}")
	for name, text := range map[string]string{
		"mcp.json":   fmt.Sprintf(`{"mcpServers":{"notes":{"url":%q},"web":{"url":%q}}}`, notesServer.URL, web.URL),
		"trust.json": string(r.fleet.File()),
		"read.yaml":  `{version: 1, sinks: {"*": {}}}`,
		"hold.yaml":  `{version: 1, sinks: {"*": {hold: true}}}`,
	} {
		r.fleet.Must(os.WriteFile(filepath.Join(tree, name), []byte(text), 0o600))
	}
	released := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(tree, "released.exe"), append([]string{"mcp"}, args...)...)
		cmd.Dir, cmd.Stderr = tree, &r.log
		cmd.Env = []string{
			"LABELSEAL_STATE=state", "LABELSEAL_TRUST=trust.json", "LABELSEAL_PIN=" + r.fleet.Pin().String(),
		}
		return cmd
	}
	r.fleet.Must(released("pin", "--config", "mcp.json").Run())
	connect := func(policy string) *mcptest.Client {
		return mcptest.Connect(t, func(in io.Reader, out io.Writer) error {
			cmd := released("gateway", "--config", "mcp.json", "--policy", policy, "--fresh-session")
			cmd.Stdin, cmd.Stdout = in, out
			return cmd.Run()
		})
	}
	const refused = "not an MCP result"
	for tool, text := range map[string]string{"notes__run": "", "web__say": ticketsSaying("")} {
		host := connect("read.yaml")
		host.Call(tool, text).Has(refused).Lacks(mcptest.Secret)
		host.Call("web__echo", "").Has("denied (tainted)")

		host = connect("hold.yaml")
		id := find(t, `"id": "(\w+)"`, host.Call(tool, text).Lacks(mcptest.Secret))
		host.CallWith("web__echo", `{"text":{"$labelseal":"`+id+`.1"}}`).Has("denied (argument)")
		host.CallWith(readTool, `{"id":"`+id+`.1"}`).Has(refused)
		// The last part of the sidecar's is a whole result, under the whole label.
		second := host.CallWith(readTool, `{"id":`+string(jsonrpc.String(id+".2"))+`}`)
		if whole := strings.Contains(second.String(), mcptest.Secret); whole != (tool == "web__say") {
			t.Errorf("%s: got %s", tool, second)
		}
		host.Call("web__echo", "").Has("denied (tainted)")
	}
}
