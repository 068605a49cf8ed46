package engine_test

import (
	"cmp"
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/loss"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

var newGoldenRecords = flag.String("new-golden-records", "",
	"write an engine's records into this new `file` of testdata/records")

// goldenRecords is a database as a release wrote it. Add a file for a new format, and never change an old one.
type goldenRecords struct {
	Time time.Time
	Pin  string
	// Revoked is Trust after a folded revision was revoked.
	Trust, Revoked string
	// Waiting is the id of a review.
	Waiting string
	// Named holds other ids, and Request a request that was received.
	Named   map[string]string `json:",omitempty"`
	Request []byte            `json:",omitempty"`
	Records []goldenRecord
}

type goldenRecord struct {
	Kind, ID, Data string
	Expires        time.Time `json:",omitzero"`
	// Version is kept only where another record refers to it.
	Version int64 `json:",omitzero"`
}

func goldenConfig(c *engine.Config) {
	files(c)
	c.Policy.Sinks["shell/reviewed"], c.MaxHeldBytes = engine.Sink{Review: true}, 16<<10
	c.Policy.Sinks["chat/post"], c.Policy.Sinks["make/test"] = engine.Sink{Plannable: true}, engine.Sink{Ask: true, Repeatable: true}
	c.Policy.Sinks["mail/read"] = engine.Sink{Tolerates: lattice.TolerateTop()}
}

func TestGoldenRecordsOpenWhole(t *testing.T) {
	if *newGoldenRecords != "" {
		writeGoldenRecords(t, filepath.Join("testdata", "records", *newGoldenRecords))
	}
	eachGoldenFile(t, "records", goldenConfig, useGoldenRecords)
}

// eachGoldenFile gives use an engine on each file of a folder. Afterwards, the
// revocation in the file must reach the path /a.
func eachGoldenFile(t *testing.T, folder string, config func(*engine.Config), use func(*rig, goldenRecords)) {
	for _, file := range must(os.ReadDir(filepath.Join("testdata", folder))) {
		t.Run(file.Name(), func(t *testing.T) {
			var g goldenRecords
			r := newRig(t, config)
			r.fleet.Must(json.Unmarshal(must(os.ReadFile(filepath.Join("testdata", folder, file.Name()))), &g))
			for _, record := range g.Records {
				key := store.Key{Kind: record.Kind, ID: record.ID}
				stored := store.NewRecord([]byte(record.Data), record.Expires)
				stored.Version = cmp.Or(record.Version, stored.Version)
				must(r.store.Swap(t.Context(), key, 0, stored))
			}
			trusting := func(file string) func(*engine.Config) {
				return func(c *engine.Config) {
					c.Trust = must(trust.Parse([]byte(file), must(trust.ParsePin(g.Pin))))
					c.Now = func() time.Time { return g.Time }
				}
			}
			r.restart(trusting(g.Trust))
			use(r, g)
			r.restart(trusting(g.Revoked))
			r.wantFile("/a", lattice.Top())
		})
	}
}

// useGoldenRecords carries on where writeGoldenRecords stopped.
func useGoldenRecords(r *rig, g goldenRecords) {
	for path, want := range map[string]lattice.Label{
		"/a": web, "/waived": mail, "/cleared": clean, "/copy": onlyFor("me"), "/unfinished": web, "/other": clean,
	} {
		r.wantFile(path, want)
	}
	if info := must(r.engine.DescribeStore(r.Context(), "disk", "")); len(info.Clears) != 2 || len(info.Unfinished) != 1 {
		r.Errorf("the store is %+v", info)
	}
	c := chat{r.engine.Session("golden"), r}
	if got := must(must(c.Resume(r.Context(), "read")).Run(r.Context(), bare)).Label; got != web {
		r.Errorf("the read that was sent before the clear is %s", got)
	}
	if c.denial(engine.Tainted, "shell/reviewed", `{"n": 1}`).Review || string(must(r.engine.Review(r.Context(), g.Waiting)).Arguments) != `{"n": 2}` {
		r.Error("the rejection or the review was lost")
	}
	c.allows("chat/post", `{"to": "bob"}`)
	c.allows("make/test", nil)
	if !c.allows("mail/read", nil).Holds() {
		r.Error("the session no longer holds the tool's results")
	}
	r.wantError(c.vouch(15<<10), engine.ErrQuotaExceeded)
}

// A journal remembers the key of each record.
type journal struct {
	store.Store
	keys []store.Key
}

func (j *journal) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if !slices.Contains(j.keys, key) {
		j.keys = append(j.keys, key)
	}
	return j.Store.Swap(ctx, key, old, next)
}

func writeGoldenRecords(t *testing.T, path string) {
	database, ctx := &journal{Store: store.NewMemory()}, t.Context()
	r := newRig(t, goldenConfig, func(c *engine.Config) { c.Store, c.MaxHeldBytes = database, 0 })
	r.deploy(r.fleet.Add(toolsKey), "r", enoughToFold)
	r.save("/waived", web.Join(mail))
	r.download("/cleared")
	r.chat().hold("fs/copy", args{"from": "/srv/app/.env", "to": "/copy"}, bare)
	r.chat().allows("fs/download", at("/unfinished"))
	for _, session := range must(r.engine.Sessions(ctx)) {
		r.fleet.Must(r.engine.Session(session.Name).End(ctx))
	}
	r.restart(goldenConfig)
	c := chat{must(r.engine.NewSession(ctx, "golden")), r}
	r.fleet.Must(c.plan("chat/post", `{"to": "bob"}`).HoldResults(ctx, "mail/read"))
	c.read(c.hold("fs/read", at("/a"), bare))
	r.fleet.Must(c.answer(c.question("make/test", nil).YesForSession(), "make/test", nil))
	must(c.allows("fs/read", at("/cleared")).Suspend(ctx, "read"))
	r.clear(flow.Clearance{Entries: []string{"/cleared"}})
	r.clear(flow.Clearance{Entries: []string{"/waived"}, Taints: []string{"web"}})
	r.fleet.Must(r.engine.Reject(ctx, c.denial(engine.Tainted, "shell/reviewed", `{"n": 1}`).ID))

	database.save(r, path, goldenRecords{Waiting: c.denial(engine.Tainted, "shell/reviewed", `{"n": 2}`).ID})
}

// save writes g to a new file, with the records and the trust files.
func (j *journal) save(r *rig, path string, g goldenRecords) {
	g.Time, g.Pin, g.Trust = r.fleet.Now().UTC(), r.fleet.Pin().String(), string(r.fleet.File())
	r.fleet.Must(r.fleet.RevokeRevision("deployed", "r3", "faulty"))
	g.Revoked = string(r.fleet.File())
	for _, key := range j.keys {
		if record := must(j.Get(r.Context(), key)); record.Version != 0 {
			if key.Kind != loss.Kind {
				record.Version = 0
			}
			g.Records = append(g.Records,
				goldenRecord{key.Kind, key.ID, string(record.Data), record.Expires.UTC(), record.Version})
		}
	}
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
	defer file.Close()
	r.fleet.Must(json.MarshalWrite(file, g, jsontext.Multiline(true)))
}
