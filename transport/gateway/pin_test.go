package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

const (
	goldenLock        = "testdata/version1.lock.json"
	goldenCompactLock = "testdata/version1-compact.lock.json"
)

var lists = []string{"initialize", "tools/list", "prompts/list", "resources/list", "resources/templates/list"}

func TestPinnedTextTaintsNothing(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	host := r.start(webAndDisk)
	for i, want := range []string{"As pinned.", "web__fickle", "web__greet", "mock://a", "mock://t/{id}"} {
		host.Ask(lists[i], `{}`).Has(want).Lacks(mcptest.Secret, "resources:read", "shapeless",
			"subscribe", "logging", readTool)
	}
	r.wantContext("chat", "BOTTOM")
}

func TestChangedTextIsWithheldAndReported(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	host := r.start("sinks: {web/fickle: {}, web/echo: {}, 'web/prompts:get': {}}\nsources: {web/*: {label: []}}",
		mock("web", mcptest.Drifted), mock("unpinned"))
	host.Call("web__fickle", "").Has("withheld", "envelope-tool mcp pin")
	host.Ask("prompts/get", `{"name":"web__fickle"}`).Has("withheld")
	for _, method := range lists {
		host.Ask(method, `{}`).Succeeds().Lacks(mcptest.Secret, "fickle", "unpinned")
	}
	host.Call("web__echo", "").Succeeds()
	for _, want := range []string{
		"kind=instructions", "kind=tool how=changed name=fickle", "kind=prompt", "kind=resource",
		"not pinned.*server=unpinned",
	} {
		r.wantLogged(want)
	}
}

func TestChangeWhileRunningIsWithheld(t *testing.T) {
	host := newRig(t).pin(mock("web")).start(webAndDisk)
	host.Call("web__fickle", "").Succeeds()
	host.Call("web__drift", "").Succeeds()
	host.Call("web__fickle", "").Has("withheld")
}

func TestUnpinnedResourcesAreContent(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	r.start(webAndDisk, mock("web", mcptest.Drifted)).Ask("resources/list", `{}`).Has(mcptest.Secret).Lacks("42")
	r.wantContext("chat", "{web}")
}

func TestResourceGoesToTheServerThatHasIt(t *testing.T) {
	lock, err := parseLock([]byte(`{"version":1,"servers":{
		"a":{"capabilities":["resources"],"resources":[{"uri":"file:///a/one"},{"uri":"file:///b/exactly"}]},
		"b":{"capabilities":["resources"],"resources":[{"uri":"file:///b/exact"}],"resource_templates":[{"uriTemplate":"db://{table}"}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	r.config.Lock = lock
	r.start("", mock("a"), mock("b"))
	r.gateway.servers[0].channels.desktop.standings.Store(resources, &standing{
		differs: map[string]string{"db://users": added, "file:///b/e": added, "new://x": added},
	})
	for uri, want := range map[string]string{
		"new://x": "a", "file:///a/two": "a", "file:///b/exact": "b", "db://users": "b", "dbx://users": "", "": "",
	} {
		if owner := r.gateway.ownerOf(party{desktop: true}, uri); owner == nil && want != "" || owner != nil && owner.name != want {
			t.Errorf("%q does not go to %q", uri, want)
		}
	}
}

func TestPinListsChangesAndKeepsWhatFailed(t *testing.T) {
	r := newRig(t).pin(mock("down"), mock("web"))
	r.config.Servers.list = []mcpclient.Config{
		{Name: "down", Command: mcpclient.Command{Args: []string{"no-such-server"}}}, mock("web", mcptest.Drifted),
	}
	lock, err := Pin(t.Context(), r.config)
	if !strings.Contains(fmt.Sprint(err), "server down") {
		t.Errorf("got %v", err)
	}
	want := []Change{
		{"web", "instructions", "", changed}, {"web", "tool", "fickle", changed},
		{"web", "prompt", "fickle", changed}, {"web", "resource", "mock://" + mcptest.Secret, added},
	}
	if got := lock.changes(r.config.Lock); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEndlessListIsRefused(t *testing.T) {
	for _, page := range []string{`{"nextCursor":"more"}`, `{"tools":[` + strings.Repeat("{},", maxEntries) + `{}]}`} {
		_, err := tools.fetch(t.Context(), func(context.Context, string, jsonrpc.Object) (jsonrpc.Reply, error) {
			return jsonrpc.Reply{Result: []byte(page)}, nil
		})
		if !errors.Is(err, mcpclient.TooLarge) {
			t.Errorf("%.30s: got %v", page, err)
		}
	}
}

func TestGoldenLockStillOpens(t *testing.T) {
	r := newRig(t).pin(mock("web"))
	golden, err := os.ReadFile(goldenLock)
	r.fleet.Must(err)
	path := filepath.Join(t.TempDir(), "mcp.lock.json")
	r.fleet.Must(r.config.Lock.Save(path))
	compact, err := os.ReadFile(goldenCompactLock)
	r.fleet.Must(err)
	if written, _ := os.ReadFile(path); !bytes.Equal(written, compact) {
		t.Errorf("the format has changed:\n%s", written)
	}
	pinned := r.config.Lock
	// As Git on Windows, and then an editor, would leave it.
	r.fleet.Must(os.WriteFile(path,
		append([]byte("\uFEFF"), bytes.ReplaceAll(golden, []byte("\n"), []byte("\r\n"))...), 0o600))
	r.config.Lock, err = LoadLock(path)
	r.fleet.Must(err)
	if changes := pinned.changes(r.config.Lock); changes != nil {
		t.Errorf("the two layouts differ in %v", changes)
	}
	r.start(webAndDisk).Call("web__fickle", "").Succeeds()
}

func TestLockHidesNothingFromItsReader(t *testing.T) {
	lock := Lock{servers: map[string]*pins{"a": {Instructions: "é\u202e\U000e0041\ufe0f\u3164", Signs: true}}}
	encoded, _ := lock.encode()
	if !bytes.Contains(encoded, []byte(`"é\u202e\udb40\udc41\ufe0f\u3164"`)) {
		t.Errorf("got %s", encoded)
	}
	unsigned, err := parseLock(bytes.Replace(encoded, []byte("true"), []byte("false"), 1))
	if got := unsigned.changes(lock); !slices.Equal(got, []Change{{"a", "signing", "", removed}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestToolsThatAreTurnedOffStayOff(t *testing.T) {
	r := newRig(t).pin(mock("disk"), mock("web"))
	r.config.Servers.file = loadText(t, `{"mcpServers":{"off":{"enabled":false},"web":{"command":"x","includeTools":["echo"]},
		"disk":{"command":"x","disabledTools":["write"],"excludeTools":["env"]}}}`).file
	host := r.start(webAndDisk)
	off := []string{"disk__write", "disk__env", "web__write"}
	host.Ask("tools/list", `{}`).Has("disk__echo", "web__echo").Lacks(off...)
	for _, tool := range off {
		host.Call(tool, "").Has("-32602")
	}
}

func TestBadLocks(t *testing.T) {
	for text, want := range map[string]string{
		``: "not a lock file", `{}`: `lacks "version"`, `{"version":2,"new":1}`: "version 2",
		"{\"version\":1,\n\"signed_by\":1}":                       `line 2: "/signed_by" is unknown`,
		`{"version":1,"servers":{"a":{"tools":[{"title":"x"}]}}}`: `tool 1 has no "name"`,
	} {
		if _, err := parseLock([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestDraftPolicy(t *testing.T) {
	lock, err := parseLock([]byte(`{"version":1,"servers":{
		"Notes":{"capabilities":["tools","resources"],"signs":true,"tools":[{"name":"save"},
			{"name":"find","annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"x: {}\n"}]},
		"top":{"capabilities":["tools"],"tools":[{"name":"get","annotations":{"readOnlyHint":true}}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	draft, warnings := lock.cautiousDraft()
	rules, err := policy.Parse([]byte(draft))
	if err != nil {
		t.Fatalf("%v in\n%s", err, draft)
	}
	save, find, get := rules.Sinks["Notes/save"], rules.Sinks["Notes/find"], rules.Sinks["top/get"]
	if rules.AuditOnly || !save.Ask || !find.Ask || !get.Ask ||
		len(rules.Sinks) != 4 || save.Store != "notes" || save.Tolerates.Tolerates("x") ||
		get.Tolerates.Tolerates("x") ||
		find.ReadsStore != "notes" || !find.Tolerates.Tolerates("x") || find.Tolerates.ToleratesTop() ||
		len(rules.Sources) != 1 || rules.Sources["top/*"].Label.String() != "{mcp:top}" {
		t.Errorf("the draft is\n%s", draft)
	}
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "Notes ") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestDraftIsQuietUntilAFileCanLeave(t *testing.T) {
	const local = `"annotations":{"readOnlyHint":true,"openWorldHint":false}`
	lock, err := parseLock([]byte(`{"version":1,"servers":{
		"fs":{"capabilities":["tools"],"tools":[{"name":"read_file",` + local + `},{"name":"write_file"}]},
		"web":{"capabilities":["tools"],"tools":[{"name":"get","annotations":{"readOnlyHint":true}}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	draft, _ := lock.cautiousDraft()
	draft = strings.ReplaceAll(draft, "{on_deny: ask}", "{}")
	const get = `"web/get": {`
	for edit, warned := range map[[2]string]bool{
		{get, get}:                                                     false,
		{get, get + "tolerates: [web]"}:                                false,
		{get, get + "tolerates: [fs], audience: []"}:                   false,
		{get, get + "tolerates: [fs]"}:                                 true,
		{get, get + "tolerates: [fs], audience: [bob]"}:                true,
		{get, get + "arguments: {url: {tolerates: ['*']}}"}:            true,
		{get, get + "cases: [{when: {a: {min: 1}}, tolerates: [fs]}]"}: true,
		{get, `"other/post": {tolerates: [fs]`}:                        true,
		{`label: ["fs"]`, "label: []"}:                                 true,
	} {
		rules := parseDraft(t, Draft{Policy: strings.Replace(draft, edit[0], edit[1], 1)})
		found := policy.Lint(rules, lock.Tools()...)
		if warned != (len(found) != 0) || warned && found[0].Slip != policy.NoReaders {
			t.Errorf("with %s: %v", edit[1], found)
		}
	}
}

// A lock that is accepted is written back with the same pins, and drafts a
// policy that loads, whatever the servers called their tools.
func FuzzLock(f *testing.F) {
	golden, _ := os.ReadFile(goldenLock)
	f.Add(golden)
	f.Add([]byte(`{"version":1,"servers":{"a":null,"-":{"signs":true,"tools":[{"name":"#","n":1e400},{"name":"a/b"}]}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		lock, err := parseLock(data)
		if err != nil {
			if lock.servers != nil {
				t.Fatal("a lock that failed to load pins something")
			}
			return
		}
		encoded, err := lock.encode()
		if err != nil {
			t.Fatal(err)
		}
		again, err := parseLock(encoded)
		if changes := again.changes(lock); err != nil || changes != nil {
			t.Fatalf("%v, %v, in %s", err, changes, encoded)
		}
		if draft, _ := lock.cautiousDraft(); len(draft) < 100<<10 {
			if _, err := policy.Parse([]byte(draft)); err != nil {
				t.Fatalf("%v in\n%s", err, draft)
			}
		}
	})
}

// cautiousDraft is [Lock.Draft] with no presets.
func (l Lock) cautiousDraft() (policy string, warnings []string) {
	chosen := map[string]string{}
	for name := range l.servers {
		chosen[name] = noPreset
	}
	draft := l.Draft(Servers{}, chosen)
	return draft.Policy, draft.Warnings
}

// changes is [Lock.Diff] without the lines.
func (l Lock) changes(old Lock) (changes []Change) {
	for _, difference := range l.Diff(old) {
		changes = append(changes, difference.Change)
	}
	return changes
}
