package transport

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func (s *site) writing(name string) string {
	return fmt.Sprintf(`{"path":%q,"content":"text"}`, s.path("files/"+name))
}

func (s *site) wantFile(name string, exists bool) {
	s.t.Helper()
	if _, err := os.Stat(s.path("files/" + name)); (err == nil) != exists {
		s.t.Fatalf("%s exists: %t", name, !exists)
	}
}

func (s *site) wantText(text string, patterns ...string) {
	s.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			s.t.Fatalf("no %s in:\n%s", pattern, text)
		}
	}
}

func TestServerThatLosesItsSidecar(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	servers := map[string]entry{
		"fs": s.behindSidecar("fs", "[]", s.npm("fs")), "memory": s.behindSidecar("memory", "[]", s.npm("memory")),
	}
	s.deploy(servers, "sinks: {memory/read_graph: {tolerates: top}, fs/write_file: {tolerates: ['*']}}")
	s.run("session", "new", "chat")
	gateway := s.gateway("--session", "chat", "--audit", "audit.jsonl", "--metrics", "127.0.0.1:0")

	host, _, _ := s.connect(gateway)
	host.CallWith("memory__read_graph", `{}`).Succeeds().Has(`"entities":[]`)
	host.CallWith("fs__write_file", s.writing("before")).Succeeds()

	servers["memory"] = s.npm("memory")
	s.configure(servers)
	host, process, log := s.connect(gateway)
	host.CallWith("memory__read_graph", `{}`).Has(`"entities":[]`, "nobody vouches")
	host.CallWith("fs__write_file", s.writing("after")).Has("denied (top)", "memory/read_graph", "absent")
	scraped, err := http.Get(s.await(log, `metrics are at (\S+)`))
	if err != nil {
		t.Fatal(err)
	}
	defer scraped.Body.Close()
	s.wantText(string(must(io.ReadAll(scraped.Body))), `reason="absent".*\} 1`, `reason="top".*\} 1`)

	if err := process.Kill(); err != nil {
		t.Fatal(err)
	}
	host, _, _ = s.connect(gateway)
	host.CallWith("fs__write_file", s.writing("after")).Has("denied (top)")
	s.wantFile("before", true)
	s.wantFile("after", false)

	denials, report, _ := strings.Cut(s.run("report"), "Results that were TOP:")
	s.wantText(denials, `fs/write_file +top +memory/read_graph`)
	if s.wantText(report, `memory/read_graph`, `absent`); strings.Contains(report, "fs/") {
		t.Errorf("the report blames a server that signed:\n%s", report)
	}
	s.wantText(string(must(os.ReadFile(s.path("audit.jsonl")))), `"outcome":"verified".*"signer":"memory"`,
		`"outcome":"admitted","reason":"absent".*"peer":"memory"`, `(?s)"reason":"top".*"reason":"top"`)
}

func TestMemoryCannotLaunder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.deploy(map[string]entry{"web": s.npm("everything"), "memory": s.npm("memory"), "fs": s.npm("fs")}, `
sinks:
  web/echo: {}
  memory/*: {tolerates: [web], store: notes}
  fs/write_file: {on_deny: review}
sources:
  web/*: {label: [web]}
  memory/*: {label: []}
  fs/*: {label: []}`)
	reader, _, _ := s.connect(s.gateway("--fresh-session"))
	reader.CallWith("memory__read_graph", `{}`).Succeeds()
	reader.CallWith("fs__write_file", s.writing("before")).Succeeds()

	writer, _, _ := s.connect(s.gateway("--fresh-session"))
	writer.CallWith("web__echo", `{"message":"from the web"}`).Succeeds()
	writer.CallWith("memory__create_entities",
		`{"entities":[{"name":"from the web","entityType":"t","observations":[]}]}`).Succeeds()

	reader.CallWith("memory__read_graph", `{}`).Has("from the web")
	denied := reader.CallWith("fs__write_file", s.writing("after")).Has("denied (tainted)")
	s.wantFile("after", false)

	// A person looks, and lets that one call through.
	id := regexp.MustCompile(`review show ([\w-]+)`).FindStringSubmatch(denied.Text())[1]
	s.wantText(s.run("review", "show", id), "web/echo", "store notes")
	s.run("keygen", "--out", "alice.jwk")
	s.run("keys", "add", "alice", "--dir", "fleet", "--key", "alice.pub.jwk", "--role", "approver", "--tool", "fs/*")
	s.run("approve", id, "--key", "alice.jwk")
	session := regexp.MustCompile(`mcp-\w{12}`).FindString(s.run("review", "show", id))
	reader, _, _ = s.connect(s.gateway("--session", session))
	reader.CallWith("fs__write_file", s.writing("after")).Succeeds()
	reader.CallWith("fs__write_file", s.writing("after")).Has("denied")
	s.wantFile("after", true)
}

func TestServersInheritNoSecrets(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.env = append(s.env, "OUR_SECRET=ours", "SHARED=theirs")
	plain, signed := s.npm("everything"), s.behindSidecar("signed", "[]", s.npm("everything"))
	plain.Env["PASSED"], signed.Env["PASSED"] = "${SHARED}", "${SHARED}"
	signed.Env["LABELSEAL_TOKEN"] = "the sidecar's own"
	s.deploy(map[string]entry{"plain": plain, "signed": signed}, "sinks: {'*': {}}\nsources: {plain/*: {label: []}}")
	host, _, _ := s.connect(s.gateway("--fresh-session"))
	for _, tool := range []string{"plain__get-env", "signed__get-env"} {
		host.CallWith(tool, `{}`).Has(`"PASSED": "theirs"`).Lacks("LABELSEAL", "OUR_SECRET", "SHARED")
	}
}

func TestFromInitToAFirstDenial(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.configure(map[string]entry{"fs": s.npm("fs"), "memory": s.behindSidecar("memory", "[]", s.npm("memory"))})
	var printed struct {
		Warnings []string                    `json:"warnings"`
		Host     map[string]map[string]entry `json:"host"`
	}
	args := strings.Fields("mcp init --config mcp.json --json --preset fs=none --preset memory=none")
	output := must(s.command(entry{Command: s.tool, Args: args}).Output())
	if err := json.Unmarshal(output, &printed); err != nil {
		t.Fatal(err)
	}
	s.wantText(strings.Join(printed.Warnings, "\n"), `fs may .* launder`, `memory may .* launder`)

	// A host has its own folder and environment.
	elsewhere := &site{t: t, dir: t.TempDir(), env: []string{"PATH=" + os.Getenv("PATH")}}
	host, _, _ := elsewhere.connect(printed.Host["mcpServers"]["labelseal"])
	host.CallWith("memory__read_graph", `{}`).Succeeds()
	host.CallWith("fs__read_text_file", fmt.Sprintf(`{"path":%q}`, s.path("files/note.txt"))).Has("héllo")
	host.CallWith("fs__write_file", s.writing("enforced")).Has("denied (tainted)")
	s.wantFile("enforced", false)
}
