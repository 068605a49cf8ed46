package transport

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func calling(tool, arguments string) step {
	return step{"tools/call", fmt.Appendf(nil, `{"name":%q,"arguments":%s}`, tool, arguments)}
}

func TestOfficialClientsReachOfficialServers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	servers := map[string]entry{
		"python": s.pythonScript("server.py"), "python-http": {URL: s.listen(s.pythonScript("server.py", "http"))},
		"node": s.nodeScript("server.js"), "node-http": {URL: s.listen(s.nodeScript("server.js", "http"))},
	}
	s.deploy(servers, "sinks: {'*': {tolerates: [mcp]}}\nsources: {'*': {label: [mcp]}}")
	s.run("session", "new", "shared")
	p := plan{URL: s.listen(s.gateway("--listen", "0")), Session: "shared", Steps: []step{{"tools/list", []byte("{}")}}}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		p.Steps = append(p.Steps, calling(name+"__shout", `{"text":"héllo"}`))
	}
	for p.Client = range officialClients {
		for i, got := range s.follow(p).Outcomes[1:] {
			if got["isError"] == true || !strings.Contains(fmt.Sprint(got), "HÉLLO") {
				t.Errorf("%s: %s gave %v", p.Client, p.Steps[i+1].Params, got)
			}
		}
	}
}

func TestFilesystemServerGetsTheHostsRootsUnlessItHasAFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("workspace/a.txt", "in the workspace")
	bare := s.npm("fs")
	bare.Args = bare.Args[:1]
	s.deploy(map[string]entry{"bare": bare, "fs": s.npm("fs")}, "sinks: {'*': {}}\nsources: {'*': {label: []}}")
	read := fmt.Sprintf(`{"path":%q}`, s.path("workspace/a.txt"))
	p := plan{Roots: []string{"file://" + s.path("workspace")}, Steps: []step{
		{"tools/list", []byte("{}")}, calling("bare__read_text_file", read), calling("fs__read_text_file", read),
	}}.over(s.gateway("--fresh-session"))
	// A busy server may take longer to act on its roots than the gateway allows, so it gets more chances.
	p.Steps = append(p.Steps, slices.Repeat(p.Steps[1:2], 50)...)
	for p.Client = range officialClients {
		got := s.follow(p).Outcomes
		s.wantText(fmt.Sprint(got[len(got)-1]), "in the workspace")
		s.wantText(fmt.Sprint(got[2]), "outside allowed directories")
		t.Log(p.Client, "at the first call:", got[1]["isError"] != true)
	}
}

func TestServerOfTheOldTransportGetsARecipe(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.configure(map[string]entry{"old": {URL: s.listen(s.pythonScript("server.py", "sse"))}})
	output, _ := s.command(entry{
		Command: s.tool, Args: []string{"mcp", "pin", "--config", "mcp.json"},
	}).CombinedOutput()
	s.wantText(string(output), `HTTP\+SSE`, "mcp-remote")
}

func TestOfficialClientsPutADenialToTheirUser(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.deploy(map[string]entry{"fs": s.npm("fs")},
		"sinks: {fs/read_text_file: {tolerates: [fs]}, fs/write_file: {on_deny: ask, repeatable: true}}\n"+
			"sources: {fs/*: {label: [fs]}}")
	url := s.listen(s.gateway("--listen", "0", "--audit", "audit.jsonl"))
	read := fmt.Sprintf(`{"path":%q}`, s.path("files/note.txt"))
	answers := []*mcp.ElicitResult{{Action: "decline"}, {Action: "accept", Content: object{"allow": "once"}}}
	for client := range officialClients {
		for transport, p := range map[string]plan{
			"stdio": plan{}.over(s.gateway("--fresh-session")), "http": {URL: url, Session: startSession(t, url)},
		} {
			name := client + "-" + transport
			p.Client, p.Answers, p.Steps = client, answers, []step{
				calling("fs__read_text_file", read), calling("fs__write_file", s.writing(name+"-no")),
				calling("fs__write_file", s.writing(name+"-yes")),
			}
			got := s.follow(p)
			s.wantText(fmt.Sprint(name, got.Questions), `(?s)fs/read_text_file.*`+name+`-no.*`+name+`-yes`)
			s.wantFile(name+"-no", false)
			s.wantFile(name+"-yes", true)
		}
	}
	s.wantText(string(must(os.ReadFile(s.path("audit.jsonl")))), `"outcome":"confirmed"`, "did not agree")
}
