package hook

import (
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
)

// Each folder of testdata holds what a release stored. Add one for a new format, and never change an old one.

type storedRecord struct {
	Kind, ID string
	Data     jsontext.Value
}

func TestStoredOptionsAreRead(t *testing.T) {
	state := t.TempDir()
	if err := writePrivate(optionsFile(state), must(os.ReadFile("testdata/v1/options.json"))); err != nil {
		t.Fatal(err)
	}
	want := Options{
		Trust: "/etc/labelseal/trust.json", Pin: "00", Gateways: []string{"gate"},
		Audit: "/var/log/labelseal.jsonl", Attended: true,
	}
	if got := must(LoadOptions(state)); !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v", got)
	}
}

// In the stored conversation, Codex read an issue, wrote a file, and was refused
// two comments, of which the user allowed one. It also made two calls to a
// gateway, which has taken one, offered a plan, and started a subagent.
func TestAStoredConversationGoesOn(t *testing.T) {
	r := newRig(t)
	r.host, r.work = must(host.Named("codex")), "/labelseal-test/project"
	r.check(writePrivate(PolicyFile(r.site.State), must(os.ReadFile("testdata/v1/coding.yaml"))))
	r.install(Installation{Options: Options{Gateways: []string{"gate"}}})
	var records []storedRecord
	r.check(json.Unmarshal(must(os.ReadFile("testdata/v1/records.json")), &records))
	g := r.guard()
	for _, record := range records {
		key := store.Key{Kind: record.Kind, ID: record.ID}
		must(g.database.Swap(t.Context(), key, 0, store.NewRecord(record.Data, time.Now().Add(time.Hour))))
	}

	c := chat{r, "stored"}
	c.send("PostToolUse", gatewayCall("taken"))
	r.expect(must(g.Status(t.Context(), r.work, "")).Line(), "labelseal: tool | tainted paths: 1 | waiting: 1")
	r.expect(c.post(), "")
	r.expect(c.post(), "an outsider's text from forge/issue")
	handoffs := Handoffs{g.database}
	r.expect(handoffs.Place(t.Context(), "a__b", nil, []byte(`{"callId":"untaken"}`)), "codex:stored")
	cleared := chat{r, "cleared"}
	cleared.send("SessionStart", object{"source": "clear"})
	r.expect(cleared.post(), "by way of an earlier conversation")
	later := r.chat()
	later.send("UserPromptSubmit", object{"agent_id": "helper"})
	r.expect(later.post(), "by way of an earlier conversation")
	next := r.chat()
	next.call("view_image", object{"path": "notes.txt"})
	r.expect(next.post(), "by way of the files")
}

func gatewayCall(id string) object {
	return object{"tool_name": "mcp__gate__a__b", "tool_input": object{}, "tool_use_id": id}
}
