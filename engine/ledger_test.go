package engine_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/lattice"
)

// signedWriter adds a tool that must sign, and does not say what it writes.
var signedWriter = strings.Replace(fileRules, "sinks:", "sinks:\n  web/save: {tolerates: top, store: disk, entries: [path], repeatable: true}", 1)

func TestWriterWithNoLabelMakesItsFileTopUnderEveryQuarantine(t *testing.T) {
	for _, unlabeled := range []string{"admit", "drop", "review", "refetch"} {
		r := newRig(t, withRules(signedWriter+"unlabeled: "+unlabeled))
		first := true
		_, _ = r.chat().allows("web/save", at("/a")).Run(t.Context(), func(ctx context.Context, a engine.Attempt) (engine.Response, error) {
			if first = !first; first {
				return r.signed(clean)(ctx, a) // which does not undo the first attempt
			}
			return bare(ctx, a)
		})
		r.wantFile("/a", lattice.Top())
		r.wantFile("/b", clean)
	}
}

func TestWriterThatNeverAnswersMakesItsFileTopUnlessItStatesWhatItWrites(t *testing.T) {
	r := newRig(t, withRules(signedWriter))
	_, _ = r.chat().allows("web/save", at("/failed")).Run(t.Context(), failingTool)
	_, _ = r.chat().allows("fs/download", at("/stated")).Run(t.Context(), failingTool)
	c := r.chat()
	attempt := must(c.allows("web/save", at("/slow")).Suspend(t.Context(), "slow"))
	r.wantFile("/failed", lattice.Top())
	r.wantFile("/stated", web)
	r.wantFile("/slow", clean)

	r.fleet.Advance(time.Hour)
	r.wantFile("/slow", lattice.Top())
	r.fleet.Advance(-time.Hour)
	r.wantFile("/slow", lattice.Top())
	must(must(c.Resume(t.Context(), "slow")).Run(t.Context(), responding(must(r.signed(mail)(t.Context(), attempt)))))
	r.wantFile("/slow", mail)
}

func TestWriteThatLandsLongAfterAClearKeepsItsLabel(t *testing.T) {
	r := newRig(t, files)
	c := r.chat()
	must(c.allows("fs/download", at("/a")).Suspend(t.Context(), "slow"))
	r.fleet.Advance(48 * time.Hour)
	r.clear(flow.Clearance{})
	r.wantFile("/a", web)
	r.clear(flow.Clearance{Unfinished: true})
	must(must(c.Resume(t.Context(), "slow")).Run(t.Context(), bare))
	r.wantFile("/a", web)
}

func TestWithdrawnCallLeavesNothing(t *testing.T) {
	r := newRig(t, files)
	call := r.chat().allows("fs/download", at("/a"))
	r.wantError(call.Withdraw(t.Context()), nil)
	r.wantFile("/a", clean)
	_, err := call.Run(t.Context(), bare)
	r.wantError(err, engine.ErrNotAllowed)

	call = r.chat().allows("fs/download", at("/a"))
	_, _ = call.Run(t.Context(), failingTool)
	r.wantError(call.Withdraw(t.Context()), engine.ErrNotAllowed)
	r.wantFile("/a", web)
}

func TestNoBoundSpillsPastTheNearestCommonFolder(t *testing.T) {
	for name, story := range map[string]func(r *rig){
		"a call with many paths": func(r *rig) {
			r.chat().hold("fs/download", args{"path": numbered("/work/src/", 5000)}, bare)
			r.wantFile("/work/src/4999", web)
		},
		"a clean call with many paths, beside a tainted file": func(r *rig) {
			r.download("/work/src/tainted")
			r.chat().hold("fs/write", args{"path": numbered("/work/src/", 300)}, bare)
			r.wantFile("/work/src/299", clean)
		},
		"a clear of many paths": func(r *rig) {
			for _, path := range numbered("/work/src/", 300) {
				r.download(path)
			}
			inside, outside := r.chat().allows("fs/read", at("/work/src/299")), r.chat().allows("fs/write", at("/work/b"))
			r.clear(flow.Clearance{})
			must(outside.Run(r.Context(), bare))
			if got := must(inside.Run(r.Context(), bare)).Label; got != web {
				r.Errorf("a read that was under way is %s", got)
			}
		},
		"many calls that time out": func(r *rig) {
			r.download("/work/src/tainted")
			c := r.chat()
			for _, path := range numbered("/work/src/", 400) {
				_, _ = c.allows("fs/write", at(path)).Run(r.Context(), failingTool)
			}
			r.wantFile("/work/src/0", clean)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, files)
			story(r)
			r.wantFile("/work/b", clean)
			r.wantFile("/other", clean)
		})
	}
}

// A metered database counts its operations on stores, and can fail all of them from some point on.
type metered struct {
	store.Store
	mutex   sync.Mutex
	live    map[store.Key]bool
	written map[store.Key]int
	reads   int
	// failAfter is how many more operations succeed, if it is not negative.
	failAfter int
}

func meter() (*metered, func(*engine.Config)) {
	m := &metered{Store: store.NewMemory(), live: map[store.Key]bool{}, written: map[store.Key]int{}, failAfter: -1}
	return m, func(c *engine.Config) { c.Store = m }
}

func (m *metered) count(kind string, note func()) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !strings.HasPrefix(kind, "store") {
		return nil
	} else if m.failAfter == 0 {
		return errStoreDown
	}
	m.failAfter--
	note()
	return nil
}

func (m *metered) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if err := m.count(key.Kind, func() { m.reads++ }); err != nil {
		return store.Record{}, err
	}
	return m.Store.Get(ctx, key)
}

func (m *metered) List(ctx context.Context, kind string) ([]string, error) {
	ids, err := m.Store.List(ctx, kind)
	return ids, cmp.Or(err, m.count(kind, func() { m.reads += 1 + len(ids) }))
}

func (m *metered) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	err := m.count(key.Kind, func() {
		if m.written[key]++; next.Version == 0 {
			delete(m.live, key)
		} else {
			m.live[key] = true
		}
	})
	if err != nil {
		return false, err
	}
	return m.Store.Swap(ctx, key, old, next)
}

func TestCleanWritesLeaveNoRecordsAndShareNone(t *testing.T) {
	database, config := meter()
	r := newRig(t, plainFiles, config)
	r.download("/srv/tainted")
	c := r.chat()
	c.shown("fs/read", at("/x"), bare)
	measure := func(prefix string) (records, reads int) {
		for _, path := range numbered(prefix, 200) {
			c.hold("fs/write", at(path+"/file"), bare)
		}
		r.version()
		database.reads = 0
		r.version()
		return len(database.live), database.reads
	}
	records, reads := measure("/srv/a")
	clear(database.written)
	if laterRecords, laterReads := measure("/srv/b"); laterRecords != records || laterReads != reads {
		t.Errorf("%d records became %d, and %d reads to describe them %d", records, laterRecords, reads, laterReads)
	}
	for key, count := range database.written {
		if count > 2 {
			t.Errorf("%v was written %d times", key, count)
		}
	}
	r.replaceIn(fileRules, "fs/*: {label: []}", "fs/*: {label: [mail]}")
	if got := must(r.engine.DescribeStore(t.Context(), "disk", "/srv/b199/file")).Label; !got.HasTaint("mail") {
		t.Errorf("once its rule is raised, a clean write is %s", got)
	}
}

func TestCleanCallsThatNeverAnswerDoNotPileUp(t *testing.T) {
	r := newRig(t, plainFiles)
	c := r.chat()
	r.download("/from")
	c.allows("fs/copy", args{"from": "/from", "to": "/to"})
	c.allows("fs/download", at("/tainted"))
	for _, path := range numbered("/b/", 300) {
		c.allows("fs/write", at(path))
	}
	for _, want := range []int{302, 256} {
		for range 10 {
			c.hold("fs/write", at("/c"), bare)
		}
		if got := len(must(r.engine.DescribeStore(t.Context(), "disk", "")).Unfinished); got > want || got <= want-8 {
			t.Errorf("%d calls are unfinished, want about %d", got, want)
		}
		r.fleet.Advance(2 * time.Hour)
	}
	r.wantFile("/to", web)
	r.clear(flow.Clearance{})
	r.wantFile("/tainted", web)
}

func TestInterruptedClearHappensWhollyOrNotAtAll(t *testing.T) {
	paths, outcomes := []string{"/a/x", "/a/deep/y", "/a/running", "/a"}, map[lattice.Label]bool{}
	for nth, finished := 0, false; !finished; nth++ {
		database, config := meter()
		r := newRig(t, plainFiles, config)
		r.download("/a/x")
		r.download("/a/deep/y")
		r.save("/b", mail)
		r.chat().allows("fs/download", at("/a/running"))
		database.failAfter = nth
		finished = r.tryClear(flow.Clearance{Entries: []string{"/a"}, Unfinished: true}) == nil
		database.failAfter = -1
		r.restart()
		want := r.contextAfter("fs/read", at(paths[nth%len(paths)]))
		for _, path := range paths {
			r.wantFile(path, want)
		}
		r.wantFile("/", want.Join(mail))
		if outcomes[want] = true; finished && want != clean {
			t.Errorf("after the clear, the files are %s", want)
		}
	}
	if len(outcomes) != 2 {
		t.Errorf("the outcomes were %v", outcomes)
	}
}

func TestClearThatMeetsAnotherWriterLeavesNothingUnlisted(t *testing.T) {
	for _, clearFirst := range []bool{true, false} {
		atEveryStep(t, func(r *rig, interrupt func(first, other func())) {
			r.download("/work/a/x")
			wipe, write := func() { r.clear(flow.Clearance{Entries: []string{"/work/a"}}) }, func() { r.save("/work/b", mail) }
			if clearFirst {
				interrupt(wipe, write)
			} else {
				interrupt(write, wipe)
			}
			r.wantFile("/work/a", clean)
			r.wantFile("/work", mail)
		})
	}
}

func TestWriteElsewhereDoesNotRefuseAClear(t *testing.T) {
	r := newRig(t, files)
	r.download("/a/x")
	seen := must(r.engine.DescribeStore(t.Context(), "disk", "/a")).Version
	r.download("/b")
	r.wantError(r.tryClear(flow.Clearance{Seen: seen}), engine.ErrStoreChanged)
	r.clear(flow.Clearance{Seen: seen, Entries: []string{"/a"}})
}

func TestPolicyRaisesOnlyWhatItStatedItself(t *testing.T) {
	const clean, tool = `{version: 1, sinks: {"*": {}}, sources: {a/b: {label: []}}}`, `{version: 1, %s sources: {"*": {label: [tool]}}}`
	for name, want := range map[string]string{"name: coding,": "BOTTOM", "": "{tool}"} {
		r := newRig(t, withRules(clean))
		c := r.chat()
		c.shown("a/b", nil, bare)
		other := must(policy.Parse(fmt.Appendf(nil, tool, name)))
		if err := r.engine.SetPolicy(t.Context(), other); (err != nil) != (name != "") {
			t.Errorf("setting a policy with %q gave %v", name, err)
		}
		r.restart(func(c *engine.Config) { c.Policy = other })
		chat{r.engine.Session(c.Name()), r}.wantContext(want)
	}
}

func TestWritersResultHasWhatItWrote(t *testing.T) {
	if got := newRig(t, files).contextAfter("fs/download", at("/a")); got != web {
		t.Errorf("it is %s", got)
	}
}

func TestNothingActsOnAFileWhoseLabelHasYetToCome(t *testing.T) {
	r := newRig(t, withRules(signedWriter))
	saving := r.chat().allows("web/save", at("/a"))
	_, err := r.chat().allows("fs/run", at("/a")).Run(t.Context(), failingTool)
	r.wantError(err, engine.Top)
	run := r.chat().allows("fs/run", at("/a"))
	must(saving.Run(t.Context(), r.signed(clean)))
	must(run.Run(t.Context(), bare))
}

func TestClearDoesNotEndAWriteThatBeginsAfterThePersonLooked(t *testing.T) {
	atEveryStep(t, func(r *rig, interrupt func(first, other func())) {
		r.download("/a")
		seen := r.version()
		interrupt(func() { r.chat().allows("fs/download", at("/b")) },
			func() { _ = r.tryClear(flow.Clearance{Seen: seen, Unfinished: true}) })
		r.wantFile("/b", web)
	})
}
