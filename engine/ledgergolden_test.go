package engine_test

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/loss"
	"github.com/labelseal/labelseal/lattice"
)

// The files in testdata/ledger hold the members that stores and questions have only in uncommon cases.
var newLedgerRecords = flag.String("new-ledger-records", "", "write records into this new `file` of testdata/ledger")

var ledgerRules = strings.Replace(signedWriter, "fs/run: {", "fs/run: {on_deny: ask, ", 1)

func TestLedgerGoldenRecordsOpenWhole(t *testing.T) {
	if *newLedgerRecords != "" {
		writeLedgerRecords(t, filepath.Join("testdata", "ledger", *newLedgerRecords))
	}
	eachGoldenFile(t, "ledger", withRules(ledgerRules), func(r *rig, _ goldenRecords) {
		for path, want := range map[string]lattice.Label{
			"/a": web, "/program": web, "/running": mail, "/cleared": clean, "/cleared/running": clean, "/pooled": clean,
		} {
			r.wantFile(path, want)
		}
		if got := r.labelIfChanged("/program", stamp(1)).Join(r.labelIfChanged("/running", stamp(1))); got != clean {
			r.Errorf("files that are older than their programs are %s", got)
		}
		chat{r.engine.Session("golden"), r}.allows("fs/run", at("/program"))
	})
}

func writeLedgerRecords(t *testing.T, path string) {
	database, ctx := &journal{Store: store.NewMemory()}, t.Context()
	r := newRig(t, withRules(ledgerRules))
	r.store.Store = database
	r.put(store.Key{Kind: "store", ID: "disk"}, `{"serial":7,"clears":0,"unfinished":[]}`)
	r.put(store.Key{Kind: loss.Kind, ID: loss.ID}, "{}")
	r.clear(flow.Clearance{Seen: r.version(), Taints: []string{"top"}})
	r.deploy(r.fleet.Add(toolsKey), "r", enoughToFold)
	must(r.chat().startProgram(stamp(2), "fs/download", at("/program")).Run(ctx, bare))
	r.chat().after(mail).startProgram(stamp(2), "web/save", at("/running"))
	for _, session := range must(r.engine.Sessions(ctx)) {
		r.fleet.Must(r.engine.Session(session.Name).End(ctx))
	}
	c := chat{must(r.engine.NewSession(ctx, "golden")), r}
	c.shown("fs/read", at("/x"), bare)
	c.hold("fs/write", at("/pooled"), bare)
	r.fleet.Must(r.engine.Allow(ctx, must(r.engine.Review(ctx, c.denial(engine.Tainted, "fs/run", at("/program")).ID))))
	c.allows("fs/download", at("/cleared/running"))
	r.store.failSwap.Store(new("store/" + record.Hash("disk")[:32] + "/clear"))
	r.wantError(r.tryClear(flow.Clearance{Entries: []string{"/cleared"}, Unfinished: true}), engine.StoreFailed)
	database.save(r, path, goldenRecords{})
}
