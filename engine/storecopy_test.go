package engine_test

import (
	"crypto"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

// moreRules adds a memory, which has no paths, and notes, which has.
var moreRules = strings.Replace(fileRules, "sinks:", `sinks:
  fs/remember: {tolerates: top, store: memory, writes: [web]}
  fs/save_memory: {tolerates: top, store: disk, reads_store: memory, writes: [], entries: [path]}
  fs/note: {tolerates: top, store: notes, writes: [web], entries: [path]}
  fs/save_notes: {tolerates: top, store: disk, reads_store: notes, writes: [], entries: [path]}
  fs/run_reviewed: {acts_on_store: disk, entries: [path], on_deny: review}`, 1)

var moreStores = withRules(moreRules)

// replaceIn sets the policy to text with one change.
func (r *rig) replaceIn(text, old, replacement string) {
	r.fleet.Must(r.engine.SetPolicy(r.Context(), must(policy.Parse([]byte(strings.Replace(text, old, replacement, 1))))))
}

func TestEntriesLieInTheOnlyStoreWithPaths(t *testing.T) {
	for _, name := range []string{"cache", "memory"} { // stores are read in the order of their names
		r := newRig(t, withRules(strings.ReplaceAll(moreRules, "store: memory", "store: "+name)))
		r.chat().hold("fs/remember", nil, bare)
		r.chat().hold("fs/save_memory", at("/a"), bare)
		r.wantFile("/a", web)
		r.wantFile("/b", clean)
	}
}

func TestEntriesThatCouldLieInTwoStoresMeanAllOfEach(t *testing.T) {
	r := newRig(t, moreStores)
	r.chat().hold("fs/note", at("/note"), bare)
	r.chat().hold("fs/save_notes", at("/a"), bare)
	r.wantFile("/b", must(web.OnlyFor("me")))
}

func TestStoreWhosePathsHaveLabelsCouldHoldTheEntries(t *testing.T) {
	r := newRig(t, moreStores, func(c *engine.Config) {
		c.Policy.Stores["memory"] = rule.Store{Paths: []rule.PathLabel{{Patterns: []string{"/m"}, Label: clean}}}
	})
	r.chat().hold("fs/remember", nil, bare)
	r.chat().hold("fs/save_memory", at("/a"), bare)
	r.wantFile("/b", must(web.OnlyFor("me")))
}

func TestAttachedPathMeansTheWholeStore(t *testing.T) {
	r := newRig(t, plainFiles)
	r.download("/a")
	c, attached := r.chat(), request("fs/run", at("/b"))
	attached.Attachments = []engine.Attachment{{ID: c.page(clean).ID, Argument: "path"}}
	r.wantError(c.DryRun(t.Context(), attached), engine.Tainted)
}

func TestApprovalDoesNotCoverAnotherEntry(t *testing.T) {
	r, both := newRig(t, moreStores), args{"path": []string{"/a", "/b"}}
	r.download("/a")
	c := r.chat()
	r.approve(c.denial(engine.Tainted, "fs/run_reviewed", both).ID)
	r.download("/b")
	c.denies(engine.Tainted, "fs/run_reviewed", both)
}

func TestCopyCountsFromWhenItBeganThoughALaterOneReadsTheSame(t *testing.T) {
	r := newRig(t, moreStores, func(c *engine.Config) { c.Policy.Stores = nil })
	early := r.chat().startProgram(stamp(1), "fs/save_memory", at("/a"))
	r.chat().hold("fs/remember", nil, bare)
	late := r.chat().startProgram(stamp(3), "fs/save_memory", nil)
	for _, call := range []*engine.Call{late, early} {
		if got := r.labelIfChanged("/a", stamp(2)); got != web {
			t.Errorf("it is %s", got)
		}
		must(call.Run(t.Context(), bare))
	}
}

func TestClearRefusesIfACallThatWasTakenToHaveStoppedHasFinished(t *testing.T) {
	r := newRig(t, files)
	call := r.chat().allows("fs/download", at("/a"))
	r.clear(flow.Clearance{Unfinished: true})
	seen := r.version()
	must(call.Run(t.Context(), bare))
	r.wantError(r.tryClear(flow.Clearance{Seen: seen}), engine.ErrStoreChanged)
}

func TestOnePathInDoubtMeansTheWholeStore(t *testing.T) {
	r := newRig(t, withRules(strings.Replace(fileRules, "[from, to]", "[/files/*/path], root: /srv", 1)))
	r.download("/a")
	for other, want := range map[string]bool{
		`{"path": "c"}`: false, `{}`: true, `{"path": []}`: true, `{"path": 7}`: true, `{"path": "/[a]"}`: true,
	} {
		c := r.chat()
		r.fleet.Must(c.allows("fs/copy", `{"files": [{"path": "b"}, `+other+`]}`).Expect(t.Context()))
		if c.context().HasTaint("web") != want {
			t.Errorf("with %s, the context is %s", other, c.context())
		}
		r.clear(flow.Clearance{Unfinished: true})
		r.download("/a")
	}
	if _, err := r.engine.DescribeStore(t.Context(), "disk", "/b/../a"); err == nil {
		t.Error("a path in doubt was described")
	}
}

func TestWhatAToolWroteKeepsItsLabelOnceThePolicyStatesNone(t *testing.T) {
	r := newRig(t, files)
	r.download("/a")
	r.replaceIn(fileRules, "writes: [web], ", "")
	r.wantFile("/a", web)
}

func TestClearOfAnEntryLeavesEachFolderWhatElseLiesBelowIt(t *testing.T) {
	r, deep := newRig(t, files), strings.Repeat("/a", 30)
	r.download(deep + "/kept")
	r.clear(flow.Clearance{Entries: []string{deep + "/cleared"}})
	for folder := deep; folder != ""; folder = folder[2:] {
		r.wantFile(folder, web)
	}
}

func TestRunningCopyPassesOnWhatWasClearedToAReadOfTheSamePaths(t *testing.T) {
	r := newRig(t, files)
	r.download("/a")
	r.chat().allows("fs/copy", args{"from": "/a", "to": "/b"})
	r.clear(flow.Clearance{})
	if got := r.contextAfter("fs/read", args{"path": []string{"/a", "/b"}}); got != web {
		t.Errorf("it is %s", got)
	}
}

func TestClearOfATaintDoesNotWaiveTop(t *testing.T) {
	r := newRig(t, files)
	r.download("/a")
	r.clear(flow.Clearance{Taints: []string{"web"}})
	r.replaceIn(fileRules, "writes: [web]", "writes: TOP")
	r.wantFile("/a", lattice.Top())
	r.download("/b")
	r.clear(flow.Clearance{Taints: []string{"top"}})
	r.wantFile("/b", clean)
}

func TestClearWaivesATaintOnlyWhereItWas(t *testing.T) {
	r := newRig(t, files)
	r.download("/cleared")
	r.replaceIn(fileRules, "writes: [web]", "writes: []")
	r.download("/other")
	r.clear(flow.Clearance{Taints: []string{"web"}})
	c := r.chat()
	c.shown("fs/read", at("/cleared"), bare)
	c.shown("fs/read", at("/other"), bare)
	c.wantContext("BOTTOM")
	r.replaceIn(fileRules, "", "")
	r.wantFile("/cleared", clean)
	c.wantContext("{web}")
}

func TestClearOfTopKeepsTheSignerWhileTrustIsStale(t *testing.T) {
	r := newRig(t, files)
	r.save("/a", web)
	r.fleet.Advance(365 * 24 * time.Hour)
	r.clear(flow.Clearance{Taints: []string{"top"}})
	r.wantFile("/a", lattice.Top())
}

func TestClearOfUnfinishedCallsLeavesThoseAtOtherPathsRunning(t *testing.T) {
	r := newRig(t, files)
	r.chat().allows("fs/download", at("/running"))
	r.clear(flow.Clearance{Entries: []string{"/other"}, Unfinished: true})
	r.clear(flow.Clearance{})
	r.wantFile("/running", web)
}

// pageOf returns one value with a source for each of some revisions.
func (c chat) pageOf(key crypto.Signer, prefix string, count int, label func(n int) lattice.Label) engine.Value {
	var ids []string
	for n := range count {
		sealer := c.r.fleet.Sealer(key, envelope.WithRevision(fmt.Sprint(prefix, n)))
		ids = append(ids, c.hold("tools/t", nil, signing(sealer, "text", label(n))).ID)
	}
	return must(c.Ingest(c.r.Context(), "fs/joined", engine.Response{}, ids...))
}

func (r *rig) saveFolded(path string, key crypto.Signer, prefix string) {
	c := r.chat()
	c.hold("fs/write", args{"path": path, "content": c.pageOf(key, prefix, enoughToFold, func(int) lattice.Label { return web })}, bare)
}

func TestFoldedSourceDoesNotStandForOneThatIsRevoked(t *testing.T) {
	r := newRig(t, files)
	key := r.fleet.Add(toolsKey)
	r.saveFolded("/old", key, "old")
	r.fleet.Must(r.fleet.RevokeRevision("deployed", "old0", "faulty"))
	r.saveFolded("/new", key, "new")
	c := r.chat()
	c.shown("fs/read", at("/new"), bare)
	c.wantContext("{web}")
	c.shown("fs/read", at("/old"), bare)
	c.wantContext("TOP")
}

func TestRevokedRevisionsStayTopWhenFoldedTogether(t *testing.T) {
	r := newRig(t, files)
	key := r.fleet.Add(toolsKey)
	c := r.chat()
	page := c.pageOf(key, "r", enoughToFold, func(int) lattice.Label { return web })
	r.fleet.Must(r.fleet.RevokeRevision("deployed", "r1", "faulty"))
	r.fleet.Must(r.fleet.RevokeRevision("deployed", "r2", "faulty"))
	c.hold("fs/write", args{"path": "/a", "content": page}, bare)
	r.wantFile("/a", lattice.Top())
}

func TestFoldingDoesNotSpreadADeclaration(t *testing.T) {
	r := newRig(t, withRules(strings.Replace(fileRules, "sinks:", "sinks:\n  text/*: {tolerates: top}", 1)))
	c, key := r.chat(), r.fleet.Add(toolsKey)
	declaration, _ := r.declare(lasting)
	c.read(c.quote(declaration, c.pageOf(key, "quoted", 1, func(int) lattice.Label { return web })))
	c.read(c.pageOf(key, "r", 257, func(n int) lattice.Label {
		return testfleet.Tainted("web", fmt.Sprint("a", n%20), fmt.Sprint("b", n/20))
	}))
	c.hold("fs/write", at("/a"), bare)
	reader := r.chat()
	denial := reader.denial(engine.Tainted, "shell/exec", args{"x": reader.hold("fs/read", at("/a"), bare)})
	if !slices.Contains(denial.Offenders[0].Taints, "web") {
		t.Errorf("only %q offend", denial.Offenders[0].Taints)
	}
}

func TestFoldedSourceDoesNotStandForAnotherKeys(t *testing.T) {
	r := newRig(t, files)
	oldKey, newKey := r.fleet.Add(toolsKey), testfleet.Key(t)
	r.saveFolded("/old", oldKey, "old")
	r.fleet.Must(r.fleet.Rotate("deployed", newKey.PublicKey(), 0))
	r.saveFolded("/new", newKey, "new")
	c := r.chat()
	c.shown("fs/read", at("/new"), bare)
	c.shown("fs/read", at("/old"), bare)
	r.fleet.Must(r.fleet.RevokeKey(oldKey.PublicKey().ID().String(), "stolen"))
	c.wantContext("TOP")
}

func TestEachKeyAndRevisionOfAFoldedSourceCanBeRevokedAfterAHandOff(t *testing.T) {
	for _, revoked := range []string{"the key", "its revision"} {
		fleet := newRig(t, files)
		r, newKey := fleet.agent("agents/a"), testfleet.Key(t)
		r.saveFolded("/a", r.fleet.Add(toolsKey), "old")
		r.fleet.Must(r.fleet.Rotate("deployed", newKey.PublicKey(), 0))
		r.deploy(newKey, "new", 1)
		sender, receiver := r.chat(), fleet.agent("agents/b").chat()
		sender.shown("fs/read", at("/a"), bare)
		receiver.read(receiver.receive(sender.handOff("agents/b", nil)))
		receiver.wantContext("{web}")
		if revoked == "the key" {
			r.fleet.Must(r.fleet.RevokeKey(newKey.PublicKey().ID().String(), "stolen"))
		} else {
			r.fleet.Must(r.fleet.RevokeRevision("deployed", "new0", "faulty"))
		}
		receiver.wantContext("TOP")
	}
}

func TestFoldedSourceIsNotTakenForAnUnsignedOneOfItsTool(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		r := newRig(t, files)
		r.saveFolded("/a", r.fleet.Add(toolsKey), "r")
		c := r.chat()
		unsigned := must(c.Vouch(t.Context(), "tools/t", web, engine.Part{}))
		values := []engine.Value{c.hold("fs/read", at("/a"), bare), unsigned}
		for _, i := range order {
			c.read(values[i])
		}
		r.fleet.Must(r.fleet.RevokeKey("deployed", "stolen"))
		c.wantContext("TOP")
	}
}

func TestFoldedSourceDoesNotStandForOtherTools(t *testing.T) {
	r := newRig(t, plainFiles)
	reader := r.chat()
	for _, path := range []string{"/a", "/b"} {
		c := r.chat()
		for _, tool := range numbered("fs"+path, 257) {
			must(c.IngestSeen(t.Context(), tool, engine.Response{}))
		}
		c.hold("fs/write", at(path), bare)
		reader.shown("fs/read", at(path), bare)
	}
	r.replaceIn(fileRules, "sources:", "sources:\n  fs/b3: {label: [mail]}")
	reader.wantContext("{mail}")
}

func TestCallThatWritesNothingDoesNotTakeALaterWriteForItsOwn(t *testing.T) {
	r := newRig(t, withRules(fileRules+"  fs/run: {label: [web]}\n"))
	cleared, other := r.chat().allows("fs/run", at("/a")), r.chat()
	other.shown("fs/run", at("/b"), bare)
	other.hold("fs/write", at("/a"), bare)
	_, err := cleared.Run(t.Context(), bare)
	r.wantError(err, engine.Tainted)
}

func TestVerdictOnAHeldPathJoinsItsReaders(t *testing.T) {
	r := newRig(t, files)
	for tool, want := range map[string]lattice.Label{"fs/run": onlyFor("alice"), "fs/read": clean} {
		c := r.chat()
		_, _ = c.Egress(t.Context(), request(tool, args{"path": c.page(onlyFor("alice"))}))
		c.wantContext(want.String())
	}
}

func TestWriteCountsFromWhenItBeganThoughALaterOneFinishedFirst(t *testing.T) {
	r := newRig(t, plainFiles)
	slow := r.chat().startProgram(stamp(1), "fs/download", at("/a"))
	must(r.chat().startProgram(stamp(3), "fs/download", at("/a")).Run(t.Context(), bare))
	must(slow.Run(t.Context(), bare))
	if got := r.labelIfChanged("/a", stamp(2)); got != web {
		t.Errorf("it is %s", got)
	}
}

func TestClearOfTopKeepsTheSignersOfAllElse(t *testing.T) {
	r := newRig(t, files)
	r.save("/a", web)
	r.clear(flow.Clearance{Taints: []string{"top"}})
	r.fleet.Must(r.fleet.RevokeKey("tools", "stolen"))
	r.wantFile("/a", lattice.Top())
}
