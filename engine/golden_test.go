package engine_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// The files in testdata/v1 are as users stored them. They must open in every
// release, so never make them anew.
func golden(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", "v1", name))) }

func goldenTime() time.Time { return time.Unix(1798233364, 0) }

func goldenBundle() *trust.Bundle {
	return must(trust.Parse(golden("trust.json"), must(trust.ParsePin(string(golden("pin"))))))
}

func TestGoldenPolicy(t *testing.T) {
	onlyWeb := must(lattice.Tolerate("web"))
	want := engine.Policy{
		Unlabeled: rule.Refetch,
		Sinks: map[string]engine.Sink{
			"shell/exec":    {Audience: engine.SeenBy("alice")},
			"web/fetch":     {Tolerates: onlyWeb, Repeatable: true, Hold: true},
			"fs/read_*":     {Tolerates: lattice.TolerateTop(), ReadsStore: "disk"},
			"fs/write_file": {Tolerates: must(lattice.Tolerate("*")), Audience: engine.SeenBy(), Store: "disk"},
			"mail/send": {Recipients: []string{"to", "cc"}, Review: true, Arguments: map[string]rule.ArgumentRule{
				"body": {Tolerates: onlyWeb}, "to": {OneOf: must(match.OneOf("*@corp.example"))},
			}},
		},
		Sources: map[string]rule.Statement{
			"fs/*":   {Label: onlyFor("alice"), Store: "disk"},
			"wiki/*": {Label: must(lattice.New("wiki")), RequireAnnotations: true, Hold: true},
		},
	}
	if got, err := policy.Parse(golden("policy.yaml")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestGoldenEnvelopesAndDeclaration(t *testing.T) {
	c := newRig(t, func(c *engine.Config) {
		*c = engine.Config{
			Store: store.NewMemory(), Trust: goldenBundle(), Now: goldenTime,
			Policy: must(policy.Parse(golden("policy.yaml"))),
		}
	}).chat()
	page := must(c.Ingest(t.Context(), "web/fetch", engine.Response{Body: golden("page.env")}))
	if page.Label != must(web.OnlyFor("alice")) {
		t.Errorf("the page is %v (%s)", page.Label, page.Reason)
	}
	quoted := must(c.Ingest(t.Context(), "text/quote", engine.Response{Body: golden("quoted.env")}, page.ID))
	c.denies(engine.Tainted, "shell/exec", args{"x": page})
	if sent := string(c.allows("shell/exec", args{"x": quoted}).Arguments()); sent != `{"x":"'a; b'"}` {
		t.Errorf("sent %s", sent)
	}
	declaration, err := capability.OpenDeclaration(golden("quote.decl"), goldenBundle(), goldenTime())
	if terms := declaration.Terms(); err != nil || terms.Adapter != "quoter" || !terms.Lasting {
		t.Errorf("got %+v, %v", terms, err)
	}
}

func TestGoldenApproval(t *testing.T) {
	approval, err := capability.VerifyApproval(golden("call.approval"), goldenBundle(), goldenTime())
	want := capability.Subject{
		Denial: "d1", Session: "chat", Sink: "mail/send", Reason: "tainted", Arguments: [32]byte{1},
		Sources: [32]byte{2},
	}
	if err != nil || approval.Subject() != want || approval.Approver() != "on-call" {
		t.Errorf("got %+v, %v", approval, err)
	}
}
