package transport

import (
	"bytes"
	"context"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type object = map[string]any

type step struct {
	Method string             `json:"method"`
	Params stdjson.RawMessage `json:"params"`
}

// A plan is what an official client is to connect to, and do.
type plan struct {
	Client  string   `json:"client"`
	Direct  bool     `json:"direct"`
	Command []string `json:"command"`
	URL     string   `json:"url"`
	Session string   `json:"session"`
	Steps   []step   `json:"steps"`
	// Answers are given to questions, in turn. Without them the client cannot be asked.
	Answers []*mcp.ElicitResult `json:"answers"`
	Roots   []string            `json:"roots"`
	env     map[string]string
}

type outcome struct {
	Revision  string   `json:"revision"`
	Outcomes  []object `json:"outcomes"`
	Questions []string `json:"questions"`
}

func (p plan) over(e entry) plan {
	p.Command, p.env = append([]string{e.Command}, e.Args...), e.Env
	return p
}

// officialClients gives the revision that each should speak to the gateway.
var officialClients = map[string]string{
	"sdk-1": "2025-11-25", "client-2": "2026-07-28", "go": "2026-07-28", "python-handshake": "2025-11-25",
	"python": "2026-07-28",
}

// stepsFor leaves out the tools that reach the network, or tell the time. An @
// stands where the gateway has the server's prefix.
func (s *site) stepsFor(server, prefix string) (steps []step) {
	note, out := fmt.Sprintf("%q", s.path("files/note.txt")), fmt.Sprintf("%q", s.path("files/out.txt"))
	for _, line := range map[string][]string{
		"fs": {
			`tools/call {"name":"@read_text_file","arguments":{"path":` + note + `}}`,
			`tools/call {"name":"@write_file","arguments":{"path":` + out + `,"content":""}}`,
			`tools/call {"name":"@read_multiple_files","arguments":{"paths":[` + out + `,` + note + `]}}`,
			`tools/call {"name":"@read_media_file","arguments":{"path":` + note + `}}`,
			`tools/call {"name":"@read_text_file","arguments":{"path":"missing.txt"}}`,
			`tools/call {"name":"@list_allowed_directories","arguments":{}}`,
		},
		"memory": {
			`tools/call {"name":"@create_entities","arguments":{"entities":[{"name":"a","entityType":"t","observations":["😀",""]}]}}`,
			`tools/call {"name":"@search_nodes","arguments":{"query":"a"}}`,
			`resources/read {"uri":"memory://knowledge-graph"}`,
			`tools/call {"name":"@delete_entities","arguments":{"entityNames":["a"]}}`,
		},
		"everything": {
			`tools/call {"name":"@echo","arguments":{"message":"<&> \u0000 \"\\"}}`,
			`tools/call {"name":"@get-sum","arguments":{"a":1e21,"b":0.1}}`,
			`tools/call {"name":"@get-sum","arguments":{"a":"x"}}`,
			`tools/call {"name":"@get-tiny-image","arguments":{}}`,
			`tools/call {"name":"@get-annotated-message","arguments":{"messageType":"error","includeImage":true}}`,
			`tools/call {"name":"@get-structured-content","arguments":{"location":"Chicago"}}`,
			`tools/call {"name":"@get-resource-links","arguments":{"count":2}}`,
			`tools/call {"name":"@trigger-long-running-operation","arguments":{"duration":0.02,"steps":2}}`,
			`resources/read {"uri":"demo://resource/static/document/features.md"}`,
			`resources/read {"uri":"demo://resource/missing"}`,
			`prompts/get {"name":"@args-prompt","arguments":{"city":"Oslo"}}`,
			`completion/complete {"ref":{"type":"ref/prompt","name":"@completable-prompt"},"argument":{"name":"department","value":"E"}}`,
			`resources/templates/list {}`,
		},
	}[server] {
		method, params, _ := strings.Cut(strings.Replace(line, `"@`, `"`+prefix, 1), " ")
		steps = append(steps, step{method, []byte(params)})
	}
	return steps
}

func TestOfficialClientsGetWhatADirectCallGives(t *testing.T) {
	t.Parallel()
	s, servers := newSite(t), []string{"everything", "fs", "memory"}
	listTools := step{"tools/list", []byte("{}")}
	steps, direct := []step{listTools}, map[string][]object{}
	for _, server := range servers {
		steps = append(steps, s.stepsFor(server, server+"__")...)
	}
	clients := maps.Clone(officialClients)
	delete(clients, "python-handshake") // slow to start, and the other tests have it
	for client := range clients {
		var tools []any
		direct[client] = []object{nil}
		for _, server := range servers {
			got := s.follow(plan{
				Client: client, Direct: true, Steps: append([]step{listTools}, s.stepsFor(server, "")...),
			}.over(s.npm(server))).Outcomes
			for _, tool := range got[0]["tools"].([]any) {
				if tool.(object)["name"] == "simulate-research-query" {
					continue // it can be called only as a task
				}
				tool.(object)["name"] = server + "__" + tool.(object)["name"].(string)
				tools = append(tools, tool)
			}
			direct[client] = append(direct[client], got[1:]...)
		}
		direct[client][0] = object{"tools": tools}
		failures := len(slices.DeleteFunc(slices.Clone(direct[client]), func(o object) bool {
			return o["failed"] == nil && o["isError"] != true
		}))
		if failures != 3 {
			t.Fatalf("%s: %d direct calls failed, want the 3 that are meant to: %v",
				client, failures, direct[client][1:])
		}
	}
	// A call that is denied comes last. It has an outputSchema, which clients enforce.
	steps = append(steps, step{
		"tools/call", []byte(`{"name":"fs__move_file","arguments":{"source":"a","destination":"b"}}`),
	})

	const sinks = "sinks: {'*': {tolerates: [mcp]}, fs/move_file: {}}\n"
	for _, deployment := range []string{"local", "behind sidecars"} {
		config, policy := map[string]entry{}, sinks+"sources: {'*': {label: [mcp]}}"
		for _, server := range servers {
			config[server] = s.npm(server)
		}
		if deployment != "local" {
			config["fs"] = s.behindSidecar("fs", "[mcp]", config["fs"])
			config["memory"] = s.behindSidecar("memory", "[mcp]", config["memory"])
			config["everything"] = entry{
				URL:     s.listen(s.behindSidecar("everything", "[mcp]", config["everything"], "--listen", "0")),
				Headers: map[string]string{"Authorization": "Bearer " + token},
			}
			policy = sinks
		}
		s.deploy(config, policy)
		s.run("session", "new", "shared", "--replace")
		url := s.listen(s.gateway("--listen", "0"))
		for client, revision := range clients {
			base := plan{Client: client, Steps: steps}
			overHTTP := base
			overHTTP.URL, overHTTP.Session = url, "shared"
			for transport, p := range map[string]plan{
				"stdio": base.over(s.gateway("--fresh-session")), "HTTP": overHTTP,
			} {
				got, where := s.follow(p), fmt.Sprintf("%s, %s over %s", deployment, client, transport)
				if got.Revision != revision {
					t.Errorf("%s: spoke %s, want %s", where, got.Revision, revision)
				}
				for i, want := range direct[client] {
					if !reflect.DeepEqual(withoutNotice(withoutRevision(got.Outcomes[i])), withoutRevision(want)) {
						t.Errorf("%s: %s %s\n got %.1500v\nwant %.1500v",
							where, steps[i].Method, steps[i].Params, fmt.Sprint(got.Outcomes[i]), fmt.Sprint(want))
					}
				}
				denied := got.Outcomes[len(steps)-1]
				if denied["isError"] != true || !strings.Contains(fmt.Sprint(denied), "denied (tainted)") {
					t.Errorf("%s: the denial arrived as %v", where, denied)
				}
			}
		}
	}
}

// withoutNotice drops the block that says which tools a result has closed.
func withoutNotice(result object) object {
	blocks, _ := result["content"].([]any)
	if last := len(blocks) - 1; last > 0 && strings.Contains(fmt.Sprint(blocks[last]), "you have now read") {
		result["content"] = blocks[:last]
	}
	return result
}

// withoutRevision drops what one revision of MCP has and the other lacks.
func withoutRevision(result object) object {
	for _, name := range []string{"resultType", "ttlMs", "cacheScope"} {
		delete(result, name)
	}
	tools, _ := result["tools"].([]any)
	for _, tool := range tools {
		delete(tool.(object), "execution")
	}
	return result
}

func (s *site) follow(p plan) (got outcome) {
	if p.Client == "go" {
		return s.followInGo(p)
	}
	var stderr bytes.Buffer
	client := s.nodeScript("client.js")
	if strings.HasPrefix(p.Client, "python") {
		client = s.pythonScript("client.py")
	}
	client.Env = p.env
	cmd := s.command(client)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(stdjson.Marshal(p))), &stderr
	output, err := cmd.Output()
	if err != nil || stdjson.Unmarshal(output, &got) != nil {
		s.t.Fatalf("%s: %v\n%s", p.Client, err, &stderr)
	}
	return got
}

type inSession string

func (name inSession) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Labelseal-Session", string(name))
	request.Header.Set("Authorization", "Bearer "+token)
	return http.DefaultTransport.RoundTrip(request)
}

func (s *site) followInGo(p plan) (got outcome) {
	var transport mcp.Transport = &mcp.StreamableClientTransport{
		Endpoint: p.URL, HTTPClient: &http.Client{Transport: inSession(p.Session)},
	}
	if p.URL == "" {
		transport = &mcp.CommandTransport{
			Command: s.command(entry{Command: p.Command[0], Args: p.Command[1:], Env: p.env}),
		}
	}
	options := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}
	if p.Answers != nil {
		options.ElicitationHandler = func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			got.Questions = append(got.Questions, request.Params.Message)
			return p.Answers[len(got.Questions)-1], nil
		}
	}
	if p.Roots != nil {
		options.Capabilities = nil // the default has roots
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options)
	for _, uri := range p.Roots {
		client.AddRoots(&mcp.Root{URI: uri}) //nolint:staticcheck // hosts still have roots
	}
	session, err := client.Connect(s.t.Context(), transport, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	defer session.Close()
	methods := map[string]func(context.Context, []byte) object{
		"tools/list": untyped(session.ListTools), "tools/call": untyped(session.CallTool),
		"prompts/get":              untyped(session.GetPrompt),
		"resources/read":           untyped(session.ReadResource),
		"resources/templates/list": untyped(session.ListResourceTemplates),
		"completion/complete":      untyped(session.Complete),
	}
	got.Revision = session.InitializeResult().ProtocolVersion
	for _, step := range p.Steps {
		got.Outcomes = append(got.Outcomes, methods[step.Method](s.t.Context(), step.Params))
	}
	return got
}

func untyped[P, R any](method func(context.Context, *P) (R, error)) func(context.Context, []byte) object {
	return func(ctx context.Context, encoded []byte) (outcome object) {
		var params P
		var result R
		err := stdjson.Unmarshal(encoded, &params)
		if err == nil {
			result, err = method(ctx, &params)
		}
		if err == nil {
			err = stdjson.Unmarshal(must(stdjson.Marshal(result)), &outcome)
		}
		if err != nil {
			return object{"failed": err.Error()}
		}
		return outcome
	}
}
