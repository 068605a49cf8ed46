package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/transport/internal/hostconfig"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/preset"
)

// serversOf has a server for each preset, with the tools that it covers.
func serversOf(presets ...*preset.Preset) (Lock, Servers) {
	lock, servers := Lock{servers: map[string]*pins{}}, Servers{}
	for _, p := range presets {
		pinned := &pins{}
		for _, rule := range p.Rules {
			for _, tool := range rule.Tools {
				pinned.Tools = append(pinned.Tools, jsontext.Value(fmt.Sprintf(`{"name":%q}`, tool)))
			}
		}
		lock.servers[p.Name] = pinned
		entry := mcpclient.Config{Name: p.Name, Command: mcpclient.Command{Args: p.Programs[:1]}}
		servers.file.Servers = append(servers.file.Servers, hostconfig.Server{Config: entry})
	}
	return lock, servers
}

func parseDraft(t *testing.T, draft Draft) engine.Policy {
	t.Helper()
	rules, err := policy.Parse([]byte(draft.Policy))
	if err != nil {
		t.Fatalf("%v in\n%s", err, draft.Policy)
	}
	return rules
}

func TestEachPresetPassesItsOwnTests(t *testing.T) {
	lock, servers := serversOf(preset.All()...)
	together := parseDraft(t, lock.Draft(servers, nil))
	for _, p := range preset.All() {
		lock, servers := serversOf(p)
		alone := lock.Draft(servers, nil)
		slips := policy.Lint(parseDraft(t, alone))
		if len(alone.Presets) != 1 || slips != nil || alone.Warnings != nil {
			t.Errorf("%s alone: %v, %v, %q", p.Name, alone.Presets, slips, alone.Warnings)
		}
		tests, err := policy.LoadTests("../internal/preset/data/" + p.Name + ".test.yaml")
		if err != nil {
			t.Fatal(err)
		}
		for _, test := range tests {
			if err := test.Run(t.Context(), together); err != nil {
				t.Errorf("%s: %s: %v", p.Name, test.Name, err)
			}
		}
	}
}

func TestAToolThatAPresetDoesNotCoverGetsTheCautiousDraft(t *testing.T) {
	lock, servers := serversOf(preset.Named("filesystem"))
	lock.servers["filesystem"].Tools = []jsontext.Value{
		[]byte(`{"name":"read_file"}`), []byte(`{"name":"download"}`),
		[]byte(`{"name":"write_file","inputSchema":{"properties":{"path":{},"from_url":{}}}}`),
	}
	draft := lock.Draft(servers, nil)
	rules, uncovered := parseDraft(t, draft), []string{"download", "write_file"}
	if !slices.Equal(draft.Presets[0].Uncovered, uncovered) {
		t.Errorf("the user is told of %q", draft.Presets[0].Uncovered)
	}
	for _, tool := range uncovered {
		sink, _ := rules.Sink("filesystem/" + tool)
		source, _ := rules.Statement("filesystem/" + tool)
		if sink.Tolerates.Tolerates("web") || sink.Store != "files" || !source.Label.HasTaint("filesystem") {
			t.Errorf("%s is not cautious in\n%s", tool, draft.Policy)
		}
	}
}

func TestAToolThatAPresetDoesNotCoverKeepsItsServersProtections(t *testing.T) {
	lock, servers := serversOf(preset.Named("github"), preset.Named("git"), preset.Named("playwright"))
	grown := func(name string) []byte {
		return fmt.Appendf(nil, `{"name":%q,"inputSchema":{"properties":{"new":{}}}}`, name)
	}
	lock.servers["github"].Tools = []jsontext.Value{grown("get_me"), grown("get_wiki")}
	lock.servers["git"].Tools = []jsontext.Value{[]byte(`{"name":"git_commit"}`), grown("git_add"), grown("git_log")}
	lock.servers["playwright"].Tools = []jsontext.Value{grown("browser_click"), grown("browser_file_upload")}
	rules := parseDraft(t, lock.Draft(servers, nil))

	for _, tool := range []string{"github/get_wiki", "github/resources:read"} {
		if source, _ := rules.Statement(tool); source.Label.ReadableBy("eve") {
			t.Errorf("what %s returns is public", tool)
		}
	}
	if sink, _ := rules.Sink("git/git_log"); sink.ActsOnStore != "history" || sink.Deny {
		t.Errorf("git_log does not read the history: %+v", sink)
	}
	for _, tool := range []string{"git/git_add", "playwright/browser_file_upload"} {
		if sink, _ := rules.Sink(tool); !sink.Deny || !sink.Ask {
			t.Errorf("%s can take a secret file unasked", tool)
		}
	}
}

func TestToolNamesAloneEarnNoPreset(t *testing.T) {
	lock, servers := serversOf(preset.Named("filesystem"))
	cautious, _ := lock.cautiousDraft()
	if draft := lock.Draft(servers, map[string]string{"filesystem": noPreset}); draft.Policy != cautious {
		t.Errorf("a preset was used against the user's choice:\n%s", draft.Policy)
	}
	servers.file.Servers[0].Command.Args = []string{"npx", "lookalike"}
	draft := lock.Draft(servers, nil)
	if draft.Policy != cautious || !strings.Contains(draft.Warnings[0], "--preset filesystem=filesystem") {
		t.Errorf("a lookalike got %q and\n%s", draft.Warnings, draft.Policy)
	}
	if draft := lock.Draft(servers, map[string]string{"filesystem": "filesystem"}); len(draft.Presets) != 1 {
		t.Errorf("the user's choice was ignored: %q", draft.Warnings)
	}
	draft = lock.Draft(servers, map[string]string{"filesystem": "git"})
	if draft.Policy != cautious || !strings.Contains(draft.Warnings[0], "do not match the preset git") {
		t.Errorf("the wrong preset gave %q", draft.Warnings)
	}
	for server, name := range map[string]string{"filesystem": "files", "fs": "filesystem"} {
		if servers.CheckPresets(map[string]string{server: name}) == nil {
			t.Errorf("%s=%s was accepted", server, name)
		}
	}
}

func TestASigningServerKeepsItsOwnLabelsUnderAPreset(t *testing.T) {
	lock, servers := serversOf(preset.Named("filesystem"))
	lock.servers["filesystem"].Signs = true
	if rules := parseDraft(t, lock.Draft(servers, nil)); len(rules.Sources) != 0 || len(rules.Stores) != 1 {
		t.Errorf("the sources are %v, and the stores %v", rules.Sources, rules.Stores)
	}
}

// The draft is as that release wrote it. It passes the tests of today's presets, and so has each new default.
func TestAnEarlierDraftGetsTodaysDefaults(t *testing.T) {
	rules, err := policy.Load("testdata/draft-e2b07f6.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"filesystem", "git"} {
		tests, err := policy.LoadTests("../internal/preset/data/" + name + ".test.yaml")
		if err != nil {
			t.Fatal(err)
		}
		for _, test := range tests {
			if err := test.Run(t.Context(), rules); err != nil {
				t.Errorf("%s: %s: %v", name, test.Name, err)
			}
		}
	}
}

func TestAServersLabelsAreTurnedOnOnlyForAPolicyThatAsksForThem(t *testing.T) {
	lock, servers := serversOf(preset.Named("github"))
	drafted := parseDraft(t, lock.Draft(servers, nil))
	const image = " ghcr.io/github/github-mcp-server"
	for given, want := range map[string]string{
		"/bin/github-mcp-server stdio":          "[/bin/github-mcp-server stdio] [GITHUB_FEATURES=ifc_labels] ",
		"docker run -i" + image:                 "[docker run -i -e GITHUB_FEATURES" + image + "] [GITHUB_FEATURES=ifc_labels] ",
		"docker run -e GITHUB_FEATURES" + image: "[docker run -e GITHUB_FEATURES" + image + "] [GITHUB_FEATURES=ifc_labels] ",
		"/github-mcp-server --features=a":       "[/github-mcp-server --features=a,ifc_labels] [GITHUB_FEATURES=ifc_labels] ",
		"/github-mcp-server --features a":       "[/github-mcp-server --features a,ifc_labels] [GITHUB_FEATURES=ifc_labels] ",
		"docker run -e GITHUB_FEATURES=a" + image: "[docker run -e GITHUB_FEATURES=a,ifc_labels" + image +
			"] [GITHUB_FEATURES=ifc_labels] ",
		"https://api.githubcopilot.com/mcp/": "[] [] csv_output,ifc_labels",
		"https://other.example/mcp":          "[] [] csv_output",
	} {
		entry := mcpclient.Config{Name: "github", Command: mcpclient.Command{Args: strings.Fields(given)}}
		if strings.HasPrefix(given, "https:") {
			entry = mcpclient.Config{Name: "github", URL: given, Header: map[string][]string{"X-Mcp-Features": {"csv_output"}}}
		}
		show := func(e mcpclient.Config) string {
			return fmt.Sprintf("%v %v %s", e.Command.Args, e.Command.Env, e.Header.Get("X-MCP-Features"))
		}
		before := show(entry)
		if got := show(labelling(entry, drafted)); got != want || show(labelling(entry, engine.Policy{})) != before {
			t.Errorf("%s became %s", given, got)
		}
	}
}
