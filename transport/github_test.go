package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// gitHub labels results as github-mcp-server does at 64a49f3: only with its feature on, and never an error, a
// write, or a result whose repository it could not look up. A repository is private unless it is "site".
func gitHub(t *testing.T) (url string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "github-mcp-server"}, nil)
	writes := []string{"add_issue_comment", "push_files", "create_gist"}
	answer := func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var given struct{ Repo, Path string }
		_ = json.Unmarshal(r.Params.Arguments, &given, json.MatchCaseInsensitiveNames(true))
		result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}
		private, trusted := given.Repo != "site", given.Repo != "site"
		switch r.Params.Name {
		case "get_me", "get_teams", "list_repository_collaborators":
			private, trusted = true, true
		case "list_branches", "get_latest_release", "get_tag":
			trusted = true
		case "get_job_logs":
			trusted = false
		}
		switch {
		case slices.Contains(writes, r.Params.Name):
		case given.Path == "missing":
			result.SetError(errors.New("failed to get file contents: GET https://api.github.com/: 404 Not Found []"))
		case given.Path == "crash":
			return nil, errors.New("failed to get GitHub client")
		case given.Path != "no-look-up" && r.Extra.Header.Get("X-MCP-Features") == "ifc_labels":
			result.Meta = mcp.Meta{"ifc": map[string]string{
				"integrity":       map[bool]string{true: "trusted", false: "untrusted"}[trusted],
				"confidentiality": map[bool]string{true: "private", false: "public"}[private],
			}}
		}
		return result, nil
	}
	for name := range strings.FieldsSeq(`get_me get_file_contents issue_read list_branches get_job_logs search_code
		get_teams get_latest_release get_tag list_repository_collaborators add_issue_comment push_files create_gist`) {
		schema := jsontext.Value(`{"type": "object", "properties": {"owner": {}, "repo": {}, "method": {}}}`)
		hints := &mcp.ToolAnnotations{ReadOnlyHint: !slices.Contains(writes, name)}
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema, Annotations: hints}, answer)
	}
	listening := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(listening.Close)
	return listening.URL
}

func TestTheGitHubPresetFollowsTheServersLabels(t *testing.T) {
	t.Parallel()
	s, server := newSite(t), gitHub(t)
	s.configure(map[string]entry{
		"GH": {URL: server, Headers: map[string]string{"X-MCP-Features": "ifc_labels"}}, "off": {URL: server},
	})
	s.wantText(s.run("mcp", "init", "--config", "mcp.json", "--preset", "GH=github", "--preset", "off=github"),
		"ifc_labels")
	s.run("policy", "lint", "--policy", "policy.yaml", "--config", "mcp.json")
	url, _ := s.listeningGateway()
	// Each line is a session. A step is a tool, a repository and a path or a method, and "!" marks a denial's reason.
	for line := range strings.Lines(`get_teams site, add_issue_comment site !reader
		get_latest_release site, create_gist !tainted
		get_tag site, create_gist !tainted
		get_me, issue_read api get, get_file_contents api a, push_files API, add_issue_comment api
		get_file_contents api missing, get_file_contents api crash, get_file_contents api a, push_files api
		get_file_contents api a, add_issue_comment site !reader, push_files web !reader, create_gist !reader
		get_file_contents api a, get_file_contents web a, search_code, push_files api !reader, push_files web !reader
		get_file_contents api a, push_files api/../site !reader, push_files !reader
		get_file_contents web a, push_files web
		list_branches site, add_issue_comment site, create_gist
		issue_read site get, get_file_contents api a, push_files api !tainted, add_issue_comment site !tainted
		get_job_logs api, push_files api !tainted
		issue_read api get_sub_issues, push_files api !tainted
		list_repository_collaborators site, add_issue_comment site !reader
		search_code, push_files api !reader
		get_file_contents api no-look-up, get_file_contents api a, push_files api !tainted
		off:get_me, off:get_file_contents api a, off:list_branches api, off:push_files api !tainted`) {
		session := startSession(t, url)
		for step := range strings.SplitSeq(line, ",") {
			call, reason, _ := strings.Cut(strings.TrimSpace(step), "!")
			words := append(strings.Fields(call), "", "")
			tool, off := strings.CutPrefix(words[0], "off:")
			arguments := fmt.Sprintf(`{"owner":"acme","repo":%q,"path":%[2]q,"method":%[2]q}`, words[1], words[2])
			if tool == "search_code" {
				arguments = `{"query":"repo:acme/api x"}`
			}
			tool = map[bool]string{true: "off__", false: "GH__"}[off] + tool
			reply := fetchText(t, http.MethodPost, url, session, request(tool, arguments))
			if denied := strings.Contains(reply, "denied"); denied != (reason != "") ||
				denied && !strings.Contains(reply, "("+reason+")") {
				t.Errorf("%s, in %s: %s", step, strings.TrimSpace(line), reply)
			}
		}
	}
}
